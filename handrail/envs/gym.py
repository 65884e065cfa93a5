"""A task as a Gymnasium environment, single and vector."""

from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from handrail.envs.fleet import Fleet
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError

Info = dict[str, Any]


class TaskEnv(gymnasium.Env[Any, Array]):
    def __init__(
        self, task: str, *, robot: str | Path | None = None, guard: bool = False, render_mode: None = None
    ) -> None:
        if render_mode is not None:  # Stable-Baselines3 asks for pictures, and asks again without on a TypeError.
            raise TypeError("Handrail's environments have no render_mode. `handrail view` shows a policy")
        self._fleet = Fleet(task, 1, robot, guard, "cpu")
        self.observation_space, self.action_space = self._fleet.observation_space, self._fleet.action_space

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        _refuse(options)
        super().reset(seed=seed)
        self._fleet.restart(seed)
        return self._fleet.arrays(0), {}

    def step(self, action: Array) -> tuple[Any, float, bool, bool, Info]:
        reward, terminated, truncated, intervened = self._fleet.step(np.asarray(action)[None])
        return self._fleet.arrays(0), float(reward), bool(terminated), bool(truncated), {"intervened": bool(intervened)}

    def close(self) -> None:
        self._fleet.close()


class TaskVectorEnv(VectorEnv[Any, Array, Array]):
    """All worlds are stepped as one batch. The step after an episode's last one resets that world."""

    def __init__(
        self, task: str, num_envs: int, *, robot: str | Path | None = None, guard: bool = False, device: str = "cpu"
    ) -> None:
        self._fleet = fleet = Fleet(task, num_envs, robot, guard, device)
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = fleet.observation_space, fleet.action_space
        self.observation_space = batch_space(fleet.observation_space, num_envs)
        self.action_space = batch_space(fleet.action_space, num_envs)
        self._ended: torch.Tensor | None = None

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Any, Info]:
        _refuse(options)
        super().reset(seed=seed)
        self._fleet.restart(seed)
        self._ended = None
        return self._fleet.arrays(), {}

    def step(self, actions: Array) -> tuple[Any, Array, Array, Array, Info]:
        outcome = self._fleet.step(actions, restarting=self._ended)
        self._ended = outcome.terminated | outcome.truncated
        reward, terminated, truncated, intervened = (part.cpu().numpy().copy() for part in outcome)
        info = {"intervened": intervened, "_intervened": np.ones_like(intervened)}
        return self._fleet.arrays(), reward, terminated, truncated, info

    def close_extras(self, **kwargs: Any) -> None:
        self._fleet.close()


def _refuse(options: Info | None) -> None:
    if options:
        raise UserError(f"reset takes no options, and was given {', '.join(options)}")
