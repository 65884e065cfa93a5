"""Frozen controllers that a learner builds on: the robot's classical one, or any policy file."""

from typing import Any

import torch
from torch import Tensor

from handrail.formats.signals import Signal, Signals, echoes
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot import Controller
from handrail.tasks.task import Task

CLASSICAL = "base"


class ClassicalBase:
    """It runs in torch, so it is exported with its residual."""

    def __init__(self, task: Task, controller: Controller | None = None) -> None:
        robot = task.robot
        self._controller = controller or robot.base(task.tensor([]))
        self.memory_size: int = self._controller.memory_size
        offered = (*robot.signals, *task.goals, *echoes(robot.commands))
        watched = _Watched({signal.name: torch.zeros(1, *signal.shape, device=task.device) for signal in offered})
        self._controller.step(watched, torch.zeros(1, self.memory_size, device=task.device))
        self.inputs: tuple[Signal, ...] = tuple(signal for signal in offered if signal.name in watched.used)

    def step(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self._controller.step({signal.name: signals[signal.name] for signal in self.inputs}, memory)


class FileBase:
    """It runs in onnxruntime, on the CPU."""

    def __init__(self, task: Task, name: str, content: bytes) -> None:
        self._file, self.content = PolicyFile(name, content), content
        self._file.require_steps()
        self._file.require_fit(task.robot, task.goals)
        self.memory_size, self.inputs = self._file.memory_size, self._file.metadata.signals

    def step(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        given = {signal.name: signals[signal.name].cpu().numpy() for signal in self.inputs}
        command, after = self._file.step(given, memory.cpu().numpy())
        return torch.from_numpy(command).to(memory.device), torch.from_numpy(after).to(memory.device)


Base = ClassicalBase | FileBase


def make_base(task: Task, name: str, content: bytes | None) -> Base:
    """`content` is the policy file's, or None for the classical controller."""
    return ClassicalBase(task) if content is None else FileBase(task, name, content)


class _Watched(dict[str, Any]):
    """Signals that note which of them a controller asks for, so that the policy file needs no others."""

    def __init__(self, signals: Signals) -> None:
        super().__init__(signals)
        self.used: set[object] = set()

    def __getitem__(self, name: str) -> Any:
        self.used.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: object) -> bool:
        self.used.add(name)
        return super().__contains__(name)

    def get(self, name: str, default: Any = None, /) -> Any:
        self.used.add(name)
        return super().get(name, default)
