"""What passes between the recorder and its own writer process. None of it reaches the file in this form."""

import pickle
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

from handrail.real.logs.views import Legend

FRAME = struct.Struct("<IQQ")
"""Before each pickle: its length, the record's index, and the time in ns. A length of zero closes the log."""
PROGRESS = struct.Struct("<QQI")
"""From the writer: records on the disk, records lost, and the errno of its last write."""


class Opening(NamedTuple):
    """The first frame."""

    facts: dict[str, Any]
    legend: Legend
    policy: str | None


def frame(index: int, time: int, content: object = None) -> bytes:
    data = b"" if content is None else pickle.dumps(content, pickle.HIGHEST_PROTOCOL)
    return FRAME.pack(len(data), index, time) + data


def take_frames(received: bytearray) -> Iterator[tuple[int, int, bytearray]]:
    """Remove each whole frame from the front of `received`, and give its index, time and pickle."""
    while len(received) >= FRAME.size:
        length, index, time = FRAME.unpack_from(received)
        if len(received) < (end := FRAME.size + length):
            return
        data = received[FRAME.size : end]
        del received[:end]
        yield index, time, data
