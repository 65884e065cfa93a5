"""Fitting a robot's parameters to its recordings, and holding a recording against the simulator."""
