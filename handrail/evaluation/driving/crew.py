"""The policy and the guard of a batch, run only for the worlds that are still driving.

A few drives last several times as long as the rest, and these two cost far more than the traffic world does.
"""

from dataclasses import replace

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.robots.car.reckless import RecklessDriver
from handrail.robots.robot import Controller, Robot
from handrail.safety.guard import Guard, Report


class Crew:
    def __init__(self, robot: Robot, controller: Controller, count: int, guarded: bool) -> None:
        self.live = np.arange(count)
        # No world has a battery or any of the other optional sensors.
        self.guard = Guard(replace(robot, sensors=())) if guarded else None
        self._guard_memory = self.guard.new_memory(count) if self.guard else {}
        self._controller, self._memory = controller, np.zeros((count, controller.memory_size), np.float32)

    @np.errstate(all="ignore")
    def step(self, sensed: Signals) -> tuple[Array, Report | None]:
        """From every world's signals: the commands of the `live` ones, and what the guard did to them."""
        signals = {name: values[self.live] for name, values in sensed.items()}
        if not self.guard:
            return self._ask(signals, sensed), None
        admitted, signals = self.guard.admit(self._guard_memory, signals)
        self._guard_memory, command, report = self.guard.check(admitted, self._ask(signals, sensed))
        return command, report

    def keep(self, going: Array) -> None:
        """`going` holds a flag for each of `live`."""
        if not going.all():
            self.live = self.live[going]
            self._guard_memory = {name: values[going] for name, values in self._guard_memory.items()}

    def _ask(self, signals: Signals, sensed: Signals) -> Array:
        if not isinstance(self._controller, RecklessDriver):
            command, self._memory[self.live] = self._controller.step(signals, self._memory[self.live])
            return command
        # Each of its styles belongs to a place in the batch, so it drives them all.
        whole = {name: values.copy() for name, values in sensed.items()}
        for name, values in signals.items():
            whole[name][self.live] = values
        command, self._memory = self._controller.step(whole, self._memory)
        return command[self.live]
