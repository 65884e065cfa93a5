"""A policy that adds a bounded correction to the command of a frozen base."""

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings
from handrail.policies.bases import Base
from handrail.policies.policy import Policy
from handrail.tasks.task import Task

BASE_COMMAND, BASE_MEMORY = "base_command", "base_next_memory"


class Residual(Policy):
    """The base's memory follows its own, and it sees the base's command beside the task's features.

    The correction is what an action of at most `bound` changes in the task's command. So it speaks the task's
    language: for a peg it is a velocity of the tool, although the base commands joint rates.
    """

    def __init__(self, task: Task, settings: PolicySettings, base: Base, bound: float, squashed: bool = False) -> None:
        super().__init__(task, settings, squashed)
        self.base, self.bound = base, nn.Buffer(task.tensor(bound))
        self.inputs = tuple({signal.name: signal for signal in (*base.inputs, *self.inputs)}.values())
        self.own_memory_size, self.memory_size = self.memory_size, self.memory_size + base.memory_size
        self._low, _, self._high = (task.tensor(values) for values in task.robot.command_range)
        self._task_advice = task.advice
        last = [layer for layer in self.network.modules() if isinstance(layer, nn.Linear)][-1]
        nn.init.zeros_(last.weight)

    def consult(self, signals: Signals, memory: Tensor) -> Signals:
        command, after = self.base.step(signals, memory[:, self.own_memory_size :])
        return {**signals, BASE_COMMAND: command, BASE_MEMORY: after}

    def observe(self, signals: Signals, memory: Tensor) -> Tensor:
        return super().observe(signals, memory[:, : self.own_memory_size])

    def limit(self, action: Tensor) -> Tensor:
        """It is the limited action that is remembered and replayed, so both keep their meaning if the bound changes."""
        return self.bound * super().limit(action)

    def command(self, action: Tensor, signals: Signals, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        command, own = super().command(action, signals, features, memory[:, : self.own_memory_size])
        return command, torch.cat([own, signals[BASE_MEMORY].nan_to_num(0.0, 0.0, 0.0)], -1)

    def _scale(self, action: Tensor, signals: Signals, integral: Tensor) -> Tensor:
        """A base that leaves the command's range is not pulled back, so a zero residual changes nothing at all."""
        base, inputs = signals[BASE_COMMAND], self._declared(signals)
        correction = self._task_command(action, inputs) - self._task_command(0.0 * action, inputs)
        return (base + correction).clamp(torch.minimum(self._low, base), torch.maximum(self._high, base))

    def _see(self, signals: Signals, integral: Tensor) -> Tensor:
        advice = self._task_advice(signals[BASE_COMMAND], self._declared(signals))
        return torch.cat([super()._see(signals, integral), advice], -1)

    def _further_features(self, task: Task, blank: Signals) -> int:
        return task.advice(task.tensor([task.robot.command_range.rest]), blank).shape[1]
