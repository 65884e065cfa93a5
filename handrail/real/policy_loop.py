"""The policy's side of the exchange with the guard."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.real.events import Observation
from handrail.robots.robot import Controller


class PolicyLoop:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._memory = np.zeros((1, controller.memory_size), np.float32)

    def answer(self, observation: Observation) -> tuple[Array, Array]:
        """The command, and the memory that it was computed from."""
        before = np.zeros_like(self._memory) if observation.restart else self._memory
        command, self._memory = self._controller.step(observation.signals, before)
        return command, before
