"""A spec's invariants, watched beside one real robot. Nothing else in a spec calls the backup."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.signals import Signal, Signals
from handrail.formats.spec.tree import Spec
from handrail.robots.robot import Robot
from handrail.safety.faults import RULE
from handrail.safety.rules.clauses import clauses_of
from handrail.safety.rules.robustness import comparisons

MOST_DELAY = 3000
"""Periods that an invariant may look ahead. Each is kept, and gone through at every decision."""


class Monitor:
    """Refuses a spec that names anything which the robot cannot measure."""

    def __init__(self, spec: Spec, robot: Robot, goals: Sequence[Signal]) -> None:
        clauses = clauses_of(spec, robot, goals, real=True)
        self._invariants = [clause for clause in clauses if clause.invariant]
        for clause in self._invariants:
            if clause.delay > MOST_DELAY:
                raise next(comparisons(clause.formula)).place.error(
                    f"on a robot, an invariant may look at most {MOST_DELAY * robot.period:g} s ahead"
                )
        self._recent = [np.zeros((1, each.size, int(each.delay) + 1), np.float32) for each in self._invariants]
        self._sample = 0
        self.enforced = tuple(dict.fromkeys(clause.rule for clause in self._invariants))
        self.unenforced = tuple(dict.fromkeys(clause.rule for clause in clauses if not clause.invariant))
        """A rule with clauses of both kinds is in both."""
        self.alarms = tuple(RULE + name for name in self.enforced)

    @property
    def notes(self) -> list[str]:
        return [
            f"rule {name}: only its invariants are enforced; `eval` scores the rest"
            if name in self.enforced
            else f"rule {name}: not enforced, since it is no invariant; `eval` scores it"
            for name in self.unenforced
        ]

    def restart(self) -> None:
        """The next sample is at time 0."""
        self._sample = 0

    @np.errstate(all="ignore")
    def watch(self, signals: Signals) -> set[str]:
        """Take one period's signals (1, size). Returns the alarm of each rule that they break."""
        known, broken = dict(signals), set()
        for clause, recent in zip(self._invariants, self._recent, strict=True):
            recent[..., :-1], recent[..., -1] = recent[..., 1:], clause.margins(known)
            if clause.due(self._sample) and not clause.verdict(recent)[0] > 0:
                broken.add(RULE + clause.rule)
        self._sample += 1
        return broken
