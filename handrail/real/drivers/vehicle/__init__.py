"""Drivers for vehicles. They share their inputs, which are stock messages, and differ in the command that they send."""
