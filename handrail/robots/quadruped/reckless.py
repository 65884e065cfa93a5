"""The `reckless` policy for a quadruped."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals

if TYPE_CHECKING:
    from handrail.robots.quadruped.robot import Quadruped


class RecklessWalker:
    """Each number of the command stays at one end of its range."""

    memory_size = 1

    def __init__(self, robot: "Quadruped", count: int, rng: np.random.Generator) -> None:
        low, _, high = np.array(robot.command_range, np.float32)
        self._command = np.where(rng.random((count, len(low))) < 0.5, low, high)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        return self._command, memory
