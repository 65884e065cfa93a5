"""What the drivers of all drones share: topic names, the thrust map, the source of state, the autopilot's status."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.settings import Range, Settings, setting
from handrail.formats.signals import Signals
from handrail.real.drivers.common import Pace as Pace  # Drivers outside the package find it here.
from handrail.real.drivers.common import PrefixedSettings, frame_problem
from handrail.real.drivers.driver import Driver, Link
from handrail.real.drivers.geometry import inverse, is_rotation, product, quaternion, unknown, vector
from handrail.real.drivers.state_source import TRANSLATION, PoseFilter, StateSource, from_odometry, stamp_of
from handrail.real.drivers.thrust_map import Points, ThrustMap, check_points
from handrail.real.events import SECOND
from handrail.robots.robot import Robot


@dataclass(frozen=True, kw_only=True)
class DroneSettings(PrefixedSettings):
    thrust_scale: ClassVar[Range] = Range(0.0, 1.0)

    thrust_map: Points = setting((), "measured pairs of [m/s², the autopilot's thrust], rising; needed to arm")
    frame: str = setting("", "the frame_id that poses and odometry must have; empty for the robot's `frame`")
    position_error: float = setting(0.5, "m; a position with a larger standard deviation is lost", above=0)
    velocity_error: float = setting(0.5, "m/s; likewise for a velocity", above=0)
    status_timeout: float = setting(
        2.5, "s without the autopilot's status before it counts as silent", above=0, most=10
    )
    state: StateSource = setting(StateSource(), "motion capture or odometry, in place of the autopilot's estimate")

    def __post_init__(self) -> None:
        super().__post_init__()
        check_points(self.thrust_map, self.thrust_scale)
        for name in (*vars(getattr(self, "topics", Settings())).values(), *filter(None, [self.state.topic])):
            self.full_name(name)


D = TypeVar("D", bound=DroneSettings)


class DroneDriver(Driver[D]):
    def __init__(self, link: Link, robot: Robot, settings: D, status_topic: str) -> None:
        super().__init__(link, robot, settings)
        self.thrust_map = ThrustMap(settings.thrust_map)
        self.wrong_frames: dict[str, str] = {}
        """By topic, what is wrong with its last message."""
        self.status_topic, self.status_time = status_topic, -math.inf

        self._outside_time, self._outside_patience = (
            -math.inf,
            (robot.timeouts.state_periods / 2) * robot.period * SECOND,
        )
        self._own_orientation: Array | None = None
        self._alignment: Array | None = None

        source = settings.state
        if source.topic:
            self._source, self._filter = settings.full_name(source.topic), PoseFilter(source.smoothing)
            if source.type == "pose":
                link.subscribe(link.interface("geometry_msgs/msg/PoseStamped"), self._source, self._on_outside_pose)
            else:
                link.subscribe(link.interface("nav_msgs/msg/Odometry"), self._source, self._on_outside_odometry)

    @property
    def status_fresh(self) -> bool:
        return self.link.monotonic() - self.status_time < self.settings.status_timeout * SECOND

    @property
    def withheld(self) -> tuple[str, ...]:
        """The signals that the guard must take as lost for now, whatever their source."""
        return ()

    def problems(self) -> list[tuple[str, str]]:
        found = [("frames", problem) for problem in self.wrong_frames.values()]
        # Thrust comes first in every command that a drone's driver carries.
        if shortfall := self.thrust_map.shortfall(self.robot.command_range.low[0], self.robot.command_range.high[0]):
            found.append(("thrust_map", shortfall))
        if not self.status_fresh:
            found.append(("autopilot", f"no status on {self.status_topic}. Check the link, and the driver's `prefix`"))
        return found

    def report(self, topic: str, signals: Signals, stamp: int | None) -> None:
        """Pass on the autopilot's measurements, each (size,), except those that another source replaces."""
        replaced = self.settings.state.gives
        if "orientation" in replaced:
            if "orientation" in signals and is_rotation(signals["orientation"]):
                self._own_orientation = signals["orientation"]
            # Without an attitude the motors would be cut. The autopilot's, turned to agree with the source, will do.
            if self._alignment is not None and self.link.monotonic() - self._outside_time > self._outside_patience:
                replaced = TRANSLATION
                if "orientation" in signals:
                    signals = signals | {"orientation": product(self._alignment, signals["orientation"])}
        self._pass_on(topic, {name: values for name, values in signals.items() if name not in replaced}, stamp)

    def report_battery(self, topic: str, **values: float) -> None:
        """Without a stamp: a battery is read too seldom for its stamps to say anything about clocks or latency."""
        watched = {name: np.array([value]) for name, value in values.items() if name in self.robot.sensors}
        self.report(topic, watched, None)

    def framed(self, topic: str, message: Any, signals: Signals) -> Signals:
        """`signals`, or NaN if the pose or odometry that they came from is in another frame than the fence."""
        expected = self.settings.frame or self.robot.frame
        problem = frame_problem(topic, message, expected, "If the fence is measured in it, set `frame`")
        if problem is None:
            self.wrong_frames.pop(topic, None)
            return signals
        self.wrong_frames[topic] = problem
        return {name: unknown(len(values)) for name, values in signals.items()}

    def read_odometry(self, topic: str, message: Any) -> Signals:
        signals = from_odometry(message, self.settings.position_error, self.settings.velocity_error)
        return self.framed(topic, message, signals)

    def _on_outside_pose(self, message: Any) -> None:
        pose = {"position": vector(message.pose.position), "orientation": quaternion(message.pose.orientation)}
        if not self._filter.repeats(**(pose := self.framed(self._source, message, pose))):
            self._report_outside(message, self._filter.step(stamp_of(message), **pose))

    def _on_outside_odometry(self, message: Any) -> None:
        self._report_outside(message, self.read_odometry(self._source, message))

    def _report_outside(self, message: Any, signals: Signals) -> None:
        gives = self.settings.state.gives
        if is_rotation(signals["orientation"]):
            self._outside_time = self.link.monotonic()
            if self._own_orientation is not None:
                self._alignment = product(signals["orientation"], inverse(self._own_orientation))
        elif self._alignment is not None:  # Its NaN would hide the attitude that stands in.
            gives = TRANSLATION
        self._pass_on(self._source, {name: signals[name] for name in gives}, stamp_of(message))

    def _pass_on(self, topic: str, signals: Signals, stamp: int | None) -> None:
        screened = signals | {name: unknown(len(signals[name])) for name in self.withheld if name in signals}
        if screened:
            self.link.report(topic, {name: values[None] for name, values in screened.items()}, stamp)
