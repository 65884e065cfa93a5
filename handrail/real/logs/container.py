"""An MCAP file that is valid after every chunk, made of the `mcap` library's records.

The library's own writer keeps an index entry for each chunk in memory, cannot go on after a failed write, and leaves a
file that most readers refuse until it is finished. Here each chunk overwrites a provisional end and brings a new one.
"""

import os
import struct
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

from handrail.formats.files import MEGABYTE
from handrail.real.logs import ros_types

MESSAGE = struct.Struct("<BQHIQQ")
"""Opcode, length, channel, sequence, log time, publish time. Packed here: there are thousands a second."""
MOST_CHANNELS = 1000
QOS = {"offered_qos_profiles": ""}
"""rosbag2 reads this key of each channel. Empty means its defaults."""


class Container:
    """Writes to the open file `log`. Chunk indexes wait in the open file `scratch` until the end."""

    def __init__(
        self, log: int, scratch: int, library: str, head: records.Metadata, attachments: Sequence[records.Attachment]
    ) -> None:
        self._log, self._scratch = log, scratch
        self._size = self._scratch_size = self._chunks = self._start = self._end = 0
        self._schemas: dict[str, records.Schema] = {}
        self._channels: dict[str, records.Channel] = {}
        self._counts: Counter[int] = Counter()
        self._chunk = bytearray()
        self._entries: defaultdict[int, list[int]] = defaultdict(list)
        self._compressor = zstandard.ZstdCompressor(level=3)

        # What every later chunk depends on stays here until it has reached the disk.
        self._owed = bytearray(MCAP0_MAGIC + serialised(records.Header("ros2", library)))
        self._head_index = records.MetadataIndex(len(self._owed), len(serialised(head)), head.name)
        self._owed += serialised(head)
        self._attachments = []
        for item in attachments:
            offset = len(self._owed)
            self._owed += serialised(item)
            facts = (item.log_time, item.create_time, len(item.data), item.name, item.media_type)
            self._attachments.append(records.AttachmentIndex(offset, len(self._owed) - offset, *facts))

    @property
    def waiting(self) -> int:
        """Bytes of messages since the last `commit`."""
        return len(self._chunk)

    def add(self, topic: str, time: int, message: ros_types.Message) -> None:
        """`time` must not go backward, and a topic keeps its type."""
        channel = self._channels.get(topic) or self.register(topic, message.kind)
        if channel:
            self._entries[channel.id] += time, len(self._chunk)
            self._chunk += MESSAGE.pack(Opcode.MESSAGE, MESSAGE.size - 9 + len(message.data), channel.id, 0, time, time)
            self._chunk += message.data

    def commit(self, tail: records.Metadata) -> None:
        """Put the waiting messages on the disk. After an OSError they are lost, and the file is still valid.

        `tail` ends the data. Its size must never change, so that it can be brought up to date on a full disk.
        """
        messages, entries = bytes(self._chunk), self._entries
        self._chunk, self._entries = bytearray(), defaultdict(list)
        data, index = self._pack(messages, entries) if messages else (b"", None)
        index_data = serialised(index) if index else b""
        self._append([self._owed, data, _provisional_end(tail)], tail, index_data)
        self._size, self._scratch_size = self._size + len(self._owed) + len(data), self._scratch_size + len(index_data)
        self._owed = bytearray()
        if index:
            self._start = self._start if self._chunks else index.message_start_time
            self._end, self._chunks = index.message_end_time, self._chunks + 1
            self._counts.update({channel: len(pairs) // 2 for channel, pairs in entries.items()})

    def finish(self, tail: records.Metadata) -> None:
        """Commit, and replace the provisional end by the summary that lets a viewer seek."""
        self.commit(tail)
        self._append(self._summary(tail), tail)

    def register(self, topic: str, kind: str) -> records.Channel | None:
        """Channels are numbered from 1. `add` registers those that it does not know."""
        if len(self._channels) >= MOST_CHANNELS:
            return None
        if kind not in self._schemas:
            name, definition = ros_types.schema(kind)
            self._schemas[kind] = records.Schema(len(self._schemas) + 1, definition, "ros2msg", name)
            self._owed += serialised(self._schemas[kind])
        self._channels[topic] = records.Channel(len(self._channels) + 1, topic, "cdr", QOS, self._schemas[kind].id)
        self._owed += serialised(self._channels[topic])
        return self._channels[topic]

    def _pack(self, messages: bytes, entries: dict[int, list[int]]) -> tuple[bytes, records.ChunkIndex]:
        start, end = min(pairs[0] for pairs in entries.values()), max(pairs[-2] for pairs in entries.values())
        packed, offset = self._compressor.compress(messages), self._size + len(self._owed)
        data = serialised(records.Chunk("zstd", packed, end, start, zlib.crc32(messages), len(messages)))
        length, offsets = len(data), {}
        for channel, pairs in entries.items():
            offsets[channel], size = offset + len(data), 8 * len(pairs)
            data += struct.pack(f"<BQHI{len(pairs)}Q", Opcode.MESSAGE_INDEX, 6 + size, channel, size, *pairs)
        sizes = (len(packed), end, len(data) - length, offsets, start, len(messages))
        return data, records.ChunkIndex(length, offset, "zstd", *sizes)

    def _append(self, parts: Iterable[bytes | bytearray], tail: records.Metadata, index: bytes = b"") -> None:
        try:
            _write(self._scratch, [index], self._scratch_size)
            _write(self._log, parts, self._size)
            os.fsync(self._log)
        except OSError:
            with suppress(OSError):
                os.ftruncate(self._log, _write(self._log, [_provisional_end(tail)], self._size) if self._size else 0)
                os.fsync(self._log)
            raise

    def _summary(self, tail: records.Metadata) -> Iterator[bytes]:
        yield (ending := serialised(tail, records.DataEnd(0)))
        statistics = records.Statistics(
            attachment_count=len(self._attachments),
            channel_count=len(self._channels),
            channel_message_counts=self._counts,
            chunk_count=self._chunks,
            message_count=self._counts.total(),
            message_end_time=self._end,
            message_start_time=self._start,
            metadata_count=2,
            schema_count=len(self._schemas),
        )
        tail_index = records.MetadataIndex(self._size, len(serialised(tail)), tail.name)
        groups: dict[int, Iterable[bytes]] = {
            Opcode.SCHEMA: [serialised(*self._schemas.values())],
            Opcode.CHANNEL: [serialised(*self._channels.values())],
            Opcode.STATISTICS: [serialised(statistics)],
            Opcode.CHUNK_INDEX: (
                os.pread(self._scratch, min(MEGABYTE, self._scratch_size - at), at)
                for at in range(0, self._scratch_size, MEGABYTE)
            ),
            Opcode.ATTACHMENT_INDEX: [serialised(*self._attachments)],
            Opcode.METADATA_INDEX: [serialised(self._head_index, tail_index)],
        }
        start = position = self._size + len(ending)
        offsets = []
        for opcode, parts in groups.items():
            group_start = position
            for part in parts:
                position += len(part)
                yield part
            if position > group_start:
                offsets.append(records.SummaryOffset(opcode, group_start, position - group_start))
        yield serialised(*offsets, records.Footer(start, position, 0)) + MCAP0_MAGIC


def _provisional_end(tail: records.Metadata) -> bytes:
    return serialised(tail, records.DataEnd(0), records.Footer(0, 0, 0)) + MCAP0_MAGIC


def serialised(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return builder.end()


def _write(file: int, parts: Iterable[bytes | bytearray], offset: int) -> int:
    """Returns the offset after the last byte."""
    for part in parts:
        done = 0
        while done < len(part):
            done += os.pwrite(file, part[done:] if done else part, offset + done)
        offset += done
    return offset
