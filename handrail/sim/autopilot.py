"""What a real robot has underneath the guard: a watchdog that parks it when commands stop."""

from dataclasses import replace

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.inbox import seconds
from handrail.real.judge import Judge
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung

PATIENCE, LEAST_PERIODS = 0.1, 2
"""s, and periods, for which it keeps the last command. After `timeouts.latch` of silence it also stops listening."""


class Autopilot:
    """It flies a guard of its own, on the robot's own measurements. On legs it only damps the joints."""

    def __init__(self, robot: Robot) -> None:
        self._judge, self._off = Judge(replace(robot, sensors=()), ()), np.array([robot.off_command], np.float32)
        self._patience = max(round(PATIENCE / robot.period), LEAST_PERIODS)
        self._latch = round(robot.timeouts.latch / robot.period)
        self._command, self._silence = self._off, 0
        self.failsafe = False

    def hear(self, command: Array) -> None:
        """An order to cut the power is always obeyed."""
        if not self.failsafe or np.array_equal(command, self._off):
            self._command, self._silence, self.failsafe = command, 0, False

    def take_over(self) -> None:
        """As when the pilot switches the mode."""
        self.failsafe = True

    def step(self, measured: Signals) -> Array:
        """What reaches the actuators this period."""
        self._silence += 1
        if np.array_equal(self._command, self._off) or (self._silence <= self._patience and not self.failsafe):
            self._judge.forget()
            return self._command
        self.failsafe |= self._silence > self._latch
        self._judge.admit(measured, dict.fromkeys(measured, seconds(0)))
        ruling = self._judge.check(self._command, seconds(0), ["stop_requested"])
        if ruling.verdict.rung is Rung.CUT:
            self.hear(self._off)
        return ruling.command if self._judge.guard.backup.failsafe_parks else self._off

    @property
    def parking(self) -> bool:
        return self.failsafe or np.array_equal(self._command, self._off)
