"""From a message's bytes to an object with its fields, by the definition in the bag or else the stock one."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import zstandard

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE
from handrail.real.recordings.bag import ZSTD_MAGIC
from handrail.real.recordings.storage import RECORD_LIMIT, Topic

DEFINITION_LIMIT = MEGABYTE
TYPE_NAME = re.compile(r"[A-Za-z]\w*(/[A-Za-z]\w*)+", re.ASCII)
ACKERMANN = {
    "ackermann_msgs/msg/AckermannDrive": "\n".join(
        f"float32 {name}" for name in ("steering_angle", "steering_angle_velocity", "speed", "acceleration", "jerk")
    ),
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
}
"""Not stock, but every small car has them, and the SQLite bags of Humble hold no definitions."""


def decoder(topic: Topic) -> Callable[[bytes], Any]:
    """Its result is None for bytes that are no such message."""
    if topic.encoding != "cdr":
        raise UserError(f"{topic.name} is encoded as {topic.encoding[:40]!r}. Only ROS 2's cdr is read")
    store = _store(topic)

    def decode(data: bytes) -> Any:
        try:
            if data.startswith(ZSTD_MAGIC):
                data = _unpacked(data)
            return store.deserialize_cdr(data, topic.kind)
        except Exception:  # The library's generated code fails in many ways on wrong bytes.
            return None

    return decode


def _unpacked(data: bytes) -> bytes:
    size = zstandard.frame_content_size(data)
    return zstandard.ZstdDecompressor().stream_reader(data).read(min(size if size >= 0 else MEGABYTE, RECORD_LIMIT))


def _store(topic: Topic) -> Any:
    try:
        from rosbags import typesys
    except ModuleNotFoundError:
        raise UserError("reading a ROS 2 bag needs rosbags. Install it with `pip install rosbags`") from None
    if not topic.definition.strip():
        if topic.kind not in _stock().fielddefs:
            raise UserError(
                f"the bag does not define {topic.kind}, the type of {topic.name}. `ros2 bag convert` to MCAP, where "
                "that package is installed, adds the definition"
            )
        return _stock()
    try:
        if len(topic.definition) > DEFINITION_LIMIT:
            raise ValueError(f"it is over {DEFINITION_LIMIT // MEGABYTE} MB")
        if len(parts := re.split(r"={80}\nIDL: .*\n", topic.definition)) > 1:
            types = {name: kind for part in parts[1:] for name, kind in typesys.get_types_from_idl(part).items()}
        else:
            types = typesys.get_types_from_msg(topic.definition, topic.kind)
        # The library writes Python code with these names in it, and runs it.
        if not all(TYPE_NAME.fullmatch(name) for name in (topic.kind, *types)):
            raise ValueError("a type's name is not of the form package/msg/Name")
        store = typesys.get_typestore(typesys.Stores.EMPTY)
        store.register(types)
        store.get_msgdef(topic.kind)
    except Exception as error:  # As in `decode`.
        cause = " ".join(str(error).split())[:200]
        raise UserError(
            f"the bag's definition of {topic.kind}, the type of {topic.name}, is unusable: {cause}"
        ) from None
    return store


@cache
def _stock() -> Any:
    from rosbags import typesys

    store = typesys.get_typestore(typesys.Stores.LATEST)
    for kind, definition in ACKERMANN.items():
        store.register(typesys.get_types_from_msg(definition, kind))
    return store
