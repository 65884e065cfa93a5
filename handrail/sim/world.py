"""What a task needs from a simulator."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from handrail.formats import plugins
from handrail.formats.errors import unknown
from handrail.formats.signals import Signals
from handrail.robots.robot import Robot


class World(nn.Module, ABC):
    """`count` independent copies of one robot. Built as `World(robot, count, device)`.

    All state lives in buffers that are updated in place, so `state_dict` is a full checkpoint and a step can be
    captured in a CUDA graph.
    """

    draws: int
    """How many numbers between 0 and 1 `reset` needs for each robot."""
    measured: Signals
    """The robot's signals, noisy and late. Views that each step overwrites."""
    truth: Signals
    """The same signals exactly, and what no sensor gives. `hidden` holds what a critic should know, scaled to ±1."""
    fusable = False
    """Whether `reset` and `step` do nothing but torch's operations and calls marked `whole`, so that they can be fused
    with the task. A subclass must promise this anew."""
    capturable = True
    """Whether a CUDA graph can hold its steps."""
    shown_model: Any = None
    """The `MjModel` that shows it in videos, if it has one."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.fusable = vars(cls).get("fusable", False)

    def snapshot(self) -> Signals:
        """What puts that model into each world's present pose."""
        return {}

    @abstractmethod
    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        """Begin an episode where `mask` (count,) is set.

        `draws` (count, self.draws) places each randomised parameter in its range; `seeds` (count,) fixes the noise.
        """

    @abstractmethod
    def step(self, command: Tensor) -> None:
        """Send `command` (count, size) and advance one control period."""


def make_world(robot: Robot, count: int, device: torch.device, simulator: str = "builtin") -> World:
    prefix = f"{robot.kind}."
    names = [name.removeprefix(prefix) for name in plugins.registered("worlds") if name.startswith(prefix)]
    if simulator not in names:
        raise unknown("simulator", simulator, names)
    return plugins.load("worlds", prefix + simulator)(robot, count, device)
