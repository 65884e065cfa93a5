"""PX4 over uXRCE-DDS."""
