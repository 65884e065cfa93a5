"""Writing a policy as one ONNX file, and proving that the file does what the trained module does."""

import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from handrail.formats.files import write_atomically
from handrail.formats.metadata import MEMORY, NEXT_MEMORY, PolicyMetadata
from handrail.formats.signals import Signal, Signals, split
from handrail.policies.onnx_file import OPSET, ExportError, probes_of, sealed
from handrail.policies.policy import Policy
from handrail.real.policy_file import agrees
from handrail.robots.robot_file import robot_as_data
from handrail.tasks.env import Env
from handrail.tasks.task import Task

TRIAL_WORLDS, TRIAL_STEPS = 8, 200


class _Exported(nn.Module):
    """The policy with ONNX's flat lists of inputs and outputs."""

    def __init__(self, policy: Policy, task: Task) -> None:
        super().__init__()
        self.policy, self._commands = policy, task.robot.commands
        self.inputs = (*task.input_signals, Signal(MEMORY, (policy.memory_size,)))
        self.outputs = (*self._commands, Signal(NEXT_MEMORY, (policy.memory_size,)))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        signals = {signal.name: value for signal, value in zip(self.inputs, inputs, strict=True)}
        command, memory = self.policy(signals, signals[MEMORY])
        return [*split(command, self._commands).values(), memory]


def export(policy: Policy, task: Task, task_name: str, training: dict[str, Any], path: Path) -> None:
    """Write `path`, unless the check fails. `policy` and `task` are on the CPU, with `TRIAL_WORLDS` worlds."""
    module = _Exported(policy, task).eval()
    trial = list(_trial(module, task))
    described = PolicyMetadata(
        robot=task.robot.name,
        task=task_name,
        period_s=task.robot.period,
        inputs=module.inputs,
        outputs=module.outputs,
        probes=probes_of(trial[TRIAL_STEPS // 4], trial[-1]),
        trained_on=robot_as_data(task.robot),
        training=training,
    )
    if not all(np.isfinite(value).all() for pair in trial for side in pair for value in side.values()):
        raise ExportError("the policy or its world gave values that are not finite")

    try:
        model = _to_onnx(module, [torch.from_numpy(value) for value in trial[0][0].values()])
    except torch.onnx.OnnxExporterError as error:
        raise ExportError(f"torch cannot write the policy as ONNX: {error.__cause__ or error}") from None
    content, exported = sealed(model, described, path)
    for step, (inputs, expected) in enumerate(trial):
        found = exported.run(inputs)
        if wrong := [name for name in expected if not agrees(found[name], expected[name])]:
            raise ExportError(f"onnxruntime and torch disagree on {', '.join(wrong)} at step {step} of the trial run")
    write_atomically(path, content)


def _trial(module: _Exported, task: Task) -> Iterator[tuple[Signals, Signals]]:
    """Torch's inputs and outputs over a closed-loop run, with resets and inputs that saturate the commands."""
    env, worlds = Env(task), torch.arange(task.count)
    env.reset()
    memory = torch.zeros(task.count, module.policy.memory_size)
    for step in range(TRIAL_STEPS):
        signals = env.sense()
        inputs = {signal.name: signals[signal.name].clone() for signal in task.input_signals}
        if step % 10 == 5:
            inputs[task.inputs[step // 10 % len(task.inputs)]][0] *= 100
        inputs[MEMORY] = memory
        with torch.no_grad():
            outputs = module(list(inputs.values()))
        named = {signal.name: value.numpy() for signal, value in zip(module.outputs, outputs, strict=True)}
        yield {name: value.numpy() for name, value in inputs.items()}, named
        ended = env.step(torch.cat(outputs[:-1], -1)).breached | (worlds == step % 50)
        env.reset(ended)
        memory = outputs[-1].masked_fill(ended[:, None], 0.0)


def _to_onnx(module: _Exported, example: list[Tensor]) -> onnx.ModelProto:
    batch = torch.export.Dim("batch")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporter's own deprecations are nothing that a user can act on.
        program = torch.onnx.export(
            module,
            (example,),
            input_names=[signal.name for signal in module.inputs],
            output_names=[signal.name for signal in module.outputs],
            dynamic_shapes=([{0: batch} for _ in example],),
            opset_version=OPSET,
            external_data=False,
            verbose=False,
        )
    if program is None:
        raise ExportError("torch produced no model")
    return program.model_proto
