"""Soft actor-critic (Haarnoja et al., 2018), as RLPD (Ball et al., 2023) and ResFiT (Ankile et al., 2025) run it.

Targets take the lesser of two critics drawn from an ensemble, over several steps, with no entropy in them. The actor
follows the ensemble's mean, and only once the critics have had a warm-up.
"""

import copy
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from handrail.formats.training import SACSettings
from handrail.policies.adam import Adam
from handrail.policies.critics import Critics
from handrail.policies.policy import Policy
from handrail.policies.replay import Replay, Sample

MAX_GRADIENT, TEMPERATURE_RATE = 10.0, 3e-3


class SoftActorCritic(nn.Module):
    """It trains `policy` in place. The critics see `view` numbers, of which the policy's features are the first."""

    def __init__(self, policy: Policy, view: int, settings: SACSettings, generator: torch.Generator) -> None:
        super().__init__()
        self._settings, self._generator, device = settings, generator, generator.device
        # Parts, and not the module, so that its weights are not saved twice.
        self._mean, self._limit, self._features = policy.network.forward, policy.limit, policy.feature_size
        self._spread = lambda: policy.log_std
        self._reach = policy.limit(torch.tensor(math.inf, device=device))

        self.critics = Critics(settings.critics, [view + policy.action_size, *settings.critic_hidden, 2], generator)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.temperature), device=device))
        self.optimisers = nn.ModuleList(nn.Module() for _ in range(3))
        trained = (self.critics.parameters(), policy.parameters(), [self.log_temperature])
        self._adams = [Adam(*pair, MAX_GRADIENT) for pair in zip(self.optimisers, trained, strict=True)]
        self._critic_rate = torch.tensor(settings.critic_learning_rate, device=device)

    def improve(self, sources: Sequence[Replay], steps: Tensor, price: Tensor | float = 0.0) -> dict[str, Tensor]:
        """One update of the actor, after several of the critics. Each source gives an equal part of every batch."""
        settings = self._settings
        for _ in range(settings.updates):
            parts = [
                one.sample(settings.batch_size // len(sources), settings.n_step, settings.gamma) for one in sources
            ]
            sample = Sample(*map(torch.cat, zip(*parts, strict=True)))
            value_loss = self._improve_critics(sample)
        self._improve_actor(sample, (steps >= settings.warm_up) / (1 + steps / settings.decay_steps), price)
        return {"value_loss": value_loss, "temperature": self.log_temperature.detach().exp()}

    def _act(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """A sampled action as the critics take it, and its log density for each dimension."""
        mean, log_std = self._mean(views[:, : self._features]), self._spread()
        noise = torch.randn(mean.shape, generator=self._generator, device=mean.device)
        raw = mean + log_std.exp() * noise
        log_slope = 2 * (math.log(2) - raw - nn.functional.softplus(-2 * raw))
        log_density = -0.5 * (noise.square() + math.log(2 * math.pi)) - log_std - log_slope
        return self._limit(raw) / self._reach, log_density.mean(-1)

    def _improve_critics(self, sample: Sample) -> Tensor:
        settings = self._settings
        with torch.no_grad():
            pair = torch.rand(settings.critics, generator=self._generator, device=sample.views.device).argsort()[:2]
            later = self.targets(sample.later_views, self._act(sample.later_views)[0], pair)
            target = sample.returns + sample.discounts * torch.stack([later[..., 0].amin(0), later[..., 1].mean(0)], -1)
        errors = self.critics(sample.views, sample.actions / self._reach) - target
        loss = (sample.weights * errors.square().sum(-1)).mean()
        self._adams[0].descend(loss, self._critic_rate)
        with torch.no_grad():
            torch._foreach_lerp_(list(self.targets.parameters()), list(self.critics.parameters()), settings.tau)
        return loss.detach()

    def _improve_actor(self, sample: Sample, pace: Tensor, price: Tensor | float) -> None:
        settings, (action, log_density) = self._settings, self._act(sample.views)
        value, cost = self.critics(sample.views, action).mean(0).unbind(-1)
        merit = (value - price * cost) / (1 + price)
        loss = (sample.weights * (self.log_temperature.detach().exp() * log_density - merit)).mean()
        self._adams[1].descend(loss, pace * settings.learning_rate)
        surplus = -log_density.detach().mean() - settings.entropy
        self._adams[2].descend(self.log_temperature * surplus, (pace > 0) * TEMPERATURE_RATE)
