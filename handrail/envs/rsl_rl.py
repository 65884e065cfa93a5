"""A task as a vector environment of rsl_rl."""

from pathlib import Path
from typing import Any

from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from handrail.envs.fleet import Fleet

PRIVILEGED = "privileged"


class RslRlVecEnv(VecEnv):  # type: ignore[misc]
    """Its observation groups are `features`, and `privileged` for the critic alone. Tensors stay on the device."""

    def __init__(
        self,
        task: str,
        num_envs: int,
        *,
        robot: str | Path | None = None,
        guard: bool = False,
        device: str = "cpu",
        seed: int | None = None,
    ) -> None:
        self._fleet = fleet = Fleet(task, num_envs, robot, guard, device, seed)
        self.num_envs, self.num_actions, self.device = num_envs, fleet.action_space.shape[0], fleet.device
        self.max_episode_length = fleet.env.task.episode_steps
        self.cfg = {"task": task, "robot": fleet.origin.robot.name, "guard": guard, "seed": seed}

    @property
    def episode_length_buf(self) -> Tensor:
        """Setting it shortens the running episodes, and leaves their goals where they are."""
        env = self._fleet.env
        return self.max_episode_length - (env.last_step - env.steps)

    @episode_length_buf.setter
    def episode_length_buf(self, lengths: Tensor) -> None:
        env = self._fleet.env
        env.last_step.copy_(env.steps + (self.max_episode_length - lengths).clamp(min=1))

    def get_observations(self) -> TensorDict:
        env = self._fleet.env
        hidden = env.task.privileged(env.truth(), env.steps).nan_to_num(0.0, 0.0, 0.0)
        return TensorDict({**self._fleet.observation, PRIVILEGED: hidden}, [self.num_envs])

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        outcome = self._fleet.step(actions)
        ended, observations = outcome.terminated | outcome.truncated, self.get_observations()
        log = {"/intervention_rate": outcome.intervened.float().mean()}
        extras = {"time_outs": outcome.truncated, "final_obs": observations, "log": log}
        if ended.any():
            self._fleet.reset(ended)
            observations = self.get_observations()
        return observations, outcome.reward, ended, extras

    def close(self) -> None:
        self._fleet.close()
