"""Walking through an MCAP file that may be cut off or damaged, in bounded memory.

The `mcap` library's readers believe every length that they find, and stop at the first fault. The end of a flight
matters most, so this one looks for the next sound chunk and goes on.
"""

import io
import os
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from handrail.formats.files import MEGABYTE
from handrail.real.logs.container import MESSAGE
from handrail.real.logs.layout import ATTACHMENT_LIMIT

RECORD_LIMIT = ATTACHMENT_LIMIT + MEGABYTE
CHUNK_LIMIT = 16 * MEGABYTE
"""Unpacked. The writer ends a chunk at 1 MB."""

PREFIX = struct.Struct("<BQ")
LEAD = struct.Struct("<BQH")
"""The prefix, and the channel if the record is a message."""
CHUNK_MARK, MARK_OFFSET = b"\4\0\0\0zstd", PREFIX.size + 28
"""The name of a chunk's compression, and where in the record it stands."""
PARSED: dict[int, Any] = {
    Opcode.HEADER: records.Header,
    Opcode.ATTACHMENT: records.Attachment,
    Opcode.METADATA: records.Metadata,
    Opcode.CHUNK: records.Chunk,
}
UNREADABLE = (McapError, struct.error, ValueError, OverflowError, zstandard.ZstdError)


class Messages(NamedTuple):
    """A chunk that has passed its checksum."""

    items: list[tuple[int, int, bytes]]
    """Channel, log time and data."""


class Damage(NamedTuple):
    offset: int


def scan(file: BinaryIO, only: int | None = None) -> Iterator[Any]:
    """The records of `PARSED`, with `Messages` for a chunk and `Damage` where the next sound chunk had to be sought.

    It ends with the file, or at a fault after which there is no chunk. `only` is the one channel that is wanted.
    """
    offset: int | None = len(MCAP0_MAGIC)
    last_chunk = fault = 0
    while offset is not None:
        try:
            record, length = _read(file, offset, only)
        except UNREADABLE:
            # From the last chunk on, because a wrong length may have led past sound ones.
            fault, offset = fault or offset, _next_chunk(file, last_chunk)
            last_chunk = offset or 0
            continue
        if isinstance(record, Messages):
            if fault:
                yield Damage(min(fault, offset))
            last_chunk, fault = offset, 0
        offset += length
        if record is not None:
            yield record


def ends_whole(file: BinaryIO) -> bool:
    file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
    return file.read() == MCAP0_MAGIC


def _read(file: BinaryIO, offset: int, only: int | None) -> tuple[Any, int]:
    file.seek(offset)
    opcode, length = PREFIX.unpack(file.read(PREFIX.size))
    if not opcode or length > RECORD_LIMIT or len(body := file.read(length)) < length:
        raise ValueError("no record")
    record: Any = PARSED[opcode].read(ReadDataStream(io.BytesIO(body))) if opcode in PARSED else None
    return _unpack(record, only) if opcode == Opcode.CHUNK else record, PREFIX.size + length


def _unpack(chunk: records.Chunk, only: int | None) -> Messages:
    if chunk.uncompressed_size > CHUNK_LIMIT:
        raise ValueError("too large")
    data = zstandard.ZstdDecompressor().stream_reader(chunk.data).read(chunk.uncompressed_size)
    if zlib.crc32(data) != chunk.uncompressed_crc:
        raise ValueError("wrong checksum")
    # A long log has tens of millions of messages, and most are passed over.
    items, start, size, peek, prefix = [], 0, len(data), LEAD.unpack_from, PREFIX.size
    while start < size:
        opcode, length, channel = peek(data, start)
        end = start + prefix + length
        if (channel == only or only is None) and opcode == Opcode.MESSAGE:
            _, _, channel, _, time, _ = MESSAGE.unpack_from(data, start)
            items.append((channel, time, data[start + MESSAGE.size : end]))
        start = end
    return Messages(items)


def _next_chunk(file: BinaryIO, offset: int) -> int | None:
    """Where the first thing that looks like a chunk begins, after `offset`."""
    position = offset + MARK_OFFSET + 1
    while True:
        file.seek(position)
        block = file.read(1 << 16)
        if (found := block.find(CHUNK_MARK)) >= 0:
            return position + found - MARK_OFFSET
        if len(block) <= len(CHUNK_MARK):
            return None
        position += len(block) - len(CHUNK_MARK)
