"""Rewards from pretrained models. docs/rewards.md explains the whole.

in the labeller's process    shot -> pictures -> `models`, through the `cache` -> `raters` -> labels
in the trainer's process     `tutor` picks frames, and fits the `student` to their labels; `terms` pay its answers
"""
