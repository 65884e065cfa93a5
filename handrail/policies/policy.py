"""The one definition of a policy. Training runs these stages, and export writes them to the file."""

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings
from handrail.tasks.networks import network_for
from handrail.tasks.task import Task

FEATURE_LIMIT = 10.0


class Policy(nn.Module):
    """Memory is [last action | integral of the task's error | history, newest first], all zero after a reset.

    A `squashed` policy limits its actions by tanh, and any other by clipping.
    """

    def __init__(self, task: Task, settings: PolicySettings, squashed: bool = False) -> None:
        super().__init__()
        # Bound methods, so that the task's episode state stays out of this module's weights.
        self._task_integrate, self._task_observe, self._task_command = task.integrate, task.observe, task.act
        self._task_prior, self._task_inputs, self._history = task.prior, task.inputs, settings.history
        self.inputs, self.squashed = task.input_signals, squashed

        blank = {signal.name: torch.zeros(1, *signal.shape, device=task.device) for signal in task.input_signals}
        self.action_size, integral_size = task.action_size, task.error(blank).shape[1]
        self._frame_size = task.observe(blank, task.error(blank)).shape[1] + self.action_size
        self._frame_size += self._further_features(task, blank)
        self._memory_parts = [self.action_size, integral_size, settings.history * self._frame_size]
        self.memory_size = sum(self._memory_parts)
        self.feature_size = (1 + settings.history) * self._frame_size

        self.network = network_for(task, [self.feature_size, *settings.hidden, self.action_size], 0.01)
        self.log_std = nn.Parameter(torch.full((self.action_size,), settings.initial_std, device=task.device).log())

    def consult(self, signals: Signals, memory: Tensor) -> Signals:
        """The `signals` for the other stages. A residual adds its base's answer to them."""
        return signals

    def observe(self, signals: Signals, memory: Tensor) -> Tensor:
        """Features, with no trained weights."""
        last_action, integral, history = memory.split_with_sizes(self._memory_parts, -1)
        seen = self._see(signals, integral)
        features = torch.cat([seen, last_action, history] if self._history else [seen, last_action], -1)
        return features.clamp(-FEATURE_LIMIT, FEATURE_LIMIT)

    def limit(self, action: Tensor) -> Tensor:
        """The network's output, brought between -1 and 1."""
        return action.tanh() if self.squashed else action.clamp(-1, 1)

    def command(self, action: Tensor, signals: Signals, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The limited and scaled command, and the next memory."""
        action = self.limit(action)
        integral = memory.split_with_sizes(self._memory_parts, -1)[1]
        parts = [action, self._task_integrate(integral, signals)]
        if self._history:
            parts.append(features[:, : self._history * self._frame_size])
        # One NaN would otherwise stay in the memory for good.
        return self._scale(action, signals, integral), torch.cat(parts, -1).nan_to_num(0.0, 0.0, 0.0)

    def last_action(self, memory: Tensor) -> Tensor:
        return memory[..., : self.action_size]

    def decide(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        """All that follows `consult`, without exploration noise."""
        features = self.observe(signals, memory)
        return self.command(self.network(features), signals, features, memory)

    def forward(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step as the robot runs it."""
        return self.decide(self.consult(signals, memory), memory)

    def _declared(self, signals: Signals) -> Signals:
        """The task is shown its declared inputs and nothing else."""
        return {name: signals[name] for name in self._task_inputs}

    def _see(self, signals: Signals, integral: Tensor) -> Tensor:
        return self._task_observe(self._declared(signals), integral)

    def _scale(self, action: Tensor, signals: Signals, integral: Tensor) -> Tensor:
        inputs = self._declared(signals)
        prior = self._task_prior(inputs, integral)
        return self._task_command(action if prior is None else action + prior, inputs)

    def _further_features(self, task: Task, blank: Signals) -> int:
        """How many features a subclass's `_see` appends to the task's."""
        return 0
