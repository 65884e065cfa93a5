"""The robustness of a formula over batches of sampled traces. For numpy and torch alike, with no branch on data.

A window is cut at the end of its trace. Over no sample at all, `always` is infinitely true, and `eventually` false.
"""

import math
from collections.abc import Callable, Iterator
from functools import reduce

from handrail.formats.arrays import Array, namespace
from handrail.formats.spec.tree import Comparison, Formula, Junction, Span, Window

SLACK = 1e-6
"""Periods by which a bound may miss a sample, and still include it."""


def samples(span: Span, period: float) -> tuple[int, float]:
    """The first and the last sample in it, counted from the present. The last may be infinite."""
    first = math.ceil(span.start / period - SLACK)
    last = span.end if math.isinf(span.end) else math.floor(span.end / period + SLACK)
    if first > last:
        raise span.place.error(f"[{span.start:g}, {span.end:g}] holds no sample: there is one every {period:g} s")
    return first, last


def parts_of(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, Comparison):
        return ()
    if isinstance(formula, Junction):
        return formula.parts
    return (formula.body,) if isinstance(formula, Window) else (formula.left, formula.right)


def comparisons(formula: Formula) -> Iterator[Comparison]:
    if isinstance(formula, Comparison):
        yield formula
    for part in parts_of(formula):
        yield from comparisons(part)


def look_ahead(formula: Formula, period: float) -> float:
    """How many later samples its value at one moment depends on. It may be infinite."""
    own = 0 if isinstance(formula, Comparison | Junction) else samples(formula.span, period)[1]
    return own + max((look_ahead(part, period) for part in parts_of(formula)), default=0)


class Traces:
    """`margins` gives (batch, `length`) for each comparison. `live` is true up to each trace's end, if any is short."""

    def __init__(
        self, margins: Callable[[Comparison], Array], length: int, period: float, live: Array | None = None
    ) -> None:
        self._margins, self._length, self._period, self._live = margins, length, period, live

    def robustness(self, formula: Formula, moments: int = 1) -> Array:
        """(batch, moments) at the first `moments` samples. What it gives past a trace's end has no meaning."""
        if isinstance(formula, Comparison):
            return self._margins(formula)[:, :moments]
        if isinstance(formula, Junction):
            values = [self.robustness(part, moments) for part in formula.parts]
            xp = namespace(values[0])
            return reduce(xp.minimum if formula.every else xp.maximum, values)

        # Each operator over all moments is the dual of one over some moment, so only those are written out.
        sign, (first, end) = -1 if formula.every else 1, samples(formula.span, self._period)
        first, last = min(first, self._length), int(min(end, self._length))
        needed = min(moments + last, self._length)
        *left, right = (self._cut(sign * self.robustness(part, needed)) for part in parts_of(formula))
        value = _greatest(right, first, last, moments)
        if left:
            xp = namespace(value)
            value = xp.minimum(value, _from(_until(left[0], right), first, moments))
            if first:
                value = xp.minimum(value, -_greatest(-left[0], 0, first - 1, moments))
        return sign * value

    def _cut(self, values: Array) -> Array:
        if self._live is None:
            return values
        return namespace(values).where(self._live[:, : values.shape[1]], values, -math.inf)


def _from(values: Array, first: int, count: int) -> Array:
    """`count` columns from `first` on, with minus infinity where there are none."""
    xp, part = namespace(values), values[:, first : first + count]
    if part.shape[1] == count:
        return part
    filler = xp.broadcast_to(xp.full_like(values[:, :1], -math.inf), (len(values), count - part.shape[1]))
    return xp.concatenate([part, filler], 1)


def _greatest(values: Array, first: int, last: int, moments: int) -> Array:
    """For each moment, the maximum from `first` to `last` columns on. Doubling takes log(width) operations."""
    xp, width, covered = namespace(values), last - first + 1, 1
    values = _from(values, first, moments + width - 1)
    if moments == 1:
        return xp.amax(values, 1)[:, None]
    while covered < width:
        shift = min(covered, width - covered)
        values, covered = xp.maximum(values[:, :-shift], values[:, shift:]), covered + shift
    return values


def _until(left: Array, right: Array) -> Array:
    """Without bounds, for each column. `left` must hold before the moment at which `right` does, but not at it."""
    xp, length, covered = namespace(left), left.shape[1], 1
    while covered < length:
        right = xp.maximum(right, xp.minimum(left, _from(right, covered, length)))
        left, covered = xp.minimum(left, _from(left, covered, length)), 2 * covered
    return right
