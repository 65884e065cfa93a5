"""What every library's environment is made of: a task's worlds, with features out and actions in."""

import secrets
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Dict
from torch import Tensor

from handrail.envs.stages import FEATURES, stages_for
from handrail.formats.errors import UserError
from handrail.policies.imported.origin import Origin
from handrail.robots.robot_file import load_robot
from handrail.tasks.devices import choose_device
from handrail.tasks.env import Env, Purpose, seeded_generator
from handrail.tasks.task import find_task

LOST_REWARD = -1.0
"""For the step in which a world's reward is no longer finite. That ends its episode."""


class Outcome(NamedTuple):
    """Each is (count,). No episode is both `terminated` and `truncated`: a failure in the last step is a failure."""

    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    intervened: Tensor


class Fleet:
    """Nothing resets by itself, so after an episode's last step `observation` is its true last one."""

    observation: dict[str, Tensor]
    """It is replaced, and never changed in place."""

    def __init__(
        self, task: str, count: int, robot: str | Path | None, guard: bool, device: str, seed: int | None = None
    ) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise UserError(f"num_envs must be a whole number of at least 1, not {count!r}")
        if not isinstance(guard, bool):
            raise UserError(f"guard must be True or False, not {guard!r}")
        self._task_type, self._guard = find_task(task), guard
        self.count, self.device = int(count), choose_device(device, "device")
        self.origin = Origin(task, load_robot(robot or self._task_type.default_robot))
        self._build(secrets.randbits(32) if seed is None else seed)

        self.action_space = Box(-1.0, 1.0, (self._stages.action_size,))
        spaces = self._stages.spaces
        self.observation_space: Box | Dict = spaces[FEATURES] if len(spaces) == 1 else Dict(dict(spaces))
        self.origin.mark(self.observation_space)

    def _build(self, seed: int) -> None:
        generator = seeded_generator(Purpose.TRAINING, seed, device=self.device)
        self.env = Env(self._task_type(self.origin.robot, self.count, generator), self._guard)
        self._stages = stages_for(self.env)
        self._memory = torch.zeros(self.count, self._stages.memory_size, device=self.device)
        self.reset()

    def restart(self, seed: int | None) -> None:
        """New episodes everywhere. A seed makes the worlds anew, since it also chooses their roads and tracks."""
        if seed is None:
            self.reset()
        else:
            self.close()
            self._build(seed)

    @torch.no_grad()
    def reset(self, mask: Tensor | None = None) -> None:
        self._begin(mask)
        self._observe()

    @torch.no_grad()
    def step(self, actions: Any, restarting: Tensor | None = None) -> Outcome:
        """The worlds that are `restarting` ignore their action, earn nothing, and begin a new episode."""
        actions = torch.as_tensor(actions, dtype=torch.float32, device=self.device)
        if actions.shape != (wanted := (self.count, self._stages.action_size)):
            raise UserError(f"the actions must have the shape {wanted}, not {tuple(actions.shape)}")
        commands, self._memory = self._stages.command(actions, self._signals, self.observation[FEATURES], self._memory)
        env, task = self.env, self.env.task
        never = torch.zeros(self.count, dtype=torch.bool, device=self.device)
        running, total = ~never if restarting is None else ~restarting, torch.zeros(self.count, device=self.device)
        terminated = truncated = intervened = never
        for period, command in enumerate(commands):
            if period and env.guard:
                env.sense()  # The guard admits every period's measurements.
            step = env.step(command)
            failed = task.failed(step.truth, step.breached)
            reward = task.reward(step.truth, failed)
            failed = failed | ~reward.isfinite()
            total = total + running * reward.nan_to_num(LOST_REWARD, LOST_REWARD, LOST_REWARD)
            terminated, truncated = terminated | running & failed, truncated | running & step.timed_out & ~failed
            intervened = intervened | running & (step.report.rung > 0) if step.report else intervened
            running = running & ~failed & ~step.timed_out
        if restarting is not None:
            self._begin(restarting)
        self._observe()
        return Outcome(total, terminated, truncated, intervened)

    def arrays(self, world: int | slice = slice(None)) -> Any:
        """A copy of the observation in numpy, laid out as `observation_space` says."""
        parts = {name: value[world].cpu().numpy().copy() for name, value in self.observation.items()}
        return parts if len(parts) > 1 else parts[FEATURES]

    def close(self) -> None:
        self._stages.close()

    def _begin(self, mask: Tensor | None) -> None:
        self.env.reset(mask)
        self._memory = torch.zeros_like(self._memory) if mask is None else self._memory.masked_fill(mask[:, None], 0.0)

    def _observe(self) -> None:
        self._signals = self.env.sense()
        seen = self._stages.observe(self._signals, self._memory)
        self.observation = seen | {FEATURES: seen[FEATURES].nan_to_num(0.0)}
