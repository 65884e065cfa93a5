"""Batched worlds, and adapters to other people's simulators."""
