"""The guard's loop and the policy's loop for one robot, with no I/O and no clock of their own.

The nodes feed them from ROS; tests and fault injection feed them directly. Times are integer nanoseconds on the
guard's monotonic clock. The policy never sends a time: it echoes the number of the observation that it answers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals, echoes, split
from handrail.robots.robot import Controller, Robot
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

SECOND = 1_000_000_000
REMEMBERED = 128
"""Observations for which a late answer is still recognised."""


class Observation(NamedTuple):
    number: int
    restart: bool
    """Whether the policy must clear its memory, because it has not been in control."""
    signals: Signals


class Decision(NamedTuple):
    command: Array
    """(1, size) to send to the robot."""
    rung: Rung
    cause: str
    margins: dict[str, float]


class GuardLoop:
    """Makes one decision a period: as soon as the policy answers, or else at the next tick."""

    def __init__(self, robot: Robot, goals: Sequence[Signal]) -> None:
        self._robot, self._guard = robot, Guard(robot, goals)
        self._screen, self._check = self._guard.for_one_robot()
        self._memory = self._guard.new_memory(1)
        self._layout = {signal.name: signal for signal in (*robot.signals, *goals)}
        self._values = {name: _unusable(signal.size) for name, signal in self._layout.items()}
        self._received: dict[str, int] = {}
        self._asked: dict[int, int] = {}
        self._number = self._answered = self._decided = 0
        self._sent = np.array([robot.command_range.rest], np.float32)
        self._proposal, self._proposal_time = self._sent, 0
        self._rung: Rung | None = None
        self._stopping, self._obstacle = False, "policy"

    @property
    def waiting_for(self) -> list[str]:
        """What has not been heard yet, or has to be put right. Nothing is sent to the robot before this is empty."""
        return [name for name in self._layout if name not in self._received] + [self._obstacle] * (self._rung is None)

    def receive(self, signals: Signals, now: int) -> None:
        """Take any measurements or goals. One of the wrong size counts as invalid."""
        for name in signals.keys() & self._layout.keys():
            self._values[name], self._received[name] = _as_row(signals[name], self._layout[name].size), now

    def stop(self) -> None:
        """Park the robot, for good."""
        self._stopping = True

    def tick(self, now: int) -> tuple[Observation | None, Decision | None]:
        """Begin a period: the observation for the policy, and a decision if the last period got no answer."""
        if len(self._received) < len(self._layout):
            return None, None
        signals = self._admit(now)
        decision = None
        if self._rung is not None and self._decided < self._number:
            decision = self._decide(now)
            signals = self._admit(now)
        self._number += 1
        self._asked[self._number] = now
        self._asked.pop(self._number - REMEMBERED, None)
        restart = self._rung is None or self._rung >= Rung.HOLD
        return Observation(
            self._number, restart, {**signals, **split(self._sent, echoes(self._robot.commands))}
        ), decision

    def answer(self, number: int, command: Array, now: int) -> Decision | None:
        """Take the policy's command. Repeated, reordered and unknown answers are dropped; late ones wait for a tick."""
        if number <= self._answered or number not in self._asked:
            return None
        self._answered, self._proposal_time = number, self._asked[number]
        self._proposal = _as_row(command, self._sent.shape[1])
        # The first answer starts the robot even if it is late, unless it would be stale by the next tick.
        lateness_allowed = self._robot.timeouts.command_periods - 2 if self._rung is None else 0
        if self._number - number > lateness_allowed:
            return None
        self._admit(now)
        return self._decide(now)

    def _admit(self, now: int) -> Signals:
        ages = {signal.name: _seconds(now - self._received[signal.name]) for signal in self._robot.signals}
        self._memory, signals = self._screen(self._memory, self._values, ages)
        return signals

    def _decide(self, now: int) -> Decision | None:
        guard, age = self._guard, _seconds(now - self._proposal_time)
        memory, sent, report = self._check(self._memory, self._proposal, age, np.array([[self._stopping]]))
        rung, cause = Rung(report.rung[0]), guard.causes[report.cause[0]]
        if self._rung is None and rung >= Rung.HOLD:  # The backup must not start a robot that is standing safely.
            self._obstacle = f"the end of {cause}"
            return None
        self._memory, self._sent, self._decided, self._rung = memory, sent, self._number, rung
        margins = dict(zip(guard.limits, report.margins[0].tolist(), strict=True))
        return Decision(sent, rung, cause, margins)


class PolicyLoop:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._memory = np.zeros((1, controller.memory_size), np.float32)

    def answer(self, observation: Observation) -> Array:
        if observation.restart:
            self._memory = np.zeros_like(self._memory)
        command, self._memory = self._controller.step(observation.signals, self._memory)
        return command


def _seconds(nanoseconds: int) -> Array:
    return np.array([[nanoseconds / SECOND]], np.float32)


def _unusable(size: int) -> Array:
    return np.full((1, size), np.nan, np.float32)


def _as_row(values: Array, size: int) -> Array:
    with np.errstate(over="ignore"):
        return np.array(values, np.float32).reshape(1, size) if np.size(values) == size else _unusable(size)
