"""A foreign network in an ONNX file."""

import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import external_data_helper

from handrail.formats import metadata
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE

LARGEST_INPUT = 1 << 16


def session_of(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def cause_of(error: BaseException) -> str:
    """The telling line of a library's long message."""
    lines = str(error).strip().splitlines() or [type(error).__name__]
    return lines[-1].split(" : ")[-1].strip()[:200]


def shape_of(port: onnx.ValueInfoProto) -> list[int]:
    """For one robot: an axis of any length has the length 1."""
    return [max(axis.dim_value, 1) for axis in port.type.tensor_type.shape.dim]


class OnnxSource:
    def __init__(self, content: bytes, folder: Path, limit: int) -> None:
        self._model = _load(content, folder, limit)
        self.metadata: Mapping[str, str] = {entry.key: entry.value for entry in self._model.metadata_props}
        if metadata.KEY in self.metadata:
            raise UserError("already a Handrail policy, which needs no import")
        try:
            self._session = session_of(self._model)
        except Exception as error:  # onnxruntime's errors share no narrower base class.
            raise UserError(f"onnxruntime cannot load it ({cause_of(error)})") from None

        inputs = [port for port in self._model.graph.input if port.name in {p.name for p in self._session.get_inputs()}]
        outputs = [port.name for port in self._model.graph.output]
        states = {port.name: after for port in inputs if (after := _successor(port.name, outputs))}
        seen, given = [port for port in inputs if port.name not in states], set(outputs) - set(states.values())
        if len(seen) != 1 or not given:
            raise UserError(
                f"its inputs are {', '.join(port.name for port in inputs) or 'none'}. It must take one observation, "
                "and besides that only recurrent states, such as h_in for an output h_out"
            )
        self._inputs = [*seen, *(port for port in inputs if port.name in states)]
        if wrong := [port.name for port in inputs if port.type.tensor_type.elem_type != onnx.TensorProto.FLOAT]:
            raise UserError(f"its input {', '.join(wrong)} must be float32")
        if large := [port.name for port in inputs if math.prod(shape_of(port)) > LARGEST_INPUT]:
            raise UserError(f"its input {', '.join(large)} is past the limit of {LARGEST_INPUT:,} numbers")
        actions = next(name for name in ("actions", "action", *outputs) if name in given)
        self._outputs = [actions, *states.values()]

    def sizes(self, offered: int) -> tuple[int | None, int | None]:
        axes = self._inputs[0].type.tensor_type.shape.dim
        if axes and not axes[-1].dim_value:  # The file leaves the width open.
            axes[-1].dim_value = offered
        width = math.prod(shape_of(self._inputs[0]))
        return width, len(self.episode()(np.zeros(width, np.float32)))

    def episode(self) -> Callable[[Array], Array]:
        feed = {port.name: np.zeros(shape_of(port), np.float32) for port in self._inputs}
        first, *states = feed

        def step(observation: Array) -> Array:
            feed[first] = observation.astype(np.float32).reshape(feed[first].shape)
            try:
                actions, *after = self._session.run(self._outputs, feed)
            except Exception as error:
                raise UserError(f"onnxruntime cannot run the network ({cause_of(error)})") from None
            feed.update(zip(states, after, strict=True))
            return np.ravel(actions)

        return step

    def as_onnx(self) -> onnx.ModelProto:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        outputs = {port.name: port for port in self._model.graph.output}
        del model.graph.input[:], model.graph.output[:]
        model.graph.input.extend(self._inputs)
        model.graph.output.extend(outputs[name] for name in self._outputs)
        return model


def _load(content: bytes, folder: Path, limit: int) -> onnx.ModelProto:
    """With the weights that newer exporters keep in a second file."""
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # protobuf's errors differ between its implementations.
        model = onnx.ModelProto()
    if not model.graph.node:
        raise UserError("cut off, damaged, or neither ONNX nor TorchScript")
    outside = [tensor for tensor in model.graph.initializer if external_data_helper.uses_external_data(tensor)]
    names = sorted({entry.value for tensor in outside for entry in tensor.external_data if entry.key == "location"})
    try:
        if sum((folder / name).stat().st_size for name in names) > limit:
            raise UserError(f"its weights are larger than the limit of {limit // MEGABYTE} MB")
        external_data_helper.load_external_data_for_model(model, str(folder))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        where = ", ".join(names)[:200]
        raise UserError(f"its weights are in {where}, which must lie beside it ({cause_of(error)})") from None
    return model


def _successor(name: str, outputs: list[str]) -> str | None:
    """The output that a state's input takes its next value from."""
    guesses = (re.sub(r"(?<![a-z])in(?![a-z])", "out", name), f"{name}_out", f"next_{name}", f"new_{name}")
    return next((guess for guess in guesses if guess != name and guess in outputs), None)
