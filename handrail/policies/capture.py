"""Running an iteration as one CUDA graph, which spares the launch of some ten thousand small kernels."""

import sys
from collections.abc import Callable
from typing import Generic, TypeVar

import torch

Result = TypeVar("Result")

WARM_UP = 3
"""Real iterations that run eagerly first, so that every kernel and workspace exists before the capture."""


class Captured(Generic[Result]):
    """Calls `work` through a CUDA graph, or eagerly on the CPU. A replay overwrites the previous result."""

    def __init__(self, work: Callable[[], Result], generator: torch.Generator) -> None:
        self._work, self._generator, self._calls = work, generator, 0
        self._stream = torch.cuda.Stream(generator.device) if generator.device.type == "cuda" else None
        self._graph: tuple[torch.cuda.CUDAGraph, Result] | None = None

    def __call__(self) -> Result:
        if self._stream is None:
            return self._work()
        self._calls += 1
        outside = torch.cuda.current_stream(self._generator.device)
        self._stream.wait_stream(outside)
        with torch.cuda.stream(self._stream):
            if self._calls == WARM_UP + 1:
                self._graph = self._capture()
            if self._graph:
                self._graph[0].replay()
            result = self._graph[1] if self._graph else self._work()
        outside.wait_stream(self._stream)
        return result

    def _capture(self) -> tuple[torch.cuda.CUDAGraph, Result] | None:
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._generator)
        try:
            with torch.cuda.graph(graph, stream=self._stream):
                return graph, self._work()
        except RuntimeError as error:
            print(f"No CUDA graph, so training runs eagerly and slower: {str(error).splitlines()[0]}", file=sys.stderr)
            return None
