"""A task as a vector environment of Stable-Baselines3."""

from pathlib import Path
from typing import Any

from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvObs, VecEnvStepReturn

from handrail.envs.fleet import Fleet
from handrail.formats.arrays import Array


class Sb3VecEnv(VecEnv):
    """All worlds are stepped as one batch. They share their attributes, and the first seed serves them all."""

    def __init__(
        self, task: str, num_envs: int, *, robot: str | Path | None = None, guard: bool = False, device: str = "cpu"
    ) -> None:
        self._fleet, self.render_mode = Fleet(task, num_envs, robot, guard, device), None
        super().__init__(num_envs, self._fleet.observation_space, self._fleet.action_space)

    def reset(self) -> VecEnvObs:
        self._fleet.restart(self._seeds[0])
        self._reset_seeds()
        return self._fleet.arrays()

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        fleet = self._fleet
        outcome = fleet.step(self._actions)
        ended = outcome.terminated | outcome.truncated
        infos: list[dict[str, Any]] = [
            {"TimeLimit.truncated": truncated, "intervened": intervened}
            for truncated, intervened in zip(outcome.truncated.tolist(), outcome.intervened.tolist(), strict=True)
        ]
        if worlds := ended.nonzero()[:, 0].tolist():
            for world in worlds:
                infos[world]["terminal_observation"] = fleet.arrays(world)
            fleet.reset(ended)
        return fleet.arrays(), outcome.reward.cpu().numpy(), ended.cpu().numpy(), infos

    def close(self) -> None:
        self._fleet.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **named: Any) -> list[Any]:
        raise AttributeError(f"the worlds are one batch, so none has a method {method_name!r} of its own")

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
