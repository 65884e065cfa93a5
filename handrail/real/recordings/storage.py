"""What the two kinds of file in a ROS 2 bag have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from handrail.formats.files import MEGABYTE

RECORD_LIMIT = 128 * MEGABYTE
"""A message or a chunk, unpacked. A larger one counts as damage."""


class Topic(NamedTuple):
    name: str
    kind: str
    """Such as nav_msgs/msg/Odometry."""
    encoding: str
    definition: str
    """Of its type and of those within it, as .msg or IDL text. Empty if the file has none."""


Message: TypeAlias = tuple[Topic, int, bytes]
"""With the ns at which the recorder received it."""


class Storage(ABC):
    """The attributes are complete when `messages` has run to its end."""

    def __init__(self) -> None:
        self.topics: set[Topic] = set()
        self.cut = self.damaged = False
        self.share_read = 0.0

    @abstractmethod
    def messages(self) -> Iterator[Message]:
        """In the order in which they were written. It may leave out those of topics that nobody asked for."""
