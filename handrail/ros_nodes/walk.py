"""How fast and how far a simulated robot truly walked."""

import math
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.drivers.geometry import heading

RUN_UP, RECENT = 1.0, 0.4
"""s at the start that the mean velocity leaves out, and s, about a stride, over which the present one is taken."""


class _Moment(NamedTuple):
    time: float
    x: float
    y: float
    heading: float


class Walk:
    """From differences of the pose, on the simulator's own clock, so that a slow computer changes no figure.

    A step is (4,): its s, its m forward and to the left of the heading, and the rad that it turned.
    """

    def __init__(self) -> None:
        self._last: _Moment | None = None
        self._recent: deque[Array] = deque()
        self._seconds, self._moved, self._steady = 0.0, np.zeros(2), np.zeros(4)

    @property
    def velocity(self) -> Array | None:
        """Now, as `goal_velocity` has it. None for a robot without feet."""
        total = sum(self._recent, np.zeros(4))
        return total[1:] / total[0] if self._recent else None

    def add(self, truth: Signals, counts: bool) -> None:
        """`counts` is whether the policy has the robot."""
        if "foot_heights" not in truth:
            return
        place = truth["position"][0]
        now = _Moment(truth["time"].item(), place[0], place[1], heading(truth["orientation"][0]))
        last, self._last = self._last, now
        if last is None or not now.time > last.time or not np.isfinite([now, last]).all():
            return
        turned, (x, y) = math.remainder(now.heading - last.heading, math.tau), (now.x - last.x, now.y - last.y)
        cos, sin = math.cos(last.heading + turned / 2), math.sin(last.heading + turned / 2)
        self._recent.append(step := np.array([now.time - last.time, cos * x + sin * y, cos * y - sin * x, turned]))
        while len(self._recent) > max(1, round(RECENT / step[0])):
            self._recent.popleft()
        if counts:
            self._steady += step * (self._seconds >= RUN_UP)
            self._seconds, self._moved = self._seconds + step[0], self._moved + np.array([x, y])

    def as_data(self) -> dict[str, Any]:
        """`distance` is in a straight line, and `velocity` is None after a walk too short to have one."""
        velocity = (self._steady[1:] / self._steady[0]).tolist() if self._steady[0] else None
        return {"seconds": float(self._seconds), "distance": math.hypot(*self._moved), "velocity": velocity}
