"""The guard: the last word on every command, the same in training and on the robot."""
