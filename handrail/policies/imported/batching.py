"""Making a network that was exported for one robot take a batch of any length."""

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import compose, helper, inliner, version_converter

from handrail.formats.errors import UserError
from handrail.policies.imported.builder import Builder, integers, port
from handrail.policies.imported.onnx_source import cause_of, session_of, shape_of
from handrail.policies.onnx_file import IR_VERSION, OPSET, graphs_in
from handrail.real.policy_file import agrees

OPSETS = (OPSET, 20)
"""The second is for operators that the first lacks, such as Gelu. onnxruntime 1.18 has both."""
INPUT, OUTPUT = "network_input", "network_output"


@dataclass(frozen=True)
class Batched:
    """`graph` turns INPUT (batch, observation | state) into OUTPUT (batch, actions | next state)."""

    graph: onnx.GraphProto
    opset: int
    state_size: int


def batched(source: onnx.ModelProto) -> Batched:
    """The network as it is, if it treats the rows of a batch alike. Otherwise a loop gives it one row at a time.

    The loop is right whatever an exporter has assumed of the batch: in a Reshape, a Squeeze or a recurrent state.
    """
    network, opset = _converted(source)
    shapes = [shape_of(each) for each in network.input]
    sizes = [math.prod(shape) for shape in shapes]
    looped = _looped(_flat(network, shapes, 1))
    # Without a first axis of one, there is no telling which axis is the batch.
    if all(len(shape) > 1 and shape[0] == 1 for shape in shapes):
        direct = _flat(network, [[-1, *shape[1:]] for shape in shapes], 0)
        rows = np.random.default_rng(0).normal(size=(7, sum(sizes))).astype(np.float32)
        with suppress(Exception):  # Whatever onnxruntime raises, this way is closed.
            found, expected = (
                session_of(model_of(each, opset)).run(None, {INPUT: rows})[0] for each in (direct, looped)
            )
            if agrees(found, expected):
                return Batched(direct, opset, sum(sizes[1:]))
    return Batched(looped, opset, sum(sizes[1:]))


def model_of(graph: onnx.GraphProto, opset: int) -> onnx.ModelProto:
    # onnxruntime 1.18 names the nodes that it fuses after the old ones, and then refuses two of one name.
    for place, node in enumerate(node for each in graphs_in(graph) for node in each.node):
        node.name = f"{node.op_type}_{place}"
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION, producer_name="handrail")


def _converted(source: onnx.ModelProto) -> tuple[onnx.GraphProto, int]:
    """In one of `OPSETS`, with names that clash with none of ours, and with no record of any batch's length."""
    model = inliner.inline_local_functions(source) if source.functions else source
    nodes = [node for graph in graphs_in(model.graph) for node in graph.node]
    if custom := sorted({f"{node.domain}.{node.op_type}" for node in nodes if node.domain not in ("", "ai.onnx")}):
        raise UserError(f"the network has operators that are not standard ONNX: {', '.join(custom)}")
    for opset in OPSETS:
        try:
            graph = compose.add_prefix_graph(version_converter.convert_version(model, opset).graph, "network/")
        except (RuntimeError, version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
            cause = cause_of(error)
        else:
            del graph.value_info[:]
            return graph, opset
    raise UserError(f"the network cannot be put in opset {OPSET} ({cause}). Export it with opset_version={OPSET}")


def _flat(network: onnx.GraphProto, shapes: list[list[int]], rows: int) -> onnx.GraphProto:
    """With its inputs side by side, and its outputs too. `rows` is 1, or 0 for as many as each output has."""
    build, start = Builder("flat"), 0
    for each, shape in zip(network.input, shapes, strict=True):
        size = abs(math.prod(shape))
        build.name(build("Reshape", build.span(INPUT, start, size), integers(shape)), each.name)
        start += size
    build.nodes += network.node
    build.constants += network.initializer
    build.name(build.join([build("Reshape", each.name, integers([rows, -1])) for each in network.output]), OUTPUT)
    return build.graph([port(INPUT, [rows or "batch", start])], [port(OUTPUT, None)])


def _looped(single: onnx.GraphProto) -> onnx.GraphProto:
    build, body = Builder("loop"), compose.add_prefix_graph(single, "row/")
    rows = build("Scan", build("Unsqueeze", INPUT, integers([1])), body=body, num_scan_inputs=1)
    build.name(build("Flatten", rows), OUTPUT)
    return build.graph([port(INPUT, ["batch", shape_of(single.input[0])[1]])], [port(OUTPUT, None)])
