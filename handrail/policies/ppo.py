"""Proximal policy optimisation (Schulman et al., 2017), with a critic that sees more than the actor.

An iteration has fixed shapes, changes its state only in place and reads nothing back from the device, so that
on CUDA it can be captured whole.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from handrail.formats.training import PPOSettings
from handrail.policies import ranks
from handrail.policies.adam import Adam
from handrail.policies.rollout import Collector, Iteration, Rollout
from handrail.tasks.env import Env
from handrail.tasks.networks import network_for

EASIEST = 0.2
"""The difficulty at which a curriculum starts."""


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


def standardised(gains: Tensor, usable: Tensor) -> Tensor:
    """With a mean of zero and a spread of one over the `usable` steps of all ranks, and zero elsewhere."""
    weights = _weights(usable)
    centred = usable * (gains - ranks.mean((weights * gains).mean()))
    return centred / (ranks.mean((weights * centred.square()).mean()).sqrt() + 1e-8)


def _weights(usable: Tensor) -> Tensor:
    """They turn a mean over all steps into one over the usable steps."""
    return usable / ranks.mean(usable.float().mean()).clamp(min=1e-6)


def set_difficulty(env: Env, settings: PPOSettings, steps: Tensor) -> None:
    if settings.curriculum_steps:
        env.difficulty.copy_((EASIEST + (1 - EASIEST) * steps / settings.curriculum_steps).clamp(max=1))


class PPO(nn.Module):
    """`state_dict` and the task's generator together hold everything that the next iteration depends on."""

    def __init__(self, collector: Collector, settings: PPOSettings) -> None:
        super().__init__()
        task, self.collector, self.settings = collector.env.task, collector, settings
        self.steps = nn.Buffer(torch.zeros((), dtype=torch.int64, device=task.device))
        self.critic = network_for(task, [collector.view_size, *settings.critic_hidden, 1], 1.0)
        self._rate = torch.tensor(settings.learning_rate, device=task.device)
        self._adam = Adam(self, [*collector.policy.parameters(), *self.critic.parameters()], settings.max_gradient)

    def iterate(self) -> Iteration:
        settings, env = self.settings, self.collector.env
        set_difficulty(env, settings, self.steps)
        self._rate.copy_(settings.learning_rate / (1 + self.steps / settings.decay_steps))
        rollout = self.collector.collect(settings.horizon)
        views, usable = rollout.screened()
        for minibatch in self._minibatches(self._samples(rollout, views, usable), settings.epochs):
            losses = self._update(*minibatch)
        self.steps.add_(settings.batch * ranks.count())
        return self.collector.summary(
            rollout, usable, {"learning_rate": self._rate, "difficulty": env.difficulty, **losses}
        )

    def _minibatches(self, columns: list[Tensor], epochs: int) -> Iterator[tuple[Tensor, ...]]:
        settings, task = self.settings, self.collector.env.task
        for _ in range(epochs):
            order = torch.rand(settings.batch, generator=task.generator, device=task.device).argsort()
            shuffled = [column.index_select(0, order).chunk(settings.minibatches) for column in columns]
            yield from zip(*shuffled, strict=True)

    @torch.no_grad()
    def _samples(self, rollout: Rollout, views: Tensor, usable: Tensor) -> list[Tensor]:
        """The arguments of `_update`, for all steps."""
        settings, values, weights = self.settings, self.critic(views)[..., 0], _weights(usable)
        rewards = rollout.rewards - settings.smoothness * rollout.change - settings.guard_penalty * rollout.correction
        rewards = torch.where(usable, rewards, 0.0)
        gains = advantages(rewards, values, rollout.failed, usable, settings.gamma, settings.gae_lambda)
        merit = standardised(self._merit(gains, rollout, views, usable), usable)
        actions = torch.where(usable[..., None], rollout.actions, 0.0)
        log_density = -0.5 * rollout.noise.square().sum(-1) - self.collector.policy.log_std.sum()
        columns = [views[:-1], actions, log_density, weights * merit, gains + values[:-1], weights]
        return [column.flatten(0, 1) for column in columns]

    def _merit(self, gains: Tensor, rollout: Rollout, views: Tensor, usable: Tensor) -> Tensor:
        """How much better each action was than expected, given the reward's advantages in `gains`."""
        return gains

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
