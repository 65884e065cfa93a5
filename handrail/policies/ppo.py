"""Proximal policy optimisation (Schulman et al., 2017), with a critic that sees more than the actor.

An iteration has fixed shapes, changes its state only in place and reads nothing back from the device, so that
on CUDA it can be captured whole.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.formats.training import PPOSettings
from handrail.policies.adam import Adam
from handrail.policies.networks import network_for
from handrail.policies.policy import Policy
from handrail.policies.rollout import Collector, Rollout
from handrail.tasks.env import Env

EASIEST = 0.2
"""The difficulty at which a curriculum starts."""


class Iteration(NamedTuple):
    statistics: dict[str, Tensor]
    faults: dict[str, Tensor]
    """For each term, the worlds (worlds,) in which it was not finite."""


def advantages(rewards: Tensor, values: Tensor, failed: Tensor, usable: Tensor, gamma: float, lam: float) -> Tensor:
    """Generalised advantage estimates (steps, worlds), from `values` (steps + 1, worlds).

    After a failure nothing more is earned. A step that is not `usable` gets zero, which also ends the sum there.
    """
    surprises = usable * (rewards + gamma * ~failed * values[1:] - values[:-1])
    carried, running, result = gamma * lam * usable, torch.zeros_like(values[0]), []
    for surprise, carry in zip(surprises.flip(0), carried.flip(0), strict=True):
        running = torch.addcmul(surprise, carry, running)
        result.append(running)
    return torch.stack(result[::-1])


class PPO(nn.Module):
    """`state_dict` and the task's generator together hold everything that the next iteration depends on."""

    def __init__(self, env: Env, policy: Policy, settings: PPOSettings) -> None:
        super().__init__()
        task, self.settings = env.task, settings
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.int64, device=task.device))
        self._set_difficulty(env)
        self.collector = Collector(env, policy)
        inputs = policy.feature_size + task.privileged(env.truth(), env.steps).shape[1]
        self.critic = network_for(task, [inputs, *settings.critic_hidden, 1], 1.0)

        self._rate = torch.tensor(settings.learning_rate, device=task.device)
        self._adam = Adam(self, [*policy.parameters(), *self.critic.parameters()], settings.max_gradient)

    def _set_difficulty(self, env: Env) -> None:
        if self.settings.curriculum_steps:
            env.difficulty.copy_((EASIEST + (1 - EASIEST) * self.steps / self.settings.curriculum_steps).clamp(max=1))

    def iterate(self) -> Iteration:
        settings, env = self.settings, self.collector.env
        self._set_difficulty(env)
        self._rate.copy_(settings.learning_rate / (1 + self.steps / settings.decay_steps))
        rollout = self.collector.collect(settings.horizon)
        faults = rollout.faults()
        seen = ~(faults["observation"] | faults["critic's input"])
        usable = ~rollout.idle & seen[:-1] & seen[1:] & ~faults["reward"]

        samples = self._samples(rollout, seen, usable)
        for _ in range(settings.epochs):
            order = torch.rand(settings.batch, generator=env.task.generator, device=env.task.device).argsort()
            shuffled = [column.index_select(0, order).chunk(settings.minibatches) for column in samples]
            for minibatch in zip(*shuffled, strict=True):
                losses = self._update(*minibatch)
        self.steps.add_(settings.batch)

        count = usable.sum().clamp(min=1)
        statistics = {
            "reward": torch.where(usable, rollout.rewards, 0.0).sum() / count,
            "violations": (rollout.failed & usable).sum(),
            "episodes": rollout.idle.sum(),
            "intervention_rate": ((rollout.correction > 0) & usable).sum() / count,
            "action_std": self.collector.policy.log_std.detach().exp().mean(),
            "learning_rate": self._rate,
            "difficulty": env.difficulty,
            **losses,
        }
        return Iteration(
            statistics, {name: (where[: settings.horizon] & ~rollout.idle).any(0) for name, where in faults.items()}
        )

    @torch.no_grad()
    def _samples(self, rollout: Rollout, seen: Tensor, usable: Tensor) -> list[Tensor]:
        """The arguments of `_update`, for all steps. What is not finite is replaced, since zero times NaN is NaN."""
        settings = self.settings
        views = torch.where(seen[..., None], torch.cat([rollout.features, rollout.privileged], -1), 0.0)
        values = self.critic(views)[..., 0]
        rewards = rollout.rewards - settings.smoothness * rollout.change - settings.guard_penalty * rollout.correction
        rewards = torch.where(usable, rewards, 0.0)
        gains = advantages(rewards, values, rollout.failed, usable, settings.gamma, settings.gae_lambda)

        weights = usable / usable.float().mean().clamp(min=1e-6)
        centred = usable * (gains - (weights * gains).mean())
        scaled = centred / ((weights * centred.square()).mean().sqrt() + 1e-8)
        actions = torch.where(usable[..., None], rollout.actions, 0.0)
        log_density = -0.5 * rollout.noise.square().sum(-1) - self.collector.policy.log_std.sum()
        columns = [views[:-1], actions, log_density, weights * scaled, gains + values[:-1], weights]
        return [column.flatten(0, 1) for column in columns]

    def _update(
        self, views: Tensor, actions: Tensor, old_log_density: Tensor, gains: Tensor, returns: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        settings, policy = self.settings, self.collector.policy
        deviation = (actions - policy.network(views[:, : policy.feature_size])) * (-policy.log_std).exp()
        entropy = policy.log_std.sum()
        log_ratio = (-0.5 * deviation.square().sum(-1) - entropy - old_log_density).clamp(-20, 20)
        ratio = log_ratio.exp()
        policy_loss = -torch.minimum(ratio * gains, ratio.clamp(1 - settings.clip, 1 + settings.clip) * gains).mean()
        value_loss = (weights * (self.critic(views)[:, 0] - returns).square()).mean()

        self._adam.descend(policy_loss + value_loss - settings.entropy * entropy, self._rate)
        with torch.no_grad():
            return {"value_loss": value_loss.detach(), "kl": (weights * (ratio - 1 - log_ratio)).mean()}
