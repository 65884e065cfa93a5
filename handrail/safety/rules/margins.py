"""A comparison as a function of one moment's signals: by how much it holds. For numpy and torch alike."""

import operator
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from handrail.formats.arrays import Array, constant, namespace, norm
from handrail.formats.errors import unknown
from handrail.formats.signals import Signals
from handrail.formats.spec.tree import Call, Comparison, Name, Numbers, Term
from handrail.safety.rules.vocabulary import Vocabulary

TIE = 1e-30
"""The margin of equal sides: over zero for <=, under it for <. So the sign of a robustness is always the verdict."""
SURE = 1e30
"""No margin is larger. One that is not a number counts as this far broken."""

Reading: TypeAlias = Callable[[Signals], Array]

ELEMENTWISE: dict[tuple[str, int], Callable[..., Array]] = {
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): operator.truediv,
    ("abs", 1): abs,
    ("sqrt", 1): lambda value: value**0.5,
    ("min", 2): lambda a, b: namespace(a).minimum(a, b),
    ("max", 2): lambda a, b: namespace(a).maximum(a, b),
}
"""By name, and number of arguments."""
REDUCTIONS: dict[str, Callable[..., Array]] = {
    "norm": norm,
    "min": lambda vector: namespace(vector).amin(vector, -1)[:, None],
    "max": lambda vector: namespace(vector).amax(vector, -1)[:, None],
}


class _Value(NamedTuple):
    read: Reading
    size: int
    varies: bool


def margin_of(comparison: Comparison, vocabulary: Vocabulary, like: Array) -> Reading:
    """Its result is (batch, 1), finite and never zero."""
    less, more = (_value(term, vocabulary, like) for term in (comparison.less, comparison.more))
    if (size := max(less.size, more.size)) > 1:
        raise comparison.place.error(f"a side holds {size} numbers. Pick one, as in [0], or use norm, min or max")
    if not (less.varies or more.varies):
        raise comparison.place.error("neither side names a signal")
    xp, tie = namespace(like), -TIE if comparison.strict else TIE

    def margin(signals: Signals) -> Array:
        gap = (more.read(signals) - less.read(signals)).clip(-SURE, SURE)
        return xp.where(gap == 0, tie, xp.where(xp.isnan(gap), -SURE, gap))

    return margin


def _value(term: Term, vocabulary: Vocabulary, like: Array) -> _Value:
    if isinstance(term, Numbers):
        numbers = constant([term.values], like)
        return _Value(lambda signals: numbers, len(term.values), False)
    if isinstance(term, Name):
        places = _places(term, vocabulary)
        return _Value(
            lambda signals: vocabulary.read(term.name, signals)[:, places.start : places.stop], len(places), True
        )
    return _call(term, [_value(argument, vocabulary, like) for argument in term.arguments])


def _call(call: Call, arguments: list[_Value]) -> _Value:
    sizes, elementwise = {argument.size for argument in arguments}, ELEMENTWISE.get((call.function, len(arguments)))
    if len(sizes - {1}) > 1:
        raise call.place.error(f"{call.function!r} is given {arguments[0].size} and {arguments[1].size} numbers")
    function = elementwise or REDUCTIONS[call.function]
    return _Value(
        lambda signals: function(*[argument.read(signals) for argument in arguments]),
        max(sizes) if elementwise else 1,
        any(argument.varies for argument in arguments),
    )


def _places(term: Name, vocabulary: Vocabulary) -> range:
    if term.name not in vocabulary.sizes:
        raise term.place.error(vocabulary.why_not(term.name))
    size, index = vocabulary.sizes[term.name], term.index
    if isinstance(index, str):
        names = [name.lower() for name in vocabulary.joints.get(term.name, "xyzw"[:size] if 2 < size < 5 else "")]
        if index not in names:
            raise term.place.error(unknown(f"part of {term.name}", index, names or [f"0 to {size - 1}"]))
        return range(names.index(index), names.index(index) + 1)
    if index is not None and not index.start < index.stop <= size:
        raise term.place.error(f"{term.name} has the places 0 to {size - 1}, or [0:{size}] for all")
    return index or range(size)
