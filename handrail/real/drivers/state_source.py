"""A body's state from stock ROS messages: a motion-capture pose, or odometry."""

import math
from dataclasses import dataclass
from typing import Any

from handrail.formats.arrays import Array
from handrail.formats.settings import Settings, setting
from handrail.formats.signals import Signals
from handrail.real.drivers.geometry import is_rotation, quaternion, to_world, turn_between, unknown, vector
from handrail.real.events import SECOND

LONGEST_GAP = 0.25
"""s between two poses, past which their difference says little about the present."""

TRANSLATION = ("position", "linear_velocity")
ROTATION = ("orientation", "angular_velocity")


@dataclass(frozen=True, kw_only=True)
class StateSource(Settings):
    topic: str = setting("", "empty for the autopilot's own estimate")
    type: str = setting("pose", "pose (PoseStamped) or odometry", choices=("pose", "odometry"))
    attitude: bool = setting(True, "whether it also replaces the autopilot's orientation and body rates")
    smoothing: float = setting(0.015, "s; time constant of the filter on a pose's differences", least=0, most=0.1)

    @property
    def gives(self) -> tuple[str, ...]:
        return TRANSLATION + ROTATION * self.attitude if self.topic else ()


def stamp_of(message: Any) -> int:
    """ns."""
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec


def if_certain(values: Array, variances: Array, worst_error: float) -> Array:
    """`values`, or NaN unless each standard deviation is at most `worst_error`. Zero means that none is given."""
    return values if all(0 <= variance <= worst_error**2 for variance in variances) else unknown(len(values))


def from_odometry(message: Any, position_error: float, velocity_error: float) -> Signals:
    """From a nav_msgs/Odometry, whose twist is in the body frame."""
    pose, twist = message.pose, message.twist
    orientation = quaternion(pose.pose.orientation)
    velocity_w = to_world(orientation, vector(twist.twist.linear))
    return {
        "position": if_certain(vector(pose.pose.position), pose.covariance[:15:7], position_error),
        "orientation": orientation,
        "linear_velocity": if_certain(velocity_w, twist.covariance[:15:7], velocity_error),
        "angular_velocity": vector(twist.twist.angular),
    }


class PoseFilter:
    """Velocities from a stream of poses: differences over their stamps, through a first-order filter."""

    def __init__(self, smoothing: float) -> None:
        self._smoothing = smoothing
        self._last: tuple[int, Array, Array] | None = None
        self._rates: tuple[Array, Array] | None = None

    def repeats(self, position: Array, orientation: Array) -> bool:
        """Many trackers send their last pose again when they lose the body. Differenced, it would pass for a hover."""
        return self._last is not None and bool(
            (position == self._last[1]).all() and (orientation == self._last[2]).all()
        )

    def step(self, stamp: int, position: Array, orientation: Array) -> Signals:
        """`stamp` is in ns. The velocities are NaN until two sound poses have come close together."""
        if math.isfinite(sum(position.tolist())) and is_rotation(orientation):
            self._update(stamp, position, orientation)
            linear, angular = self._rates or (unknown(3), unknown(3))
        else:
            linear, angular = unknown(3), unknown(3)
        return {
            "position": position,
            "orientation": orientation,
            "linear_velocity": linear,
            "angular_velocity": angular,
        }

    def _update(self, stamp: int, position: Array, orientation: Array) -> None:
        gap = (stamp - self._last[0]) / SECOND if self._last else math.inf
        if self._last is None or abs(gap) > LONGEST_GAP:
            self._rates = None
        elif gap <= 0:
            return
        else:
            linear, angular = (position - self._last[1]) / gap, turn_between(self._last[2], orientation) / gap
            # A share that shrinks with the gap keeps two poses that are stamped in a burst from making a spike.
            share = gap / (gap + self._smoothing)
            old_linear, old_angular = self._rates or (linear, angular)
            self._rates = old_linear + share * (linear - old_linear), old_angular + share * (angular - old_angular)
        self._last = stamp, position, orientation
