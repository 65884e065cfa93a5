"""The batched guard as one real robot uses it: with its memory, and with names for numbers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals
from handrail.robots.robot import Robot
from handrail.safety.arming import Verdict
from handrail.safety.faults import HOLDS, PARKED
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung


class Ruling(NamedTuple):
    command: Array
    verdict: Verdict
    margins: dict[str, float]


class Judge:
    def __init__(self, robot: Robot, goals: Sequence[Signal], rules: Sequence[str] = ()) -> None:
        self.guard = Guard(robot, goals, rules=rules)
        self.admit_function, self.check_function = self.guard.for_one_robot()
        self._blank = self._memory = self.guard.new_memory(1)
        self._heard = [name for name in self._blank if name.startswith(("good_", "credit_", "goal_"))]
        self._mere_warnings = {name for name, fault in self.guard.faults.items() if fault.rung is Rung.POLICY}
        self._no_faults = {*HOLDS, PARKED, *self._mere_warnings}
        self._starting = False
        self.warnings: list[str] = []

    @property
    def state(self) -> Signals:
        """The last good measurements."""
        return self.guard.screen.state(self._memory)

    @property
    def sighted(self) -> bool:
        """Whether all of them are fresh."""
        return not any(self.guard.screen.lost(self._memory).values())

    @property
    def at_rest(self) -> bool:
        return self.sighted and self.guard.backup.at_rest(self.state)

    @property
    def winding_down(self) -> bool:
        """Whether, on HOLD or PARK, the policy still has the robot."""
        return bool(self._memory.get("grace", 0) > 0)

    def disregard_the_policy(self) -> None:
        """For a manual command, which nobody can tell to halt, and which may well repeat."""
        self._clear(self._memory.keys() & {"grace", *self.guard.backup.about_the_policy})

    def admit(self, signals: Signals, ages: Signals) -> Signals:
        self._memory, admitted = self.admit_function(self._memory, signals, ages)
        return admitted

    def check(self, command: Array, age: Array, alarms: Collection[str]) -> Ruling:
        guard, flags = self.guard, np.array([[name in alarms for name in self.guard.alarms]])
        self._memory, sent, report = self.check_function(self._memory, command, age, flags)
        present = guard.named(report.present)
        self.warnings = [name for name in present if name in self._mere_warnings]
        faults = tuple(name for name in present if name not in self._no_faults)
        verdict = Verdict(Rung(report.rung[0]), guard.causes[report.cause[0]], faults, guard.latched(self._memory))
        return Ruling(sent, verdict, dict(zip(guard.limits, report.margins[0].tolist(), strict=True)))

    def forget(self) -> None:
        """Keep nothing but what was last heard. The rest of the memory assumes that the robot obeyed the guard."""
        self._memory = self._blank | {name: self._memory[name] for name in self._heard}
        self._starting = False

    def forget_all(self) -> None:
        self._memory, self._starting = self._blank, False

    def forgive(self, faults: Collection[str]) -> None:
        self._memory = self.guard.forgive(self._memory, faults)

    def lose_track(self) -> None:
        self._clear(self.guard.backup.foresight)

    def head_for_the_start(self, wanted: bool) -> None:
        """While this is not wanted, HOLD means holding where the robot is."""
        if wanted != self._starting:
            course, self._starting = self.guard.backup.start(self.state), wanted
            self._memory = self._memory | course
            self._clear(() if wanted else course)

    @property
    def started(self) -> bool:
        return self._starting and self.guard.backup.started(self._memory)

    def _clear(self, names: Collection[str]) -> None:
        self._memory = self._memory | {name: self._blank[name] for name in names}
