"""Reading the numbers of a LeRobot v2.1 or v3 data set, as far as they go. Pictures are left where they are."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from handrail.data_sets import keys
from handrail.data_sets.info import TEXT_LIMIT, is_count, parse_object, read_info
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import read_text
from handrail.formats.text import some

MOST_NUMBERS = 500_000_000
"""In one data set. They take 2 GB."""
MOST_EPISODES = 1_000_000
PLACES = ("episode_index", "frame_index")
LFS_POINTER = b"version https://git-lfs"


class Stored(NamedTuple):
    """An episode as the files have it."""

    entry: dict[str, Any]
    """Its row in the table of episodes."""
    columns: dict[str, Array]
    """Each is (frames, size), in float32."""

    @property
    def instruction(self) -> str:
        tasks = self.entry.get("tasks")
        return str(tasks[0]) if isinstance(tasks, list) and tasks else ""


class DataSet:
    """`episodes` has those that are whole, and `problems` tells of the rest."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.info = folder, read_info(folder)
        self.problems: list[str] = []
        features = self.info.features.items()
        self.sizes = {key: each.shape[0] for key, each in features if each.is_vector and key not in PLACES}
        self._numbers = 0
        entries, pieces = self._entries(), self._pieces()
        self.episodes, broken = [], []
        for number, entry in sorted(entries.items()):
            if (columns := _in_order(pieces.pop(number, []), entry["length"])) is None:
                broken.append(number)
            else:
                self.episodes.append(Stored(entry, columns))
        if broken:
            self.problems.append(f"These episodes lack frames, or repeat some, and are left out: {some(broken, 10)}.")
        if pieces:
            self.problems.append(
                f"These episodes have frames but no entry, and are left out: {some(sorted(pieces), 10)}."
            )
        if len(entries) < self.info.episodes:
            self.problems.append(
                f"{keys.INFO} counts {self.info.episodes:,} episodes, and {len(entries):,} are listed."
            )

    def _entries(self) -> dict[int, dict[str, Any]]:
        rows = []
        if self.info.version == "v2.1":
            path = self.folder / keys.OLD_EPISODES
            lines = enumerate(read_text(path, TEXT_LIMIT).split("\n"), 1)
            rows = [parse_object(line, f"{path}, line {number}") for number, line in lines if line.strip()]
        else:

            def take(file: pq.ParquetFile) -> None:
                if len(rows) + file.metadata.num_rows > MOST_EPISODES:
                    raise UserError(f"{self.folder}: it has more episodes than the limit of {MOST_EPISODES:,}")
                names = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
                rows.extend(file.read(names, use_threads=False).to_pylist())

            self._each_file(keys.EPISODES, take)
        entries: dict[Any, dict[str, Any]] = {}
        for place, row in enumerate(rows, 1):
            if not is_count(number := row.get("episode_index")) or not is_count(row.get("length")):
                raise UserError(f"{self.folder}: entry {place} of its episodes needs a whole episode_index and length")
            if number in entries:
                raise UserError(f"{self.folder}: it lists episode {number} twice")
            entries[number] = row
        return entries

    def _pieces(self) -> dict[int, list[dict[str, Array]]]:
        """For each episode, what each file holds of it."""
        pieces, sizes = defaultdict(list), self.sizes | dict.fromkeys(PLACES, 1)

        def take(file: pq.ParquetFile) -> None:
            self._numbers += file.metadata.num_rows * sum(sizes.values())
            if self._numbers > MOST_NUMBERS:
                raise UserError(f"{self.folder}: it holds more numbers than the limit of {MOST_NUMBERS:,}. Split it")
            if missing := sorted(sizes.keys() - set(file.schema_arrow.names)):
                raise ValueError(f"it lacks the columns {', '.join(missing)}")
            table = file.read(list(sizes), use_threads=False)
            columns = {key: _numbers(key, table[key], size) for key, size in sizes.items()}
            owners = columns["episode_index"][:, 0]
            order = np.argsort(owners, kind="stable")
            numbers, starts = np.unique(owners[order], return_index=True)
            for number, rows in zip(numbers.tolist(), np.split(order, starts)[1:], strict=True):
                pieces[number].append({key: values[rows] for key, values in columns.items()})

        self._each_file(keys.DATA, take)
        return pieces

    def _each_file(self, part: str, take: Callable[[pq.ParquetFile], None]) -> None:
        # Found as LeRobot v3 finds them, so no path that the data set names is ever followed.
        for path in sorted((self.folder / part).glob("*/[!.]*.parquet")):
            try:
                with _opened(path) as file:
                    take(file)
            except (OSError, ValueError, pa.ArrowException) as error:
                self.problems.append(f"{path.relative_to(self.folder)} cannot be read: {str(error)[:200].rstrip('.')}.")


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    if not path.is_file():
        raise ValueError("it is not a file")
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise ValueError("it is only a Git LFS pointer. Fetch it with `git lfs pull`")
    with pq.ParquetFile(path) as parquet:
        yield parquet


def _numbers(key: str, column: pa.ChunkedArray, size: int) -> Array:
    """(frames, size). A number that is missing becomes NaN."""
    values = column.combine_chunks()
    if hasattr(values.type, "value_type"):
        if (values.value_lengths().to_numpy(zero_copy_only=False) != size).any():
            raise ValueError(f"{key} does not have {size} numbers in every frame, as {keys.INFO} says")
        values = values.flatten()
    if len(values) != size * len(column):
        raise ValueError(f"{key} does not have {size} numbers in every frame, as {keys.INFO} says")
    if key in PLACES and values.null_count:
        raise ValueError(f"some frames have no {key}")
    values = values.cast(pa.int64()) if key in PLACES else values.cast(pa.float32(), safe=False)
    return values.to_numpy(zero_copy_only=False).reshape(len(column), size)


def _in_order(pieces: list[dict[str, Array]], length: int) -> dict[str, Array] | None:
    """The columns of an episode, unless frames are missing or repeated."""
    if not pieces:
        return None
    frames = np.concatenate([piece["frame_index"][:, 0] for piece in pieces])
    order = np.argsort(frames)
    if len(frames) != length or (np.diff(frames[order]) != 1).any():
        return None
    return {key: np.concatenate([piece[key] for piece in pieces])[order] for key in pieces[0] if key not in PLACES}
