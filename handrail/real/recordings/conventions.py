"""From a file's units, axes and order of a quaternion's parts to SI units and ROS frames."""

import math

import numpy as np

from handrail.formats.arrays import Array

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_DEGREE, _G = math.pi / 180, 9.80665
UNITS = {
    "m": {"m": 1.0, "cm": 0.01, "mm": 1e-3, "in": 0.0254, "ft": 0.3048},
    "m/s": {"m/s": 1.0, "cm/s": 0.01, "mm/s": 1e-3, "km/h": 1 / 3.6, "mph": 0.44704},
    "m/s^2": {"m/s^2": 1.0, "mm/s^2": 1e-3, "g": _G, "mg": _G / 1000},
    "rad": {"rad": 1.0, "mrad": 1e-3, "deg": _DEGREE, "rev": math.tau},
    "rad/s": {"rad/s": 1.0, "mrad/s": 1e-3, "deg/s": _DEGREE, "rpm": math.tau / 60, "rev/s": math.tau},
    "N m": {"N m": 1.0, "mN m": 1e-3},
    "V": {"V": 1.0, "mV": 1e-3},
}
"""For each SI unit, how much of it every other unit is."""
FRAMES = {"world": "world", "enu": "world", "ned": "world", "body": "body", "flu": "body", "frd": "body"}
ORDERS = {"xyzw": 4, "wxyz": 4, "rpy": 3, "yaw": 1}
"""The ways to write an orientation, and how many numbers each takes."""


def vectors_in_ros_axes(vectors: Array, frame: str) -> Array:
    """(rows, 3). Two numbers a row are a vector on level ground."""
    vectors = np.pad(vectors, ((0, 0), (0, 3 - vectors.shape[1])))
    if frame == "ned":
        return vectors[:, [1, 0, 2]] * (1, 1, -1)
    return vectors * (1, -1, -1) if frame == "frd" else vectors


def quaternions_in_ros_axes(values: Array, order: str, frame: str) -> Array:
    """(rows, 4) xyzw, each as long as it was. In `ned` they turn FRD vectors into NED ones."""
    if order in ("rpy", "yaw"):
        halves = np.pad(values, ((0, 0), (3 - values.shape[1], 0))).T / 2
        (sr, sp, sy), (cr, cp, cy) = np.sin(halves), np.cos(halves)
        x, y = sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy
        z, w = cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy
    else:
        x, y, z, w = (values[:, order.index(part)] for part in "xyzw")
    if frame == "ned":
        return math.sqrt(0.5) * np.column_stack([x + y, x - y, w - z, w + z])
    return np.column_stack([x, y, z, w])


def turned(vectors: Array, orientation: Array, into: str) -> Array:
    """(rows, 3) in the frame `into`, world or body, from the other. A quaternion's length does not matter."""
    axis = orientation[:, :3] * np.float32(1 if into == "world" else -1)
    with np.errstate(all="ignore"):
        twice = 2 * np.cross(axis, vectors) / np.square(orientation).sum(1, keepdims=True)
        return vectors + orientation[:, 3:] * twice + np.cross(axis, twice)
