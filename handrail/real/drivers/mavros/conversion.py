"""Between MAVROS's messages and signals. MAVROS itself turns ENU and FLU into the autopilot's frames."""

from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.drivers.geometry import from_angles, heading_rate, quaternion, unknown, vector

IGNORE_ROLL_RATE, IGNORE_PITCH_RATE, IGNORE_ATTITUDE = 1, 2, 128


class Target(NamedTuple):
    """An AttitudeTarget without its thrust."""

    type_mask: int
    orientation: Array
    body_rate: Array


def rates_target(body_rates: Array) -> Target:
    return Target(IGNORE_ATTITUDE, np.array([0.0, 0.0, 0.0, 1.0]), body_rates)


def attitude_target(attitude: Array, yaw_rate: float, heading: float) -> Target:
    """It keeps the present `heading`. Beside an attitude, PX4 takes the yaw rate to be about the vertical."""
    roll, pitch = attitude.tolist()
    rates = np.array([0.0, 0.0, heading_rate(roll, pitch, yaw_rate)])
    return Target(IGNORE_ROLL_RATE | IGNORE_PITCH_RATE, from_angles(roll, pitch, heading), rates)


def from_imu(imu: Any) -> Signals:
    """From a sensor_msgs/Imu. A covariance that starts with -1 marks a part that was never measured."""
    measured = imu.linear_acceleration_covariance[0] != -1
    return {
        "orientation": quaternion(imu.orientation),
        "angular_velocity": vector(imu.angular_velocity),
        "acceleration": vector(imu.linear_acceleration) if measured else unknown(3),
    }
