"""A policy file that plans in chunks, in charge of simulated robots."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.metadata import IMAGE, INSTRUCTION
from handrail.formats.signals import Signals
from handrail.real.policy_file import PolicyFile
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.env import Env
from handrail.tasks.instructed import InstructedTask

AT_ONCE = 16
GREY = 128


class ChunkPilot:
    """It plans at once. A chunk begins with what the last one promised, so a robot that takes its time does the same.

    Its memory is [periods left until it plans | the file's memory | the commands still to come]. A robot whose
    episode is over is sent the command for rest.
    """

    def __init__(self, policy: PolicyFile, env: Env, blind: bool = False) -> None:
        assert isinstance(env.task, InstructedTask)
        self._policy, self._task, self._blind = policy, env.task, blind
        self._crew, self._rest = (
            CameraCrew(env, policy.metadata.cameras),
            np.array(env.task.robot.command_range.rest, np.float32),
        )
        self._first = 1 + policy.memory_size
        self.memory_size = self._first + policy.metadata.stride * len(self._rest)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        memory, over, size = memory.copy(), self._task.done.numpy(), len(self._rest)
        if (due := np.flatnonzero((memory[:, 0] == 0) & ~over)).size:
            self._plan(signals, memory, due)
        command = np.where(over[:, None], self._rest, memory[:, self._first : self._first + size])
        memory[:, 0], memory[:, self._first : -size] = (
            (memory[:, 0] - 1).clip(0),
            memory[:, self._first + size :].copy(),
        )
        return command, memory

    def _plan(self, signals: Signals, memory: Array, due: Array) -> None:
        policy, sentences, stride = self._policy, self._task.instructions(), self._policy.metadata.stride
        with self._crew.rolling() as watch:
            for worlds in np.array_split(due, -(-len(due) // AT_ONCE)):
                given = {signal.name: signals[signal.name][worlds] for signal in policy.metadata.signals}
                given[INSTRUCTION] = policy.tokenizer([sentences[world] for world in worlds])
                for camera, pictures in watch(worlds.tolist(), self._task.looks()).items():
                    given[IMAGE + camera] = np.full_like(pictures, GREY) if self._blind else pictures
                commands, after = policy.plan(given, memory[worlds, 1 : self._first])
                memory[worlds, 0], memory[worlds, 1:] = stride, np.hstack([after, *commands[:, :stride].swapaxes(0, 1)])
