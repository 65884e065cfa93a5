"""Reading named columns of numbers from CSV, as spreadsheets and loggers save it."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, read_text
from handrail.formats.numbers import parse_number

SIZE_LIMIT = 64 * MEGABYTE
_DELIMITERS = ",;\t| "
_HEADER_SEARCH_LINES = 50
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/A|NV|#+)")
_UNIT = re.compile(r"[(\[]?(s|m|-)[)\]]?")


def read_columns(path: Path, names: Sequence[str]) -> tuple[NDArray[np.float64], list[int]]:
    """The named columns as (rows, len(names)), and the line of the file that each row came from.

    Titles above the header, units under it, empty rows, `#` comments, repeated headers and other columns are ignored.
    """
    lines = read_text(path, SIZE_LIMIT).split("\n")
    wanted = [_plain(name) for name in names]
    if len(set(wanted)) < len(wanted):
        raise UserError(f"the columns {', '.join(names)} must all be different")
    try:
        start, delimiter, header = _find_header(lines, wanted)
        rows = _rows(lines, start, delimiter, header, [header.index(name) for name in wanted])
    except (UserError, csv.Error) as error:
        raise UserError(f"{path}: {error}") from None
    if not rows:
        raise UserError(f"{path}: no rows under the header")

    mark = _decimal_mark([cell for cells in rows.values() for cell in cells])
    values = np.empty((len(rows), len(names)))
    for row, (line, cells) in enumerate(rows.items()):
        for column, cell in enumerate(cells):
            try:
                values[row, column] = parse_number(cell, mark)
            except ValueError as error:
                raise UserError(f"{path}: line {line}, column {names[column]}: {error}") from None
    return values, list(rows)


def _plain(name: str) -> str:
    """A column's name without case, padding, a leading `#`, or the SI unit of a time or length."""
    return re.sub(r"\s*[(\[](s|m)[)\]]$", "", name.strip().lstrip("#").strip().lower())


def _find_header(lines: list[str], wanted: list[str]) -> tuple[int, str, list[str]]:
    """The number of lines up to and including the header, the delimiter, and the header's names."""
    nearest: list[str] = []
    for count, line in enumerate(lines[:_HEADER_SEARCH_LINES], 1):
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


def _rows(lines: list[str], start: int, delimiter: str, header: list[str], columns: list[int]) -> dict[int, list[str]]:
    data = ("" if _is_comment(line, delimiter) else line for line in islice(lines, start, None))
    # Strict, or a quote that is never closed would swallow the rest of the file.
    reader = csv.reader(data, delimiter=delimiter, skipinitialspace=True, strict=True)
    width = max(index for index, name in enumerate(header, 1) if name)
    rows: dict[int, list[str]] = {}
    for line, cells in _numbered(reader, start):
        # Extra cells usually mean decimal commas in a comma-separated file, which shifts every column.
        if len(cells) <= max(columns) or "".join(cells[max(width, len(header)) :]).strip():
            raise UserError(f"line {line}: {len(cells)} cells under a header of {width}")
        wanted = [cells[column] for column in columns]
        units = not rows and all(_UNIT.fullmatch(cell.strip()) for cell in wanted)
        if not units and list(map(_plain, wanted)) != [header[column] for column in columns]:
            rows[line] = wanted
    return rows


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


def _decimal_mark(cells: list[str]) -> str | None:
    """The mark of the first number that can be read in one way only."""
    for cell in cells:
        marks = re.findall(r"[.,]", cell)
        if marks and not re.fullmatch(r"\s*[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*\s*", cell):
            return marks[-1]
    return None
