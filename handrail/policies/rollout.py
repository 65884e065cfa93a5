"""Running a policy, with exploration noise, in every world at once.

When an episode ends, its world takes one more idle step before it is reset. That step's observation is the
episode's true last one, so a time-out is bootstrapped from it at no extra cost. Idle steps teach nothing.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.formats.signals import Signals
from handrail.policies.exploration import SmoothNoise, WhiteNoise
from handrail.policies.guide import Guide
from handrail.policies.objective import Objective
from handrail.policies.policy import Policy
from handrail.safety.screen import ABSURD
from handrail.sim.fusion.fused import Fused
from handrail.tasks.env import Env

EPISODE_STATE = ("collector.env.", "collector.memory", "collector.ended")
"""What a learner's `state_dict` holds of the running episodes."""


class Rollout(NamedTuple):
    """Each is (steps, worlds, ...). `features` and `privileged` have one more step: the state at the end."""

    features: Tensor
    privileged: Tensor
    actions: Tensor
    noise: Tensor
    """The standard normal draw behind each action."""
    rewards: Tensor
    costs: Tensor
    change: Tensor
    """The squared change of the limited action."""
    correction: Tensor
    """The guard's squared correction, in units of half the command's range."""
    failed: Tensor
    idle: Tensor
    guided: Tensor
    """Where a guide's command was sent, and not the action's."""

    def faults(self) -> dict[str, Tensor]:
        """Where each term is NaN, infinite or absurdly large."""
        return {
            "observation": ~_sane(self.features.sum(-1)),
            "critic's input": ~_sane(self.privileged.sum(-1)),
            "reward": ~_sane(self.rewards + self.costs),
        }

    def screened(self) -> tuple[Tensor, Tensor]:
        """The critic's views, and the steps that teach. A view that is not finite is zeroed: zero times NaN is NaN."""
        faults = self.faults()
        seen = ~(faults["observation"] | faults["critic's input"])
        views = torch.where(seen[..., None], torch.cat([self.features, self.privileged], -1), 0.0)
        return views, ~(self.idle | self.guided | faults["reward"]) & seen[:-1] & seen[1:]


class Iteration(NamedTuple):
    statistics: dict[str, Tensor]
    faults: dict[str, Tensor]
    """For each term, the worlds (worlds,) in which it was not finite."""


class Collector(nn.Module):
    def __init__(
        self,
        env: Env,
        policy: Policy,
        objective: Objective | None = None,
        guide: Guide | None = None,
        smooth: bool = False,
    ) -> None:
        super().__init__()
        self.env, self.policy, self.objective, self.guide = env, policy, objective or Objective(), guide
        task, shape = env.task, (env.task.count, policy.action_size)
        self.noise = (
            SmoothNoise(*shape, policy.feature_size, task.generator) if smooth else WhiteNoise(*shape, task.generator)
        )
        self.memory = nn.Buffer(torch.zeros(task.count, policy.memory_size, device=task.device))
        self.ended = nn.Buffer(torch.zeros(task.count, dtype=torch.bool, device=task.device))
        self._unguided = torch.zeros_like(self.ended)
        low, _, high = (torch.tensor(values, device=task.device) for values in task.robot.command_range)
        self._half_range = (high - low) / 2
        env.reset()
        env.stagger()
        hidden = task.privileged(env.truth(), env.steps).shape[1]
        self.view_size = policy.feature_size + hidden
        self._columns = [policy.feature_size, hidden, policy.action_size, policy.action_size, *[1] * 7]
        self._draws = torch.zeros(self.noise.shape, device=task.device)
        self._next_row: Callable[[], Tensor] = self._step_once

    @torch.no_grad()
    def fuse(self) -> None:
        """From now on, replay each step as a few kernels. Raises `Unrepeatable` if the task does not allow that."""
        env, before = self.env, self.env.captured
        env.captured = True
        try:
            self._next_row = Fused(self._step_once, env.task.count, env.task.generator)
        finally:
            env.captured = before

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        rows = self._draws.new_empty(steps + 1, self.env.task.count, sum(self._columns))
        with torch.inference_mode():
            for row, draws in zip(rows, self.noise.draws(steps), strict=False):
                self._draws.copy_(draws)
                row.copy_(self._next_row())
            rows[-1, :, : self.view_size] = torch.cat(self._look()[1:], -1)
        features, privileged, *others = rows.split(self._columns, -1)
        actions, noise, *numbers = (column[:-1] for column in others)
        rewards, costs, change, correction, *flags = torch.stack(numbers)[..., 0]
        failed, idle, guided = (flag > 0 for flag in flags)
        return Rollout(features, privileged, actions, noise, rewards, costs, change, correction, failed, idle, guided)

    def _look(self) -> tuple[Signals, Tensor, Tensor]:
        """The signals, the actor's features, and what the critic sees besides."""
        env, policy = self.env, self.policy
        signals = policy.consult(env.sense(), self.memory)
        return signals, policy.observe(signals, self.memory), env.task.privileged(env.truth(), env.steps).clone()

    def _step_once(self) -> Tensor:
        """(worlds, columns) one step of each part of a `Rollout`, side by side."""
        env, policy, idle, guided = self.env, self.policy, self.ended, self._unguided
        signals, features, privileged = self._look()
        noise = self.noise.at(features, self._draws)
        action = policy.network(features) + policy.log_std.exp() * noise
        change = (policy.limit(action) - policy.last_action(self.memory)).square().sum(-1)
        command, memory = policy.command(action, signals, features, self.memory)
        if self.guide:
            command, guided = self.guide(signals, command, env.steps)
            self.guide.reset(idle)
        step = env.step(command)
        reward, cost, failed = self.objective.forward(env, step)
        correction = ((command - env.sent) / self._half_range).square().sum(-1)
        numbers = torch.stack([reward, cost, change, correction, failed, idle, guided], -1)
        row = torch.cat([features, privileged, action, noise, numbers], -1)

        broken = ~_sane(reward + features.sum(-1) + privileged.sum(-1))
        ended = (failed | step.timed_out | broken) & ~idle
        self.memory.copy_(memory.masked_fill(idle[:, None], 0.0))
        env.reset(idle)
        self.ended.copy_(ended)
        return row

    def summary(self, rollout: Rollout, usable: Tensor, learning: dict[str, Tensor]) -> Iteration:
        """What every learner reports, with its own statistics in `learning`."""
        count, steps = usable.sum().clamp(min=1), len(usable)
        statistics = {
            "reward": torch.where(usable, rollout.rewards, 0.0).sum() / count,
            "violations": (rollout.failed & usable).sum(),
            "episodes": rollout.idle.sum(),
            "intervention_rate": ((rollout.correction > 0) & usable).sum() / count,
            "action_std": self.policy.log_std.detach().exp().mean(),
        }
        faults = {name: (where[:steps] & ~rollout.idle).any(0) for name, where in rollout.faults().items()}
        return Iteration(statistics | learning, faults)


def _sane(values: Tensor) -> Tensor:
    return values.abs() < ABSURD
