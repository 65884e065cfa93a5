"""Single vectors and quaternions, as drivers meet them. Quaternions are xyzw, and turn body into world vectors."""

import math
from typing import Any

import numpy as np

from handrail.formats.arrays import Array

LEAST_UPRIGHT = 0.5
"""The cosine of 60°, past every limit on tilt."""


def vector(message: Any) -> Array:
    return np.array([message.x, message.y, message.z], float)


def quaternion(message: Any) -> Array:
    return np.array([message.x, message.y, message.z, message.w], float)


def unknown(size: int) -> Array:
    return np.full(size, np.nan)


def product(first: Array, second: Array) -> Array:
    """Hamilton's: the turn `second` about the axes that `first` leaves."""
    (a, b, c, d), (x, y, z, w) = first.tolist(), second.tolist()
    return np.array(
        [
            d * x + a * w + b * z - c * y,
            d * y + b * w + c * x - a * z,
            d * z + c * w + a * y - b * x,
            d * w - a * x - b * y - c * z,
        ]
    )


def inverse(orientation: Array) -> Array:
    return orientation * (-1, -1, -1, 1)


def is_rotation(orientation: Array) -> bool:
    return abs(math.hypot(*orientation) - 1) < 0.05


def to_world(orientation: Array, vector_b: Array) -> Array:
    """NaN if `orientation` is no rotation."""
    if not is_rotation(orientation):
        return unknown(3)
    turned = product(product(orientation, np.append(vector_b, 0.0)), inverse(orientation))
    return turned[:3] / (orientation @ orientation)


def turn_between(before: Array, after: Array) -> Array:
    """The shortest rotation vector (rad, body frame) that leads from one orientation to the other."""
    step = product(inverse(before), after)
    sine = math.hypot(*step[:3])
    return step[:3] * math.copysign(2 * math.atan2(sine, abs(step[3])) / max(sine, 1e-12), step[3])


def heading(orientation: Array) -> float:
    """rad; the yaw of Rz(yaw) Ry(pitch) Rx(roll)."""
    x, y, z, w = orientation.tolist()
    return math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)


def from_angles(roll: float, pitch: float, yaw: float) -> Array:
    """Rz(yaw) Ry(pitch) Rx(roll), each in rad."""
    halves = np.array([roll, pitch, yaw]) / 2
    about_x, about_y, about_z = np.column_stack([np.diag(np.sin(halves)), np.cos(halves)])
    return product(product(about_z, about_y), about_x)


def heading_rate(roll: float, pitch: float, yaw_rate_b: float) -> float:
    """rad/s about the vertical at which a craft that keeps its roll and pitch turns at `yaw_rate_b` about its own z."""
    return yaw_rate_b / max(math.cos(roll) * math.cos(pitch), LEAST_UPRIGHT)
