"""A vehicle's inputs as a whole: their names, their frame, their clock, and what is wrong with each."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from handrail.formats.signals import Signals
from handrail.real.drivers.common import frame_problem, listen
from handrail.real.drivers.driver import Link, Qos
from handrail.real.drivers.state_source import stamp_of
from handrail.real.drivers.vehicle.settings import VehicleSettings
from handrail.real.events import SECOND

NEVER = -math.inf


class Pose(NamedTuple):
    """Of the vehicle's centre, in the world frame."""

    x: float
    y: float
    heading: float


class Eyes(Protocol):
    """What gives one kind of vehicle its signals beyond its own state."""

    def see(self, pose: Pose, speed: float) -> Signals:
        """Those that depend on the pose, to be reported with it. The arguments may be NaN."""


class Feed:
    def __init__(self, link: Link, settings: VehicleSettings, frame: str) -> None:
        self.link, self.settings, self.frame = link, settings, settings.frame or frame
        self.problems: dict[str, tuple[str, str]] = {}
        """By topic: the check that its last message failed, and why."""
        self._offset = link.wall() - link.monotonic()

    def listen(
        self, name: str, kind: str, callback: Callable[[Any], None], latched: bool = False, raw: bool = False
    ) -> str:
        return listen(self.link, self.settings, name, kind, callback, Qos(latched, latched, raw=raw))

    def speak(self, name: str, kind: Any, latched: bool = False) -> Callable[[Any], None]:
        """Reliably, which matches any subscriber: a stop must not be lost."""
        return self.link.publisher(kind, self.settings.full_name(name), Qos(reliable=True, latched=latched))

    def judge(self, topic: str, check: str, problem: str | None) -> bool:
        """Notes what is wrong with the topic's last message, and returns whether it is sound."""
        self.problems.pop(topic, None)
        if problem:
            self.problems[topic] = check, problem
        return not problem

    def in_frame(self, topic: str, *messages: Any) -> bool:
        advice = "No transform is looked up: publish all inputs in one frame, and name it as `frame`"
        problems = (frame_problem(topic, message, self.frame, advice) for message in messages)
        return self.judge(topic, "frames", next(filter(None, problems), None))

    def report(self, topic: str, signals: Signals, stamp: int) -> None:
        rows = {name: np.reshape(values, (1, -1)) for name, values in signals.items()}
        self.link.report(topic, rows, stamp if self.settings.wall_stamps else None)

    def follow_clock(self, odometry: Any) -> None:
        self._offset = stamp_of(odometry) - self.link.monotonic()

    def now(self) -> int:
        """ns on the clock that stamps the odometry, less the odometry's delay."""
        return self.link.monotonic() + self._offset

    def stamp(self, time: Any) -> None:
        """Sets a builtin_interfaces/Time to the present."""
        time.sec, time.nanosec = divmod(self.link.wall() if self.settings.wall_stamps else self.now(), SECOND)
