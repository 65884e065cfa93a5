"""What each of torch's operations does to one world's numbers. NaN spreads as it does in torch.

A rule takes the operation's arguments by their names in torch, and gives the terms of its result. What has no rule,
or would mix worlds, is `Unfit`, and is left to torch.
"""

import inspect
import math
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.sim.fusion.kernel import C_TYPES, Kernel, Unfit
from handrail.sim.fusion.tape import Call

IS_NAN = "{0} != +{0}"
"""Without the sign, the compiler prints a warning for each integer."""
LARGER, SMALLER = "{0} > {1} || " + IS_NAN + " ? {0} : {1}", "{0} < {1} || " + IS_NAN + " ? {0} : {1}"
PLUS, TIMES = "{u}{0} + {1}", "{u}{0} * {1}"
FUNCTIONS = ("sin", "cos", "tan", "acos", "atan", "tanh", "exp", "log", "sqrt", "floor", "ceil")
FOR_ANY = {
    **dict.fromkeys(("clone", "_to_copy"), "{0}"),
    "mul": TIMES,
    "neg": "-{u}{0}",
    "abs": "{0} < 0 ? -{0} : {0}",
    "sign": "({0} > 0) - ({0} < 0)",
    "relu": "{0} < 0 ? 0 : {0}",
    **dict.fromkeys(("maximum", "clamp_min"), LARGER),
    **dict.fromkeys(("minimum", "clamp_max"), SMALLER),
    "bitwise_and": "{0} & {1}",
    "bitwise_or": "{0} | {1}",
    "where": "{0} ? {1} : {2}",
    "masked_fill": "{1} ? {2} : {0}",
}
FOR_FLOATS = {
    **{name: name + "{f}({0})" for name in FUNCTIONS},
    "abs": "wp::abs({0})",
    "round": "rint{f}({0})",
    "atan2": "atan2{f}({0}, {1})",
    "reciprocal": "1 / {0}",
    "div": "{0} / {1}",
    "lerp": "{0} + {2} * ({1} - {0})",
    "threshold_backward": "{1} <= {2} ? 0 : {0}",
}
FOR_FLAGS = {
    **dict.fromkeys(("bitwise_not", "logical_not"), "!{0}"),
    "logical_and": "{0} & {1}",
    "logical_or": "{0} | {1}",
}
COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
FOLDS = {"sum": PLUS, "prod": TIMES, "amax": LARGER, "amin": SMALLER, "all": "{0} & {1}", "any": "{0} | {1}"}
FILLS = {"zeros": 0, "zeros_like": 0, "new_zeros": 0, "zero": 0, "ones": 1, "ones_like": 1, "new_ones": 1}
POWERS = {1: "{0}", 2: "{0} * {0}", 3: "{0} * {0} * {0}", 0.5: "sqrt{f}({0})"}
BESIDE_THE_POINT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "keepdim"}
"""The result's own tensor says these."""


def add_to(kernel: Kernel, call: Call) -> None:
    """Raises `Unfit` or `Clash`, and then the kernel computes what it did before."""
    schema, out = call.operation._schema, call.writes[0]
    if len(call.writes) > 1 or out.dtype not in C_TYPES:
        raise Unfit
    names = ["input" if each.name == "self" else each.name for each in schema.arguments]
    given = dict(zip(names, call.args, strict=False)) | call.kwargs
    given = {name: value for name, value in given.items() if name not in BESIDE_THE_POINT}
    terms = _Rules(kernel, out).apply(call.operation.overloadpacket.__name__.removesuffix("_"), given)
    kernel.write(out, terms, fresh=not schema.is_mutable)


