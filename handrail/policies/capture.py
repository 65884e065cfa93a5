"""Running a rollout, or an update, as one CUDA graph, which spares the launch of thousands of small kernels."""

import gc
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import torch
from torch.utils._pytree import tree_leaves, tree_map

Result = TypeVar("Result")

WARM_UP = 2
"""Real calls that run eagerly first. One makes every kernel and workspace, and the last is watched."""


class Captured(Generic[Result]):
    """Calls `work` through a CUDA graph, or eagerly on the CPU. A replay overwrites the previous result.

    Its arguments are tensors, or tuples of them, of the same shapes at every call.
    """

    def __init__(self, work: Callable[..., Result], generator: torch.Generator) -> None:
        self._work, self._generator, self._calls = work, generator, 0
        self._stream = torch.cuda.Stream(generator.device) if generator.device.type == "cuda" else None
        self._graph: torch.cuda.CUDAGraph | None = None
        self._waits = False

    def __call__(self, *arguments: Any) -> Result:
        if self._stream is None:
            return self._work(*arguments)
        self._calls += 1
        outside = torch.cuda.current_stream(self._generator.device)
        self._stream.wait_stream(outside)
        with torch.cuda.stream(self._stream):
            if self._calls == WARM_UP + 1 and not self._waits:
                self._capture(arguments)
            if self._graph:
                result = self._replay(self._graph, arguments)
            else:
                result = self._watch(arguments) if self._calls == WARM_UP else self._work(*arguments)
        outside.wait_stream(self._stream)
        return result

    def _watch(self, arguments: tuple[Any, ...]) -> Result:
        """A capture fails if the host waits for the device, and torch may not recover from that. So look first."""
        before = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as raised:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = self._work(*arguments)
            finally:
                torch.cuda.set_sync_debug_mode(before)
        if waits := [each for each in raised if "called a synchronizing" in str(each.message)]:
            self._waits = True
            _say_eager(f"{waits[0].filename}:{waits[0].lineno} waits for the GPU")
        return result

    def _capture(self, arguments: tuple[Any, ...]) -> None:
        graph, self._arguments = torch.cuda.CUDAGraph(), tree_map(torch.clone, arguments)
        graph.register_generator_state(self._generator)
        try:
            with _no_garbage_collection():
                graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self._result: Result = self._work(*self._arguments)
                finally:
                    graph.capture_end()
            self._graph = graph
        except RuntimeError as error:
            _say_eager(str(error).splitlines()[0])

    def _replay(self, graph: torch.cuda.CUDAGraph, arguments: tuple[Any, ...]) -> Result:
        for held, given in zip(tree_leaves(self._arguments), tree_leaves(arguments), strict=True):
            held.copy_(given)
        graph.replay()
        return self._result


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Freeing an earlier graph would spoil a capture. `torch.cuda.graph` collects first, for a tenth of a second."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _say_eager(reason: str) -> None:
    print(f"No CUDA graph, so training runs eagerly and slower: {reason}", file=sys.stderr)
