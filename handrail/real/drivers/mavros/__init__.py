"""PX4 through MAVROS."""
