"""Named joints out of a stream of sensor_msgs/JointState, which may hold others too, in any order."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.real.drivers.geometry import unknown
from handrail.real.events import SECOND

FIELDS = ("position", "velocity", "effort")
SMOOTHING, LONGEST_GAP = 0.015, 0.25
"""s: the time constant of the filter on differences of positions, and the longest gap over which one is taken."""


def pick(message: Any, field: str, names: Sequence[str]) -> Array:
    """One of `FIELDS` (names,) for these joints. NaN for whatever the message lacks."""
    column = dict(zip(message.name, getattr(message, field), strict=False))
    return np.array([column.get(name, math.nan) for name in names])


class Differences:
    """Velocities from positions, for hardware that measures none."""

    def __init__(self) -> None:
        self._last: tuple[int, Array] | None = None
        self._velocities: Array | None = None

    def step(self, time: int, positions: Array) -> Array:
        """`time` is in ns. NaN until two sound samples have come close together."""
        if not np.isfinite(positions).all():
            return unknown(len(positions))
        gap = (time - self._last[0]) / SECOND if self._last else math.inf
        if self._last is None or abs(gap) > LONGEST_GAP:
            self._last, self._velocities = (time, positions), None
        elif gap > 0:
            latest = (positions - self._last[1]) / gap
            before = latest if self._velocities is None else self._velocities
            self._last, self._velocities = (time, positions), before + gap / (gap + SMOOTHING) * (latest - before)
        return unknown(len(positions)) if self._velocities is None else self._velocities
