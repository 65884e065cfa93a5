"""A linear head on frozen embeddings that tells how far an episode has come, and whether it is done (VLAC)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array

FRAMES = 30
"""Taken from each episode."""
LINGER = 0.15
"""How far past its first success an episode is used, as a share of the time to it."""
RIDGES = 10.0 ** np.arange(-3, 1.1, 0.5)


class Lesson(NamedTuple):
    """One episode."""

    features: Array
    """(frames, numbers)"""
    targets: Array
    """(frames, 2) progress and done."""


def targets_of(length: int, done_at: int | None) -> tuple[Array, Array]:
    """Which frames of an episode to learn from, and their targets. `done_at` is None if it failed.

    A success makes even progress. Nobody knows when a failure went wrong, but its last two thirds came to nothing.
    """
    first, last = (length // 3, length - 1) if done_at is None else (0, min(length - 1, (1 + LINGER) * done_at))
    frames = np.unique(np.linspace(first, last, FRAMES).round().astype(int))
    if done_at is None:
        return frames, np.zeros((len(frames), 2))
    return frames, np.column_stack([np.minimum(frames / max(done_at, 1), 1), frames >= done_at])


class ProgressHead:
    """Ridge regression. Its strength is the one that best predicts each episode from the others."""

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        features, targets = (np.concatenate(parts).astype(np.float64) for parts in zip(*lessons, strict=True))
        self._middle, self._offset = features.mean(0), targets.mean(0)
        centred, wanted = features - self._middle, targets - self._offset
        strengths, vectors = np.linalg.eigh(centred @ centred.T)
        episodes = np.split(np.arange(len(features)), np.cumsum([len(each.targets) for each in lessons])[:-1])

        def inverse(ridge: float) -> Array:
            return vectors / (strengths + ridge * strengths.mean() + 1e-9) @ vectors.T

        def error(ridge: float) -> float:
            matrix = inverse(ridge)
            misses = [np.linalg.solve(matrix[np.ix_(own, own)], matrix[own] @ wanted) for own in episodes]
            return float(np.square(np.concatenate(misses)).mean())

        self._weights = centred.T @ (inverse(min(RIDGES, key=error)) @ wanted)

    def __call__(self, features: Array) -> Array:
        """(frames, 2). They may lie a little outside 0 to 1."""
        return (features - self._middle) @ self._weights + self._offset
