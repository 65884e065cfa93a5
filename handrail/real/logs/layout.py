"""What the writer and the reader of a log agree on. Logs of every released format must keep opening."""

from enum import Enum

from handrail.formats.files import MEGABYTE

FORMAT = 1

HEAD, TAIL = "handrail", "handrail_end"
"""The names of the metadata records before and after the messages."""
EVENTS, EVENTS_CHANNEL = "/log/events", 1
"""The one topic that a replay reads. Its channel is fixed, so that it is found even if its declaration is damaged."""
POLICY = "policy.onnx"

ATTACHMENT_LIMIT = 32 * MEGABYTE
"""Of a larger policy file, only the SHA-256 is kept."""


class Ending(Enum):
    CLOSED = "closed"
    ORPHANED = "orphaned"
    """The recording process died, and the writer finished the file."""
    OPEN = "open"
    """The writer is still at work, or died as well."""
    CUT = "cut"
    """Never written: the reader found no end."""
