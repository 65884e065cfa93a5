"""What the subcommands share: the `--json` flag, checks of numbers, tables and progress bars."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from handrail.formats.errors import UserError


@dataclass(frozen=True, kw_only=True)
class CommonOptions:
    json: bool = False
    """Print one JSON object on standard output, and nothing else there."""


class Result(NamedTuple):
    data: dict[str, Any]
    status: int = 0


def require_between(option: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise UserError(f"{option} must be between {least:,} and {most:,}, not {value}")


def require_ending(option: str, path: Path | None, *endings: str) -> None:
    if path and (path.suffix.lower() not in endings or path.is_dir()):
        raise UserError(f"{option} {path}: give the name of a file that ends in {endings[0]}")


def require_new(option: str, path: Path | None) -> None:
    if path and os.path.lexists(path):
        raise UserError(f"{option}: {path} already exists. Choose another name")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))  # `Text`, so that brackets in names are not markup.
    Console().print(table)


def progress_bar() -> Progress:
    """On standard error, and only if that is a terminal."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    return Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal)
