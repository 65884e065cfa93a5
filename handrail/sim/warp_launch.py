"""Running Warp kernels on torch's memory and torch's stream."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any

import torch
import warp as wp

from handrail.sim.fusion.tape import whole

THREADS_A_BLOCK = 32
"""Worlds are few beside a GPU's cores, so the smallest blocks spread them over the most."""


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """Native code writes straight to the file descriptor, past `sys.stderr`."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as sink:
            os.dup2(sink.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


@cache
def start_warp() -> None:
    """Start Warp without its banner, or its warning on machines that have no CUDA."""
    wp.config.log_level = wp.LOG_WARNING
    with _stderr_muted() if not torch.cuda.is_available() else nullcontext():
        wp.init()
    if not any(Path(wp.config.kernel_cache_dir).glob("wp_handrail*")):
        print("Compiling the simulator. This takes a few seconds, once.", file=sys.stderr)


@cache
def _stream(stream: torch.cuda.Stream) -> Any:
    return wp.stream_from_torch(stream)


def stream_for(device: torch.device) -> Any:
    """Torch's current stream on a GPU, as Warp knows it."""
    return _stream(torch.cuda.current_stream(device))


def rows_as(tensor: torch.Tensor, dtype: Any) -> Any:
    """A Warp array that sees each last-axis row of `tensor` as one `dtype`."""
    device = wp.device_from_torch(tensor.device)
    return wp.array(ptr=tensor.data_ptr(), dtype=dtype, shape=tuple(tensor.shape[:-1]), device=device)


class BoundKernel:
    """A kernel whose arguments are packed once; packing them at every launch costs as much as a step."""

    def __init__(self, kernel: Any, count: int, arguments: Sequence[Any], device: torch.device) -> None:
        self._device = device
        where = wp.device_from_torch(device)
        self._launch = wp.launch(kernel, count, arguments, device=where, record_cmd=True, block_dim=THREADS_A_BLOCK)

    @whole
    def __call__(self) -> None:
        if self._device.type == "cuda":
            # One stream for both libraries keeps their work in order, and lets torch capture it in its graph.
            self._launch.launch(stream=stream_for(self._device))
        else:
            self._launch.launch()
