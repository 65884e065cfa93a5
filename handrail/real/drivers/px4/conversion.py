"""Between PX4's conventions (world NED, body FRD, quaternions w first) and those of ROS."""

import math
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.drivers.geometry import from_angles, heading_rate, product, to_world, unknown
from handrail.real.drivers.state_source import if_certain

NED, BODY_FRD = 1, 3
"""Frames in a VehicleOdometry."""

SWAP_WORLD = np.array([math.sqrt(0.5), math.sqrt(0.5), 0.0, 0.0])
SWAP_BODY = np.array([1.0, 0.0, 0.0, 0.0])


def swap_world(values: Array) -> Array:
    """NED to ENU, and back."""
    return np.array([values[1], values[0], -values[2]], float)


def swap_body(values: Array) -> Array:
    """FRD to FLU, and back."""
    return np.array([values[0], -values[1], -values[2]], float)


def orientation_from_px4(q: Array) -> Array:
    return product(product(SWAP_WORLD, np.array([q[1], q[2], q[3], q[0]], float)), SWAP_BODY)


def orientation_to_px4(orientation: Array) -> Array:
    return product(product(SWAP_WORLD, orientation), SWAP_BODY)[[3, 0, 1, 2]]


def frames_known(odometry: Any) -> bool:
    """PX4's other world frame has an arbitrary heading, which would turn the fence."""
    return odometry.pose_frame == NED and odometry.velocity_frame in (NED, BODY_FRD)


def from_odometry(odometry: Any, position_error: float, velocity_error: float) -> Signals:
    """From a VehicleOdometry, which marks what PX4 does not know as NaN."""
    orientation = orientation_from_px4(odometry.q)
    if not frames_known(odometry):
        position, velocity_w = unknown(3), unknown(3)
    elif odometry.velocity_frame == NED:
        position, velocity_w = swap_world(odometry.position), swap_world(odometry.velocity)
    else:
        position, velocity_w = swap_world(odometry.position), to_world(orientation, swap_body(odometry.velocity))
    return {
        "position": if_certain(position, odometry.position_variance, position_error),
        "orientation": orientation,
        "linear_velocity": if_certain(velocity_w, odometry.velocity_variance, velocity_error),
        "angular_velocity": swap_body(odometry.angular_velocity),
    }


def rates_setpoint(body_rates: Array, throttle: float) -> dict[str, Any]:
    """The fields of a VehicleRatesSetpoint, from rad/s in FLU and a share of full thrust."""
    roll, pitch, yaw = swap_body(body_rates).tolist()
    return {"roll": roll, "pitch": pitch, "yaw": yaw, "thrust_body": [0.0, 0.0, -throttle]}


def attitude_setpoint(attitude: Array, yaw_rate: float, heading: float, throttle: float) -> dict[str, Any]:
    """The fields of a VehicleAttitudeSetpoint. It keeps the present `heading`, so only the rate turns the craft."""
    roll, pitch = attitude.tolist()
    return {
        "q_d": orientation_to_px4(from_angles(roll, pitch, heading)).tolist(),
        "yaw_sp_move_rate": -heading_rate(roll, pitch, yaw_rate),
        "thrust_body": [0.0, 0.0, -throttle],
    }


def versioned(topic: str, kind: Any) -> str:
    """From PX4 1.16 on, a topic's name ends in the version of its message, unless that is 0."""
    version = getattr(kind, "MESSAGE_VERSION", 0)
    return f"{topic}_v{version}" if version else topic
