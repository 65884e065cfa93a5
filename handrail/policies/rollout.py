"""Running a policy, with exploration noise, in every world at once.

When an episode ends, its world takes one more idle step before it is reset. That step's observation is the
episode's true last one, so a time-out is bootstrapped from it at no extra cost. Idle steps teach nothing.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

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
    change: Tensor
    """The squared change of the clipped action."""
    correction: Tensor
    """The guard's squared correction, in units of half the command's range."""
    failed: Tensor
    idle: Tensor

    def faults(self) -> dict[str, Tensor]:
        """Where each term is NaN, infinite or absurdly large."""
        return {
            "observation": ~_sane(self.features.sum(-1)),
            "critic's input": ~_sane(self.privileged.sum(-1)),
            "reward": ~_sane(self.rewards),
        }


class Collector(nn.Module):
    def __init__(self, env: Env, policy: Policy) -> None:
        super().__init__()
        self.env, self.policy = env, policy
        task = env.task
        self.memory = nn.Buffer(torch.zeros(task.count, policy.memory_size, device=task.device))
        self.ended = nn.Buffer(torch.zeros(task.count, dtype=torch.bool, device=task.device))
        low, _, high = (torch.tensor(values, device=task.device) for values in task.robot.command_range)
        self._half_range = (high - low) / 2
        env.reset()
        env.stagger()

    @torch.no_grad()
    def collect(self, steps: int) -> Rollout:
        env, policy, task = self.env, self.policy, self.env.task
        noise = torch.randn(steps, task.count, policy.action_size, generator=task.generator, device=task.device)
        memory: Tensor = self.memory
        idle: Tensor = self.ended
        rows = []
        with torch.inference_mode():
            for exploration in noise * policy.log_std.exp():
                signals = env.sense()
                features, privileged = policy.observe(signals, memory), task.privileged(env.truth(), env.steps).clone()
                action = policy.network(features) + exploration
                command, next_memory = policy.command(action, signals, features, memory)
                step = env.step(command)
                failed = task.failed(step.truth, step.breached)
                reward = task.reward(step.truth, failed)
                rows.append((features, privileged, action, reward, memory, command - env.sent, failed, idle))

                broken = ~_sane(reward + features.sum(-1) + privileged.sum(-1))
                env.reset(idle)
                memory = next_memory.masked_fill(idle[:, None], 0.0)
                idle = (failed | step.timed_out | broken) & ~idle
            last = policy.observe(env.sense(), memory), task.privileged(env.truth(), env.steps)

        features, privileged, actions, rewards, memories, corrections, failures, idles = map(
            torch.stack, zip(*rows, strict=True)
        )
        self.memory.copy_(memory)
        self.ended.copy_(idle)
        return Rollout(
            features=torch.cat([features, last[0][None]]),
            privileged=torch.cat([privileged, last[1][None]]),
            actions=actions,
            noise=noise,
            rewards=rewards,
            change=(actions.clamp(-1, 1) - policy.last_action(memories)).square().sum(-1),
            correction=(corrections / self._half_range).square().sum(-1),
            failed=failures,
            idle=idles,
        )


def _sane(values: Tensor) -> Tensor:
    return values.abs() < ABSURD
