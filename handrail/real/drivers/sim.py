"""The driver for Handrail's own simulator node, which already speaks SI units and ROS frames."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from handrail.formats.settings import Settings
from handrail.formats.signals import Signals, split
from handrail.real import wire
from handrail.real.drivers.driver import Driver, Link
from handrail.real.events import RELOCATED
from handrail.robots.robot import Robot

STATE, COMMAND = "sim/state", "sim/command"
FAILSAFE = "failsafe"
"""A flag in the state: the simulated robot's own watchdog has taken over."""
EPISODE = "episode"
"""A count in the state. A change in it reaches the guard as `RELOCATED`."""


@dataclass(frozen=True)
class NoSettings(Settings):
    pass


class SimDriver(Driver[NoSettings]):
    settings_type, carries, simulated = NoSettings, None, True

    def __init__(self, link: Link, robot: Robot, settings: NoSettings) -> None:
        super().__init__(link, robot, settings)
        kind = link.interface("std_msgs/msg/Float64MultiArray")
        self._pack = partial(wire.pack, kind, link.interface("std_msgs/msg/MultiArrayDimension"))
        self._publish, self._failsafe = link.publisher(kind, COMMAND), False
        self._episode: int | None = None
        link.subscribe(kind, STATE, self._on_state)

    @property
    def in_control(self) -> bool:
        return not self._failsafe

    def problems(self) -> list[tuple[str, str]]:
        return [("autopilot", "the simulated robot's own failsafe has it")] if self._failsafe else []

    def send(self, command: Signals) -> None:
        self._publish(self._pack(command))

    def power_off(self) -> None:
        self.send(split(np.array([self.robot.off_command]), self.robot.commands))

    engage = kill = power_off

    def _on_state(self, message: Any) -> None:
        signals = wire.unpack(message)
        self._failsafe = bool(wire.whole_number(signals, FAILSAFE))
        before, self._episode = self._episode, wire.whole_number(signals, EPISODE)
        if before not in (None, self._episode):
            signals[RELOCATED] = np.ones((1, 1))
        self.link.report(STATE, {name: value for name, value in signals.items() if name not in (FAILSAFE, EPISODE)})
