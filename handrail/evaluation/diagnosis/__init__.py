"""Holding a recording against the simulator, to name the channel that disagrees and the likely cause."""
