"""A policy's fixed stages, round a network that is someone else's: what it is shown, and what its actions command."""

from contextlib import ExitStack
from typing import Protocol

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from handrail.formats.metadata import IMAGE, INSTRUCTION
from handrail.formats.signals import Signals
from handrail.policies.policy import FEATURE_LIMIT, Policy
from handrail.tasks.env import Env
from handrail.tasks.instructed import InstructedTask

FEATURES = "features"


class Stages(Protocol):
    action_size: int
    memory_size: int
    spaces: dict[str, Box]
    """Of one world's observation."""

    def observe(self, signals: Signals, memory: Tensor) -> dict[str, Tensor]: ...

    def command(self, action: Tensor, signals: Signals, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The commands (periods, count, size) that one action stands for, and the next memory."""

    def close(self) -> None: ...


class StepStages:
    """Those of the task's own policy, so a network that is trained between them can take that policy's place."""

    def __init__(self, env: Env) -> None:
        self._policy = policy = Policy(env.task, env.task.train_settings.policy)
        self.action_size, self.memory_size = policy.action_size, policy.memory_size
        self.spaces: dict[str, Box] = {FEATURES: Box(-FEATURE_LIMIT, FEATURE_LIMIT, (policy.feature_size,))}

    def observe(self, signals: Signals, memory: Tensor) -> dict[str, Tensor]:
        return {FEATURES: self._policy.observe(signals, memory)}

    def command(self, action: Tensor, signals: Signals, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        command, memory = self._policy.command(action, signals, features, memory)
        return command[None], memory

    def close(self) -> None:
        pass


class ChunkStages:
    """For a task with instructions."""

    def __init__(self, env: Env, task: InstructedTask) -> None:
        from handrail.sim.cameras.renderer import PICTURE_SIZE  # These import MuJoCo and scipy, which are slow.
        from handrail.tasks.camera_crew import CameraCrew

        self._task, self._rest = task, task.tensor(task.robot.command_range.rest)
        self.action_size = task.chunking.actions * task.action_size
        self.memory_size = task.chunking.delay * len(self._rest)
        encoded = np.array([sentence.encode() for sentence in task.sentences])  # numpy pads them with zeros.
        self._sentences = torch.from_numpy(encoded.view(np.uint8).reshape(len(encoded), -1)).to(task.device)
        state = self._state(env.sense(), self._rest.new_zeros(task.count, self.memory_size))
        self.spaces: dict[str, Box] = {
            FEATURES: Box(-FEATURE_LIMIT, FEATURE_LIMIT, state.shape[1:]),
            INSTRUCTION: Box(0, 255, self._sentences.shape[1:], np.uint8),
            **{IMAGE + camera: Box(0, 255, (PICTURE_SIZE, PICTURE_SIZE, 3), np.uint8) for camera in task.cameras},
        }
        self._crew, self._studio = CameraCrew(env, task.cameras), ExitStack()
        self._watch = self._studio.enter_context(self._crew.rolling())

    def observe(self, signals: Signals, memory: Tensor) -> dict[str, Tensor]:
        task = self._task
        pictures = self._watch(range(task.count), task.looks())
        return {
            FEATURES: self._state(signals, memory),
            INSTRUCTION: self._sentences[task.sentence],
            **{IMAGE + camera: torch.as_tensor(each, device=task.device) for camera, each in pictures.items()},
        }

    def command(self, action: Tensor, signals: Signals, features: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        chunking, under_way = self._task.chunking, self._under_way(memory)
        planned = self._task.plan(action.clamp(-1, 1).unflatten(1, (chunking.actions, -1)), signals, under_way)
        chunk = torch.cat([under_way, planned], 1)
        return chunk[:, : chunking.stride].transpose(0, 1).contiguous(), chunking.memory_for(chunk, self._rest)

    def close(self) -> None:
        self._studio.close()

    def _state(self, signals: Signals, memory: Tensor) -> Tensor:
        return self._task.observe(signals, self._under_way(memory)).clamp(-FEATURE_LIMIT, FEATURE_LIMIT)

    def _under_way(self, memory: Tensor) -> Tensor:
        return self._task.chunking.under_way(memory, self._rest)


def stages_for(env: Env) -> Stages:
    return ChunkStages(env, env.task) if isinstance(env.task, InstructedTask) else StepStages(env)
