"""Joining a residual's graph to that of the policy file that it corrects."""

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper

from handrail.formats.metadata import MEMORY, NEXT_MEMORY
from handrail.policies.residual import BASE_COMMAND, BASE_MEMORY

PREFIX = "base/"


def opset_of(model: onnx.ModelProto) -> int:
    return int(next(each.version for each in model.opset_import if each.domain in ("", "ai.onnx")))


def joined(residual: onnx.ModelProto, base: onnx.ModelProto, commands: list[str], own_memory: int) -> onnx.ModelProto:
    """`residual`, with its inputs for the base's answer fed by `base`, whose memory begins at `own_memory`."""
    signals = [port.name for port in base.graph.input if port.name != MEMORY]
    inner, graph = compose.add_prefix(base, PREFIX), residual.graph
    limits = {"base.start": own_memory, "base.end": np.iinfo(np.int64).max, "base.axis": 1}
    nodes = [
        *(helper.make_node("Identity", [name], [PREFIX + name]) for name in signals),
        helper.make_node("Slice", [MEMORY, *limits], [PREFIX + MEMORY]),
        *inner.graph.node,
        helper.make_node("Concat", [PREFIX + name for name in commands], [BASE_COMMAND], axis=-1),
        helper.make_node("Identity", [PREFIX + NEXT_MEMORY], [BASE_MEMORY]),
        *graph.node,
    ]
    constants = [numpy_helper.from_array(np.array([value], np.int64), name) for name, value in limits.items()]
    inputs = [port for port in graph.input if port.name not in (BASE_COMMAND, BASE_MEMORY)]
    whole = helper.make_graph(
        nodes, graph.name, inputs, graph.output, [*constants, *inner.graph.initializer, *graph.initializer]
    )
    imports = {each.domain: each for each in (*inner.opset_import, *residual.opset_import)}
    return helper.make_model(
        whole, opset_imports=list(imports.values()), functions=[*inner.functions, *residual.functions]
    )
