"""The record of one episode, step by step, from which reports are drawn."""

from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.safety.faults import PARKED
from handrail.safety.ladder import Rung


class Spell(NamedTuple):
    """A stretch of time on one rung for one cause."""

    start_s: float
    seconds: float
    rung: Rung
    cause: str


@dataclass(frozen=True)
class Flight:
    title: str
    period: float
    truth: Signals
    """The robot's signals and the goal, exactly. The first axis is time."""
    rungs: Array
    causes: list[str]
    violated: bool

    def spells(self) -> list[Spell]:
        """Each time that the guard stepped in."""
        spells, step = [], 0
        for (rung, cause), steps in groupby(zip(self.rungs.tolist(), self.causes, strict=True)):
            length = len(list(steps))
            if rung != Rung.POLICY:
                spells.append(Spell(round(step * self.period, 6), round(length * self.period, 6), Rung(rung), cause))
            step += length
        return spells

    @property
    def ending(self) -> str:
        """How it turned out, in a few words."""
        if self.violated:
            return "breaks a safety limit"
        cut = "parks" if self.causes[-1] == PARKED else "loses power"
        endings = {Rung.HOLD: "holds still", Rung.PARK: "is parking", Rung.BLIND: "stops blind", Rung.CUT: cut}
        return f"{endings.get(Rung(self.rungs[-1]), 'carries on')}, within the limits"
