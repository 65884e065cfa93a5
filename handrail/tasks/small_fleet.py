"""The guard for a few robots on the CPU. Entering an operation costs torch three times what it costs numpy."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.safety.backup import Memory
from handrail.safety.guard import Guard, Report

LARGE_FLEET = 100
"""From this many robots on, the arithmetic itself begins to count."""


class SmallFleetGuard:
    """Takes and gives tensors, and lets a numpy `guard` work on their memory. Like torch, it is silent about NaN."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self.causes, self.limits = guard, guard.causes, guard.limits

    def new_memory(self, count: int) -> Memory:
        return _tensors(self._guard.new_memory(count))

    def admit(self, memory: Memory, signals: Signals) -> tuple[Memory, Signals]:
        with np.errstate(all="ignore"):
            memory, signals = self._guard.admit(_arrays(memory), _arrays(signals))
        return _tensors(memory), _tensors(signals)

    def check(self, memory: Memory, command: Tensor) -> tuple[Memory, Tensor, Report]:
        with np.errstate(all="ignore"):
            memory, sent, report = self._guard.check(_arrays(memory), command.numpy())
        return _tensors(memory), torch.from_numpy(sent), Report(*map(torch.from_numpy, report))


def _arrays(tensors: Mapping[str, Tensor]) -> dict[str, Array]:
    return {name: value.numpy() for name, value in tensors.items()}


def _tensors(arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    return {name: torch.from_numpy(value) for name, value in arrays.items()}
