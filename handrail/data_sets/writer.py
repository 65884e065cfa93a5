"""Writing episodes as a LeRobot v3 data set, which is whole after every batch."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from handrail.data_sets import keys, videos
from handrail.data_sets.episode import Episode, Layout
from handrail.data_sets.statistics import Statistics, pooled, statistics_of
from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, write_atomically
from handrail.formats.settings import as_data
from handrail.formats.signals import join

FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
FILES_PER_CHUNK, FILE_SIZE = 1000, 100 * MEGABYTE
PANDAS_INDEX = {
    "index_columns": ["task"],
    "column_indexes": [],
    "columns": [
        {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
        for name, kind, dtype in (("task_index", "int64", "int64"), ("task", "unicode", "object"))
    ],
}
"""LeRobot reads the instructions with pandas, and looks for their text in the index."""


class Writer:
    """It claims a new or empty folder at once, and as a context leaves nothing there if it gets no episode.

    No file with episodes in it is ever written twice, and the frames of an episode are written before the entry that
    lists it. So whenever the process ends, every episode that is listed is there.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.episodes, self.frames, self._files = folder, 0, 0, 0
        self._instructions: dict[str, int] = {}
        self._statistics: dict[str, Statistics] = {}
        self._features: dict[str, Any] = {}
        try:
            self._made = not folder.exists()
            folder.mkdir(parents=True, exist_ok=True)
            if any(folder.iterdir()):
                raise FileExistsError
            (folder / "meta").mkdir()  # Of two recordings that begin together, only one can.
        except FileExistsError:
            raise UserError(f"{folder} already exists and is not an empty folder. Choose another name") from None
        except OSError as error:
            raise UserError(f"{folder}: cannot be written: {error.strerror}") from None

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # Only empty folders can be removed like this.
            (self.folder / "meta").rmdir()
            if self._made:
                self.folder.rmdir()

    def describe(self, layout: Layout, robot_file: Mapping[str, Any], origin: Mapping[str, Any]) -> None:
        """Call it before `add`. The robot file and the `origin` are kept for people, and no reader needs them."""
        self._layout = layout
        facts = {"format": keys.FORMAT, "version": version("handrail"), **as_data(layout)}
        self._description = facts | {"origin": dict(origin), "robot_file": dict(robot_file)}

    def add(self, episodes: Sequence[Episode]) -> None:
        """They must all know the same outcomes."""
        batch: list[Episode] = []
        size = 0
        for episode in episodes:
            batch.append(episode)
            size += episode.commands.nbytes + sum(values.nbytes for values in episode.signals.values())
            if size >= FILE_SIZE:
                self._add_file(batch)
                batch, size = [], 0
        if batch:
            self._add_file(batch)

    def _add_file(self, episodes: Sequence[Episode]) -> None:
        chunk, file = divmod(self._files, FILES_PER_CHUNK)
        place = {
            f"{part}/{name}_index": at
            for part in (keys.DATA, keys.EPISODES)
            for name, at in (("chunk", chunk), ("file", file))
        }
        reels = defaultdict[str, videos.Reel](lambda: videos.Reel(self._layout.period_s))
        each, entries, first = [], [], self.frames
        for number, episode in enumerate(episodes, self.episodes):
            each.append(self._columns(episode, number, first))
            entries.append({"episode_index": number, **place, **self._entry(episode, each[-1], first)})
            entries[-1] |= self._film(episode, reels, chunk, file)
            first += len(episode)
        columns = {key: np.concatenate([own[key] for own in each]) for key in each[0]}
        for key, column in columns.items():
            self._pool(key, statistics_of(column))
        if not self._files:
            self._features = {key: self._feature(key, column) for key, column in columns.items()}
            self._features |= {key: reel.feature() for key, reel in reels.items()}
            self._write_json(keys.HANDRAIL, self._description)
            self._write_info()

        for key, reel in reels.items():
            path = videos.PATH.format(video_key=key, chunk_index=chunk, file_index=file)
            write_atomically(self.folder / path, reel.finish())
        name = FILE.format(chunk_index=chunk, file_index=file)
        self._write_table(f"{keys.DATA}/{name}", pa.table({key: _array(column) for key, column in columns.items()}))
        tasks = pa.table({"task_index": list(self._instructions.values()), "task": list(self._instructions)})
        self._write_table(keys.TASKS, tasks.replace_schema_metadata({"pandas": json.dumps(PANDAS_INDEX)}))
        verdicts = pa.array([episode.success for episode in episodes], pa.bool_())
        self._write_table(
            f"{keys.EPISODES}/{name}", pa.Table.from_pylist(entries).append_column(keys.SUCCESS, verdicts)
        )
        self.episodes, self.frames, self._files = self.episodes + len(episodes), first, self._files + 1
        self._write_json(keys.STATISTICS, {key: _lists(own, key) for key, own in self._statistics.items()})
        self._write_info()

    def _pool(self, key: str, new: Statistics) -> None:
        self._statistics[key] = pooled([self._statistics[key], new]) if key in self._statistics else new

    def _film(self, episode: Episode, reels: Mapping[str, videos.Reel], chunk: int, file: int) -> dict[str, Any]:
        """Adds its pictures to the `reels`, and returns what its entry says of them."""
        for pictures in episode.film() if episode.film else ():
            for camera, picture in pictures.items():
                reels[keys.IMAGES + camera].add(picture)
        entry: dict[str, Any] = {}
        for key, reel in reels.items():
            start, end = self._layout.period_s * (reel.frames - len(episode)), self._layout.period_s * reel.frames
            place = {"chunk_index": chunk, "file_index": file, "from_timestamp": start, "to_timestamp": end}
            self._pool(key, statistics := reel.statistics())
            entry |= {f"videos/{key}/{name}": value for name, value in place.items()}
            entry |= {f"stats/{key}/{name}": values for name, values in _lists(statistics, key).items()}
        return entry

    def _observations(self, episode: Episode) -> dict[str, Array]:
        groups = {keys.STATE: self._layout.signals, keys.GOALS: self._layout.goals}
        return {key: join(episode.signals, signals) for key, signals in groups.items() if signals}

    def _columns(self, episode: Episode, number: int, first: int) -> dict[str, Array]:
        frames = np.arange(len(episode), dtype=np.int64)
        last, same = frames == frames[-1], np.zeros_like(frames)
        columns = {
            **{key: values[:-1] for key, values in self._observations(episode).items()},
            keys.ACTION: episode.commands,
            **{key: episode.outcomes[name] for name, key in keys.OUTCOMES.items() if name in episode.outcomes},
            keys.DONE: last,
            keys.TRUNCATED: last & ~episode.outcomes.get("failed", ~last),
            keys.MANUAL: episode.manual,
            keys.CORRECTED: episode.corrected,
            "timestamp": frames * self._layout.period_s,
            "frame_index": frames,
            "episode_index": same + number,
            "index": frames + first,
            "task_index": same + self._instructions.setdefault(episode.instruction, len(self._instructions)),
        }
        return {key: each.astype(np.float32) if each.dtype.kind == "f" else each for key, each in columns.items()}

    def _entry(self, episode: Episode, columns: Mapping[str, Array], first: int) -> dict[str, Any]:
        entry = {
            "tasks": [episode.instruction],
            "length": len(episode),
            "dataset_from_index": first,
            "dataset_to_index": first + len(episode),
            **{keys.FINAL + key: values[-1].tolist() for key, values in self._observations(episode).items()},
            keys.PREVIOUS: episode.previous.tolist(),
        }
        for key, column in columns.items():
            entry |= {f"stats/{key}/{name}": values for name, values in _lists(statistics_of(column), key).items()}
        return entry

    def _feature(self, key: str, column: Array) -> dict[str, Any]:
        layout = self._layout
        signals = {keys.STATE: layout.signals, keys.GOALS: layout.goals, keys.ACTION: layout.commands}.get(key, ())
        names = [label for signal in signals for label in layout.labels(signal)]
        return {"dtype": column.dtype.name, "shape": [column[0].size], "names": names or None}

    def _write_info(self) -> None:
        rate = round(1 / self._layout.period_s, 9)
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._layout.robot,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._instructions),
            "chunks_size": FILES_PER_CHUNK,
            "data_files_size_in_mb": FILE_SIZE // MEGABYTE,
            "video_files_size_in_mb": 200,
            "fps": int(rate) if rate.is_integer() else rate,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": f"{keys.DATA}/{FILE}",
            "video_path": videos.PATH if any(key.startswith(keys.IMAGES) for key in self._features) else None,
            "features": self._features,
        }
        self._write_json(keys.INFO, info)

    def _write_json(self, name: str, content: Mapping[str, Any]) -> None:
        # ASCII, since LeRobot opens these in the computer's own encoding.
        write_atomically(self.folder / name, json.dumps(content, indent=1, allow_nan=False).encode() + b"\n")

    def _write_table(self, name: str, table: pa.Table) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, write_statistics=["episode_index"], store_schema=True)
        write_atomically(self.folder / name, sink.getvalue().to_pybytes())


def _array(column: Array) -> pa.Array:
    """LeRobot keeps a single number bare, and several as a list."""
    numbers, size = pa.array(column.ravel()), column[0].size
    return numbers if size == 1 else pa.FixedSizeListArray.from_arrays(numbers, size)


def _lists(statistics: Statistics, key: str) -> dict[str, list[Any]]:
    """Those of pictures have the shape (colours, 1, 1)."""
    shape = (-1, 1, 1) if key.startswith(keys.IMAGES) else (-1,)
    return {name: values.reshape(-1 if name == "count" else shape).tolist() for name, values in statistics.items()}
