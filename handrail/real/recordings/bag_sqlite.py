"""The messages in the SQLite file of a bag, as far as it goes."""

import shutil
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path

from handrail.formats.errors import UserError
from handrail.real.recordings.storage import RECORD_LIMIT, Message, Storage, Topic

MAGIC = b"SQLite format 3\0"


class SqliteStorage(Storage):
    """It never writes beside `path`. `scratch` is a folder for a copy."""

    def __init__(self, path: Path, names: Collection[str], scratch: Path) -> None:
        super().__init__()
        self._path, self._names, self._scratch = path, names, scratch

    def messages(self) -> Iterator[Message]:
        try:
            with closing(self._connect()) as database:
                # This also lets SQLite open a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
                yield from self._rows(database, self._wanted(database))
        except sqlite3.Error:
            self.cut = True

    def _connect(self) -> sqlite3.Connection:
        """A recorder that died may have left its last messages in a journal, which SQLite reads only by writing."""
        journal = self._path.with_name(f"{self._path.name}-wal")
        if not journal.is_file() or not journal.stat().st_size:
            return sqlite3.connect(f"{self._path.resolve().as_uri()}?mode=ro&immutable=1", uri=True)
        shutil.copyfile(journal, self._scratch / "copy-wal")
        return sqlite3.connect(shutil.copyfile(self._path, self._scratch / "copy"))

    def _wanted(self, database: sqlite3.Connection) -> dict[int, Topic]:
        tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if not {"topics", "messages"} <= tables:
            raise UserError("an SQLite file, but no ROS 2 bag: it lacks the tables topics and messages")
        definitions = {}
        if "message_definitions" in tables:
            definitions = dict(
                database.execute("SELECT topic_type, encoded_message_definition FROM message_definitions")
            )
        topics = {
            number: Topic(str(name), str(kind), str(encoding), str(definitions.get(kind, "")))
            for number, name, kind, encoding in database.execute(
                "SELECT id, name, type, serialization_format FROM topics"
            )
        }
        self.topics = set(topics.values())
        return {number: topic for number, topic in topics.items() if topic.name in self._names}

    def _rows(self, database: sqlite3.Connection, topics: dict[int, Topic]) -> Iterator[Message]:
        try:
            (last,) = database.execute("SELECT CAST(max(rowid) AS INTEGER) FROM messages").fetchone()
        except sqlite3.DatabaseError:
            last, self.cut = None, True
        query = (
            "SELECT rowid, topic_id, CAST(timestamp AS INTEGER), CAST(data AS BLOB) FROM messages NOT INDEXED "
            f"WHERE topic_id IN ({', '.join('?' * len(topics))}) AND length(data) <= ? AND timestamp NOT NULL"
        )
        for row, number, time, data in database.execute(query, (*topics, RECORD_LIMIT)):
            self.share_read = row / last if last else 0.0
            yield topics[number], time, data
