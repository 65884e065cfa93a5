"""Making the rows of a table in numpy, laid out as Warp lays out their struct."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from handrail.formats.arrays import Array


def rows_of(struct: Any, count: int, **columns: Any) -> Array:
    """Columns that are not given are zero."""
    rows = np.zeros(count, struct.numpy_dtype())
    for name, column in columns.items():
        if count:
            rows[name] = column
    return rows


def rows_from(struct: Any, records: Iterable[tuple[Any, ...]]) -> Array:
    """Each record gives all of a row's fields, in their order."""
    return np.array(list(records), struct.numpy_dtype())


def runs_of(counts: Iterable[int]) -> Array:
    """(len(counts), 2) the first row and the end of each of several runs that follow each other."""
    sizes = np.fromiter(counts, np.int64)
    return np.column_stack([sizes.cumsum() - sizes, sizes.cumsum()])


def spread(runs: Array) -> tuple[Array, Array]:
    """For every row of all the runs: which run it is in, and its place in that run."""
    owners = np.repeat(np.arange(len(runs)), runs[:, 1] - runs[:, 0])
    return owners, np.arange(len(owners)) - runs[owners, 0]
