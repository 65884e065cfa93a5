"""The off-policy learner in simulation. Like PPO's, an iteration has fixed shapes and reads nothing back."""

import torch
from torch import nn

from handrail.formats.training import CostSettings, SACSettings
from handrail.policies import ranks
from handrail.policies.lagrangian import Lagrangian
from handrail.policies.replay import Replay, Steps
from handrail.policies.rollout import Collector, Iteration, Rollout
from handrail.policies.soft_critic import SoftActorCritic


class SAC(nn.Module):
    """With `demonstrations`, half of each batch is theirs, and the critics see only what the actor sees."""

    def __init__(
        self, collector: Collector, settings: SACSettings, cost: CostSettings, demonstrations: Steps | None = None
    ) -> None:
        super().__init__()
        task, policy = collector.env.task, collector.policy
        self.collector, self.settings = collector, settings
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.int64, device=task.device))
        self._view = collector.view_size if demonstrations is None else policy.feature_size
        shape = (self._view, policy.action_size, task.generator)
        self.replay = Replay(max(settings.capacity // task.count, 2 * settings.horizon), task.count, *shape)
        self._sources = [self.replay]
        if demonstrations:
            self.shown = Replay(len(demonstrations.usable), 1, *shape)
            self.shown.add(demonstrations)
            self._sources.append(self.shown)
        self.lagrangian = None if cost.limit is None else Lagrangian(cost, task.device)
        self.updates = SoftActorCritic(policy, self._view, settings, task.generator)

    def iterate(self) -> Iteration:
        return self.learn(self.collect())

    def collect(self) -> Rollout:
        return self.collector.collect(self.settings.horizon)

    def learn(self, rollout: Rollout) -> Iteration:
        settings, policy = self.settings, self.collector.policy
        views, usable = rollout.screened()
        signals = torch.stack([rollout.rewards - settings.guard_penalty * rollout.correction, rollout.costs], -1)
        self.replay.add(
            Steps(views[:-1, :, : self._view], policy.limit(rollout.actions), signals, rollout.failed, usable)
        )
        prices = self.lagrangian(rollout) if self.lagrangian else {}
        for _ in range(settings.horizon):
            learning = self.updates.improve(self._sources, self.steps, prices.get("cost_price", 0.0))
        self.steps.add_(settings.batch * ranks.count())
        return self.collector.summary(rollout, usable, learning | prices)
