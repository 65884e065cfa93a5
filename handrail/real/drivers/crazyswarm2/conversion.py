"""Between a Crazyflie's legacy set-points and log variables, and SI units in ROS frames."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.settings import Range
from handrail.formats.signals import Signals
from handrail.real.drivers.geometry import heading_rate, unknown

STANDARD_GRAVITY = 9.81
"""m/s² in the firmware's unit of acceleration."""

PITCH_SIGNS = {"cpp": 1.0, "cflib": -1.0}
"""By the server's backend. The firmware's pitch is positive nose up. Both backends negate it, and cflib does again."""


class Legacy(NamedTuple):
    """The parts of the Twist on cmd_vel_legacy, which is no velocity."""

    linear_x: float
    """Pitch, in degrees."""
    linear_y: float
    """Roll, in degrees."""
    linear_z: float
    """Thrust, from 0 to 60,000."""
    angular_z: float
    """Degrees a second about the vertical, clockwise from above."""


STOPPED = Legacy(0.0, 0.0, 0.0, 0.0)


def legacy_setpoint(attitude: Array, yaw_rate: float, thrust: float, backend: str) -> Legacy:
    """From roll and pitch in rad, rad/s about the body's z, and a thrust on the firmware's scale."""
    roll, pitch = attitude.tolist()
    turn = heading_rate(roll, pitch, yaw_rate)
    return Legacy(PITCH_SIGNS[backend] * math.degrees(pitch), math.degrees(roll), thrust, -math.degrees(turn))


def from_imu(values: Sequence[float]) -> Signals:
    """From acc.x, acc.y, acc.z in g, then gyro.x, gyro.y, gyro.z in degrees a second. Both are in FLU."""
    row = np.array(values, float) if len(values) == 6 else unknown(6)
    return {"acceleration": row[:3] * STANDARD_GRAVITY, "angular_velocity": np.radians(row[3:])}


def from_velocity(values: Sequence[float]) -> Signals:
    """From stateEstimate.vx, vy and vz, which are m/s in the world frame."""
    return {"linear_velocity": np.array(values, float) if len(values) == 3 else unknown(3)}


def charge(volts: float, empty_to_full: Range) -> float:
    """A share of the span, which is all that a Crazyflie knows of its charge."""
    return float(np.interp(volts, empty_to_full, (0.0, 1.0)))
