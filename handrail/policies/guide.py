"""Jump-start RL (Uchendu et al., 2023): a guide drives the start of each episode, for less and less of it."""

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.formats.training import JumpStartSettings
from handrail.policies.bases import Base
from handrail.tasks.task import Task


class Guide(nn.Module):
    def __init__(self, task: Task, base: Base, settings: JumpStartSettings) -> None:
        super().__init__()
        self._base, self._uniform, self._fade = base, task.uniform, settings.steps / task.count
        self._longest = settings.share * task.episode_steps
        self.memory = nn.Buffer(torch.zeros(task.count, base.memory_size, device=task.device))
        self.periods = nn.Buffer(torch.zeros((), device=task.device))
        self.hand_over = nn.Buffer(self._draw())
        """The step of its episode at which each world's learner takes over."""

    def forward(self, signals: Signals, command: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        """The command to send in place of the learner's `command`, and where (count,) it is the guide's."""
        own, memory = self._base.step(signals, self.memory)
        self.memory.copy_(memory)
        self.periods.add_(1)
        guided = step < self.hand_over
        return torch.where(guided[:, None], own, command), guided

    def reset(self, mask: Tensor) -> None:
        self.memory.masked_fill_(mask[:, None], 0.0)
        self.hand_over.copy_(torch.where(mask, self._draw(), self.hand_over))

    def _draw(self) -> Tensor:
        return (self._uniform().abs() * self._longest * (1 - self.periods / self._fade)).floor()
