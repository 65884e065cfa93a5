"""A spec's text as statements, each a list of tokens."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from handrail.formats.spec.tree import Place

CONNECTIVES = ("and", "or", "implies", "until")
SPELLINGS = {
    **{"&&": "and", "||": "or", "!": "not", "->": "implies", "=>": "implies", "°": "deg"},
    **{"≤": "<=", "≥": ">=", "\N{MINUS SIGN}": "-"},
}
_TOKEN = re.compile(
    r"(?P<blank>[^\S\n]+|#.*)|(?P<end>[\n;])|(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?)"
    rf"|(?P<word>[A-Za-z_][A-Za-z0-9_]*)|(?P<sign>{'|'.join(map(re.escape, SPELLINGS))}|[<>]=?|[-+*/()\[\],:])"
)


class Token(NamedTuple):
    kind: str
    """number, word, sign, or end: that of a statement."""
    text: str
    """In lower case, and in the usual spelling."""
    place: Place
    offset: int


def statements(text: str, source: str) -> Iterator[list[Token]]:
    """Each closes with an `end`. A line goes on inside brackets, after a colon, and on either side of a connective."""
    tokens: list[Token] = []
    opened: list[Token] = []
    for token in _tokens(text + "\n", source):
        if tokens and tokens[-1].kind == "end":
            if token.kind == "end":
                continue
            if opened or token.text in CONNECTIVES or tokens[-2].text in (*CONNECTIVES, ":"):
                tokens.pop()
            else:
                yield tokens
                tokens = []
        if token.text in ("(", "["):
            opened.append(token)
        elif token.text in (")", "]") and opened:
            opened.pop()
        if tokens or token.kind != "end":
            tokens.append(token)
    if opened:
        raise opened[-1].place.error(f"this {opened[-1].text!r} is never closed")
    if tokens:
        yield tokens


def _tokens(text: str, source: str) -> Iterator[Token]:
    offset, line, line_start = 0, 1, 0
    while offset < len(text):
        place, found = Place(source, line, offset - line_start + 1), _TOKEN.match(text, offset)
        if not found:
            hint = ". Compare with <, <=, > or >=; for equality, write abs(a - b) < 0.01" * (text[offset] == "=")
            raise place.error(f"{text[offset]!r} has no meaning here{hint}")
        if found.lastgroup != "blank":
            yield Token(str(found.lastgroup), SPELLINGS.get(found[0], found[0].lower()), place, offset)
        offset = found.end()
        if found[0] == "\n":
            line, line_start = line + 1, offset