class _Rules:
    """For one operation, whose result is `out`."""

    def __init__(self, kernel: Kernel, out: Tensor) -> None:
        self._kernel, self._out, self._split = kernel, out, kernel.splits(out)

    def apply(self, name: str, given: dict[str, Any]) -> Array:
        dtype = self._out.dtype
        templates = FOR_ANY | (FOR_FLOATS if dtype.is_floating_point else FOR_FLAGS if dtype == torch.bool else {})
        if name in templates and not given.keys() & {"rounding_mode", "decimals", "out"}:
            return self._compute(templates[name], *map(self._each, given.values()))
        if name in COMPARISONS and len(given) == 2 and (common := torch.result_type(*given.values())) in C_TYPES:
            return self._compute(
                f"{{0}} {COMPARISONS[name]} {{1}}", *(self._each(side, common) for side in given.values())
            )
        if name in FOLDS:
            return self._fold(FOLDS[name], self._rows(given["input"]), given.get("dim"))
        if name in FILLS:
            return self._each(FILLS[name])
        try:
            rule = getattr(self, name)
            inspect.signature(rule).bind(**given)
        except (AttributeError, TypeError):
            raise Unfit from None
        return rule(**given)

    # Number by number.

    def add(self, input: Tensor, other: Any, alpha: float = 1) -> Array:
        other = self._each(other)
        return self._compute(
            PLUS, self._each(input), other if alpha == 1 else self._compute(TIMES, self._each(alpha), other)
        )

    def sub(self, input: Any, other: Any) -> Array:
        return self._compute("{u}{0} - {1}", self._each(input), self._each(other))

    def rsub(self, input: Tensor, other: Any) -> Array:
        return self.sub(other, input)

    def addcmul(self, input: Tensor, tensor1: Tensor, tensor2: Tensor) -> Array:
        return self._compute("{0} + {u}{1} * {2}", *map(self._each, (input, tensor1, tensor2)))

    def pow(self, input: Any, exponent: Any) -> Array:
        if isinstance(exponent, Tensor) or not self._out.is_floating_point():
            raise Unfit
        return self._compute(POWERS.get(exponent, "pow{f}({0}, {1})"), self._each(input), self._each(exponent))

    def remainder(self, input: Any, other: Any) -> Array:
        by = self._divisor(other)
        left = self._compute(
            "fmod{f}({0}, {1})" if self._out.is_floating_point() else "{0} % {1}", self._each(input), by
        )
        return self._compute("{0} < 0 ? {0} + {1} : {0}", left, by)

    def floor_divide(self, input: Tensor, other: Any) -> Array:
        if self._out.is_floating_point():
            raise Unfit
        return self._compute("{0} / {1} - ({0} % {1} < 0)", self._each(input), self._divisor(other))

    def clamp(self, input: Tensor, min: Any = None, max: Any = None) -> Array:
        terms = self._each(input)
        for bound, template, sign in ((min, LARGER, "<"), (max, SMALLER, ">")):
            if bound is not None:
                quick = f"{{0}} {sign} {{1}} ? {{1}} : {{0}}"  # For a bound that is never NaN.
                terms = self._compute(template if isinstance(bound, Tensor) else quick, terms, self._each(bound))
        return terms

    def nan_to_num(self, input: Tensor, nan: float, posinf: float, neginf: float) -> Array:
        if None in (nan, posinf, neginf) or not self._out.is_floating_point():
            raise Unfit
        template = "{0} != {0} ? {1} : {0} == INFINITY ? {2} : {0} == -INFINITY ? {3} : {0}"
        return self._compute(template, *map(self._each, (input, nan, posinf, neginf)))

    def isnan(self, input: Tensor) -> Array:
        return self._compute(IS_NAN, self._each(input, input.dtype))

    def copy(self, input: Tensor, src: Any) -> Array:
        return self._each(src)

    def fill(self, input: Tensor, value: Any) -> Array:
        return self._each(value)

    def full_like(self, input: Tensor, fill_value: float) -> Array:
        return self._each(fill_value)

    def scalar_tensor(self, s: float) -> Array:
        return self._each(s)

    # Along an axis.

    def mean(self, input: Tensor, dim: Any = None) -> Array:
        total = self._fold(PLUS, self._rows(input), dim)
        return self._compute("{0} / {1}", total, self._each(input.numel() // self._out.numel()))

    def linalg_vector_norm(self, input: Tensor, ord: float = 2, dim: Any = None) -> Array:
        if ord != 2:
            raise Unfit
        return self._compute(POWERS[0.5], self._fold(PLUS, self._compute(POWERS[2], self._rows(input)), dim))

    def cumsum(self, input: Tensor, dim: int) -> Array:
        axis, sums = self._axis(dim, input.dim()), list[Array]()
        for terms in np.moveaxis(self._rows(input)[..., None], axis, 0):
            sums.append(self._compute(PLUS, sums[-1], terms) if sums else terms)
        return np.stack(sums, axis)[..., 0]

    def linalg_cross(self, input: Tensor, other: Tensor, dim: int = -1) -> Array:
        axis, (a, b) = self._axis(dim, self._out.dim()), map(self._each, (input, other))
        turned = (np.roll(terms, -places, axis) for terms, places in ((a, 1), (b, 2), (a, 2), (b, 1)))
        return self._compute("{0} * {1} - {2} * {3}", *turned)

    def mm(self, input: Tensor, mat2: Tensor) -> Array:
        return self._product(self._rows(input), self._kernel.read(mat2, split=False))

    def bmm(self, input: Tensor, mat2: Tensor) -> Array:
        return self._product(self._rows(input), self._rows(mat2)[:, None])

    def addmm(self, input: Tensor, mat1: Tensor, mat2: Tensor) -> Array:
        return self._compute(PLUS, self.mm(mat1, mat2), self._each(input))

    # Moving numbers about.

    def cat(self, tensors: Sequence[Tensor], dim: int = 0) -> Array:
        axis = self._axis(dim, self._out.dim())
        return np.concatenate([self._rows(tensor) for tensor in tensors if tensor.numel()], axis)

    def stack(self, tensors: Sequence[Tensor], dim: int = 0) -> Array:
        axis = self._axis(dim, self._out.dim())
        return np.stack([self._rows(tensor) for tensor in tensors], axis)

    def roll(self, input: Tensor, shifts: Sequence[int], dims: Sequence[int]) -> Array:
        return np.roll(self._rows(input), shifts, self._axes(dims, input.dim()))

    def repeat(self, input: Tensor, repeats: Sequence[int]) -> Array:
        if len(repeats) > input.dim() or input.shape[:1] != self._out.shape[:1]:
            return self._each(input) if input.shape == self._out.shape[1:] and input.dim() < len(repeats) else _unfit()
        return np.tile(self._rows(input), repeats)

    def constant_pad_nd(self, input: Tensor, pad: Sequence[int], value: float = 0) -> Array:
        widths = [(0, 0)] * (input.dim() - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))
        if not pad or min(pad) < 0 or any(widths[0]):
            raise Unfit
        return np.pad(self._rows(input), widths, constant_values=self._each(value))

    def gather(self, input: Tensor, dim: int, index: Tensor) -> Array:
        if not input.dim() or not index.dim():
            raise Unfit
        strides = list(input.stride())
        strides[dim] = 0
        return self._look_up(input, strides, {dim: index})

    def index_select(self, input: Tensor, dim: int, index: Tensor) -> Array:
        return self.index(input, [None] * (dim % input.dim()) + [index.reshape(-1)]) if input.dim() else _unfit()

    def index(self, input: Tensor, indices: Sequence[Tensor | None]) -> Array:
        chosen = {axis: index for axis, index in enumerate(indices) if index is not None}
        first, after = min(chosen), input.stride()[max(chosen) + 1 :]
        if max(chosen) - first >= len(chosen):
            raise Unfit
        strides = [*input.stride()[:first], *[0] * (self._out.dim() - first - len(after)), *after]
        return self._look_up(input, strides, {axis: at[(..., *[None] * len(after))] for axis, at in chosen.items()})

    def _look_up(self, source: Tensor, strides: Sequence[int], chosen: dict[int, Tensor]) -> Array:
        """Torch would raise at an index that is out of range. A kernel cannot, so it takes the nearest."""
        shifts = self._kernel.literal(0, torch.int64)
        for axis, index in chosen.items():
            size, at = source.shape[axis], self._each(index, torch.int64)
            at = self._kernel.compute(torch.int64, f"{{0}} < 0 ? {{0}} + {size} : {{0}}", at)
            at = self._kernel.compute(torch.int64, f"{{0}} < 0 ? 0 : {{0}} >= {size} ? {size - 1} : {{0}}", at)
            shifts = self._kernel.compute(torch.int64, f"{{0}} + {{1}} * {source.stride(axis)}", shifts, at)
        return self._kernel.look_up(source.as_strided(self._out.shape, strides), shifts, self._split)

    # What the rules share.

    def _each(self, operand: Any, dtype: torch.dtype | None = None) -> Array:
        """An operand for each number of the result."""
        if isinstance(operand, Tensor):
            return self._kernel.read(operand.expand(self._out.shape), dtype or self._out.dtype, self._split)
        return self._kernel.literal(operand, dtype or self._out.dtype)

    def _rows(self, operand: Tensor) -> Array:
        """An operand whose first axis is the result's."""
        if not operand.numel() or (self._split and operand.shape[:1] != self._out.shape[:1]):
            raise Unfit
        return self._kernel.read(operand, self._out.dtype, self._split)

    def _compute(self, template: str, *operands: Array) -> Array:
        return self._kernel.compute(self._out.dtype, template, *operands)

    def _axis(self, dim: int, rank: int) -> int:
        if not rank or (self._split and not dim % rank):
            raise Unfit
        return dim % rank

    def _axes(self, dims: Any, rank: int) -> list[int]:
        """No axis means all of them, which would mix the worlds."""
        return [self._axis(dim, rank) for dim in np.atleast_1d(dims).tolist()] if dims not in (None, []) else _unfit()

    def _fold(self, template: str, terms: Array, dims: Any) -> Array:
        axes = self._axes(dims, terms.ndim)
        parts = np.moveaxis(terms, axes, range(len(axes))).reshape(math.prod(terms.shape[axis] for axis in axes), -1)
        folded = reduce(lambda a, b: self._compute(template, a, b), parts)
        return folded.reshape((-1, *self._out.shape[1:]) if self._out.dim() else ())

    def _product(self, a: Array, b: Array) -> Array:
        return self._fold(PLUS, self._compute(TIMES, a[..., None], b), -2)

    def _divisor(self, other: Any) -> Array:
        """Only a plain positive number, since C stops the process at a division of integers by zero."""
        return _unfit() if isinstance(other, Tensor) or other <= 0 else self._each(other)


def _unfit() -> Any:
    raise Unfit
