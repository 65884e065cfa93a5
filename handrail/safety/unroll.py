"""Runs an array function for one robot as plain arithmetic on floats.

On arrays of three numbers, numpy spends all its time getting into and out of each operation. The guard never branches
on data, so one pass with symbols records everything that it will ever do. That record is written out as a Python
function of one line an operation. It computes in float64, and treats NaN and infinity as numpy does.
True counts as 1 in arithmetic, so join flags with `|`, never with `+`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from handrail.formats.arrays import Array

Result = TypeVar("Result")

# None of these can raise. Python's own `**`, `sqrt` and `/` would, and its `min` and `max` would lose a NaN.
EXPRESSIONS = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1} if {1} else {0} * copysign(inf, {1})",
    "negative": "-{0}",
    "absolute": "abs({0})",
    "square": "{0} * {0}",
    "sqrt": "sqrt({0}) if {0} >= 0 else nan",
    "arccos": "acos({0}) if -1 <= {0} <= 1 else nan",
    "minimum": "{0} if {0} < {1} or {0} != {0} else {1}",
    "maximum": "{0} if {0} > {1} or {0} != {0} else {1}",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "greater": "{0} > {1}",
    "greater_equal": "{0} >= {1}",
    "equal": "{0} == {1}",
    "invert": "not {0}",
    **dict.fromkeys(("bitwise_and", "logical_and"), "True if {0} and {1} else False"),
    **dict.fromkeys(("bitwise_or", "logical_or"), "True if {0} or {1} else False"),
    "where": "{1} if {0} else {2}",
    "truncate": "{0} // 1 if {0} >= 0 else -(-{0} // 1)",
}
PLAIN_FUNCTIONS = {"concatenate", "stack", "ones_like", "zeros_like", "empty_like", "copyto", "amax", "amin", "clip"}
"""These only move terms about, or come down to the operations above."""


@dataclass(frozen=True, eq=False)
class _Term:
    """One number that is not known yet: an expression over other terms and constants."""

    expression: str
    operands: tuple[Any, ...] = ()

    def __bool__(self, *_: Any) -> bool:
        raise TypeError("a function that branches on data cannot be unrolled")

    __eq__ = __bool__
    __hash__ = object.__hash__


class _Terms(np.ndarray):
    """An array of terms. Numpy indexes, joins and broadcasts it as usual; arithmetic on it is recorded."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Array, **options: Any) -> Array:
        along = {key: options.pop(key) for key in options.keys() & {"axis", "keepdims"}}
        if options.pop("where", True) is not True or options.keys() - {"dtype"}:
            _unknown(f"{ufunc.__name__} in place, with a mask or with an initial value")
        if ufunc.__name__ == "matmul":
            return (inputs[0][..., None] * inputs[1][..., None, :, :]).sum(-2)
        if ufunc.__name__ == "clip":
            return np.minimum(np.maximum(inputs[0], inputs[1]), inputs[2])
        return getattr(_recorder(ufunc.__name__, ufunc.nin), method)(*map(np.asarray, inputs), **along).view(_Terms)

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Array:
        if function is np.where:
            return _recorder("where", 3)(*map(np.asarray, arguments)).view(_Terms)
        if function.__name__ not in PLAIN_FUNCTIONS:
            _unknown(function.__name__)
        result = super().__array_function__(function, types, arguments, options)
        return result.view(_Terms) if isinstance(result, np.ndarray) else result

    def __pow__(self, exponent: Any) -> Array:  # type: ignore[override]
        return {2: np.square, 0.5: np.sqrt}.get(exponent, partial(_unknown, "power"))(self)

    def astype(self, dtype: Any, *_: Any, **__: Any) -> Array:
        return _recorder("truncate", 1)(np.asarray(self)).view(_Terms) if dtype is np.int64 else _unknown("astype")


def _recorder(name: str, count: int) -> np.ufunc:
    expression = EXPRESSIONS.get(name) or _unknown(name)
    return np.frompyfunc(lambda *operands: _Term(expression, operands), count, 1)


def _unknown(name: str, *_: Any) -> Any:
    raise TypeError(f"{name} cannot be unrolled. Known: {', '.join([*EXPRESSIONS, *sorted(PLAIN_FUNCTIONS)])}, matmul")


class _Program:
    """The source of the unrolled function, as it is written."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {**vars(math), "array": np.array}
        self._names: dict[_Term, str] = {}
        self._computed: dict[str, str] = {}

    def unpack(self, example: Any, source: str) -> Any:
        """Unknown terms shaped like `example`, which the program reads from the expression `source`."""
        if isinstance(example, dict):
            return {key: self.unpack(value, f"{source}[{key!r}]") for key, value in example.items()}
        terms = np.array([_Term(source) for _ in range(example.size)]).reshape(example.shape)
        for term in terms.flat:
            self._names[term] = f"x{len(self._names)}"
        self.lines.append(f"{self._spell(terms.tolist())} = {source}.tolist()")
        return terms.view(_Terms)

    def pack(self, result: Any, example: Any) -> str:
        """An expression for `result`, with the types of `example`."""
        if isinstance(example, dict):
            return "{" + ", ".join(f"{key!r}: {self.pack(result[key], value)}" for key, value in example.items()) + "}"
        if isinstance(example, tuple):
            self.scope[kind := type(example).__name__] = getattr(example, "_make", tuple)
            return f"{kind}([{', '.join(map(self.pack, result, example))}])"
        return f"array({self._spell(result.tolist())}, {example.dtype.name!r})"

    def _spell(self, value: Any) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(self._spell, value))}]"
        if not isinstance(value, _Term):
            return repr(value)
        # Operands first. A stack, since chains of terms can be longer than Python lets calls nest.
        waiting = [value]
        while value not in self._names:
            term = waiting[-1]
            if unnamed := [other for other in term.operands if isinstance(other, _Term) and other not in self._names]:
                waiting.append(unnamed[0])
            else:
                self._names[waiting.pop()] = self._compute(term.expression.format(*map(self._spell, term.operands)))
        return self._names[value]

    def _compute(self, expression: str) -> str:
        if expression not in self._computed:
            self._computed[expression] = f"y{len(self._computed)}"
            self.lines.append(f"{self._computed[expression]} = {expression}")
        return self._computed[expression]


def unroll(function: Callable[..., Result], *examples: Any) -> Callable[..., Result]:
    """`function` for arguments shaped like `examples`: arrays, or dicts of them. Its result may also hold tuples."""
    program = _Program()
    recorded = function(*(program.unpack(example, f"arguments[{index}]") for index, example in enumerate(examples)))
    result = program.pack(recorded, function(*examples))
    exec("\n    ".join(["def unrolled(*arguments):", *program.lines, f"return {result}"]), program.scope)
    return program.scope["unrolled"]
