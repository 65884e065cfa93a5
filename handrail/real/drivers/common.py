"""What drivers share whatever their robot: topic names, the check of frames, and pacing."""

import math
import re
from dataclasses import dataclass
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.settings import Settings, setting
from handrail.real.drivers.driver import Link
from handrail.real.events import SECOND


@dataclass(frozen=True, kw_only=True)
class PrefixedSettings(Settings):
    prefix: str = setting("", "goes before each ROS name here that does not start with /")

    def full_name(self, name: str) -> str:
        full = name if name.startswith("/") else f"/{self.prefix.strip('/')}/{name}".replace("//", "/", 1)
        if not re.fullmatch(r"(/[A-Za-z_]\w*)+", full, re.ASCII):
            raise UserError(f"{full!r} is no ROS name: each part needs letters, digits or _, and no digit first")
        return full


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
