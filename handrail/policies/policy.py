"""The one definition of a policy. Training runs these three stages, and export writes them to the file."""

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings
from handrail.policies.networks import network_for
from handrail.tasks.task import Task

FEATURE_LIMIT = 10.0


class Policy(nn.Module):
    """Memory is [last action | integral of the task's error | history, newest first], all zero after a reset."""

    def __init__(self, task: Task, settings: PolicySettings) -> None:
        super().__init__()
        # Bound methods, so that the task's episode state stays out of this module's weights.
        self._task_integrate, self._task_observe, self._task_command = task.integrate, task.observe, task.act
        self._task_prior, self._inputs, self._history = task.prior, task.inputs, settings.history

        blank = {signal.name: torch.zeros(1, *signal.shape, device=task.device) for signal in task.input_signals}
        self.action_size, integral_size = task.action_size, task.error(blank).shape[1]
        self._frame_size = task.observe(blank, task.error(blank)).shape[1] + self.action_size
        self._memory_parts = [self.action_size, integral_size, settings.history * self._frame_size]
        self.memory_size, self.feature_size = sum(self._memory_parts), (1 + settings.history) * self._frame_size

        self.network = network_for(task, [self.feature_size, *settings.hidden, self.action_size], 0.01)
        self.log_std = nn.Parameter(torch.full((self.action_size,), settings.initial_std, device=task.device).log())

    def observe(self, signals: Signals, memory: Tensor) -> Tensor:
        """Features, with no trained weights. The task is shown its declared inputs and nothing else."""
        last_action, integral, history = memory.split_with_sizes(self._memory_parts, -1)
        seen = self._task_observe({name: signals[name] for name in self._inputs}, integral)
        features = torch.cat([seen, last_action, history] if self._history else [seen, last_action], -1)
        return features.clamp(-FEATURE_LIMIT, FEATURE_LIMIT)

    def command(self, action: Tensor, signals: Signals, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The clipped and scaled command, and the next memory."""
        action = action.clamp(-1, 1)
        integral = memory.split_with_sizes(self._memory_parts, -1)[1]
        parts = [action, self._task_integrate(integral, signals)]
        if self._history:
            parts.append(features[:, : self._history * self._frame_size])
        inputs = {name: signals[name] for name in self._inputs}
        prior = self._task_prior(inputs, integral)
        command = self._task_command(action if prior is None else action + prior, inputs)
        # One NaN would otherwise stay in the memory for good.
        return command, torch.cat(parts, -1).nan_to_num(0.0, 0.0, 0.0)

    def last_action(self, memory: Tensor) -> Tensor:
        return memory[..., : self.action_size]

    def forward(self, signals: Signals, memory: Tensor) -> tuple[Tensor, Tensor]:
        """One step without exploration noise: what the robot runs."""
        features = self.observe(signals, memory)
        return self.command(self.network(features), signals, features, memory)
