"""A racer's beams, from a sensor_msgs/LaserScan of any resolution."""

import math
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.real.drivers.common import MOST_SAMPLES, Pace
from handrail.real.drivers.geometry import unknown
from handrail.real.drivers.state_source import stamp_of
from handrail.real.drivers.vehicle.feed import Feed, Pose
from handrail.real.drivers.vehicle.settings import Mounting
from handrail.roads.geometry import wrap
from handrail.robots.racer.lidar import Lidar
from handrail.robots.racer.robot import Racer

TOUCHING = 0.001
"""m. The range of a ray that met something too near to measure; zero would mean no reading."""


class Scanner:
    def __init__(self, feed: Feed, robot: Racer) -> None:
        self._feed, self._lidar, self._sampling = feed, robot.lidar, Pace(feed.link, robot.period / MOST_SAMPLES)
        self._topic = feed.listen(feed.settings.topics.scan, "sensor_msgs/msg/LaserScan", self._on_scan)

    def see(self, pose: Pose, speed: float) -> Signals:
        return {}

    def _on_scan(self, scan: Any) -> None:
        if self._sampling.due():
            self._feed.report(self._topic, {"scan": self._read(scan)}, stamp_of(scan))

    def _read(self, scan: Any) -> Array:
        feed, topic, frame, mounting = self._feed, self._topic, scan.header.frame_id, self._feed.settings.lidar
        wrong = frame != mounting.frame if mounting.frame else frame == feed.frame
        wanted = repr(mounting.frame) if mounting.frame else "the lidar's own"
        if feed.judge(topic, "frames", f"{topic} is in the frame {frame[:80]!r}, not {wanted}" if wrong else None):
            try:
                return beams_in(scan, mounting, self._lidar)
            except UserError as error:
                feed.judge(topic, "scan", f"{topic} is refused: {error}")
        return unknown(self._lidar.beams)


def beams_in(scan: Any, mounting: Mounting, lidar: Lidar) -> Array:
    """(beams,) m: the shortest of the rays round each beam, so that nothing thin is lost. Zero if none has a reading.

    As in REP 117, a ray of +inf met nothing, and one of -inf met something too near.
    """
    ranges, step = np.array(scan.ranges, float), abs(scan.angle_increment)
    readings = [ranges == -np.inf, (ranges > 0) & (ranges >= scan.range_min)]
    ranges = np.select(readings, [TOUCHING, ranges.clip(None, min(lidar.range, scan.range_max))], np.inf)
    if not (math.isfinite(scan.angle_min + step) and scan.range_max > 0 and np.isfinite(ranges).any()):
        raise UserError("it holds no valid range")
    turns = scan.angle_min + scan.angle_increment * np.arange(len(ranges))
    angles = wrap(mounting.yaw + (-turns if mounting.upside_down else turns))
    order = np.argsort(angles)
    # Three turns on end, so that a beam near ±180° finds the rays on both sides of it.
    angles, ranges = (angles[order] + 2 * np.pi * np.array([[-1], [0], [1]])).ravel(), np.tile(ranges[order], 3)

    reach = max(lidar.spacing, step) / 2 + 1e-6
    first, end = np.searchsorted(angles, lidar.angles - reach), np.searchsorted(angles, lidar.angles + reach)
    if (first == end).any():
        raise UserError(
            f"it has no ray near {math.degrees(lidar.angles[(first == end).argmax()]):.0f}°, which the robot's "
            "lidar.field_of_view takes in. Check the driver's `lidar.yaw`, or narrow that view and train again"
        )
    shortest = np.minimum.reduceat(np.append(ranges, np.inf), np.column_stack([first, end]).ravel())[::2]
    return np.where(np.isfinite(shortest), shortest, 0.0)
