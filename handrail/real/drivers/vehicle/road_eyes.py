"""A car's route, actors and next stop line, from a nav_msgs/Path and two visualization_msgs/MarkerArray."""

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.real.drivers.common import seconds_since
from handrail.real.drivers.geometry import heading, is_rotation, quaternion, unknown
from handrail.real.drivers.state_source import stamp_of
from handrail.real.drivers.vehicle.feed import NEVER, Feed, Pose
from handrail.real.drivers.vehicle.path import route_through, unpacked
from handrail.real.drivers.vehicle.tracker import Box, Tracker
from handrail.real.events import SECOND
from handrail.roads.geometry import direction
from handrail.roads.road_map import Rule, StopLine
from handrail.roads.scene import ROUTE_SPACING, Route
from handrail.robots.car.lookout import SIGHT_DISTANCE, Lookout
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import SIGHT

MARKERS = "visualization_msgs/msg/MarkerArray"
ADD, ARROW, CUBE, SPHERE, CYLINDER, TEXT = 0, 0, 1, 2, 3, 9
MOST_MARKERS = 500
OLDEST = 0.5
"""s between the stamps of an object and of the odometry, past which its place says too little about the present."""
VULNERABLE_WORDS, VULNERABLE_SIZE = ("pedestrian", "person", "walker", "cycl"), (2.5, 1.0)
"""In a marker's namespace; and m of length and width within which a box counts as vulnerable in any namespace."""
BARRIER_GAP, BARRIER_LENGTH = 2.0, 1.0
"""m past the route's end, and m deep. The guard stops for what stands in the way, whatever a policy makes of lights."""


class Line(NamedTuple):
    x: float
    y: float
    rule: Rule


