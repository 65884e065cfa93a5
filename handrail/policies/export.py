"""Writing a policy as one ONNX file, and proving that the file does what the trained module does."""

import copy
import logging
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from handrail.formats.files import write_atomically
from handrail.formats.metadata import MEMORY, NEXT_MEMORY, PolicyMetadata
from handrail.formats.signals import Signal, Signals, split
from handrail.policies.bases import FileBase
from handrail.policies.compose import joined, opset_of
from handrail.policies.onnx_file import OPSET, ExportError, probes_of, sealed
from handrail.policies.policy import Policy
from handrail.policies.residual import BASE_COMMAND, BASE_MEMORY, Residual
from handrail.policies.routine import Routine
from handrail.real.policy_file import agrees
from handrail.robots.robot_file import robot_as_data
from handrail.tasks.env import Env
from handrail.tasks.task import Task

TRIAL_WORLDS, TRIAL_STEPS = 8, 200


class Exported(nn.Module):
    """The policy with ONNX's flat lists of inputs and outputs. If its base's answers are among them, it is left out."""

    def __init__(self, policy: Policy | Routine, task: Task) -> None:
        super().__init__()
        self.policy, self._commands = policy, task.robot.commands
        self.inputs: tuple[Signal, ...] = (*policy.inputs, Signal(MEMORY, (policy.memory_size,)))
        self.outputs = (*self._commands, Signal(NEXT_MEMORY, (policy.memory_size,)))

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        signals = {signal.name: value for signal, value in zip(self.inputs, inputs, strict=True)}
        command, memory = self.decide(
            signals if BASE_COMMAND in signals else self.policy.consult(signals, signals[MEMORY])
        )
        return [*split(command, self._commands).values(), memory]

    def decide(self, signals: Signals) -> tuple[Tensor, Tensor]:
        return self.policy.decide(signals, signals[MEMORY])


def export(policy: Policy | Routine, task: Task, task_name: str, training: dict[str, Any], path: Path) -> None:
    """Write `path`, unless the check fails. `policy` and `task` are on the CPU, with `TRIAL_WORLDS` worlds."""
    module = Exported(policy, task).eval()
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
    example = {name: torch.from_numpy(value) for name, value in trial[0][0].items()}
    write_checked(lambda: whole_model(module, task, example), described, trial, path)


def write_checked(
    make: Callable[[], onnx.ModelProto],
    described: PolicyMetadata,
    trial: Sequence[tuple[Signals, Signals]],
    path: Path,
    more: Mapping[str, str] | None = None,
) -> None:
    """Only if the file gives the outputs of the `trial` for its inputs."""
    if not all(np.isfinite(value).all() for pair in trial for side in pair for value in side.values()):
        raise ExportError("the policy or its world gave values that are not finite")

    try:
        model = make()
    except torch.onnx.OnnxExporterError as error:
        raise ExportError(f"torch cannot write the policy as ONNX: {error.__cause__ or error}") from None
    content, exported = sealed(model, described, path, more)
    for step, (inputs, expected) in enumerate(trial):
        found = exported.run(inputs)
        if wrong := [name for name in expected if not agrees(found[name], expected[name])]:
            raise ExportError(f"onnxruntime and torch disagree on {', '.join(wrong)} at step {step} of the trial run")
    write_atomically(path, content)


def _trial(module: Exported, task: Task) -> Iterator[tuple[Signals, Signals]]:
    """Torch's inputs and outputs over a closed-loop run, with resets and inputs that saturate the commands."""
    env, worlds = Env(task), torch.arange(task.count)
    env.reset()
    memory = torch.zeros(task.count, module.policy.memory_size)
    for step in range(TRIAL_STEPS):
        signals = env.sense()
        inputs = {signal.name: signals[signal.name].clone() for signal in module.policy.inputs}
        if step % 10 == 5 and inputs:
            list(inputs.values())[step // 10 % len(inputs)][0] *= 100
        inputs[MEMORY] = memory
        with torch.no_grad():
            outputs = module(list(inputs.values()))
        named = {signal.name: value.numpy() for signal, value in zip(module.outputs, outputs, strict=True)}
        yield {name: value.numpy() for name, value in inputs.items()}, named
        ended = env.step(torch.cat(outputs[:-1], -1)).breached | (worlds == step % 50)
        env.reset(ended)
        memory = outputs[-1].masked_fill(ended[:, None], 0.0)


def whole_model(module: Exported, task: Task, example: Signals) -> onnx.ModelProto:
    """Torch cannot trace a base that is a policy file, so that one's graph is joined on afterwards."""
    policy = module.policy
    if not (isinstance(policy, Residual) and isinstance(policy.base, FileBase)):
        return to_onnx(module, example, OPSET)
    base, example = onnx.load_from_string(policy.base.content), policy.consult(example, example[MEMORY])
    answers = tuple(Signal(name, (example[name].shape[1],)) for name in (BASE_COMMAND, BASE_MEMORY))
    answered = copy.copy(module)
    answered.inputs += answers
    residual = to_onnx(answered, example, opset_of(base))
    return joined(residual, base, [signal.name for signal in task.robot.commands], policy.own_memory_size)


def to_onnx(
    module: Any, signals: Signals, opset: int, free: Mapping[str, Sequence[int]] | None = None
) -> onnx.ModelProto:
    """`module` has `inputs` and `outputs`. The batch axis may have any length, as may the `free` axes of an input."""
    example = [signals[signal.name] for signal in module.inputs]
    batch = torch.export.Dim("batch")
    loose = [dict.fromkeys((free or {}).get(signal.name, ()), torch.export.Dim.DYNAMIC) for signal in module.inputs]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The exporter's own deprecations are nothing that a user can act on.
        program = torch.onnx.export(
            module,
            (example,),
            input_names=[signal.name for signal in module.inputs],
            output_names=[signal.name for signal in module.outputs],
            dynamic_shapes=([{0: batch, **axes} for axes in loose],),
            opset_version=opset,
            external_data=False,
            verbose=False,
        )
    if program is None:
        raise ExportError("torch produced no model")
    return program.model_proto
