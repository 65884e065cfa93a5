"""Velocities and accelerations for boxes that come with only a name and a place."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.geometry import direction

MEMORY = 0.5
"""s for which a box that has gone missing keeps its track."""
FIRST_SPEED, FIRST_ACCELERATION = 20.0, 1.0
"""m/s and m/s²: the standard deviations of what is unknown about a new box."""
JERK = {False: 10.0, True: 1.0}
"""m²/s⁵: the density of the white noise that drives the track of a vehicle, and of a vulnerable road user. With more,
braking shows sooner, but somebody who stands at the kerb seems to step off it."""
LEAP = 3.0
"""m, besides five standard deviations, from where a box was expected, past which its name has gone to another."""
ASKEW = {False: 1.0, True: 0.5}
"""m/s across or against its box past which a vehicle, or a vulnerable road user, is taken to head where it moves."""


class Box(NamedTuple):
    time: float
    """s"""
    x: float
    y: float
    heading: float
    length: float
    width: float
    vulnerable: bool


class _Track:
    """A Kalman filter for constant acceleration. x and y are its two columns, and share one covariance."""

    def __init__(self, box: Box, variance: float) -> None:
        self.box, self._variance = box, variance
        self._state = np.array([[box.x, box.y], [0.0, 0.0], [0.0, 0.0]])
        self._covariance = np.diag([variance, FIRST_SPEED**2, FIRST_ACCELERATION**2])

    def follow(self, box: Box) -> bool:
        """Whether `box` can be the same thing again."""
        gap = box.time - self.box.time
        if not 0 <= gap <= MEMORY:
            return False
        motion, push = np.array([[1, gap, gap**2 / 2], [0, 1, gap], [0, 0, 1]]), np.array([gap**2 / 6, gap / 2, 1])
        state, covariance = motion @ self._state, motion @ self._covariance @ motion.T
        covariance += JERK[box.vulnerable] * gap * np.outer(push, push)
        surprise, spread = (box.x, box.y) - state[0], covariance[0, 0] + self._variance
        if math.hypot(*surprise) > LEAP + 5 * math.sqrt(spread):
            return False
        gain = covariance[0] / spread
        self._state, self._covariance = state + np.outer(gain, surprise), covariance - np.outer(gain, covariance[0])
        self.box = box
        return True

    def row(self) -> list[float]:
        """As `Tracker.others` gives it, and the time. A box that is turned to its motion grows to hold the old one."""
        _, x, y, heading, length, width, vulnerable = self.box
        _, velocity, acceleration = (complex(*pair) for pair in self._state.tolist())
        own = velocity * complex(math.cos(heading), -math.sin(heading))
        if max(abs(own.imag) - own.real / 2, -own.real) > ASKEW[vulnerable]:
            cos, sin = abs(own.real) / abs(own), abs(own.imag) / abs(own)
            length, width = length * cos + width * sin, length * sin + width * cos
            heading = math.atan2(velocity.imag, velocity.real)
        backwards = complex(math.cos(heading), -math.sin(heading))
        speed = max((velocity * backwards).real, 0.0)
        return [x, y, heading, speed, (acceleration * backwards).real, length, width, vulnerable, self.box.time]


class Tracker:
    """A box stands still until it has been seen twice."""

    def __init__(self, position_noise: float) -> None:
        self._variance = max(position_noise, 0.02) ** 2
        self._tracks: dict[Hashable, _Track] = {}
        self._rows = np.zeros((0, 9))

    def update(self, boxes: Mapping[Hashable, Box], now: float) -> None:
        """`boxes` is all that is there now."""
        self._tracks = {name: track for name, track in self._tracks.items() if abs(now - track.box.time) < 2 * MEMORY}
        for name, box in boxes.items():
            if name not in self._tracks or not self._tracks[name].follow(box):
                self._tracks[name] = _Track(box, self._variance)
        self._rows = np.array([self._tracks[name].row() for name in boxes], float).reshape(-1, 9)

    def others(self, now: float) -> Array:
        """(n, 8) as `Lookout.look` takes them, each moved on at its speed from when it was seen."""
        others = self._rows[:, :8].copy()
        others[:, :2] += others[:, 3:4] * (now - self._rows[:, 8:]) * direction(others[:, 2])
        return others
