"""Doing two independent jobs at once: on two threads, or on two CUDA streams."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

First = TypeVar("First")
Second = TypeVar("Second")

FEWEST_SAMPLES = 512
"""With less work than this, waking a thread costs more than it saves."""


class SideBySide:
    """The results are those of doing one job after the other. Neither may draw random numbers.

    Torch's own threads spin while they wait for each other, so on a busy machine they slow a run severalfold. This one
    sleeps.
    """

    def __init__(self, device: torch.device, samples: int) -> None:
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None
        self._thread = None
        if not self._stream and samples >= FEWEST_SAMPLES:
            # Asking torch for its number of threads makes a new thread keep to it.
            self._thread = ThreadPoolExecutor(1, initializer=torch.get_num_threads)

    def __call__(self, first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
        if self._thread:
            pending = self._thread.submit(torch.set_grad_enabled(torch.is_grad_enabled())(second))
            return first(), pending.result()
        if self._stream is None:
            return first(), second()
        own = torch.cuda.current_stream(self._stream.device)
        self._stream.wait_stream(own)
        with torch.cuda.stream(self._stream):
            aside = second()
        result = first()
        own.wait_stream(self._stream)
        return result, aside
