"""Reading a CSV file by its column map, a block of rows at a time."""

import codecs
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, decode_text
from handrail.formats.numbers import parse_number
from handrail.formats.table import Table, decimal_mark
from handrail.real.recordings.channel import Samples
from handrail.real.recordings.column_map import ColumnMap
from handrail.real.recordings.contents import require_room
from handrail.real.recordings.conventions import SECONDS
from handrail.real.recordings.problems import SHOWN, Problems, few

LINE_LIMIT = MEGABYTE
BLOCK_ROWS = 2048


def read_csv(path: Path, plan: ColumnMap, problems: Problems, advance: Callable[[float], None]) -> list[Samples]:
    if not plan.time.column:
        raise UserError(f"a CSV file needs `time.column` in {plan.path}")
    if lacking := [entry.key for entry in plan.entries if not entry.source.columns]:
        raise UserError(f"a CSV file needs `columns` for {', '.join(lacking)} in {plan.path}")
    names = [plan.time.column, *(name for entry in plan.entries for name in entry.source.columns)]
    samples, numbers, size = [Samples(entry) for entry in plan.entries], 0, max(path.stat().st_size, 1)
    with path.open("rb") as file:
        sheet = _Sheet(file, names)
        for values, empty in sheet.blocks():
            times, start = values[:, 0] * SECONDS[plan.time.unit], 1
            for each in samples:
                part = slice(start, start := start + len(each.entry.source.columns))
                absent = empty[:, part].all(1)
                problems.count("Empty cells, passed over", each.entry.key, times[absent])
                each.add(times[~absent], values[~absent, part])
                numbers += (~absent).sum() * each.entry.signal.size
            require_room(numbers)
            advance(file.tell() / size)
    problems.notes += sheet.notes
    if not numbers:
        raise UserError(" ".join(["no row under the header can be read.", *sheet.notes]))
    return samples


class _Sheet:
    """The named columns as numbers. The first is the time, and a row without one is left out."""

    def __init__(self, file: BinaryIO, names: list[str]) -> None:
        self._names = names
        self._mark: str | None = None
        self._faults: dict[str, tuple[int, list[str]]] = {}
        self._unfinished = 0
        """The last line, if it has no line end."""
        self._table = Table(self._lines(file), names)

    @property
    def notes(self) -> list[str]:
        return [f"{kind}: {count:,}, on line {few(places)}." for kind, (count, places) in self._faults.items()]

    def blocks(self) -> Iterator[tuple[Array, Array]]:
        """Each (rows, names): the numbers, NaN where there is none, and whether the cell is empty."""
        rows, begun = self._rows(), False
        while block := list(islice(rows, BLOCK_ROWS)):
            if not begun and not any(map(_is_number, block[0][1])):  # Units, under the header.
                del block[0]
            begun, cells = True, list(chain.from_iterable(row for _, row in block))
            self._mark = self._mark or decimal_mark(c for c in cells if ("." in c or "," in c) and _is_number(c))
            values, empty = self._numbers(cells, [line for line, _ in block])
            timed = np.isfinite(values[:, 0])
            for row in np.flatnonzero(~timed):
                self._note("Rows without a time, left out", block[row][0])
            yield values[timed], empty[timed]

    def _numbers(self, cells: list[str], lines: list[int]) -> tuple[Array, Array]:
        shape = (len(lines), len(self._names))
        plain = [cell.replace(".", "?").replace(",", ".") for cell in cells] if self._mark == "," else cells
        with suppress(ValueError):
            return np.fromiter(map(float, plain), float, len(cells)).reshape(shape), np.zeros(shape, bool)
        values, empty = np.full(len(cells), math.nan), np.array([not cell.strip() for cell in cells])
        for place in np.flatnonzero(~empty).tolist():
            try:
                values[place] = float(plain[place])
            except ValueError:
                values[place] = self._as_typed(cells[place], lines[place // shape[1]], self._names[place % shape[1]])
        return values.reshape(shape), empty.reshape(shape)

    def _as_typed(self, cell: str, line: int, name: str) -> float:
        try:
            return parse_number(cell, self._mark)
        except ValueError as error:
            if self._mark is None and _is_number(cell):
                raise UserError(f"line {line}, column {name}: {error}") from None
            self._note("Cells that hold no number", line, f"{name}: {error}")
            return math.nan

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """A last line without a line end is torn if it lacks cells, or ends in a shorter one than any line before."""
        width, shortest = self._table.width, math.inf
        for line, wanted, cells in self._table.rows(self._misfit):
            length = len(cells[width - 1]) if len(cells) >= width else -1
            if line == self._unfinished and length < shortest < math.inf:
                self._misfit(line, "")
            else:
                shortest = min(shortest, length)
                yield line, wanted

    def _misfit(self, line: int, fault: str) -> None:
        if line == self._unfinished:
            self._note("A torn last line, left out", line)
        else:
            self._note("Rows with too few or too many cells, left out", line, fault)

    def _note(self, kind: str, line: int, detail: str = "") -> None:
        count, places = self._faults.get(kind, (0, []))
        place = f"{line} ({detail})" if detail and not count else str(line)
        self._faults[kind] = count + 1, places if count > SHOWN else [*places, place]

    def _lines(self, file: BinaryIO) -> Iterator[str]:
        mark, rest, count = file.read(2), "", 0
        if mark not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            mark = b""
            file.seek(0)
        while block := file.read(MEGABYTE):
            if not mark:  # It must not end within a character. A power cut leaves zeros where text was to come.
                block = (block + file.readline(LINE_LIMIT)).rstrip(b"\0")
                block = block.replace(b"\0", b"") if count else block
            *lines, rest = (rest + decode_text(mark + block, "no Handrail log and no ROS 2 bag")).split("\n")
            count += len(lines)
            if len(rest) > LINE_LIMIT:
                raise UserError(f"line {count + 1} is longer than the limit of {LINE_LIMIT // MEGABYTE} MB")
            yield from lines
        self._unfinished = count + 1
        if rest.count('"') % 2:
            self._misfit(count + 1, "")
        else:
            yield rest


def _is_number(cell: str) -> bool:
    """With either decimal mark."""
    for mark in ".,":
        with suppress(ValueError):
            parse_number(cell, mark)
            return True
    return False
