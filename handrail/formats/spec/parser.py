"""One formula from its tokens, by recursive descent. From the loosest: implies, or, and, until, not, <, +, *."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

from handrail.formats.errors import UserError, unknown
from handrail.formats.spec.tokens import CONNECTIVES, Token
from handrail.formats.spec.tree import (
    Call,
    Comparison,
    Formula,
    Junction,
    Name,
    Numbers,
    Span,
    Term,
    Until,
    Window,
    negated,
)

MOST_DEPTH, LARGEST_NUMBER, LONGEST_TIME = 16, 1e9, 3600.0
FUNCTIONS = {"abs": 1, "sqrt": 1, "norm": 1, "min": 2, "max": 2}
"""The most arguments of each."""
WINDOWS = {"always": True, "eventually": False}
RELATIONS = ("<", "<=", ">", ">=")

Node: TypeAlias = Formula | Term


def parse_formula(tokens: Sequence[Token]) -> Formula:
    """`tokens` closes with an `end`."""
    return _Parser(tokens).whole()


class _Parser:
    """A bracket may hold a formula or a term, so each level gives either, and an operator checks its operands."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens, self._at, self._depth = tokens, 0, 0

    def whole(self) -> Formula:
        formula = self._formula(self._implication())
        if self._next.kind != "end":
            raise self._expected(f"{', '.join(CONNECTIVES)} or the end of the rule")
        return formula

    def _implication(self) -> Node:
        left = self._junction("or", lambda: self._junction("and", self._until))
        if self._next.text != "implies":
            return left
        premise, _ = self._formula(left), self._take()
        return Junction(False, (negated(premise), self._formula(self._nested(self._implication))))

    def _junction(self, word: str, operand: Callable[[], Node]) -> Node:
        first = operand()
        if self._next.text != word:
            return first
        parts = [self._formula(first)]
        while self._accept(word):
            parts.append(self._formula(operand()))
        return Junction(word == "and", tuple(parts))

    def _until(self) -> Node:
        first = self._negation()
        if self._next.text != "until":
            return first
        left, span = self._formula(first), self._span(self._take())
        right = self._formula(self._negation())
        if self._next.text == "until":
            raise self._next.place.error("put brackets round one of the two `until`")
        return Until(False, span, left, right)

    def _negation(self) -> Node:
        return negated(self._formula(self._nested(self._negation))) if self._accept("not") else self._comparison()

    def _comparison(self) -> Node:
        left, links = self._sum(), []
        while self._next.text in RELATIONS:
            sign, right = self._take(), self._sum()
            less, more = (self._term(side, sign) for side in ((left, right) if "<" in sign.text else (right, left)))
            links.append(Comparison(sign.place, less, more, "=" not in sign.text))
            left = right
        return Junction(True, tuple(links)) if len(links) > 1 else links[0] if links else left

    def _sum(self) -> Node:
        return self._chain(("+", "-"), lambda: self._chain(("*", "/"), self._operand))

    def _chain(self, signs: tuple[str, str], operand: Callable[[], Node]) -> Node:
        left = operand()
        while self._next.text in signs:
            sign = self._take()
            left = Call(sign.place, sign.text, (self._term(left, sign), self._term(operand(), sign)))
        return left

    def _operand(self) -> Node:
        token = self._next
        if token.kind == "number":
            return Numbers(token.place, (self._number(),))
        if self._accept("-") or self._accept("+"):
            operand = self._term(self._nested(self._operand), token)
            return Call(token.place, token.text, (Numbers(token.place, (0.0,)), operand))
        if token.text == "(":
            return self._bracketed()
        if self._accept("["):
            values = [self._number()]
            while self._accept(","):
                values.append(self._number())
            self._expect("]")
            return Numbers(token.place, tuple(values))
        if token.kind != "word" or token.text in (*CONNECTIVES, "not"):
            raise self._expected("a signal, a number, always, eventually or '('")
        self._take()
        if token.text in WINDOWS:
            span = self._span(token)
            return Window(WINDOWS[token.text], span, self._formula(self._bracketed(), back=1))
        if self._next.text == "(":
            return self._call(token)
        return Name(token.place, token.text, self._index(token) if self._accept("[") else None)

    def _bracketed(self) -> Node:
        self._expect("(")
        inner = self._nested(self._implication)
        self._expect(")")
        return inner

    def _call(self, name: Token) -> Call:
        if name.text not in FUNCTIONS:
            raise name.place.error(unknown("function", name.text, (*FUNCTIONS, *WINDOWS)))
        self._take()
        arguments = [self._term(self._nested(self._sum), name)]
        while len(arguments) < FUNCTIONS[name.text] and self._accept(","):
            arguments.append(self._term(self._nested(self._sum), name))
        self._expect(")")
        return Call(name.place, name.text, tuple(arguments))

    def _index(self, name: Token) -> range | str:
        ahead = [token.text for token in self._tokens[self._at :]]
        if "]" in ahead and ahead[ahead.index("]") + 1] == "(":
            raise name.place.error(unknown("operator", name.text, WINDOWS))
        index: range | str
        if self._next.kind == "word":
            index = self._take().text
        else:
            first = self._whole_number()
            index = range(first, self._whole_number() if self._accept(":") else first + 1)
        self._expect("]")
        return index

    def _span(self, operator: Token) -> Span:
        if not self._accept("["):
            return Span(operator.place, 0.0, math.inf)
        start = self._number()
        if not self._accept(":"):
            self._expect(",")
        end = math.inf if self._accept("inf") else self._number()
        self._expect("]")
        if not (0 <= start <= min(end, LONGEST_TIME) and (end <= LONGEST_TIME or math.isinf(end))):
            raise operator.place.error(
                f"[{start:g}, {end:g}] must run forwards, between 0 and {LONGEST_TIME:g} s. Its end may be inf"
            )
        return Span(operator.place, start, end)

    def _number(self) -> float:
        sign, token = -1 if self._accept("-") else 1, self._next
        if token.kind != "number":
            raise self._expected("a number")
        if (value := float(self._take().text)) > LARGEST_NUMBER:
            raise token.place.error(f"a number may be at most {LARGEST_NUMBER:g}")
        return sign * (math.radians(value) if self._accept("deg") else value)

    def _whole_number(self) -> int:
        if not self._next.text.isdigit():
            raise self._expected("a whole number from 0")
        return int(self._number())

    def _nested(self, level: Callable[[], Node]) -> Node:
        if self._depth == MOST_DEPTH:
            raise self._next.place.error(f"nested more than {MOST_DEPTH} deep")
        self._depth += 1
        node = level()
        self._depth -= 1
        return node

    def _formula(self, node: Node, back: int = 0) -> Formula:
        """`node` ended `back` tokens before the next."""
        if isinstance(node, Term):
            self._at -= back
            raise self._expected("<, <=, > or >=")
        return node

    @staticmethod
    def _term(node: Node, operator: Token) -> Term:
        if not isinstance(node, Term):
            raise operator.place.error(f"{operator.text!r} takes numbers, and is given something that is true or false")
        return node

    @property
    def _next(self) -> Token:
        return self._tokens[self._at]

    def _take(self) -> Token:
        self._at += 1
        return self._tokens[self._at - 1]

    def _accept(self, text: str) -> bool:
        found = self._next.text == text
        self._at += found
        return found

    def _expect(self, text: str) -> None:
        if not self._accept(text):
            raise self._expected(repr(text))

    def _expected(self, what: str) -> UserError:
        token, hint = self._next, ""
        if self._at and self._tokens[self._at - 1].kind == "number":
            if token.text == ",":
                hint = ". The decimal mark is a point"
            elif token.kind == "word" and token.text not in CONNECTIVES:
                hint = ". Numbers are in SI units, which are not written; only an angle may be followed by deg"
        found = "the end of the rule" if token.kind == "end" else repr(token.text[:40])
        return token.place.error(f"expected {what}, and found {found}{hint}")
