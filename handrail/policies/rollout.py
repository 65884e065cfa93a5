"""Running a policy, with exploration noise, in every world at once.

When an episode ends, its world takes one more idle step before it is reset. That step's observation is the
episode's true last one, so a time-out is bootstrapped from it at no extra cost. Idle steps teach nothing.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.policies.exploration import SmoothNoise, WhiteNoise
from handrail.policies.guide import Guide
from handrail.policies.objective import Objective
from handrail.policies.policy import Policy
from handrail.safety.screen import ABSURD
from handrail.tasks.env import Env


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
        self.view_size = policy.feature_size + task.privileged(env.truth(), env.steps).shape[1]

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        env, policy, task = self.env, self.policy, self.env.task
        explore, spread, guided = self.noise(steps), policy.log_std.exp(), self._unguided
        memory: Tensor = self.memory
        idle: Tensor = self.ended
        rows = []
        with torch.inference_mode():
            for index in range(steps):
                signals = policy.consult(env.sense(), memory)
                features, privileged = policy.observe(signals, memory), task.privileged(env.truth(), env.steps).clone()
                noise = explore(index, features)
                action = policy.network(features) + spread * noise
                command, next_memory = policy.command(action, signals, features, memory)
                if self.guide:
                    command, guided = self.guide(signals, command, env.steps)
                    self.guide.reset(idle)
                step = env.step(command)
                reward, cost, failed = self.objective.forward(env, step)
                correction = command - env.sent
                rows.append(
                    (features, privileged, action, noise, reward, cost, memory, correction, failed, idle, guided)
                )

                broken = ~_sane(reward + features.sum(-1) + privileged.sum(-1))
                env.reset(idle)
                memory = next_memory.masked_fill(idle[:, None], 0.0)
                idle = (failed | step.timed_out | broken) & ~idle
            last = policy.observe(policy.consult(env.sense(), memory), memory), task.privileged(env.truth(), env.steps)

        features, privileged, actions, noises, rewards, costs, memories, corrections, failures, idles, guides = map(
            torch.stack, zip(*rows, strict=True)
        )
        self.memory.copy_(memory)
        self.ended.copy_(idle)
        return Rollout(
            features=torch.cat([features, last[0][None]]),
            privileged=torch.cat([privileged, last[1][None]]),
            actions=actions,
            noise=noises,
            rewards=rewards,
            costs=costs,
            change=(policy.limit(actions) - policy.last_action(memories)).square().sum(-1),
            correction=(corrections / self._half_range).square().sum(-1),
            failed=failures,
            idle=idles,
            guided=guides,
        )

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
