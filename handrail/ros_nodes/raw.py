"""`pack` and `unpack` on serialised messages, for the two topics that every command waits for.

Making a Python object of each entry of a layout takes longer than running the policy. But a layout seldom changes, and
the numbers come last in the message, so rclpy is asked for the bytes before them only once.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import Signals
from handrail.ros_nodes.messages import pack, unpack


class RawPacker:
    def __init__(self) -> None:
        self._layout: list[tuple[str, int]] = []
        self._head = b""

    def __call__(self, signals: Mapping[str, Any]) -> bytes:
        parts = [np.asarray(value, np.float64).tobytes() for value in signals.values()]
        layout, numbers = [(name, len(part)) for name, part in zip(signals, parts, strict=True)], b"".join(parts)
        if layout == self._layout:
            return self._head + numbers
        whole = serialize_message(pack(signals))
        if numbers and whole.endswith(numbers):
            self._layout, self._head = layout, whole[: -len(numbers)]
        return whole


class RawUnpacker:
    def __init__(self) -> None:
        self._slices: dict[str, slice] = {}
        self._head, self._length = b"", -1

    def __call__(self, whole: bytes) -> Signals:
        if len(whole) == self._length and whole.startswith(self._head):
            numbers = np.frombuffer(whole[len(self._head) :])[None]
            return {name: numbers[:, where] for name, where in self._slices.items()}
        message = deserialize_message(whole, Float64MultiArray)
        signals, tail = unpack(message), message.data.tobytes()
        if signals and tail and whole.endswith(tail):
            ends = np.cumsum([part.size for part in message.layout.dim]).tolist()
            self._slices = {
                part.label: slice(end - part.size, end) for part, end in zip(message.layout.dim, ends, strict=True)
            }
            self._head, self._length = whole[: -len(tail)], len(whole)
        return signals
