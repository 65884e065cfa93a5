"""Rollouts from a foreign environment, in the form that PPO and SAC take from our own.

There, an idle step follows every episode: it shows the true last observation, and teaches nothing. Gymnasium's vector
environments have just that step. Those that reset at once never show that observation, so a time-out's own step is made
idle, and the episode is bootstrapped from the state before it. No value is ever taken from after a reset.
"""

from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn

from handrail.formats.training import PolicySettings
from handrail.learners.actor import Actor, Scaler
from handrail.learners.worlds import Worlds
from handrail.policies.rollout import Collector, Rollout
from handrail.tasks.env import Purpose, seeded_generator

USUAL_REWARD = 0.05
"""Rewards are scaled to this root mean square, which is that of our own tasks and suits the critics."""


class ForeignCollector(Collector):
    """An off-policy learner keeps old steps, so for it the scales are those of the first rollout, for good."""

    env: Any
    policy: Any

    def __init__(self, worlds: Worlds, settings: PolicySettings, off_policy: bool, seed: int) -> None:
        nn.Module.__init__(self)
        device, count = worlds.device, worlds.count
        self._worlds, self._off_policy, self._sight = worlds, off_policy, worlds.reset(seed)
        self._generator = generator = seeded_generator(Purpose.TRAINING, seed, device=device)
        # All that the learners ask of an `Env` and its task.
        task = SimpleNamespace(count=count, device=device, generator=generator, members=None)
        self.env = SimpleNamespace(task=task, difficulty=torch.ones((), device=device))

        features, privileged = (part.shape[1] for part in self._sight)
        self.policy, self.view_size = Actor(worlds, features, settings, off_policy, generator), features + privileged
        self._hidden, self._pay = Scaler(privileged, device, frozen=off_policy), Scaler(1, device)
        self._ended, self._earned = (
            torch.zeros(count, dtype=torch.bool, device=device),
            torch.zeros(count, device=device),
        )
        self._unlearned: list[Tensor] = []
        self.steps = 0
        self.returns: list[float] = []

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        # The scales change only here, so that a rollout is learned from as it was seen.
        for scaler, rows in zip((self.policy.scaler, self._hidden, self._pay), self._unlearned, strict=False):
            if not (self._off_policy and scaler.count):
                scaler.show(rows.flatten(0, 1))
        seen, hidden, actions, noise, rewards, failed, idle = map(
            torch.stack, zip(*(self._step() for _ in range(steps)), strict=True)
        )
        self._unlearned, nothing = [seen, hidden, rewards[..., None]], torch.zeros_like(rewards)
        size = (self._pay.variance + self._pay.mean.square()).sqrt()
        return Rollout(
            features=self.policy.scaler(torch.cat([seen, self._sight.actor[None]])),
            privileged=self._hidden(torch.cat([hidden, self._sight.critic[None]])),
            actions=actions,
            noise=noise,
            rewards=rewards * USUAL_REWARD / size.where(size > 0, 1.0),
            costs=nothing,
            change=nothing,
            correction=nothing,
            failed=failed,
            idle=idle,
            guided=torch.zeros_like(idle),
        )

    def _step(self) -> tuple[Tensor, ...]:
        policy, worlds, sight, follows_end = self.policy, self._worlds, self._sight, self._ended
        noise = torch.randn(worlds.count, worlds.action_size, generator=self._generator, device=worlds.device)
        action = policy.network(policy.scaler(sight.actor).nan_to_num(0.0, 0.0, 0.0)) + policy.log_std.exp() * noise
        self._sight, reward, terminated, truncated = worlds.step(policy.scale(action))

        ended, earned = terminated | truncated, self._earned + reward
        self.returns += earned[ended].tolist()
        self._earned, self._ended, self.steps = (
            earned.masked_fill(ended, 0.0),
            ended & ~follows_end,
            self.steps + len(ended),
        )
        idle = follows_end if worlds.shows_last else follows_end | truncated & ~terminated
        return *sight, action, noise, reward, terminated, idle
