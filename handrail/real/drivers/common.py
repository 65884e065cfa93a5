"""What drivers share whatever their robot: topics and services by name, the check of frames, and pacing."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.settings import Settings, setting
from handrail.real.drivers.driver import Link, Qos
from handrail.real.events import SECOND

MOST_SAMPLES = 4
"""Of the state in a period. More would only load the guard and fill the log."""
SILENT_PERIODS = 3
"""Without a command, after which a driver stops the robot itself. A guard that waits for its policy can take 2.4."""
BEST_EFFORT = Qos()


@dataclass(frozen=True, kw_only=True)
class PrefixedSettings(Settings):
    prefix: str = setting("", "goes before each ROS name here that does not start with /")

    def full_name(self, name: str) -> str:
        full = name if name.startswith("/") else f"/{self.prefix.strip('/')}/{name}".replace("//", "/", 1)
        if not re.fullmatch(r"(/[A-Za-z_]\w*)+", full, re.ASCII):
            raise UserError(f"{full!r} is no ROS name: each part needs letters, digits or _, and no digit first")
        return full


def listen(
    link: Link,
    settings: PrefixedSettings,
    name: str,
    kind: str,
    callback: Callable[[Any], None],
    qos: Qos = BEST_EFFORT,
) -> str:
    """Subscribes unless `name` is empty, and returns the full name."""
    topic = name and settings.full_name(name)
    if topic:
        link.subscribe(link.interface(kind), topic, callback, qos)
    return topic


def connect(link: Link, settings: PrefixedSettings, name: str, kind: str) -> Callable[..., None]:
    """A function that calls the service. Its keywords are the fields of the request."""
    service = link.interface(kind)
    call = link.client(service, settings.full_name(name))
    return lambda **fields: call(service.Request(**fields))


def seconds_since(link: Link, then: Any) -> Any:
    """`then` is in ns of the link's monotonic clock, or minus infinity. It may be an array."""
    return (link.monotonic() - then) / SECOND


def frame_problem(topic: str, message: Any, expected: str, advice: str) -> str | None:
    """What is wrong with the frames of a stamped message, if anything."""
    found = message.header.frame_id
    if found != expected:
        return f"{topic} is in the frame {found[:80]!r}, not {expected!r}. {advice}"
    if getattr(message, "child_frame_id", None) == found:
        return f"{topic} gives its twist in the world frame {found!r}, not in the body's"
    return None


class Pace:
    """Lets something that is asked for again and again through only so often."""

    def __init__(self, link: Link, interval: float) -> None:
        self._link, self._interval, self._next = link, interval * SECOND, -math.inf

    def due(self) -> bool:
        now = self._link.monotonic()
        if now < self._next:
            return False
        self._next = now + self._interval
        return True
