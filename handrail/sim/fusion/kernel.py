"""One kernel: a run of torch's operations, as one thread does them for its own world.

A tensor is known by where its numbers lie, so views and changes in place need no rules of their own. Each number is a
C variable, and numpy arrays of their names do the broadcasting. A kernel loads first and stores last.
"""

import math
import re
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.sim.fusion.tape import home

C_TYPES = {
    torch.float32: "float",
    torch.float64: "double",
    torch.int32: "int",
    torch.int64: "long long",
    torch.bool: "bool",
}
UNSIGNED = {torch.int32: "(unsigned)", torch.int64: "(unsigned long long)"}
WIDEST = 1000
"""Numbers for each world in one operation. Past this, torch's vectorised loops are faster, and compiling is slow."""
NAME = re.compile(r"\b[pv]\d+\b")


class Unfit(Exception):
    """No kernel can take this operation, so torch does it."""


class Clash(Exception):
    """Threads would touch each other's numbers, so the kernel must end before this operation."""


class Memory(NamedTuple):
    """A storage, as a thread sees it. Each world's part begins `pitch` numbers after the last; 0 if all share one."""

    home: int
    pitch: int
    dtype: torch.dtype


class Kernel:
    def __init__(self, count: int, device: torch.device) -> None:
        self._count, self._device = count, device
        self._names: dict[tuple[str, str], str] = {}
        """Of each type and expression, so that nothing is computed twice."""
        self._pointers: dict[Memory, str] = {}
        self._written: dict[Memory, dict[int, str]] = {}
        self._roamed: set[int] = set()
        """The storages that a thread reads outside its own part."""

    def __len__(self) -> int:
        return len(self._names)

    def reads(self, tensor: Tensor) -> bool:
        return any(memory.home == home(tensor) for memory in self._pointers)

    def writes(self, tensor: Tensor) -> bool:
        return any(memory.home == home(tensor) for memory in self._written)

    def splits(self, tensor: Tensor) -> bool:
        """Whether each world gets an equal stretch of its first axis."""
        return tensor.dim() > 0 and not len(tensor) % self._count

    # Arithmetic.

    def compute(self, dtype: torch.dtype, template: str, *operands: Array) -> Array:
        """Fill in `template` for each number. `{f}` ends the names of C's functions for floats.

        `{u}` before an operand makes integers wrap round, as torch's do. C assumes that signed ones never overflow.
        """
        if np.broadcast(*operands).size > WIDEST:
            raise Unfit
        kind, names = C_TYPES[dtype], self._names
        marks = {"f": "f" * (dtype != torch.float64), "u": UNSIGNED.get(dtype, "")}

        def name(*terms: str) -> str:
            return names.setdefault((kind, template.format(*terms, **marks)), f"v{len(names)}")

        return np.asarray(np.frompyfunc(name, len(operands), 1)(*operands), object)

    def cast(self, terms: Array, dtype: torch.dtype, wanted: torch.dtype) -> Array:
        return terms if dtype == wanted else self.compute(wanted, "{0}", terms)

    def literal(self, value: float, dtype: torch.dtype) -> Array:
        text = repr(value * 1) if math.isfinite(value) else {math.inf: "INFINITY", -math.inf: "-INFINITY"}.get(value)
        return np.asarray(f"(({C_TYPES[dtype]}){text or 'NAN'})", object)

    # Memory.

    def read(self, tensor: Tensor, dtype: torch.dtype | None = None, split: bool = True) -> Array:
        """One world's stretch of `tensor` if it is `split`, or else all of it."""
        memory, cells = self._locate(tensor, split)
        if memory not in self._written and self.writes(tensor):
            raise Clash
        if not _own(memory, cells):
            if memory in self._written:
                raise Clash
            self._roamed.add(memory.home)
        written = self._written.get(memory, {})
        terms = self.compute(tensor.dtype, self._pointer(memory) + "[{0}]", cells)
        terms.flat = [written.get(cell, loaded) for cell, loaded in zip(cells.flat, terms.flat, strict=True)]
        return self.cast(terms, tensor.dtype, dtype or tensor.dtype)

    def look_up(self, first: Tensor, shifts: Array, split: bool) -> Array:
        """The numbers that lie `shifts` places after those of `first`."""
        if self.writes(first):
            raise Clash
        memory, cells = self._locate(first, split)
        self._roamed.add(memory.home)
        return self.compute(first.dtype, self._pointer(memory) + "[{0} + {1}]", cells, shifts)

    def write(self, tensor: Tensor, terms: Array, fresh: bool) -> None:
        """All threads may store the same numbers in a `fresh` tensor that they share. They must not change one."""
        memory, cells = self._locate(tensor, self.splits(tensor))
        if not _own(memory, cells) or not (memory.pitch or fresh):
            raise Unfit
        if memory.home in self._roamed or any(seen.home == memory.home and seen != memory for seen in self._pointers):
            raise Clash
        self._pointer(memory)
        self._written.setdefault(memory, {}).update(
            zip(cells.flat, np.broadcast_to(terms, cells.shape).flat, strict=True)
        )

    def _locate(self, tensor: Tensor, split: bool) -> tuple[Memory, Array]:
        """The places of the first world's numbers in their storage."""
        shape, pitch = list(tensor.shape), 0
        if split:
            shape[0] //= self._count
            pitch = shape[0] * tensor.stride(0)
        if math.prod(shape) > WIDEST or tensor.dtype not in C_TYPES or tensor.device != self._device:
            raise Unfit
        cells: Any = np.full(shape, tensor.storage_offset())
        for places, stride in zip(np.indices(shape, sparse=True), tensor.stride(), strict=True):
            cells += places * stride
        return Memory(home(tensor), pitch, tensor.dtype), cells

    def _pointer(self, memory: Memory) -> str:
        return self._pointers.setdefault(memory, f"p{len(self._pointers)}")

    # The result.

    def source(self, unread: set[int], addresses: list[int]) -> str:
        """C for the world numbered `row`, without what leads only to the storages that stay `unread`.

        It finds its storages in the array `addresses`, to which they are appended here.
        """
        stores = [
            f"{self._pointers[memory]}[{cell}] = {term};"
            for memory, cells in self._written.items()
            for cell, term in cells.items()
            if memory.home not in unread
        ]
        needed, lines = set(NAME.findall(" ".join(stores))), []
        for (kind, expression), name in reversed(self._names.items()):
            if name in needed:
                needed.update(NAME.findall(expression))
                lines.append(f"const {kind} {name} = {expression};")
        for memory, name in self._pointers.items():
            if name in needed:
                kind = C_TYPES[memory.dtype]
                lines.append(f"{kind}* {name} = ({kind}*)addresses.data[{len(addresses)}] + row * {memory.pitch}LL;")
                addresses.append(memory.home)
        return "\n".join([*reversed(lines), *stores])


def _own(memory: Memory, cells: Array) -> bool:
    """Whether the cells lie within one world's part."""
    return not memory.pitch or cells.max(initial=0) < memory.pitch
