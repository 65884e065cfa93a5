"""Proximal policy optimisation (Schulman et al., 2017), with a critic that sees more than the actor.

An iteration has fixed shapes, changes its state only in place and reads nothing back from the device, so that
on CUDA its two halves can be captured.
"""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from handrail.formats.training import PPOSettings
from handrail.policies import ranks
from handrail.policies.adam import Adam
from handrail.policies.rollout import Collector, Iteration, Rollout
from handrail.policies.side_by_side import SideBySide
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
        self._both = SideBySide(task.device, settings.batch // settings.minibatches)

    def iterate(self) -> Iteration:
        return self.learn(self.collect())

    def collect(self) -> Rollout:
        set_difficulty(self.collector.env, self.settings, self.steps)
        return self.collector.collect(self.settings.horizon)

    def learn(self, rollout: Rollout) -> Iteration:
        settings, env = self.settings, self.collector.env
        self._rate.copy_(settings.learning_rate / (1 + self.steps / settings.decay_steps))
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
            for chosen in order.chunk(settings.minibatches):
                yield tuple(column.index_select(0, chosen) for column in columns)

    @torch.no_grad()
    def _samples(self, rollout: Rollout, views: Tensor, usable: Tensor) -> list[Tensor]:
        """The arguments of `_update`, for all steps."""
        settings, values, weights = self.settings, self._values(views), _weights(usable)
        rewards = rollout.rewards - settings.smoothness * rollout.change - settings.guard_penalty * rollout.correction
        rewards = torch.where(usable, rewards, 0.0)
        gains = advantages(rewards, values, rollout.failed, usable, settings.gamma, settings.gae_lambda)
        merit = standardised(self._merit(gains, rollout, views, usable), usable)
        actions = torch.where(usable[..., None], rollout.actions, 0.0)
        log_density = -0.5 * rollout.noise.square().sum(-1) - self.collector.policy.log_std.sum()
        columns = [views[:-1], actions, log_density, weights * merit, gains + values[:-1], weights]
        return [column.flatten(0, 1) for column in columns]

    def _values(self, views: Tensor) -> Tensor:
        """In pieces as large as a minibatch, which stay in the processor's cache."""
        pieces = views.flatten(0, 1).tensor_split(2 if views.is_cuda else max(2, self.settings.minibatches))
        early, late = self._both(
            lambda: [self.critic(piece) for piece in pieces[: len(pieces) // 2]],
            lambda: [self.critic(piece) for piece in pieces[len(pieces) // 2 :]],
        )
        return torch.cat(early + late).view(views.shape[:2])

    def _merit(self, gains: Tensor, rollout: Rollout, views: Tensor, usable: Tensor) -> Tensor:
        """How much better each action was than expected, given the reward's advantages in `gains`."""
        return gains

    def _update(
        self, views: Tensor, actions: Tensor, old_log_density: Tensor, gains: Tensor, returns: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        (of_actor, kl), (of_critic, value_loss) = self._both(
            partial(self._actor_gradients, views, actions, old_log_density, gains, weights),
            partial(self._critic_gradients, views, returns, weights),
        )
        self._adam.follow(of_actor + of_critic, self._rate)
        return {"value_loss": value_loss, "kl": kl}

    def _actor_gradients(
        self, views: Tensor, actions: Tensor, old_log_density: Tensor, gains: Tensor, weights: Tensor
    ) -> tuple[tuple[Tensor, ...], Tensor]:
        settings, policy = self.settings, self.collector.policy
        deviation = (actions - policy.network(views[:, : policy.feature_size])) * (-policy.log_std).exp()
        entropy = policy.log_std.sum()
        log_ratio = (-0.5 * deviation.square().sum(-1) - entropy - old_log_density).clamp(-20, 20)
        ratio = log_ratio.exp()
        loss = -torch.minimum(ratio * gains, ratio.clamp(1 - settings.clip, 1 + settings.clip) * gains).mean()
        with torch.no_grad():
            kl = (weights * (ratio - 1 - log_ratio)).mean()
        return _gradients(loss - settings.entropy * entropy, policy), kl

    def _critic_gradients(self, views: Tensor, returns: Tensor, weights: Tensor) -> tuple[tuple[Tensor, ...], Tensor]:
        loss = (weights * (self.critic(views)[:, 0] - returns).square()).mean()
        return _gradients(loss, self.critic), loss.detach()


def _gradients(loss: Tensor, network: nn.Module) -> tuple[Tensor, ...]:
    trained = [weight for weight in network.parameters() if weight.requires_grad]
    return torch.autograd.grad(loss, trained, materialize_grads=True)
