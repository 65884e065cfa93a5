"""The process that turns the recorder's frames into the file. It ends when its standard input does, and only then."""

import hashlib
import json
import os
import pickle
import signal
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from mcap.records import Attachment, Metadata

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE
from handrail.real.logs import codec, layout, pipe, ros_types
from handrail.real.logs.container import Container
from handrail.real.logs.layout import Ending
from handrail.real.logs.views import NOTES, Views
from handrail.zoo import locate

SYNC_SECONDS = 0.5
NAP_SECONDS = 0.05
"""Waiting on the pipe instead would wake this process for every record, at the guard's expense."""
READ_SIZE = 1 << 16


class Writer:
    """`report` is given the fields of `pipe.PROGRESS` after each attempt to write."""

    def __init__(self, log: int, scratch: int, opening: pipe.Opening, now: int, report: Callable[..., None]) -> None:
        release, (policy, content) = version("handrail"), _policy(opening.policy)
        facts = json.dumps({**opening.facts, "version": release, "started": now, "policy": policy})
        # MCAP gives a metadata record no checksum, and one wrong digit here would change a replay.
        head = {"format": str(layout.FORMAT), "facts": facts, "crc32": str(zlib.crc32(facts.encode()))}
        attachments = [] if content is None else [Attachment(0, now, layout.POLICY, "application/onnx", content)]
        self._file = Container(log, scratch, f"handrail {release}", Metadata(layout.HEAD, head), attachments)
        self._file.register(layout.EVENTS, "std_msgs/String")
        self._views, self._ending, self._tell = Views(opening.legend), Ending.OPEN, report
        self._offered = self._received = self._written = self._waiting = 0
        self._next = self._next_on_disk = 0
        self.commit()

    @property
    def due(self) -> bool:
        late = time.monotonic() - self._committed >= SYNC_SECONDS
        return self._file.waiting >= MEGABYTE or (late and self._received > self._reported)

    def take(self, index: int, now: int, data: bytearray) -> None:
        if not data:
            self._offered, self._ending = index, Ending.CLOSED
            self._mark_gap(index, now)
            return
        self._offered, self._received = index + 1, self._received + 1
        try:
            event, output = pickle.loads(data)
            text = json.dumps(codec.record_as_data(index, event, output), separators=(",", ":"))
            posts = [(layout.EVENTS, ros_types.string(text)), *self._views.posts(now, event, output)]
        except Exception:  # One record of the wrong form must not end the log. It counts as lost.
            return
        self._mark_gap(index, now)
        for topic, message in posts:
            self._file.add(topic, now, message)
        self._next, self._waiting = index + 1, self._waiting + 1

    def commit(self) -> None:
        self._committed, self._reported, error = time.monotonic(), self._received, 0
        try:
            self._file.commit(self._tail())
            self._written, self._next_on_disk = self._written + self._waiting, self._next
        except OSError as failure:
            self._next, error = self._next_on_disk, failure.errno or 0
        self._waiting = 0
        self._report(error)

    def finish(self) -> None:
        if self._ending is Ending.OPEN:
            self._ending = Ending.ORPHANED
        self.commit()
        try:
            self._file.finish(self._tail())
        except OSError as failure:
            self._report(failure.errno or 0)

    def _mark_gap(self, index: int, now: int) -> None:
        if index > self._next:
            self._file.add(NOTES, now, ros_types.string(f"{index - self._next} records were lost before this"))

    def _tail(self) -> Metadata:
        return Metadata(layout.TAIL, {"records": f"{self._offered:020}", "ending": f"{self._ending.value:8}"})

    def _report(self, error: int) -> None:
        self._tell(self._written, self._received - self._written, error)


def _tell_recorder(*progress: int) -> None:
    with suppress(OSError):  # It may be dead.
        os.write(sys.stdout.fileno(), pipe.PROGRESS.pack(*progress))


def _policy(source: str | None) -> tuple[dict[str, Any] | None, bytes | None]:
    """The facts about the policy file, and its content if that is to be attached."""
    if source is None:
        return None, None
    digest, size, content = hashlib.sha256(), 0, bytearray()
    try:
        if not locate(source).is_file():  # A pipe or a device might never end.
            return {"source": source}, None
        with locate(source).open("rb") as file:
            while block := file.read(MEGABYTE):
                digest.update(block)
                size += len(block)
                content += block if size <= layout.ATTACHMENT_LIMIT else b""
    except (OSError, UserError):
        return {"source": source}, None
    facts = {"source": source, "sha256": digest.hexdigest(), "size": size}
    return facts, bytes(content) if size <= layout.ATTACHMENT_LIMIT else None


def main(log: int, scratch: int) -> None:
    # A service manager signals every process at once, and the landing that follows belongs in the log.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    source, received, writer = sys.stdin.fileno(), bytearray(), None
    os.set_blocking(source, False)
    os.set_blocking(sys.stdout.fileno(), False)
    while True:
        try:
            if not (block := os.read(source, READ_SIZE)):
                break
        except BlockingIOError:
            block = b""
        received += block
        for index, now, data in pipe.take_frames(received):
            if writer:
                writer.take(index, now, data)
            else:
                writer = Writer(log, scratch, pickle.loads(data), now, _tell_recorder)
        if writer and writer.due:
            writer.commit()
        if not block:
            time.sleep(NAP_SECONDS)
    if writer:
        writer.finish()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
