"""The messages in the MCAP file of a bag, which may be cut off or damaged, in bounded memory.

Unlike our own logs, a bag's chunks may be packed in any way or be absent, and need have no checksum.
"""

import io
import os
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from handrail.formats.files import MEGABYTE
from handrail.real.logs.scan import PREFIX, UNREADABLE, ends_whole
from handrail.real.recordings.storage import RECORD_LIMIT, Message, Storage, Topic

MESSAGE = struct.Struct("<HIQQ")
"""Channel, sequence, log time, publish time."""
CHUNK = struct.Struct("<QQQII")
"""First and last time, unpacked size, checksum, and the length of the compression's name."""
CHUNK_START = re.compile(rb"(?=\x06(.{8}).{28}(\0\0\0\0|\x04\0\0\0zstd|\x03\0\0\0lz4)(.{8}))", re.DOTALL)
FOOTER = struct.Struct("<QQI8x")
WANTED = (Opcode.SCHEMA, Opcode.CHANNEL, Opcode.MESSAGE, Opcode.CHUNK)
FAULTS = (*UNREADABLE, RuntimeError)
"""lz4 raises the last."""


class McapStorage(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path, self._schemas, self._channels = path, dict[int, records.Schema](), dict[int, Topic]()

    def messages(self) -> Iterator[Message]:
        with self._path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            self.cut = size < len(MCAP0_MAGIC) + FOOTER.size or not ends_whole(file)
            if not self.cut:  # The summary repeats each topic's description, which damage may have taken.
                file.seek(-FOOTER.size, os.SEEK_END)
                yield from self._walk(file, FOOTER.unpack(file.read())[0] or size, size)
            yield from self._walk(file, len(MCAP0_MAGIC), size)

    def _walk(self, file: BinaryIO, offset: int, size: int) -> Iterator[Message]:
        while offset + PREFIX.size <= size:
            file.seek(offset)
            opcode, length = PREFIX.unpack(file.read(PREFIX.size))
            if opcode in (Opcode.DATA_END, Opcode.FOOTER) and length in (4, 20):
                return
            end = offset + PREFIX.size + length
            try:
                if not opcode or (opcode in WANTED and length > RECORD_LIMIT):
                    raise ValueError("no record")
                if opcode == Opcode.CHUNK:
                    yield from self._within(_unpacked(file.read(length), whole=end <= size))
                elif opcode in WANTED and end <= size:
                    yield from self._within(PREFIX.pack(opcode, length) + file.read(length))
                if end > size:
                    raise ValueError("past the end")
            except FAULTS:
                end = _next_chunk(file, offset + 1, size)
                self.damaged |= end < size or not self.cut
            offset, self.share_read = end, min(end / size, 1.0)

    def _within(self, data: bytes) -> Iterator[Message]:
        """Up to the last whole record."""
        start, channels = 0, self._channels
        while start + PREFIX.size <= len(data):
            opcode, length = PREFIX.unpack_from(data, start)
            body, start = start + PREFIX.size, start + PREFIX.size + length
            if start > len(data):
                return
            if opcode == Opcode.MESSAGE:
                channel, _, time, _ = MESSAGE.unpack_from(data, body)
                if channel in channels:
                    yield channels[channel], time, data[body + MESSAGE.size : start]
            elif opcode in (Opcode.SCHEMA, Opcode.CHANNEL):
                self._describe(opcode, ReadDataStream(io.BytesIO(data[body:start])))

    def _describe(self, opcode: int, stream: ReadDataStream) -> None:
        if opcode == Opcode.SCHEMA:
            schema = records.Schema.read(stream)
            self._schemas.setdefault(schema.id, schema)
            return
        channel = records.Channel.read(stream)
        schema = self._schemas.get(channel.schema_id, records.Schema(0, b"", "", "unknown"))
        topic = Topic(channel.topic, schema.name, channel.message_encoding, schema.data.decode(errors="replace"))
        self.topics.add(self._channels.setdefault(channel.id, topic))


def _unpacked(chunk: bytes, whole: bool) -> bytes:
    """Of a chunk that is not whole, as much as can be had."""
    import lz4.frame  # type: ignore[import-untyped]  # It comes with rosbags.

    _, _, size, checksum, length = CHUNK.unpack_from(chunk)
    compression, data = chunk[CHUNK.size : CHUNK.size + length], chunk[CHUNK.size + length + 8 :]
    if size > RECORD_LIMIT or compression not in (b"", b"zstd", b"lz4"):
        raise ValueError("no chunk")
    if compression == b"zstd":
        data = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(size)
    elif compression == b"lz4":
        data = lz4.frame.LZ4FrameDecompressor().decompress(data, max_length=size)
    if (whole and len(data) != size) or (len(data) >= size and checksum and zlib.crc32(data) != checksum):
        raise ValueError("wrong checksum")
    return data[:size]


def _next_chunk(file: BinaryIO, offset: int, size: int) -> int:
    """Where the next thing begins whose two lengths agree as a chunk's do, or else `size`."""
    for start in range(offset, size, MEGABYTE):
        file.seek(start)
        for found in CHUNK_START.finditer(file.read(MEGABYTE + 64)):
            outer, inner = (int.from_bytes(found[group], "little") for group in (1, 3))
            if outer == inner + 36 + len(found[2]):
                return start + found.start()
    return size
