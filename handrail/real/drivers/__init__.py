"""Drivers: between the guard's SI units and ROS frames, and one maker's topics. docs/drivers.md describes each."""
