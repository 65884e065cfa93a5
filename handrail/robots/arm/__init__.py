"""An arm on a fixed base, with or without a gripper."""
