"""Noticing that a policy has learned to please the reward without doing the task."""

from typing import NamedTuple

import numpy as np

LEAST_EPISODES, LEAST_ITERATIONS = 200, 16
"""In each of the two stretches that are compared."""
RISE, GAIN, SOLVED = 0.05, 0.02, 0.9
"""A rise of the reward's level that counts; a gain of the success rate that does; and a rate that need not rise."""


class Tally(NamedTuple):
    steps: float
    level: float
    episodes: float
    successes: float


class Watch:
    """It compares the latest third of training with the third before. The first is left out: much may rise there."""

    def __init__(self) -> None:
        self._history, self._quiet_until = list[Tally](), 3 * LEAST_ITERATIONS

    def add(self, tally: Tally) -> str | None:
        """A warning, at most once in each doubling of the training."""
        self._history.append(tally)
        count = len(self._history)
        if count < self._quiet_until or count % LEAST_ITERATIONS:
            return None
        before, now = (Tally(*part.sum(0)) for part in np.array_split(np.array(self._history), 3)[1:])
        if min(before.episodes, now.episodes) < LEAST_EPISODES:
            return None
        levels, rates = zip(
            *((each.level / each.steps, each.successes / each.episodes) for each in (before, now)), strict=True
        )
        if levels[1] < levels[0] + RISE or rates[1] > min(rates[0] + GAIN, SOLVED):
            return None
        self._quiet_until = 2 * count
        return (
            f"The learned reward rose from {levels[0]:.2f} to {levels[1]:.2f}, and true success went from "
            f"{rates[0]:.0%} to {rates[1]:.0%}. The policy may be pleasing the reward without doing the task."
        )
