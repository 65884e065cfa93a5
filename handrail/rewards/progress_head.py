"""A head on frozen embeddings that tells how far an episode has come, and whether it is done (VLAC)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array

FRAMES, FAILURE_FRAMES = 40, 20
"""Taken from each episode."""
LINGER = 0.15
"""How far past its first success an episode is used, as a share of the time to it."""
GRIPPER_SHARE, JITTER = 0.5, 0.2
"""Of all progress, what a gripper's travel makes; and the share of its quickest motion that is taken for noise."""
RIDGES = 10.0 ** np.arange(-2.5, 1.1, 0.5)


class Lesson(NamedTuple):
    """One episode."""

    features: Array
    """(frames, numbers)"""
    targets: Array
    """(frames, 2) progress and done."""


def targets_of(length: int, done_at: int | None, gripper: Array | None = None) -> tuple[Array, Array]:
    """Which frames of an episode to learn from, and their targets. `done_at` is None if it failed.

    A success makes even progress, and more while its `gripper` (length, numbers) moves: those are its milestones, as
    in VLA-RL. By time alone, a grasp would be worth less than the head's errors.
    Nobody knows when a failure went wrong, but its last two thirds came to nothing.
    """
    if done_at is None:
        frames = _spread(length // 3, length - 1, FAILURE_FRAMES)
        return frames, np.zeros((len(frames), 2))
    frames = _spread(0, min(length - 1, (1 + LINGER) * done_at), FRAMES)
    progress = np.minimum(frames / max(done_at, 1), 1)
    if gripper is not None:
        moves = abs(np.diff(gripper[: done_at + 1], axis=0, prepend=gripper[:1])).sum(1)
        if (travel := np.cumsum(moves * (moves > JITTER * moves.max())))[-1] > 0:
            progress += GRIPPER_SHARE * (travel[np.minimum(frames, done_at)] / travel[-1] - progress)
    return frames, np.column_stack([progress, frames >= done_at])


def _spread(first: float, last: float, most: int) -> Array:
    return np.unique(np.linspace(first, last, most).round().astype(int))


class ProgressHead:
    """Kernel ridge regression. Its strength is the one that best predicts each episode from the others.

    A linear head would add up what each part of a picture is worth, and so pay for closed fingers that hold nothing.
    """

    def __init__(self, lessons: Sequence[Lesson]) -> None:
        features, targets = (np.concatenate(parts) for parts in zip(*lessons, strict=True))
        self._middle, self._offset = features.mean(0), targets.mean(0)
        self._known = features - self._middle
        self._lengths = np.square(self._known).sum(1)
        strengths, vectors = np.linalg.eigh(self._likeness(features))
        episodes = np.split(np.arange(len(features)), np.cumsum([len(each.targets) for each in lessons])[:-1])
        wanted = targets - self._offset

        def inverse(ridge: float) -> Array:
            return vectors / (strengths + ridge) @ vectors.T

        def error(ridge: float) -> float:
            matrix = inverse(ridge)
            misses = [np.linalg.solve(matrix[np.ix_(own, own)], matrix[own] @ wanted) for own in episodes]
            return float(np.square(np.concatenate(misses)).mean())

        self._weights = inverse(min(RIDGES, key=error)) @ wanted

    def __call__(self, features: Array) -> Array:
        """(frames, 2). They may lie a little outside 0 to 1."""
        return self._likeness(features) @ self._weights + self._offset

    def _likeness(self, features: Array) -> Array:
        """To each known frame: 1 for the same, and 1/e at the mean squared distance between two of them."""
        new = features - self._middle
        squared = np.square(new).sum(1)[:, None] + self._lengths - 2 * new @ self._known.T
        return np.exp(-squared.astype(np.float64) / (2 * self._lengths.mean() + 1e-9))
