"""Recorded episodes: LeRobot data sets, written and read with pyarrow, and the episodes in a log."""
