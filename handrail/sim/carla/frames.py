"""CARLA's frame is left-handed, with y to the right and angles in degrees. So y and every turn change sign."""

import math
from typing import Any, NamedTuple

import carla


class Motion(NamedTuple):
    """Of the centre of an actor's box, in Handrail's frame and units. Speed and acceleration are along its heading."""

    x: float
    y: float
    heading: float
    speed: float
    acceleration: float
    yaw_rate: float
    height: float


def pose_of(transform: Any) -> tuple[float, float, float]:
    """x, y and heading."""
    return transform.location.x, -transform.location.y, -math.radians(transform.rotation.yaw)


def transform_at(x: float, y: float, heading: float, height: float) -> Any:
    # The client refuses numpy's float32.
    return carla.Transform(
        carla.Location(float(x), -float(y), float(height)), carla.Rotation(yaw=-math.degrees(heading))
    )


def motion_of(state: Any, box: Any) -> Motion:
    """From an `ActorSnapshot` and the actor's `BoundingBox`, which need not lie round its origin."""
    transform = state.get_transform()
    (x, y, heading), forward = pose_of(transform), transform.get_forward_vector()
    cos, sin, ahead, left = math.cos(heading), math.sin(heading), box.location.x, -box.location.y
    return Motion(
        x=x + ahead * cos - left * sin,
        y=y + ahead * sin + left * cos,
        heading=heading,
        speed=state.get_velocity().dot(forward),
        acceleration=state.get_acceleration().dot(forward),
        yaw_rate=-math.radians(state.get_angular_velocity().z),
        height=transform.location.z,
    )
