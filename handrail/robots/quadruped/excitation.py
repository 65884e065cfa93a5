"""The motion that makes a good log: standing, it bobs and rocks, shakes each joint, and slides its feet in and out."""

import math
from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.quadruped.trot import SPLAY, foot_jacobians
from handrail.robots.waves import CYCLE, Waves, fade, tick

if TYPE_CHECKING:
    from handrail.robots.quadruped.robot import Quadruped

STIFFER, MORE_DAMPED = 2.0, 2.0
"""Times the robot file's gains, with which it would sag too far to rock."""
ROCKING, SHAKING = 0.03, 0.04
"""As root mean squares: the share of its height by which each corner rises, and rad of each joint."""
SLIDING, SLIDES = 0.14, 6
"""rad by which the hips swing out and back, so that the feet slip and show the friction, and how often in a cycle."""


class Shaker:
    memory_size = 1
    """The clock."""

    def __init__(self, robot: "Quadruped", like: Array) -> None:
        self._period, self._default = robot.period, constant(robot.per_joint("default"), like)
        self._gains = constant(robot.firmer_gains(STIFFER, MORE_DAMPED), like)
        self._outwards = constant(np.ravel([(side, 0, 0) for side in (1, -1, 1, -1)]), like)
        # From heave, roll and pitch to the joints that raise each foot so.
        corners = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1]])
        self._rock = constant(
            (corners[:, :, None] * np.linalg.inv(foot_jacobians(robot))[:, :, 2]).reshape(3, -1), like
        )
        self._rocking = Waves([ROCKING * robot.body.height] * 3, (0.3, 1.5), like)
        self._shaking = Waves([SHAKING] * len(robot.joints), (1.5, min(0.2 / robot.period, 10.0)), like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        xp = namespace(memory)
        spread = fade(memory) * (
            SPLAY / 2 + SLIDING * (1 - (3 * xp.cos(2 * math.pi * SLIDES / CYCLE * memory)).clip(-1.0, 1.0))
        )
        targets = self._default + spread * self._outwards + self._rocking(memory) @ self._rock + self._shaking(memory)
        return xp.concatenate([targets, self._gains + 0.0 * memory], -1), tick(memory, self._period)
