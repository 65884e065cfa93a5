"""Soft actor-critic (Haarnoja et al., 2018), as RLPD (Ball et al., 2023) and ResFiT (Ankile et al., 2025) run it.

Targets take the lesser of two critics drawn from an ensemble, over several steps, with no entropy in them. The actor
follows the ensemble's mean, and only once the critics have had a warm-up. Like PPO, an iteration has fixed shapes.
"""

import copy
import math

import torch
from torch import Tensor, nn

from handrail.formats.training import CostSettings, SACSettings
from handrail.policies.adam import Adam
from handrail.policies.critics import Critics
from handrail.policies.lagrangian import Lagrangian
from handrail.policies.replay import Replay, Sample, Steps
from handrail.policies.rollout import Collector, Iteration

MAX_GRADIENT, TEMPERATURE_RATE = 10.0, 3e-3


class SAC(nn.Module):
    """With `demonstrations`, half of each batch is theirs, and the critics see only what the actor sees."""

    def __init__(
        self, collector: Collector, settings: SACSettings, cost: CostSettings, demonstrations: Steps | None = None
    ) -> None:
        super().__init__()
        task, policy = collector.env.task, collector.policy
        self.collector, self.settings, self._generator = collector, settings, task.generator
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.int64, device=task.device))
        self._view = collector.view_size if demonstrations is None else policy.feature_size
        shape = (self._view, policy.action_size, task.generator)
        self.replay = Replay(max(settings.capacity // task.count, 2 * settings.horizon), task.count, *shape)
        self.shown = None if demonstrations is None else Replay(*demonstrations.usable.shape, *shape)
        if self.shown and demonstrations:
            self.shown.add(demonstrations)
        self.lagrangian = None if cost.limit is None else Lagrangian(cost, task.device)

        self.critics = Critics(settings.critics, [sum(shape[:2]), *settings.critic_hidden, 2], task.generator)
        self.targets = copy.deepcopy(self.critics).requires_grad_(False)
        self.log_temperature = nn.Parameter(task.tensor(math.log(settings.temperature)))
        self.optimisers = nn.ModuleList(nn.Module() for _ in range(3))
        trained = (self.critics.parameters(), policy.parameters(), [self.log_temperature])
        self._adams = [Adam(*pair, MAX_GRADIENT) for pair in zip(self.optimisers, trained, strict=True)]
        self._critic_rate = task.tensor(settings.critic_learning_rate)

    def iterate(self) -> Iteration:
        settings, policy = self.settings, self.collector.policy
        rollout = self.collector.collect(settings.horizon)
        views, usable = rollout.screened()
        signals = torch.stack([rollout.rewards - settings.guard_penalty * rollout.correction, rollout.costs], -1)
        self.replay.add(
            Steps(views[:-1, :, : self._view], policy.limit(rollout.actions), signals, rollout.failed, usable)
        )
        prices = self.lagrangian(rollout) if self.lagrangian else {}

        pace = (self.steps >= settings.warm_up) / (1 + self.steps / settings.decay_steps)
        for _ in range(settings.horizon):
            for _ in range(settings.updates):
                sample = self._sample()
                value_loss = self._improve_critics(sample)
            self._improve_actor(sample, pace)
        self.steps.add_(settings.batch)
        learning = {"value_loss": value_loss, "temperature": self.log_temperature.detach().exp()}
        return self.collector.summary(rollout, usable, {**learning, **prices})

    def _sample(self) -> Sample:
        settings, sources = self.settings, [self.replay, self.shown] if self.shown else [self.replay]
        parts = [each.sample(settings.batch_size // len(sources), settings.n_step, settings.gamma) for each in sources]
        return Sample(*map(torch.cat, zip(*parts, strict=True)))

    def _act(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """A sampled action, and its log density for each dimension."""
        policy = self.collector.policy
        mean = policy.network(views[:, : policy.feature_size])
        noise = torch.randn(mean.shape, generator=self._generator, device=mean.device)
        raw = mean + policy.log_std.exp() * noise
        log_slope = 2 * (math.log(2) - raw - nn.functional.softplus(-2 * raw))
        return raw.tanh(), (-0.5 * (noise.square() + math.log(2 * math.pi)) - policy.log_std - log_slope).mean(-1)

    def _improve_critics(self, sample: Sample) -> Tensor:
        settings = self.settings
        with torch.no_grad():
            pair = torch.rand(settings.critics, generator=self._generator, device=sample.views.device).argsort()[:2]
            later = self.targets(sample.later_views, self._act(sample.later_views)[0], pair)
            target = sample.returns + sample.discounts * torch.stack([later[..., 0].amin(0), later[..., 1].mean(0)], -1)
        loss = (sample.weights * (self.critics(sample.views, sample.actions) - target).square().sum(-1)).mean()
        self._adams[0].descend(loss, self._critic_rate)
        with torch.no_grad():
            torch._foreach_lerp_(list(self.targets.parameters()), list(self.critics.parameters()), settings.tau)
        return loss.detach()

    def _improve_actor(self, sample: Sample, pace: Tensor) -> None:
        settings, (action, log_density) = self.settings, self._act(sample.views)
        value, cost = self.critics(sample.views, action).mean(0).unbind(-1)
        if self.lagrangian:
            value = (value - self.lagrangian.price * cost) / (1 + self.lagrangian.price)
        loss = (sample.weights * (self.log_temperature.detach().exp() * log_density - value)).mean()
        self._adams[1].descend(loss, pace * settings.learning_rate)
        surplus = -log_density.detach().mean() - settings.entropy
        self._adams[2].descend(self.log_temperature * surplus, (pace > 0) * TEMPERATURE_RATE)
