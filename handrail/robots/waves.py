"""Sums of sines, to shake a robot with. For numpy and torch alike."""

import math

import numpy as np

from handrail.formats.arrays import Array, constant, namespace

CYCLE, FADE_IN = 60.0, 2.0
"""s after which the waves repeat, and over which they grow from nothing."""
TONES = 6


class Waves:
    """One wave for each of `sizes`, which are their root mean squares, between the frequencies of `band` in Hz.

    No two waves share a tone while the band has room, so that a fit can tell what each one caused.
    """

    def __init__(self, sizes: Array, band: tuple[float, float], like: Array) -> None:
        count = len(sizes)
        turns = np.round(CYCLE * np.geomspace(*band, TONES * count))
        for at in range(1, len(turns)):
            turns[at] = max(turns[at], turns[at - 1] + 1)
        self._rates = constant(2 * math.pi * turns.reshape(TONES, count).T / CYCLE, like)
        # Schroeder's phases keep the peaks low.
        self._phases = constant(np.pi * np.arange(TONES) ** 2 / TONES + 2.4 * np.arange(count)[:, None], like)
        self._sizes = constant(np.array(sizes) * math.sqrt(2 / TONES), like)

    def __call__(self, clock: Array) -> Array:
        """(batch, waves) for the `clock` (batch, 1)."""
        angles = clock[:, :, None] * self._rates + self._phases
        return fade(clock) * self._sizes * namespace(clock).sin(angles).sum(-1)

    def slope(self, clock: Array) -> Array:
        """How fast they change, once they have faded in."""
        angles = clock[:, :, None] * self._rates + self._phases
        return fade(clock) * self._sizes * (self._rates * namespace(clock).cos(angles)).sum(-1)


def fade(clock: Array) -> Array:
    return (clock / FADE_IN).clip(0.0, 1.0)


def tick(clock: Array, period: float) -> Array:
    """The clock a period later. It turns back by whole cycles, so that float32 can count for ever."""
    later = clock + period
    return namespace(clock).where(later > FADE_IN + CYCLE, later - CYCLE, later)