class RoadEyes:
    """A signal is NaN after a message that was refused, and is left out once its topic has fallen silent."""

    def __init__(self, feed: Feed, robot: Car) -> None:
        self._feed, self._robot, self._road, topics = feed, robot, feed.settings.road, feed.settings.topics
        self._route = feed.listen(topics.route, "nav_msgs/msg/Path", self._on_path, self._road.latched, raw=True)
        self._objects = feed.listen(topics.objects, MARKERS, self._on_objects)
        self._stop_lines = feed.listen(topics.stop_lines, MARKERS, self._on_stop_lines)
        feed.judge(self._route, "route", f"none has come on {self._route}. If it was sent before, set `road.latched`")

        self._points = np.zeros((0, 2))
        self._lookout: Lookout | None = None
        self._tracker = Tracker(robot.perception.position_noise)
        self._lines: dict[Hashable, Line] = {}
        self._served: set[Hashable] = set()
        self._objects_time = self._lines_time = NEVER

    def see(self, pose: Pose, speed: float) -> Signals:
        feed, lookout = self._feed, self._lookout
        if lookout is None or not math.isfinite(sum(pose)):
            return {signal.name: unknown(signal.size) for signal in SIGHT}
        progress = lookout.locate(pose)
        others = self._tracker.others(feed.now() / SECOND)
        # Some sources list the car itself.
        others = others[np.hypot(*(others[:, :2] - pose[:2]).T) > self._robot.body.width / 2]
        ahead = self._lines_ahead(lookout.route, progress)
        lookout.route = replace(lookout.route, stop_lines=tuple((along, StopLine(0, along)) for along, _ in ahead))
        lookout.served = {place for place, (_, name) in enumerate(ahead) if name in self._served}
        rules = [self._lines[name].rule for _, name in ahead]
        signals = lookout.look(pose, speed, np.vstack([others, *_barrier(lookout.route, progress)]), rules)
        self._served = {ahead[place][1] for place in lookout.served}

        sources = [("actors", self._objects, self._objects_time, self._road.objects_hold)]
        if self._stop_lines:
            sources.append(("next_stop", self._stop_lines, self._lines_time, self._road.stop_lines_hold))
        for name, topic, heard, hold in sources:
            if topic in feed.problems:
                signals[name] = np.nan * signals[name]
            elif seconds_since(feed.link, heard) > hold:
                del signals[name]
        return signals

    def _lines_ahead(self, route: Route, progress: float) -> list[tuple[float, Hashable]]:
        """The m along the route and the name of each line in the lane, where the route next passes it."""
        first = int(np.clip(progress // ROUTE_SPACING, 0, len(route.points) - 1))
        points = route.points[first : first + int(SIGHT_DISTANCE / ROUTE_SPACING) + 2]
        found = []
        for name, line in self._lines.items():
            offsets = line[:2] - points
            distances = np.hypot(*offsets.T)
            if (near := np.flatnonzero(distances < max(self._road.lane_width / 2, ROUTE_SPACING))).size:
                beyond = offsets[near[0]] @ direction(route.headings[first + near[0]])
                found.append((float(ROUTE_SPACING * (first + near[0]) + beyond), name))
        return sorted(found, key=lambda pair: pair[0])

    def _on_path(self, data: bytes) -> None:
        before, self._lookout = self._lookout, None
        try:
            if not self._feed.in_frame(self._route, path := unpacked(data)):
                return
            if not (before and np.array_equal(path.points, self._points)):
                before = Lookout(self._robot, route_through(path.points, self._road), True)
            self._lookout, self._points = before, path.points
        except UserError as error:
            self._feed.judge(self._route, "route", f"the path on {self._route} is refused: {error}")

    def _on_objects(self, array: Any) -> None:
        markers = [marker for marker in array.markers if marker.action == ADD and marker.type not in (ARROW, TEXT)]
        if not self._readable(self._objects, "objects", markers):
            return
        now = self._feed.now() / SECOND
        try:
            boxes: dict[Hashable, Box] = {(marker.ns, marker.id): _box(marker, now) for marker in markers}
            if len(boxes) < len(markers):
                raise UserError("two markers have the same ns and id")
        except UserError as error:
            self._feed.judge(self._objects, "objects", f"{self._objects} is refused: {error}")
            return
        self._tracker.update(boxes, now)
        self._objects_time = self._feed.link.monotonic()

    def _on_stop_lines(self, array: Any) -> None:
        markers = [marker for marker in array.markers if marker.action == ADD]
        if not self._readable(self._stop_lines, "stop_lines", markers):
            return
        self._lines = {(marker.ns, marker.id): _line(marker) for marker in markers}
        self._lines_time = self._feed.link.monotonic()
        if len(self._lines) < len(markers) or not all(math.isfinite(x + y) for x, y, _ in self._lines.values()):
            problem = f"each marker on {self._stop_lines} needs a finite position, and an ns and id of its own"
            self._feed.judge(self._stop_lines, "stop_lines", problem)
            self._lines = {}

    def _readable(self, topic: str, check: str, markers: list[Any]) -> bool:
        if len(markers) > MOST_MARKERS:
            return self._feed.judge(topic, check, f"{topic} has {len(markers):,} markers; the limit is {MOST_MARKERS}")
        return self._feed.in_frame(topic, *markers)


def _box(marker: Any, now: float) -> Box:
    """A marker that cannot be read is refused with all the others, since to pass over it would hide an obstacle."""
    name, position, orientation = f"marker {marker.id}", marker.pose.position, quaternion(marker.pose.orientation)
    length, width, time = marker.scale.x, marker.scale.y, stamp_of(marker) / SECOND or now
    if marker.type not in (CUBE, SPHERE, CYLINDER):
        raise UserError(f"{name} is of type {marker.type}, not a CUBE, CYLINDER or SPHERE")
    if not (abs(position.x) + abs(position.y) < 1e8 and 0 < length < 1e3 and 0 < width < 1e3):
        raise UserError(f"{name} needs a finite position, and its length and width as scale.x and scale.y")
    if not is_rotation(orientation):
        raise UserError(f"the orientation of {name} is no unit quaternion")
    if abs(time - now) > OLDEST:
        raise UserError(f"{name} is stamped {time - now:+.2f} s from the odometry")
    small = max(length, width) <= VULNERABLE_SIZE[0] and min(length, width) <= VULNERABLE_SIZE[1]
    vulnerable = small or any(word in marker.ns.lower() for word in VULNERABLE_WORDS)
    return Box(time, position.x, position.y, heading(orientation), length, width, vulnerable)


def _line(marker: Any) -> Line:
    """A light whose colour is unknown is red."""
    word = marker.text.strip().upper().replace(" ", "_")
    return Line(marker.pose.position.x, marker.pose.position.y, Rule.__members__.get(word, Rule.RED))


def _barrier(route: Route, progress: float) -> list[Array]:
    """A standing actor across the road, once the route's end is in sight."""
    if route.length - progress > SIGHT_DISTANCE:
        return []
    x, y = route.points[-1] + (BARRIER_GAP + BARRIER_LENGTH / 2) * direction(route.headings[-1])
    return [np.array([x, y, route.headings[-1], 0.0, 0.0, BARRIER_LENGTH, 2 * route.edges[-1].max(), 0.0])]
