"""Learned control from simulation to robots. docs/stability.md names the public surface."""
