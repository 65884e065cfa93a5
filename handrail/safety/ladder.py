"""The fallback ladder: which fault puts a robot on which rung, and when a fault latches."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from handrail.formats.arrays import Array, constant, namespace

LEAK = 0.1
"""A healthy period forgives this much of a faulty one, so a fault that flickers still latches."""


class Rung(IntEnum):
    POLICY = 0
    """The policy's command goes out unchanged."""
    FILTER = 1
    """The command is clipped, or the backup steers until there is room again."""
    HOLD = 2
    """The backup stops the robot and keeps it there."""
    PARK = 3
    """The backup brings the run to an orderly end."""
    BLIND = 4
    """The backup limits the damage without knowing where the robot is."""
    CUT = 5
    """Power is off."""


class Fault(NamedTuple):
    rung: Rung
    patience: int
    """Faulty periods after which it latches. Power is cut only then, and only if they were unbroken."""


class Ladder:
    """The worst active fault wins. Each has its own leaky counter, which stops leaking once it has latched."""

    def __init__(self, faults: Mapping[str, Fault], like: Array) -> None:
        self.names = tuple(sorted(faults, key=lambda name: faults[name].rung))
        self._rungs = constant([faults[name].rung for name in self.names], like)
        self._patience = constant([faults[name].patience for name in self.names], like)
        # Cutting power cannot be undone in mid-air, so it waits for the latch, and one healthy period forgives all.
        cuts = self._rungs == Rung.CUT
        self._early_rungs, self._leak = self._rungs * ~cuts, LEAK + self._patience * cuts
        self._numbers = constant(range(1, len(faults) + 1), like)

    def step(self, counters: Array, present: Mapping[str, Array]) -> tuple[Array, Array, Array]:
        """From counters (batch, faults) and a flag (batch, 1) for each fault: the counters, the rung, the fault.

        The fault is a number (batch, 1): 0 for none, otherwise one more than its place in `names`.
        """
        xp = namespace(counters)
        active = xp.concatenate([present[name] for name in self.names], -1) | (counters >= self._patience)
        counters = xp.where(active, xp.minimum(counters + 1, self._patience), (counters - self._leak).clip(0.0, None))
        rungs = active * xp.where(counters >= self._patience, self._rungs, self._early_rungs)
        rung = xp.amax(rungs, -1)[:, None]
        return counters, rung, xp.amax(((rungs > 0) & (rungs == rung)) * self._numbers, -1)[:, None]
