"""What every policy file has in common, whether it was trained here or imported."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from handrail.formats import metadata
from handrail.formats.errors import RunError, UserError
from handrail.formats.metadata import PolicyMetadata, Probes
from handrail.formats.signals import Signals
from handrail.real.policy_file import PolicyFile

OPSET, IR_VERSION = 18, 9
"""What onnxruntime 1.18, the oldest that the robot half allows, can load."""


class ExportError(RunError):
    """The file cannot be made, or would not behave like the trained policy."""


def probes_of(*steps: tuple[Signals, Signals]) -> Probes:
    """One batch from the inputs and outputs of several steps."""

    def listed(side: int) -> dict[str, Any]:
        return {name: np.concatenate([step[side][name] for step in steps]).tolist() for name in steps[0][side]}

    return Probes(inputs=listed(0), outputs=listed(1))


def graphs_in(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The graph, and the bodies of its loops and branches."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def make_portable(model: onnx.ModelProto) -> None:
    model.ir_version = IR_VERSION
    # Exporters leave stack traces, with their machine's paths, on every part.
    parts: list[Any] = [model]
    for graph in graphs_in(model.graph):
        parts += [graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
        part.doc_string = ""


def sealed(
    model: onnx.ModelProto, described: PolicyMetadata, path: Path, more: Mapping[str, str] | None = None
) -> tuple[bytes, PolicyFile]:
    """The content for `path`, and the policy that loading it gives. Nothing is written. `more` is further metadata."""
    make_portable(model)
    for key, value in {metadata.KEY: described.to_json(), **(more or {})}.items():
        model.metadata_props.add(key=key, value=value)
    content = model.SerializeToString()
    try:
        return content, PolicyFile(path, content)
    except UserError as error:
        raise ExportError(f"the file would be refused on loading: {error}") from None
