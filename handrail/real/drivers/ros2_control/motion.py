"""From the guard's joint rates to a smooth stream of position set-points, and the leash that ties these to the arm."""

from collections import deque

import numpy as np

from handrail.formats.arrays import Array
from handrail.real.events import SECOND


class Motion:
    """As in the simulator, each new rate is reached evenly over one period, and is integrated. Arrays are (joints,)."""

    def __init__(self, start: Array, ends: Array, accelerations: Array, period: float) -> None:
        """`ends` is (joints, 2). A joint that starts outside them is not pulled in, and can go no further out."""
        self.positions, self.rates = start.astype(float), np.zeros(len(start))
        self._low, self._high = np.minimum(ends[:, 0], start), np.maximum(ends[:, 1], start)
        self._accelerations, self._period = accelerations, period
        self._wanted, self._time_left = self.rates, 0.0

    @property
    def resting(self) -> bool:
        return not self._time_left and not self.rates.any()

    def aim(self, rates: Array) -> None:
        """A change that is too large for one period takes longer in all joints alike, so a stop keeps to the path."""
        self._wanted = rates.astype(float)
        self._time_left = max(self._period, float((abs(rates - self.rates) / self._accelerations).max()))

    def brake(self) -> None:
        if self._wanted.any():
            self.aim(np.zeros_like(self.rates))

    def halt(self) -> None:
        self.rates = self._wanted = np.zeros_like(self.rates)
        self._time_left = 0.0

    def advance(self, seconds: float) -> None:
        ramp = min(seconds, self._time_left)
        done = ramp == self._time_left
        rates = self._wanted if done else self.rates + ramp / self._time_left * (self._wanted - self.rates)
        moved = self.positions + (self.rates + rates) * (ramp / 2) + rates * (seconds - ramp)
        self.positions = np.minimum(np.maximum(moved, self._low), self._high)
        self.rates, self._time_left = rates, self._time_left - ramp


class Leash:
    """A joint follows while it is within `length` of some place where its set-point has been in the last `lag` s."""

    def __init__(self, length: float, lag: float) -> None:
        self._length, self._lag = length, lag * SECOND
        self._trail: deque[tuple[int, Array]] = deque()

    def taut(self, now: int, set_points: Array, measured: Array) -> Array:
        """(joints,) which do not follow. `now` is in ns."""
        self._trail.append((now, set_points))
        while len(self._trail) > 1 and self._trail[1][0] <= now - self._lag:
            self._trail.popleft()
        trail = np.array([points for _, points in self._trail])
        return (measured < trail.min(0) - self._length) | (measured > trail.max(0) + self._length)
