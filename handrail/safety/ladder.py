"""The fallback ladder: which fault puts a robot on which rung, and when a fault latches."""

from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from handrail.formats.arrays import Array, constant, namespace

LEAK = 0.1
"""A healthy period forgives this much of a faulty one, so a fault that flickers still latches."""
NEVER = 1e30
"""s; the patience of a fault that does not latch."""


class Rung(IntEnum):
    POLICY = 0
    """The policy's command goes out unchanged. A fault on this rung is only a warning."""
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
    patience: float = 0.0
    """s of fault after which it latches. Power is cut only then, and only if they were unbroken."""
    waits: bool = False
    """Whether it has no effect until it latches."""
    discredits: tuple[str, ...] = ()
    """The signals that count as lost once it has latched."""


class Ladder:
    """The worst active fault wins, and on one rung the last named. Each has a leaky counter that stops once latched."""

    def __init__(self, faults: Mapping[str, Fault], period: float, like: Array) -> None:
        self.names = tuple(sorted(faults, key=lambda name: faults[name].rung))
        ordered = [faults[name] for name in self.names]
        self._rungs = constant([fault.rung for fault in ordered], like)
        self._patience = constant([float(max(1, round(fault.patience / period))) for fault in ordered], like)
        # Cutting power cannot be undone in mid-air, so it waits for the latch, and one healthy period forgives all.
        cuts = self._rungs == Rung.CUT
        self._early_rungs = self._rungs * ~cuts * constant([not fault.waits for fault in ordered], like)
        self._leak = LEAK + self._patience * cuts
        self._numbers = constant(range(1, len(faults) + 1), like)

    def latched(self, counters: Array) -> Array:
        return counters >= self._patience

    def step(self, counters: Array, present: Array) -> tuple[Array, Array, Array]:
        """From counters and flags (batch, faults), in the order of `names`: the counters, the rung, the fault.

        The fault is a number (batch, 1): 0 for none, otherwise one more than its place in `names`.
        """
        xp, active = namespace(counters), present | self.latched(counters)
        counters = xp.where(active, xp.minimum(counters + 1, self._patience), (counters - self._leak).clip(0.0, None))
        rungs = active * xp.where(self.latched(counters), self._rungs, self._early_rungs)
        rung = xp.amax(rungs, -1)[:, None]
        return counters, rung, xp.amax(((rungs > 0) & (rungs == rung)) * self._numbers, -1)[:, None]
