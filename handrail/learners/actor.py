"""The policy for an environment of which nothing is known but its sizes."""

import math

import torch
from torch import Tensor, nn

from handrail.formats.training import PolicySettings
from handrail.learners.worlds import Worlds
from handrail.policies.policy import FEATURE_LIMIT
from handrail.safety.screen import ABSURD
from handrail.tasks.networks import mlp

MANY_WORLDS = 256
WIDEST = 1e9
"""Bounds that lie further apart only stand for infinity, and say nothing of an action's usual size."""


class Scaler(nn.Module):
    """Centres and scales each number by all the rows that it has been shown.

    One that will be `frozen` has seen only the first steps, so it neither magnifies a number nor cuts it off.
    """

    def __init__(self, size: int, device: torch.device, frozen: bool = False) -> None:
        super().__init__()
        self._least_variance, self._most = (1.0, math.inf) if frozen else (1e-8, FEATURE_LIMIT)
        self.count = nn.Buffer(torch.zeros((), device=device))
        self.mean, self.variance = (
            nn.Buffer(torch.zeros(size, device=device)),
            nn.Buffer(torch.ones(size, device=device)),
        )

    def show(self, rows: Tensor) -> None:
        rows = rows[(rows.abs() < ABSURD).all(-1)]
        if rows.numel():
            self.count.add_(len(rows))
            share, shift = len(rows) / self.count, rows.mean(0) - self.mean
            self.variance.lerp_(rows.var(0, correction=0) + (1 - share) * shift.square(), share)
            self.mean.add_(share * shift)

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.variance.clamp(min=self._least_variance).sqrt()).clamp(
            -self._most, self._most
        )


class Actor(nn.Module):
    """From observations (..., numbers) to actions in the environment's units, without exploration noise."""

    def __init__(
        self, worlds: Worlds, features: int, settings: PolicySettings, off_policy: bool, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.feature_size, self.action_size, self._squashed = features, worlds.action_size, off_policy
        self.scaler = Scaler(features, worlds.device, frozen=off_policy)
        self.network = mlp([features, *settings.hidden, self.action_size], 0.01, generator)
        if worlds.count < MANY_WORLDS and not off_policy:
            # Once a few worlds have long episodes, a rollout holds hardly any start. With ReLU, a pendulum then
            # keeps falling from one start in ten. Tanh levels off at such rare states.
            self.network = nn.Sequential(*(nn.Tanh() if isinstance(each, nn.ReLU) else each for each in self.network))
        ones = torch.ones(self.action_size, device=worlds.device)
        self.log_std = nn.Parameter((settings.initial_std * ones).log())
        low, high = worlds.bounds or (-math.inf * ones, math.inf * ones)
        self.low, self.high = nn.Buffer(low, persistent=False), nn.Buffer(high, persistent=False)
        bounded = high - low < WIDEST
        self.middle = nn.Buffer(torch.where(bounded, (high + low) / 2, (0 * ones).clamp(low + 1, high - 1)))
        self.reach = nn.Buffer(torch.where(bounded, (high - low) / 2, ones))

    def limit(self, action: Tensor) -> Tensor:
        return action.tanh() if self._squashed else action

    def scale(self, action: Tensor) -> Tensor:
        return (self.middle + self.reach * self.limit(action)).clamp(self.low, self.high)

    def forward(self, observations: Tensor) -> Tensor:
        return self.scale(self.network(self.scaler(observations)))
