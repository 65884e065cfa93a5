"""Quadrotor worlds."""
