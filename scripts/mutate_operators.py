"""The small wrong edits that scripts/mutate.py makes to a source file."""

import ast
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

OPERATORS: dict[type[ast.AST], tuple[str, ...]] = {
    # The operator as it is written, then what it becomes.
    ast.Lt: ("<", "<=", ">="),
    ast.LtE: ("<=", "<", ">"),
    ast.Gt: (">", ">=", "<="),
    ast.GtE: (">=", ">", "<"),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "/"),
    ast.Div: ("/", "*"),
    ast.FloorDiv: ("//", "*"),
    ast.Mod: ("%", "//"),
    ast.Pow: ("**", "*"),
    ast.BitAnd: ("&", "|"),
    ast.BitOr: ("|", "&"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
}
_PAIRS = [("min", "max"), ("amin", "amax"), ("minimum", "maximum"), ("any", "all"), ("zeros_like", "ones_like")]
OPPOSITES = dict(_PAIRS + [(second, first) for first, second in _PAIRS])

Edit = tuple[int, int, str]
"""Replace the bytes from here to there with this."""


class Mutant(NamedTuple):
    line: int
    before: str
    after: str
    """The lines that the edit touches, on one line. This names the mutant, wherever in the file they move."""
    source: bytes


def mutants(source: bytes) -> list[Mutant]:
    editor, found = _Editor(source), []
    for start, end, text in sorted({edit for node in _running(ast.parse(source)) for edit in editor.edits(node)}):
        first, last = source.rfind(b"\n", 0, start) + 1, source.index(b"\n", end)
        before, after = source[first:last], source[first:start] + text.encode() + source[end:last]
        if before != after:
            old, new = (" ".join(lines.decode().split()) for lines in (before, after))
            found.append(Mutant(source.count(b"\n", 0, start) + 1, old, new, source[:first] + after + source[last:]))
    return found


def _running(node: ast.AST) -> Iterator[ast.AST]:
    """`node` and all below it, except what only a type checker reads."""
    if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
        return
    yield node
    types = [getattr(node, field, None) for field in ("annotation", "returns")]
    for child in ast.iter_child_nodes(node):
        if child not in types:
            yield from _running(child)


class _Editor:
    """Edits the text, not the tree, so that a survivor is shown as its author would have written it."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        self._line_starts = [0, 0, *itertools.accumulate(map(len, source.splitlines(keepends=True)))]

    def edits(self, node: ast.AST) -> Iterator[Edit]:
        match node:
            case ast.BinOp(left, operator, right) | ast.AugAssign(left, operator, right):
                yield from self._operator(left, operator, right)
            case ast.BoolOp(operator, values):
                for left, right in itertools.pairwise(values):
                    yield from self._operator(left, operator, right)
            case ast.Compare(first, operators, others):
                for comparison, (left, right) in zip(operators, itertools.pairwise([first, *others]), strict=True):
                    yield from self._operator(left, comparison, right)
            case ast.UnaryOp(operator):
                start = self._start(node)
                yield start, start + len("not " if isinstance(operator, ast.Not) else "-"), ""
            case ast.If(test) | ast.IfExp(test) if not isinstance(test, ast.Compare | ast.UnaryOp):
                yield self._replace(test, f"not ({self._text(test)})")
            case ast.Constant(bool(value)):
                yield self._replace(node, str(not value))
            case ast.Constant(int(value)):
                yield self._replace(node, str(value + 1))
            case ast.Constant(float(value)):
                yield self._replace(node, str(2 * value or 1.0))
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
                yield from self._call(node, name)

    def _call(self, call: ast.Call, name: str) -> Iterator[Edit]:
        name_end = self._end(call.func)
        if name in OPPOSITES:
            yield name_end - len(name), name_end, OPPOSITES[name]
        elif name == "abs":
            yield self._replace(call.func, "")
        elif name == "where" and len(call.args) == 3:
            _, chosen, other = call.args
            between = self.source[self._end(chosen) : self._start(other)].decode()
            yield self._start(chosen), self._end(other), self._text(other) + between + self._text(chosen)
        elif name == "clip":
            yield name_end - len(".clip"), self._end(call), ""
            if len(call.args) == 2 and "None" not in map(self._text, call.args):
                yield from (self._replace(bound, "None") for bound in call.args)

    def _operator(self, left: ast.expr, operator: ast.AST, right: ast.expr) -> Iterator[Edit]:
        if type(operator) not in OPERATORS:
            return
        written, *replacements = OPERATORS[type(operator)]
        # Only brackets, spaces and comments can share the gap between two operands with their operator.
        pattern = re.compile(rb"(?:[\s()]|#.*\n)*(" + re.escape(written).encode() + b")")
        found = pattern.match(self.source, self._end(left), self._start(right))
        assert found, f"no {written} after line {left.end_lineno}"
        yield from ((*found.span(1), replacement) for replacement in replacements)

    def _start(self, node: ast.expr) -> int:
        return self._line_starts[node.lineno] + node.col_offset

    def _end(self, node: ast.expr) -> int:
        return self._line_starts[node.end_lineno or 0] + (node.end_col_offset or 0)

    def _text(self, node: ast.expr) -> str:
        return self.source[self._start(node) : self._end(node)].decode()

    def _replace(self, node: ast.expr, text: str) -> Edit:
        return self._start(node), self._end(node), text
