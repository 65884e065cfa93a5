"""The policy for an environment of which nothing is known but its sizes."""

import math

import torch
from torch import Tensor, nn

from handrail.formats.training import PolicySettings
from handrail.learners.worlds import Worlds
from handrail.policies.policy import FEATURE_LIMIT
from handrail.safety.screen import ABSURD
from handrail.tasks.networks import mlp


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
        self.feature_size, self.action_size = features, worlds.action_size
        self._squashed, self._clipped = off_policy, worlds.bounds is not None
        self.scaler = Scaler(features, worlds.device, frozen=off_policy)
        self.network = mlp([features, *settings.hidden, self.action_size], 0.01, generator)
        ones = torch.ones(self.action_size, device=worlds.device)
        self.log_std = nn.Parameter((settings.initial_std * ones).log())
        low, high = worlds.bounds or (-ones, ones)
        self.middle, self.reach = nn.Buffer((high + low) / 2), nn.Buffer((high - low) / 2)

    def limit(self, action: Tensor) -> Tensor:
        return action.tanh() if self._squashed else action.clamp(-1, 1) if self._clipped else action

    def scale(self, action: Tensor) -> Tensor:
        return self.middle + self.reach * self.limit(action)

    def forward(self, observations: Tensor) -> Tensor:
        return self.scale(self.network(self.scaler(observations)))
