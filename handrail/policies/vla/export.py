"""Writing a vision-language-action policy as one ONNX file, and proving that it does what the module does."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.metadata import IMAGE, INSTRUCTION, MEMORY, NEXT_MEMORY, TOKENIZER_KEY, PolicyMetadata
from handrail.formats.signals import Signal, Signals, split
from handrail.policies.export import to_onnx, write_checked
from handrail.policies.onnx_file import OPSET, probes_of
from handrail.policies.vla.policy import VlaPolicy
from handrail.real.instructions import MOST_TOKENS
from handrail.robots.robot_file import robot_as_data
from handrail.sim.cameras.renderer import PICTURE_SIZE
from handrail.tasks.camera_crew import CameraCrew
from handrail.tasks.env import Env
from handrail.tasks.instructed import InstructedTask

TRIAL_WORLDS, TRIAL_CHUNKS = 3, 8
PROBE = np.s_[:, ::12, ::8]
"""The pixels that are kept of the last trial's pictures. It is small enough to store, and is not square."""


class Exported(nn.Module):
    def __init__(self, policy: VlaPolicy, task: InstructedTask) -> None:
        super().__init__()
        self.policy, self._commands, memory = policy, task.robot.commands, (policy.memory_size,)
        pictures = [Signal(IMAGE + name, (PICTURE_SIZE, PICTURE_SIZE, 3), "RGB in uint8") for name in policy.cameras]
        self.inputs = (
            *policy.inputs,
            *pictures,
            Signal(INSTRUCTION, (MOST_TOKENS,), "tokens in int64"),
            Signal(MEMORY, memory),
        )
        chunks = [
            Signal(each.name, (task.chunking.horizon, each.size), each.unit, each.frame) for each in self._commands
        ]
        self.outputs = (*chunks, Signal(NEXT_MEMORY, memory))
        self.free_axes = {each.name: (1, 2) for each in pictures} | {INSTRUCTION: (1,)}

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        signals = {signal.name: value for signal, value in zip(self.inputs, inputs, strict=True)}
        chunk, memory = self.policy(signals, signals[MEMORY])
        return [*split(chunk, self._commands).values(), memory]


def export(policy: VlaPolicy, task: InstructedTask, task_name: str, training: dict[str, Any], path: Path) -> None:
    """Write `path`, unless the check fails. `policy` and `task` are on the CPU, with `TRIAL_WORLDS` worlds."""
    module = Exported(policy, task).eval()
    trial = list(_trial(module, task))
    described = PolicyMetadata(
        robot=task.robot.name,
        task=task_name,
        period_s=task.robot.period,
        stride=task.chunking.stride,
        inputs=module.inputs,
        outputs=module.outputs,
        probes=probes_of(trial[-1]),
        trained_on=robot_as_data(task.robot),
        training=training,
    )

    def model() -> Any:
        example = {name: torch.from_numpy(value) for name, value in trial[-1][0].items()}
        return to_onnx(module, example, OPSET, module.free_axes)

    write_checked(model, described, trial, path, {TOKENIZER_KEY: policy.backbone.tokenizer.description})


@torch.no_grad()
def _trial(module: Exported, task: InstructedTask) -> Iterator[tuple[Signals, Signals]]:
    """Torch's inputs and outputs over a closed-loop run, with resets, new sentences and inputs far too large."""
    env, policy, worlds = Env(task), module.policy, torch.arange(task.count)
    env.reset()
    memory = torch.zeros(task.count, policy.memory_size)
    with CameraCrew(env, policy.cameras).rolling() as watch:
        for number in range(TRIAL_CHUNKS):
            inputs = {name: env.sense()[name].numpy().copy() for name in task.inputs}
            inputs[task.inputs[-1]][0] *= 100 if number == 2 else 1
            for camera, pictures in watch(worlds.tolist(), task.looks()).items():
                inputs[IMAGE + camera] = pictures[PROBE].copy() if number == TRIAL_CHUNKS - 1 else pictures
            inputs |= {INSTRUCTION: policy.backbone.tokenizer(task.instructions()), MEMORY: memory.numpy()}
            outputs = module([torch.from_numpy(value) for value in inputs.values()])
            yield inputs, {signal.name: value.numpy() for signal, value in zip(module.outputs, outputs, strict=True)}
            for command in torch.cat(outputs[:-1], -1).unbind(1)[: task.chunking.stride]:
                env.step(command)
            env.reset(ended := worlds == number % (task.count + 1))
            memory = outputs[-1].masked_fill(ended[:, None], 0.0)
