"""The `reckless` policy for an arm."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals

if TYPE_CHECKING:
    from handrail.robots.arm.robot import Arm


class RecklessArm:
    """Each joint runs for one end of its range."""

    memory_size = 1

    def __init__(self, robot: "Arm", count: int, rng: np.random.Generator) -> None:
        high = np.array(robot.command_range.high, np.float32)
        self._rates = high * rng.choice(np.array([-1, 1], np.float32), (count, len(high)))

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        return self._rates, memory
