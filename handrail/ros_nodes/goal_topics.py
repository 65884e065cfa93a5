"""Goals in stock messages, as RViz, a teleoperation node, Nav2 or an object tracker publishes them."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped, Twist, TwistStamped

from handrail.formats.arrays import Array
from handrail.formats.signals import PERCEIVED, Signals
from handrail.real.drivers.geometry import heading, is_rotation, quaternion, vector
from handrail.ros_nodes import messages
from handrail.ros_nodes.parameters import POSITION, VELOCITY, steered


class GoalTopic(NamedTuple):
    name: str
    kind: Any
    goals: tuple[str, ...]
    read: Callable[[Any], tuple[Array, ...]]
    """The values of `goals` in a message."""

    def signals(self, message: Any) -> Signals:
        return {name: values[None] for name, values in zip(self.goals, self.read(message), strict=True)}


def _place(message: PoseStamped) -> tuple[Array, ...]:
    return (vector(message.pose.position),)


def _place_and_yaw(message: PoseStamped) -> tuple[Array, ...]:
    """The heading of whichever of its axes lies flattest, since a tracker may take any face of a cube for its top."""
    x, y, z, w = orientation = quaternion(message.pose.orientation)
    if not is_rotation(orientation):
        return *_place(message), np.array([np.nan])
    x_is_upright = abs(2 * (x * z - w * y)) > 0.7
    yaw = np.arctan2(w * w - x * x + y * y - z * z, 2 * (x * y - w * z)) if x_is_upright else heading(orientation)
    return *_place(message), np.array([yaw])


def _velocity(twist: Twist) -> tuple[Array, ...]:
    return (np.array([twist.linear.x, twist.linear.y, twist.angular.z]),)


def goal_topics(goals: Collection[str]) -> list[GoalTopic]:
    """Those that serve a policy with these goals."""
    topics = [
        GoalTopic(messages.GOAL_POSE, PoseStamped, (POSITION,), _place),
        GoalTopic(messages.OBJECT_POSE, PoseStamped, PERCEIVED[:2], _place_and_yaw),
        GoalTopic(messages.HOLE_POSE, PoseStamped, PERCEIVED[2:3], _place),
    ]
    if steered(goals):
        topics.append(GoalTopic(messages.CMD_VEL, Twist, (VELOCITY,), _velocity))
        topics.append(GoalTopic(messages.CMD_VEL_STAMPED, TwistStamped, (VELOCITY,), lambda m: _velocity(m.twist)))
    return [topic for topic in topics if topic.goals[0] in goals]
