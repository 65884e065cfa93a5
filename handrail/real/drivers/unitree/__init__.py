"""A Unitree Go2, through its low-level topics."""
