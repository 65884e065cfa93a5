"""Other people's environments, as batches of tensors."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from handrail.formats.errors import UserError

ACTOR_GROUPS, CRITIC_GROUPS = ("policy", "actor", "obs", "features"), ("critic", "states", "privileged")
"""As Isaac Lab, mjlab, IsaacGymEnvs and Handrail call them."""


class Sight(NamedTuple):
    """Each is (worlds, numbers), and no later step changes it."""

    actor: Tensor
    critic: Tensor
    """What the critic sees besides. It may be empty."""


class Outcome(NamedTuple):
    sight: Sight
    reward: Tensor
    terminated: Tensor
    truncated: Tensor


class Worlds(Protocol):
    count: int
    device: torch.device
    action_size: int
    bounds: tuple[Tensor, Tensor] | None
    """Of the actions, if they have any. Some may be infinite."""
    shows_last: bool
    """Whether an episode's last step gives its true last observation, and the reset takes a step of its own."""

    def reset(self, seed: int) -> Sight: ...

    def step(self, actions: Tensor) -> Outcome: ...

    def seen(self, observation: Any) -> Tensor:
        """(..., numbers) what the actor sees of one of the environment's own observations."""

    def taken(self, actions: Tensor) -> Any:
        """Actions (..., action_size) as the environment takes them."""


class GymWorlds:
    def __init__(self, env: Any) -> None:
        from gymnasium.spaces import Box
        from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv

        self._env = vector = env if isinstance(env, VectorEnv) else SyncVectorEnv([lambda: env])
        seen, done = vector.single_observation_space, vector.single_action_space
        if not (isinstance(seen, Box) and isinstance(done, Box) and np.issubdtype(done.dtype, np.floating)):
            raise UserError(
                f"both spaces must be a Box, the action's of floats, and they are {seen!r:.80} and {done!r:.80}. "
                "gymnasium.wrappers.FlattenObservation makes a Box of other observations"
            )
        mode = AutoresetMode(vector.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        if mode == AutoresetMode.DISABLED:
            raise UserError("the vector environment must reset its worlds itself, and its autoreset_mode is DISABLED")
        self.count, self.device, self.shows_last = vector.num_envs, torch.device("cpu"), mode == AutoresetMode.NEXT_STEP
        self._seen, self._done, self.action_size = seen, done, done.low.size
        self.bounds: tuple[Tensor, Tensor] | None = _floats(done.low).flatten(), _floats(done.high).flatten()

    def reset(self, seed: int) -> Sight:
        return self._sight(self._env.reset(seed=seed)[0])

    def step(self, actions: Tensor) -> Outcome:
        observation, reward, terminated, truncated, _ = self._env.step(self.taken(actions))
        return Outcome(self._sight(observation), _floats(reward), _floats(terminated) > 0, _floats(truncated) > 0)

    def seen(self, observation: Any) -> Tensor:
        if isinstance(observation, tuple) and observation and isinstance(observation[-1], dict):
            raise UserError("give the observation alone, which is the first of what `reset` and `step` return")
        values, shape = _floats(observation), self._seen.shape
        batch = values.shape[: values.ndim - len(shape)]
        if values.shape != (*batch, *shape):
            raise UserError(f"an observation has the shape {shape}, and this has {tuple(values.shape)}")
        return values.reshape(*batch, -1)

    def taken(self, actions: Tensor) -> Any:
        space = self._done
        return (
            actions.numpy().reshape(*actions.shape[:-1], *space.shape).astype(space.dtype).clip(space.low, space.high)
        )

    def _sight(self, observation: Any) -> Sight:
        seen = self.seen(observation)
        return Sight(seen, seen[:, :0])


class TensorWorlds:
    """Isaac Lab's and mjlab's interface, legged_gym's, IsaacGymEnvs' or rsl_rl's. Their `step` returns differ."""

    bounds: tuple[Tensor, Tensor] | None = None
    shows_last = False

    def __init__(self, env: Any) -> None:
        self._env, bare = env, getattr(env, "unwrapped", env)
        self.count, self.device = bare.num_envs, torch.device(getattr(bare, "rl_device", bare.device))
        self.action_size = getattr(env, "num_actions", None) or bare.action_space.shape[-1]

    def reset(self, seed: int) -> Sight:
        """These environments take their seed when they are made."""
        first = self._env.reset() if hasattr(self._env, "reset") else self._env.get_observations()
        if not isinstance(first, tuple):
            return self._sight(first)
        return self._sight(first[0], first[1] if isinstance(first[1], Tensor) else None)

    def step(self, actions: Tensor) -> Outcome:
        returned = self._env.step(actions)
        if len(returned) == 5 and isinstance(returned[0], Mapping):
            groups, reward, terminated, truncated, _ = returned
            return Outcome(self._sight(groups), self._own(reward), self._own(terminated) > 0, self._own(truncated) > 0)
        *seen, reward, done, extras = returned
        ended = self._own(done) > 0
        truncated = ended & (self._own(extras.get("time_outs", False)) > 0)
        return Outcome(self._sight(*seen), self._own(reward), ended & ~truncated, truncated)

    def seen(self, observation: Any) -> Tensor:
        return self._sight(observation).actor

    def taken(self, actions: Tensor) -> Any:
        return actions

    def _sight(self, actor: Any, critic: Any = None) -> Sight:
        if isinstance(groups := actor, Mapping):
            names = list(groups.keys())
            actor, critic = (
                next((groups[name] for name in known if name in names), None) for known in (ACTOR_GROUPS, CRITIC_GROUPS)
            )
            if actor is None:
                raise UserError(f"none of the observation's groups, {names}, is the actor's. Valid: {ACTOR_GROUPS}")
        if not (isinstance(actor, Tensor) and isinstance(critic, Tensor | None)):
            raise UserError("an observation group must be one tensor, with its terms concatenated")
        seen = self._own(actor).flatten(1)
        return Sight(seen, seen[:, :0] if critic is None else self._own(critic).flatten(1))

    def _own(self, values: Any) -> Tensor:
        """A copy, since these environments overwrite their buffers."""
        return torch.as_tensor(values).to(self.device, torch.float32, copy=True)


def worlds_of(env: Any) -> Worlds:
    """Isaac Lab's environments are Gymnasium's by their class, so the tensor interface is looked for first."""
    bare = getattr(env, "unwrapped", env)
    from_gymnasium = {each.__name__ for each in type(env).__mro__ if each.__module__.startswith("gymnasium.")}
    if "VectorEnv" not in from_gymnasium and hasattr(bare, "num_envs") and hasattr(bare, "device"):
        return TensorWorlds(env)
    if from_gymnasium & {"Env", "VectorEnv"}:
        return GymWorlds(env)
    raise UserError(
        f"a {type(env).__name__} is no environment to learn in. Valid: one of Gymnasium, single or vector, "
        "or one that steps tensors and has `num_envs` and `device`, as those of Isaac Gym and Isaac Lab do"
    )


def _floats(values: Any) -> Tensor:
    return torch.from_numpy(np.array(values, np.float32))
