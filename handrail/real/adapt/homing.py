"""Between two episodes, the robot's classical controller takes it to the next start."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from handrail.formats.arrays import NUMPY, Array, shorten
from handrail.formats.signals import Signal, Signals
from handrail.robots.robot import Robot
from handrail.safety.guard import Guard

POSITION = "goal_position"
SPEED = 1.0
"""m/s at which its goal moves. A goal that jumped would have the robot race into the guard's margins."""
STILL_SECONDS, STILL_SPEED = 0.4, 0.08
"""It is at rest when its mean speed over so many s is under so many m/s."""
NEAR, PATIENCE = 0.15, 3.0
"""m from the start that will do, and the s after which any place does: a poor base may never get closer."""


class Homing:
    def __init__(self, robot: Robot, goals: Sequence[Signal]) -> None:
        self._base, self._places, self._period = robot.base(NUMPY), Guard(robot).backup.places, robot.period
        self._blank = {goal.name: np.zeros((1, goal.size), np.float32) for goal in goals}
        self._trail: deque[Array] = deque(maxlen=1 + max(1, round(STILL_SECONDS / robot.period)))
        self.restart()

    def restart(self) -> None:
        self._memory, self._waited = np.zeros((1, self._base.memory_size), np.float32), 0.0
        self._trail.clear()

    def step(self, signals: Signals, start: Array) -> tuple[Array, Signals, bool]:
        """The command, the goal to send, and whether the robot is at rest at the `start` (3,)."""
        position = self._places(signals)["position"]
        if not self._trail:  # The guard still holds an older goal.
            self._aim, signals = position, {**signals, **self._blank, POSITION: position}
        self._trail.append(position)
        self._aim = self._aim + shorten(start - self._aim, SPEED * self._period)
        self._waited += self._period * bool(np.allclose(self._aim, start, atol=1e-4))
        command, self._memory = self._base.step(signals, self._memory)

        moved = np.linalg.norm(position - self._trail[0])
        still = len(self._trail) == self._trail.maxlen and moved < STILL_SPEED * STILL_SECONDS
        there = self._waited > (0 if np.linalg.norm(position - start) < NEAR else PATIENCE)
        return command, {**self._blank, POSITION: self._aim}, bool(still and there)
