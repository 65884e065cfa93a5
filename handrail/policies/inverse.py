"""The action that would have made a policy send a given command, such as a person's or a recorded one."""

from typing import NamedTuple

import torch
from torch import Tensor

from handrail.formats.signals import Signals
from handrail.policies.policy import Policy
from handrail.robots.robot import Robot

TOLERANCE = 0.1
"""The largest miss at which an action still explains a command."""
CLOSE = 1e-3
"""A miss at which the search stops."""
STARTS, ITERATIONS, NUDGE = 4, 12, 5e-3
STRIDES = (1.0, 0.5, 0.2, 0.05)
"""Shares of each Gauss-Newton step that are tried. Limits on speeds and accelerations put kinks in its way."""
EDGE = 1 - 1e-6
"""The largest action that tanh can be asked for."""


class Explanation(NamedTuple):
    actions: Tensor
    """(batch, action_size) between -1 and 1, which are the ends of what the policy can do."""
    miss: Tensor
    """(batch,) how far their commands are from those given, as a share of what a full action can change there."""

    @property
    def explained(self) -> Tensor:
        return self.miss <= TOLERANCE


def unlimited(policy: Policy, actions: Tensor) -> Tensor:
    """What `Policy.command` must be given, so that these are the actions that it takes."""
    return actions.clamp(-EDGE, EDGE).atanh() if policy.squashed else actions


@torch.no_grad()
def explain(policy: Policy, robot: Robot, commands: Tensor, signals: Signals, memory: Tensor) -> Explanation:
    """The best actions for `commands` (batch, size). `signals` are those that `policy.consult` gave for `memory`.

    Where several give the same command, as at an arm's limit of acceleration, it finds one of them.
    """
    search = _Search(policy, robot, commands, signals, memory)
    count, size = len(commands), policy.action_size
    actions, misses = commands.new_zeros(count, size), commands.new_full((count,), torch.inf)
    rows, generator = torch.arange(count, device=commands.device), torch.Generator().manual_seed(0)
    for attempt in range(STARTS):
        start = (attempt > 0) * (2 * torch.rand(size, generator=generator).to(commands) - 1)
        found, miss = search.descend(rows, start.repeat(len(rows), 1))
        better = miss < misses[rows]
        actions[rows[better]], misses[rows[better]] = found[better], miss[better]
        if not len(rows := rows[misses[rows] > TOLERANCE / 10]):
            break
    return Explanation(actions, misses)


class _Search:
    """Damped Gauss-Newton steps within the action's bounds. Slopes are differences, since a task may not have any."""

    def __init__(self, policy: Policy, robot: Robot, commands: Tensor, signals: Signals, memory: Tensor) -> None:
        self._policy, self._commands, self._signals, self._memory = policy, commands, signals, memory
        self._features, self._axes = policy.observe(signals, memory), torch.eye(policy.action_size).to(commands)
        low, _, high = (commands.new_tensor(values) for values in robot.command_range)
        self._units = (high - low).clamp(min=1e-6).expand_as(commands)
        extremes = torch.cat([0 * self._axes[:1], self._axes, -self._axes]).expand(len(commands), -1, -1)
        errors = self._errors(torch.arange(len(commands), device=commands.device), extremes)
        self._units = self._units * (errors - errors[:, :1]).norm(dim=-1).amax(1, keepdim=True).clamp(min=1e-5)

    def descend(self, rows: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The actions that it comes to from these, and their misses."""
        errors = self._errors(rows, actions[:, None])[:, 0]
        misses, damping = errors.norm(dim=-1), torch.full_like(errors[:, 0], 1e-5)
        going = (misses > CLOSE).nonzero()[:, 0]
        for _ in range(ITERATIONS):
            if not len(going):
                break
            step = self._step(rows[going], actions[going], errors[going], damping[going])
            tries = (actions[going, None] + step.new_tensor(STRIDES)[:, None] * step[:, None]).clamp(-1, 1)
            outcomes = self._errors(rows[going], tries)
            miss, best = outcomes.norm(dim=-1).min(1)
            better, gain = miss < misses[going], 1 - miss / misses[going]
            moved = going[better]
            actions[moved], errors[moved] = tries[better, best[better]], outcomes[better, best[better]]
            misses[moved] = miss[better]
            damping[going] *= torch.where(better, 0.3, 100.0)
            going = going[(misses[going] > CLOSE) & torch.where(better, gain > 1e-3, damping[going] < 1)]
        return actions, misses

    def _step(self, rows: Tensor, actions: Tensor, errors: Tensor, damping: Tensor) -> Tensor:
        # To both sides, since a command that stands at a limit answers only to one.
        sides = (actions[:, None] + NUDGE * torch.cat([self._axes, -self._axes])).clamp(-1, 1)
        (above, below), (more, less) = self._errors(rows, sides).chunk(2, 1), sides.chunk(2, 1)
        slopes = (above - below) / (more - less).sum(-1, keepdim=True)
        downhill = -(slopes @ errors[..., None])
        free = ~((actions.abs() >= 1)[..., None] & (downhill * actions[..., None] > 0))
        slopes = (free * slopes).double()
        curvature = slopes @ slopes.mT + (damping[:, None, None] + 1e-8) * self._axes
        return torch.linalg.solve_ex(curvature, (free * downhill).double())[0][..., 0].float().nan_to_num(0.0, 0.0, 0.0)

    def _errors(self, rows: Tensor, actions: Tensor) -> Tensor:
        """(rows, tries, command size) for `actions` (rows, tries, action_size)."""
        each, raw = rows.repeat_interleave(actions.shape[1]), unlimited(self._policy, actions.flatten(0, 1))
        signals = {name: values[each] for name, values in self._signals.items()}
        commands = self._policy.command(raw, signals, self._features[each], self._memory[each])[0]
        return ((commands - self._commands[each]) / self._units[each]).unflatten(0, actions.shape[:2])
