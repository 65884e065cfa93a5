"""A model's answers on disk, by the model and by what it was shown."""

import hashlib
import os
import sqlite3
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from handrail.formats.arrays import Array

FILE = "labels-1.sqlite"
"""A later format gets another name."""
MOST_ANSWERS = 40_000
"""The oldest go first. They take 1 GB with a `grid` of 4, and 4 GB with 8."""


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("HANDRAIL_CACHE") or Path(home, "handrail"))


class Cache:
    """Several processes may share it. One that cannot be used is passed over, since all in it can be worked out."""

    def __init__(self, folder: Path) -> None:
        self._path, self._store = folder / FILE, None
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._store = sqlite3.connect(self._path, timeout=30)
            self._store.execute("CREATE TABLE IF NOT EXISTS answers (key BLOB UNIQUE, numbers BLOB)")
        except (OSError, sqlite3.Error) as error:
            self._give_up(error)

    def answers(self, topic: str, contents: Sequence[bytes], work: Callable[[list[int]], Array]) -> Array:
        """A row for each of `contents`. `work` is given the places of those that are not known under this `topic`."""
        keys = [hashlib.sha256(topic.encode(errors="replace") + b"\0" + content).digest() for content in contents]
        known = self._find(keys)
        if places := list({key: at for at, key in enumerate(keys) if key not in known}.values()):
            new = dict(zip((keys[at] for at in places), work(places).astype("<f4"), strict=True))
            self._keep({key: row for key, row in new.items() if np.isfinite(row).all()})
            known |= new
        return np.stack([known[key] for key in keys])

    def _find(self, keys: Sequence[bytes]) -> dict[bytes, Array]:
        query = "SELECT key, numbers FROM answers WHERE key = ?"
        try:
            rows = [row for key in keys for row in self._store.execute(query, [key])] if self._store else []
        except sqlite3.Error as error:
            self._give_up(error)
            return {}
        return {key: np.frombuffer(numbers, "<f4") for key, numbers in rows}

    def _keep(self, answers: dict[bytes, Array]) -> None:
        if not self._store:
            return
        try:
            with self._store as store:
                rows = [(key, row.tobytes()) for key, row in answers.items()]
                store.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?)", rows)
                store.execute("DELETE FROM answers WHERE rowid <= (SELECT max(rowid) FROM answers) - ?", [MOST_ANSWERS])
        except sqlite3.Error as error:
            self._give_up(error)

    def _give_up(self, error: Exception) -> None:
        self._store = None
        print(f"{self._path} cannot be used, so labels are not cached: {error}. It is safe to delete.", file=sys.stderr)
