"""What a spec file says, for any robot. No formula holds a `not`: `negated` moves it into the comparisons."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from handrail.formats.errors import UserError


class Place(NamedTuple):
    source: str
    line: int
    column: int

    def error(self, cause: object) -> UserError:
        return UserError(f"{self.source}: line {self.line}, column {self.column}: {cause}")


@dataclass(frozen=True)
class Numbers:
    place: Place
    values: tuple[float, ...]


@dataclass(frozen=True)
class Name:
    place: Place
    name: str
    index: range | str | None = None
    """The places to take from the signal, or the name of a joint."""


@dataclass(frozen=True)
class Call:
    place: Place
    function: str
    """A function's name, or one of + - * /."""
    arguments: tuple["Term", ...]


Term: TypeAlias = Numbers | Name | Call


@dataclass(frozen=True)
class Comparison:
    place: Place
    less: Term
    more: Term
    strict: bool


@dataclass(frozen=True)
class Junction:
    """`and` if `every`, else `or`."""

    every: bool
    parts: tuple["Formula", ...]


class Span(NamedTuple):
    """s from the present, both ends included. `end` may be infinite."""

    place: Place
    start: float
    end: float


@dataclass(frozen=True)
class Window:
    """`always` if `every`, else `eventually`."""

    every: bool
    span: Span
    body: "Formula"


@dataclass(frozen=True)
class Until:
    """`left until right`. With `every` it is the dual, known as release: `not ((not left) until (not right))`."""

    every: bool
    span: Span
    left: "Formula"
    right: "Formula"


Formula: TypeAlias = Comparison | Junction | Window | Until


class Rule(NamedTuple):
    name: str
    """Its own, or its number in the file."""
    formula: Formula
    text: str


class Spec(NamedTuple):
    text: str
    rules: tuple[Rule, ...]


def negated(formula: Formula) -> Formula:
    if isinstance(formula, Comparison):
        return Comparison(formula.place, formula.more, formula.less, not formula.strict)
    if isinstance(formula, Junction):
        return Junction(not formula.every, tuple(map(negated, formula.parts)))
    if isinstance(formula, Window):
        return replace(formula, every=not formula.every, body=negated(formula.body))
    return Until(not formula.every, formula.span, negated(formula.left), negated(formula.right))
