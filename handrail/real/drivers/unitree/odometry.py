"""A walking robot's position, from the user's own odometry."""

import math
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.real.drivers.common import Pace, frame_problem
from handrail.real.drivers.driver import Link
from handrail.real.drivers.geometry import heading, is_rotation, product, quaternion, unknown, vector
from handrail.real.drivers.state_source import if_certain
from handrail.real.drivers.unitree.settings import UnitreeSettings
from handrail.robots.robot import Robot

PULL = 0.05
"""The share of a difference in heading that each message takes away. A late one in a turn must not jerk the IMU's."""


class Odometry:
    """The IMU's heading begins wherever the robot was switched on, so it is turned to agree with the odometry's."""

    def __init__(self, link: Link, robot: Robot, settings: UnitreeSettings) -> None:
        self._link, self._settings, self._frame = link, settings, settings.frame or robot.frame
        self._pace, self.problem = Pace(link, robot.period / 2), ""
        self._own = unknown(4)
        self._turn: float | None = None
        if settings.topics.odometry:
            self._topic = settings.full_name(settings.topics.odometry)
            link.subscribe(link.interface("nav_msgs/msg/Odometry"), self._topic, self._on_odometry)

    def aligned(self, orientation: Array) -> Array:
        """The IMU's orientation (4,), in the odometry's frame if there is one."""
        self._own = orientation
        if self._turn is None:
            return orientation
        return product(np.array([0, 0, math.sin(self._turn / 2), math.cos(self._turn / 2)]), orientation)

    def _on_odometry(self, message: Any) -> None:
        if not self._pace.due():
            return
        advice, pose = "If the fence is measured in it, set `frame`", message.pose
        self.problem = frame_problem(self._topic, message, self._frame, advice) or ""
        position, orientation = unknown(3), quaternion(pose.pose.orientation)
        if not self.problem and is_rotation(orientation) and is_rotation(self._own):
            position = if_certain(vector(pose.pose.position), pose.covariance[:8:7], self._settings.position_error)
            turn = heading(orientation) - heading(self._own)
            before = turn if self._turn is None else self._turn
            self._turn = before + PULL * math.remainder(turn - before, math.tau)
        # Without a stamp: it is too slow to say anything about the latency of the control loop.
        self._link.report(self._topic, {"position": position[None]})
