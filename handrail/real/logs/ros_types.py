"""The few stock ROS 2 messages that a log holds: their definitions, and their bytes in little-endian CDR."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

from handrail.real.events import SECOND

CDR = b"\0\1\0\0"

DEFINITIONS = {
    "std_msgs/String": "string data",
    "std_msgs/UInt8": "uint8 data",
    "std_msgs/Float64": "float64 data",
    "std_msgs/Float64MultiArray": "std_msgs/MultiArrayLayout layout\nfloat64[] data",
    "std_msgs/MultiArrayLayout": "std_msgs/MultiArrayDimension[] dim\nuint32 data_offset",
    "std_msgs/MultiArrayDimension": "string label\nuint32 size\nuint32 stride",
    "std_msgs/Header": "builtin_interfaces/Time stamp\nstring frame_id",
    "builtin_interfaces/Time": "int32 sec\nuint32 nanosec",
    "geometry_msgs/Vector3": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Point": "float64 x\nfloat64 y\nfloat64 z",
    "geometry_msgs/Quaternion": "float64 x 0\nfloat64 y 0\nfloat64 z 0\nfloat64 w 1",
    "geometry_msgs/Pose": "geometry_msgs/Point position\ngeometry_msgs/Quaternion orientation",
    "geometry_msgs/PoseStamped": "std_msgs/Header header\ngeometry_msgs/Pose pose",
}


class Message(NamedTuple):
    kind: str
    """A key of `DEFINITIONS`."""
    data: bytes


def schema(kind: str) -> tuple[str, bytes]:
    """The type's full name, and its definition followed by those of the types in it, as MCAP's `ros2msg` asks."""
    kinds = [kind]
    for known in kinds:
        words = DEFINITIONS[known].replace("[]", "").split()
        kinds.extend(word for word in words if word in DEFINITIONS and word not in kinds)
    nested = "".join(f"{'=' * 80}\nMSG: {part}\n{DEFINITIONS[part]}\n" for part in kinds[1:])
    return kind.replace("/", "/msg/"), f"{DEFINITIONS[kind]}\n{nested}".encode()


def string(text: str) -> Message:
    return Message("std_msgs/String", CDR + _text(text))


def read_string(data: bytes) -> bytes:
    return data[len(CDR) + 4 :].partition(b"\0")[0]


def byte(value: int) -> Message:
    return Message("std_msgs/UInt8", CDR + bytes([value]))


def numbers(values: Sequence[float], quaternion: bool = False) -> Message:
    """In the type whose fields a viewer names best."""
    data, count = struct.pack(f"<{len(values)}d", *values), len(values)
    if count == 1:
        return Message("std_msgs/Float64", CDR + data)
    if count == 3:
        return Message("geometry_msgs/Vector3", CDR + data)
    if count == 4 and quaternion:
        return Message("geometry_msgs/Quaternion", CDR + data)
    return Message("std_msgs/Float64MultiArray", CDR + struct.pack("<III4x", 0, 0, count) + data)


def pose(time: int, frame: str, position: Sequence[float], orientation: Sequence[float]) -> Message:
    header = struct.pack("<II", *divmod(time, SECOND)) + _text(frame)
    aligned = header + bytes(-len(header) % 8)
    return Message("geometry_msgs/PoseStamped", CDR + aligned + struct.pack("<7d", *position, *orientation))


def _text(text: str) -> bytes:
    data = text.replace("\0", "?").encode(errors="replace") + b"\0"
    return struct.pack("<I", len(data)) + data
