"""PPO under a limit on the cost: a second critic foresees the cost, and a Lagrangian sets its price."""

import torch
from torch import Tensor, nn

from handrail.formats.training import CostSettings, PPOSettings
from handrail.policies.adam import Adam
from handrail.policies.lagrangian import Lagrangian
from handrail.policies.ppo import PPO, advantages, standardised
from handrail.policies.rollout import Collector, Iteration, Rollout
from handrail.tasks.networks import network_for


class ConstrainedPPO(PPO):
    def __init__(self, collector: Collector, settings: PPOSettings, cost: CostSettings) -> None:
        super().__init__(collector, settings)
        task = collector.env.task
        self.lagrangian = Lagrangian(cost, task.device)
        self.cost_critic = network_for(task, [collector.view_size, *settings.critic_hidden, 1], 0.1)
        self.cost_optimiser = nn.Module()
        self._cost_adam = Adam(self.cost_optimiser, self.cost_critic.parameters(), settings.max_gradient)

    def learn(self, rollout: Rollout) -> Iteration:
        statistics, faults = super().learn(rollout)
        return Iteration({**statistics, "cost": self.lagrangian.cost, "cost_price": self.lagrangian.price}, faults)

    def _merit(self, gains: Tensor, rollout: Rollout, views: Tensor, usable: Tensor) -> Tensor:
        """Both advantages are standardised first, so that a price means the same on every task."""
        settings, costs = self.settings, torch.where(usable, rollout.costs, 0.0)
        values = self.cost_critic(views)[..., 0]
        harms = advantages(costs, values, rollout.failed, usable, settings.gamma, settings.gae_lambda)
        columns = [column.flatten(0, 1) for column in (views[:-1], harms + values[:-1], usable)]
        with torch.enable_grad():
            for seen, returns, weights in self._minibatches(columns, epochs=1):
                self._cost_adam.descend(
                    (weights * (self.cost_critic(seen)[:, 0] - returns).square()).mean(), self._rate
                )
        self.lagrangian(rollout)
        return standardised(gains, usable) - self.lagrangian.price * standardised(harms, usable)
