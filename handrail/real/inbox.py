"""The newest of everything that the guard has heard, each in the shape that the guard takes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals
from handrail.real.events import SECOND, Answer, Deadman, Goal, Manual, Measured
from handrail.real.stamps import Stamps
from handrail.robots.robot import Robot
from handrail.safety.backup import Backup

LONG_AGO = -(10**18)
REMEMBERED = 128
"""Observations for which a late answer is still recognised."""


class Measurements:
    def __init__(self, robot: Robot, signals: Sequence[Signal]) -> None:
        self.values = {signal.name: unusable(signal.size) for signal in signals}
        self._taken = dict.fromkeys(self.values, LONG_AGO)
        self._stamps: dict[str, Stamps] = defaultdict(lambda: Stamps(round(robot.period * SECOND)))

    def take(self, event: Measured) -> bool:
        """Whether it was new. A signal of the wrong size counts as invalid."""
        age = 0 if event.stamp is None else self._stamps[event.source].age(event.stamp, event.now)
        if age is None:
            return False
        for name in event.signals.keys() & self.values.keys():
            self.values[name], self._taken[name] = as_row(event.signals[name], self.values[name].size), event.now - age
        return True

    def ages(self, now: int) -> Signals:
        return {name: seconds(now - taken) for name, taken in self._taken.items()}


class Goals:
    """A goal such as `goal_position` stands until the next. Until the first, it is where the robot is handed over.

    A velocity or an acceleration is zero unless it came with the latest goal, within `timeouts.goal`.
    """

    def __init__(self, robot: Robot, goals: Sequence[Signal]) -> None:
        self._zeros = {signal.name: np.zeros((1, signal.size), np.float32) for signal in goals}
        self._places = [name for name in self._zeros if not name.endswith(("_velocity", "_acceleration"))]
        self._lifetime, self._heard = round(robot.timeouts.goal * SECOND), LONG_AGO
        self._here: Signals = {}
        self._given: Signals = {}

    def take(self, event: Goal) -> None:
        if names := event.signals.keys() & self._zeros.keys():
            given = {name: as_row(event.signals[name], self._zeros[name].size) for name in names}
            self._given, self._heard = self._given_places() | given, event.now

    def forget(self) -> None:
        self._given = {}

    def follow(self, state: Signals, backup: Backup[Any]) -> None:
        """A parked robot may well stand where no goal may lie, so the backup moves the place to where one may."""
        places = backup.places(state)
        here = {name: places.get(name.removeprefix("goal_"), np.nan * self._zeros[name]) for name in self._places}
        self._here = backup.admit(here)[0]

    def values(self, now: int) -> Signals:
        return self._zeros | self._here | (self._given if now - self._heard < self._lifetime else self._given_places())

    def _given_places(self) -> Signals:
        return {name: value for name, value in self._given.items() if name in self._places}


class Answers:
    """Numbers the observations. A command is as old as the observation that it answers, all on one clock."""

    def __init__(self, robot: Robot) -> None:
        self.number = self._answered = 0
        self.command, self._asked_at = np.array([robot.command_range.rest], np.float32), LONG_AGO
        self._asked: dict[int, int] = {}

    def ask(self, now: int) -> int:
        self.number += 1
        self._asked[self.number] = now
        self._asked.pop(self.number - REMEMBERED, None)
        return self.number

    def take(self, event: Answer) -> bool:
        """Whether it was new. Repeated, reordered and unknown answers are not."""
        if event.number <= self._answered or event.number not in self._asked:
            return False
        self._answered, self._asked_at = event.number, self._asked[event.number]
        self.command = as_row(event.command, self.command.size)
        return True

    def age(self, now: int) -> Array:
        return seconds(now - self._asked_at)


class Operator:
    """The manual command and the dead-man. A dead-man that has been heard once is needed from then on."""

    def __init__(self, robot: Robot) -> None:
        self._timeouts, self._needed = robot.timeouts, robot.deadman
        self.command, self._commanded_at = np.array([robot.command_range.rest], np.float32), LONG_AGO
        self._held_at, self._heard, self._was_up = LONG_AGO, False, False

    def steer(self, event: Manual) -> None:
        self.command, self._commanded_at = as_row(event.command, self.command.size), event.now

    def steering(self, now: int) -> bool:
        return now - self._commanded_at < self._timeouts.manual * SECOND

    def press(self, event: Deadman) -> None:
        self._was_up |= not event.held or (self._heard and self.released(event.now))
        self._held_at, self._heard, self._needed = event.now if event.held else LONG_AGO, True, True

    def released(self, now: int) -> bool:
        return self._needed and now - self._held_at >= self._timeouts.deadman * SECOND

    @property
    def stuck(self) -> bool:
        return self._heard and not self._was_up


def seconds(nanoseconds: int) -> Array:
    return np.array([[nanoseconds / SECOND]], np.float32)


def unusable(size: int) -> Array:
    return np.full((1, size), np.nan, np.float32)


def as_row(values: Array, size: int) -> Array:
    with np.errstate(over="ignore"):
        return np.array(values, np.float32).reshape(1, size) if np.size(values) == size else unusable(size)
