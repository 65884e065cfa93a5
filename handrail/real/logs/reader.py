"""Reading a log as far as it goes, and saying what is wrong with it."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from mcap import records
from mcap.writer import MCAP0_MAGIC

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, require_format
from handrail.real.events import Event, Output, Setup
from handrail.real.logs import codec, layout, ros_types, scan
from handrail.real.logs.layout import Ending

ENDINGS = {
    Ending.ORPHANED: "The guard's process died without closing the log. The writer finished the file.",
    Ending.OPEN: "The log was never closed: it is still being written, or its writer died. The last second may be "
    "missing.",
    Ending.CUT: "The file is cut off or damaged at its end, and was read as far as it goes.",
}


class Record(NamedTuple):
    number: int
    """Counts every event that the guard handled, from 0."""
    time: int
    """ns of the wall clock."""
    event: Event
    output: Output
    missing: int
    """Records just before this one that were lost, or that this release cannot read."""


class PolicyFacts(NamedTuple):
    source: str
    sha256: str | None
    """None if the file could not be read when the log began."""
    size: int


class Log:
    """The head is read at once. The counts and `problems` are complete when `records` has run to its end."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.count = self.lost = self.unknown = self.gaps = 0
        self.ending, self._whole, self._offered = Ending.CUT, True, 0
        self._damage: int | None = None
        self.share_read = 0.0
        with self._open() as file:
            start = file.read(len(MCAP0_MAGIC))
            if start != MCAP0_MAGIC:
                cause = "cut off at its start" if MCAP0_MAGIC.startswith(start) else "not an MCAP file"
                raise UserError(f"{path}: {cause if start else 'empty'}. `handrail launch --log FILE` writes a log")
            header, head, attachment = (*islice(scan.scan(file), 3), None, None, None)[:3]
        if isinstance(header, records.Header) and not header.library.startswith("handrail"):
            raise UserError(
                f"{path}: an MCAP file, but no Handrail log: it was written by {header.library[:80]!r}. "
                "`handrail launch --log FILE` writes one"
            )
        try:
            self._read_head(head)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        except codec.MALFORMED:
            raise UserError(f"{path}: cut off or damaged at its start, where the robot is described") from None
        self.policy_content: bytes | None = None
        if isinstance(attachment, records.Attachment) and self.policy:
            sound = hashlib.sha256(attachment.data).hexdigest() == self.policy.sha256
            self.policy_content = attachment.data if sound else None

    def records(self, trim: Callable[[Any], None] = lambda content: None) -> Iterator[Record]:
        """`trim` may take from each record's JSON what the caller has no use for, which saves decoding it."""
        self.count = self.lost = self.unknown = self.gaps = expected = missing = 0
        for time, data in self._events():
            try:
                content = json.loads(ros_types.read_string(data))
                index = int(content["index"])
            except codec.MALFORMED:
                continue  # The next index tells of it.
            if index < expected:
                continue
            self.lost, missing, expected = self.lost + index - expected, missing + index - expected, index + 1
            try:
                trim(content)
                event, output = codec.record_from_data(content)
            except codec.MALFORMED:
                self.unknown, missing = self.unknown + 1, missing + 1
                continue
            self.count, self.gaps = self.count + 1, self.gaps + (missing > 0)
            yield Record(index, time, event, output, missing)
            missing = 0
        self.lost += max(0, self._offered - expected)
        self.gaps += missing > 0 or self._offered > expected

    @property
    def problems(self) -> list[str]:
        problems = [ENDINGS[self.ending]] if self.ending in ENDINGS else []
        if not self._whole and self.ending is not Ending.CUT:
            problems.append("The file's index is cut off. Its records are whole, but other programs may refuse it.")
        if self._damage:
            problems.append(f"The file is damaged near byte {self._damage:,}. Reading went on after the damage.")
        if self.lost:
            problems.append(f"{self.lost:,} records are missing: they were dropped while recording, or damaged since.")
        if self.unknown:
            problems.append(f"{self.unknown:,} records are of a kind that this Handrail cannot read. Upgrade Handrail.")
        if self.policy and self.policy_content is None:
            if self.policy.sha256 is None:
                cause = "it could not be read when the log began"
            elif self.policy.size > layout.ATTACHMENT_LIMIT:
                cause = f"it is over {layout.ATTACHMENT_LIMIT // MEGABYTE} MB"
            else:
                cause = "its copy is cut off or damaged"
            problems.append(f"The log does not hold the policy {self.policy.source}: {cause}.")
        return problems

    def _read_head(self, head: Any) -> None:
        if head.name != layout.HEAD:
            raise ValueError("no head")
        require_format(head.metadata["format"], layout.FORMAT)
        if str(zlib.crc32(head.metadata["facts"].encode())) != head.metadata["crc32"]:
            raise ValueError("wrong checksum")
        facts = json.loads(head.metadata["facts"])
        self.format = int(float(head.metadata["format"]))
        self.version, self.driver = str(facts["version"]), str(facts["driver"])
        self.started = min(max(int(facts["started"]), 0), 1 << 63)
        self.policy: PolicyFacts | None = None
        if policy := facts["policy"]:
            digest = str(policy["sha256"]) if "sha256" in policy else None
            self.policy = PolicyFacts(str(policy["source"]), digest, int(policy.get("size", 0)))
        try:
            self.setup: Setup = codec.setup_from_data(facts["setup"])
        except UserError as error:
            raise UserError(f"its robot, from Handrail {self.version[:20]!r}, cannot be used here: {error}") from None

    def _events(self) -> Iterator[tuple[int, bytes]]:
        """Each message of the events' topic with its time."""
        self.ending = Ending.CUT
        with self._open() as file:
            self._whole, size = scan.ends_whole(file), file.tell()
            for item in scan.scan(file, layout.EVENTS_CHANNEL):
                if isinstance(item, scan.Messages):
                    self.share_read = file.tell() / size
                    yield from ((time, data) for _, time, data in item.items)
                elif isinstance(item, scan.Damage):
                    self._damage = self._damage or item.offset
                elif isinstance(item, records.Metadata) and item.name == layout.TAIL:
                    with suppress(KeyError, ValueError):
                        self._offered = int(item.metadata["records"])
                        self.ending = Ending(item.metadata["ending"].strip())
                    return

    @contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        try:
            if self.path.exists() and not self.path.is_file():
                raise UserError(f"{self.path}: not a file. A log is one .mcap file")
            with self.path.open("rb") as file:
                yield file
        except OSError as error:
            raise UserError(f"{self.path}: cannot be read: {error.strerror}") from None
