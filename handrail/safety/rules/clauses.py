"""A spec, checked against one robot and split into clauses: the parts of its rules that are joined by `and`."""

import math
from collections.abc import Iterator, Sequence

from handrail.formats.arrays import NUMPY, Array, namespace
from handrail.formats.signals import Signal, Signals
from handrail.formats.spec.tree import Comparison, Formula, Junction, Spec, Window
from handrail.robots.robot import Robot
from handrail.safety.rules.margins import margin_of
from handrail.safety.rules.robustness import Traces, comparisons, look_ahead, parts_of, samples
from handrail.safety.rules.vocabulary import Vocabulary


class Clause:
    """It holds if its body does at each sample from `first` to `last`. Each verdict is known `delay` samples later.

    An invariant is an `always` whose body looks only a bounded time ahead. Any other clause is its own body.
    """

    def __init__(self, rule: str, formula: Formula, vocabulary: Vocabulary, period: float, like: Array) -> None:
        self.rule, self.formula, self._period = rule, formula, period
        self._margins = [margin_of(each, vocabulary, like) for each in comparisons(formula)]
        self._rows = {each.place: row for row, each in enumerate(comparisons(formula))}
        self.invariant, self._body, self.first, self.last = False, formula, 0, 0.0
        if isinstance(formula, Window) and is_invariant(formula):
            self.invariant, self._body = True, formula.body
            self.first, self.last = samples(formula.span, period)
        self.delay = look_ahead(self._body, period)

    @property
    def size(self) -> int:
        """How many comparisons it has."""
        return len(self._margins)

    def margins(self, known: Signals) -> Array:
        """(batch, size) at one moment. Derived quantities are added to `known`, for the other clauses."""
        margins = [margin(known) for margin in self._margins]
        return namespace(margins[0]).concatenate(margins, -1)

    def due(self, sample: Array) -> Array:
        """Whether this sample of a trace completes a verdict on the body."""
        return (sample >= self.first + self.delay) & (sample <= self.last + self.delay)

    def verdict(self, recent: Array) -> Array:
        """(batch,) the body's robustness, from the margins (batch, size, delay + 1) up to a sample that is `due`."""
        return self._traces(recent, None).robustness(self._body)[:, 0]

    def robustness(self, margins: Array, live: Array | None = None) -> Array:
        """(batch,) over whole traces (batch, size, samples). `live` (batch, samples) is true up to each one's end."""
        return self._traces(margins, live).robustness(self.formula)[:, 0]

    def _traces(self, margins: Array, live: Array | None) -> Traces:
        return Traces(lambda each: margins[:, self._rows[each.place]], margins.shape[2], self._period, live)


def clauses_of(spec: Spec, robot: Robot, goals: Sequence[Signal], real: bool, like: Array = NUMPY) -> list[Clause]:
    """With `real`, rules may name only what the robot measures; without, only what its simulator knows."""
    vocabulary = Vocabulary(robot, goals, real)
    return [
        Clause(rule.name, formula, vocabulary, robot.period, like)
        for rule in spec.rules
        for formula in conjuncts(rule.formula)
    ]


def conjuncts(formula: Formula) -> Iterator[Formula]:
    """`always(a and b)` is split too if a part looks ahead, so that the others need not wait for it."""
    if isinstance(formula, Junction) and formula.every:
        for part in formula.parts:
            yield from conjuncts(part)
    elif isinstance(formula, Window) and formula.every and not _instant(formula.body):
        for part in conjuncts(formula.body):
            yield Window(True, formula.span, part)
    else:
        yield formula


def is_invariant(formula: Formula) -> bool:
    return isinstance(formula, Window) and formula.every and _bounded(formula.body)


def _bounded(formula: Formula) -> bool:
    own = isinstance(formula, Comparison | Junction) or math.isfinite(formula.span.end)
    return own and all(map(_bounded, parts_of(formula)))


def _instant(formula: Formula) -> bool:
    return all(map(_instant, formula.parts)) if isinstance(formula, Junction) else isinstance(formula, Comparison)
