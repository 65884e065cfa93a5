"""Reading named columns of numbers from CSV, as spreadsheets and loggers save it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, read_text
from handrail.formats.numbers import parse_number

SIZE_LIMIT = 64 * MEGABYTE
_DELIMITERS = ",;\t| "
_HEADER_SEARCH_LINES = 50
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|NV|#+)")
_UNIT = re.compile(r"[(\[]?(s|m|-)[)\]]?")


class Table:
    """The cells of named columns, row by row. Its errors leave it to the caller to name the file.

    Titles above the header, units under it, empty rows, `#` comments, repeated headers and other columns are ignored.
    """

    def __init__(self, lines: Iterable[str], names: Sequence[str]) -> None:
        rest, wanted = iter(lines), [_plain(name) for name in names]
        head = list(islice(rest, _HEADER_SEARCH_LINES))
        try:
            self._start, self._delimiter, self._header = _find_header(head, wanted)
        except csv.Error as error:
            raise UserError(str(error)) from None
        self._lines = chain(head[self._start :], rest)
        self._columns = [self._header.index(name) for name in wanted]
        self.width = max(index for index, name in enumerate(self._header, 1) if name)

    def rows(self, misfit: Callable[[int, str], object]) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each row's line, its named cells, and all its cells. `misfit` is told of a row with too few or too many."""
        delimiter, header, columns = self._delimiter, self._header, self._columns
        data = ("" if "#" in line and _is_comment(line, delimiter) else line for line in self._lines)
        # Strict, or a quote that is never closed would swallow the rest of the file.
        reader = csv.reader(data, delimiter=delimiter, skipinitialspace=True, strict=True)
        last, begun = max(columns), False
        for line, cells in _numbered(reader, self._start):
            # Extra cells usually mean decimal commas in a comma-separated file, which shifts every column.
            if len(cells) <= last or "".join(cells[len(header) :]).strip():
                misfit(line, f"{len(cells)} cells under a header of {self.width}")
                continue
            wanted = [cells[column] for column in columns]
            units = not begun and all(_UNIT.fullmatch(cell.strip()) for cell in wanted)
            if not units and any(_plain(cells[column]) != header[column] for column in columns):
                begun = True
                yield line, wanted, cells


def read_columns(path: Path, names: Sequence[str]) -> tuple[NDArray[np.float64], list[int]]:
    """The named columns as (rows, len(names)), and the line of the file that each row came from."""
    lines = read_text(path, SIZE_LIMIT).split("\n")
    if len(set(map(_plain, names))) < len(names):
        raise UserError(f"the columns {', '.join(names)} must all be different")
    with naming(path):
        rows = {line: cells for line, cells, _ in Table(lines, names).rows(_refuse)}
    if not rows:
        raise UserError(f"{path}: no rows under the header")

    mark = decimal_mark(chain.from_iterable(rows.values()))
    values = np.empty((len(rows), len(names)))
    for row, (line, cells) in enumerate(rows.items()):
        for column, cell in enumerate(cells):
            try:
                values[row, column] = parse_number(cell, mark)
            except ValueError as error:
                raise UserError(f"{path}: line {line}, column {names[column]}: {error}") from None
    return values, list(rows)


def _refuse(line: int, fault: str) -> None:
    raise UserError(f"line {line}: {fault}")


def _plain(name: str) -> str:
    """A column's name without case, padding, a leading `#`, or the SI unit of a time or length."""
    return re.sub(r"\s*[(\[](s|m)[)\]]$", "", name.strip().lstrip("#").strip().lower())


def _find_header(lines: list[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """The number of lines up to and including the header, the delimiter, and the header's names."""
    nearest: list[str] = []
    for count, line in enumerate(lines, 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line.lstrip("# ")], delimiter=delimiter, skipinitialspace=True), [])
            header = [_plain(cell) for cell in cells if delimiter != " " or _plain(cell) or not cell]
            if set(wanted) <= set(header):
                if twice := [name for name in wanted if header.count(name) > 1]:
                    raise UserError(f"line {count}: the column {twice[0]!r} appears twice")
                return count, delimiter, header
            if (len(set(wanted) & set(header)), len(header)) > (len(set(wanted) & set(nearest)), len(nearest)):
                nearest = header
    missing = ", ".join(name for name in wanted if name not in nearest)
    raise UserError(f"no header with the columns {missing}. Found: {', '.join(nearest)[:1000] or 'nothing'}")


def _numbered(reader: Any, start: int) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty, with the line on which it begins."""
    line = start + 1
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"line {line}: a quote is not closed, or a cell is too long ({error})") from None


def _is_comment(line: str, delimiter: str) -> bool:
    """A row of data that starts with `#REF!` is none."""
    cells = line.strip().split(delimiter, 2)
    first = cells[0].strip()
    return first.startswith("#") and not (_SPREADSHEET_ERROR.fullmatch(first) and re.search(r"\d", "".join(cells[1:2])))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that can be read in one way only."""
    for cell in cells:
        marks = re.findall(r"[.,]", cell)
        if marks and not re.fullmatch(r"\s*[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*\s*", cell):
            return marks[-1]
    return None
