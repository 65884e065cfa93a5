"""Writing an ONNX graph by hand."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper


def port(name: str, shape: Sequence[int | str] | None) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


def integers(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


class Builder:
    """Values are known by their names. Any other operand becomes a constant: float32, unless it is `integers`."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, operation: str, *operands: Any, **attributes: Any) -> str:
        name = f"{self._prefix}/{operation}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operation, list(map(self._named, operands)), [name], **attributes))
        return name

    def name(self, value: str, name: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))

    def columns(self, value: str, places: Any) -> str:
        return self("Gather", value, integers(places), axis=1)

    def span(self, value: str, start: int, size: int) -> str:
        return self("Slice", value, integers([start]), integers([start + size]), integers([1]))

    def join(self, values: Sequence[str]) -> str:
        return self("Concat", *values, axis=1)

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        return helper.make_graph(self.nodes, self._prefix, inputs, outputs, self.constants)

    def _named(self, operand: Any) -> str:
        if isinstance(operand, str):
            return operand
        whole = isinstance(operand, np.ndarray) and operand.dtype == np.int64
        name = f"{self._prefix}/constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(operand if whole else np.array(operand, np.float32), name))
        return name
