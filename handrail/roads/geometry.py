"""Polylines and oriented boxes in the plane. A line is (points, 2), and left is positive."""

from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.road_map import Lane

TINY = 1e-9
PAIRS_AT_ONCE = 1 << 18
"""Of a point and a segment, so that the memory of `project` does not grow with their product."""


def wrap(angle: Array) -> Array:
    """rad within -π..π."""
    return (angle + np.pi) % (2 * np.pi) - np.pi


def cross(a: Array, b: Array) -> Array:
    """(..., 2), (..., 2) -> (...): positive where `b` points to the left of `a`."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def direction(heading: Array) -> Array:
    """(...) rad -> (..., 2) unit vectors."""
    return np.stack([np.cos(heading), np.sin(heading)], -1)


def distances_along(line: Array) -> Array:
    """(points,) m from the first."""
    return np.concatenate([[0.0], np.hypot(*np.diff(line, axis=0).T).cumsum()])


def distinct(line: Array, least: float = 1e-4) -> Array:
    """(points,) whether each lies more than `least` m from the one before. The first does."""
    return np.concatenate([[True], np.hypot(*np.diff(line, axis=0).T) > least])


def points_at(line: Array, distances: Array) -> Array:
    """(...) m along the line -> (..., 2), held at its ends."""
    own = distances_along(line)
    return np.stack([np.interp(distances, own, column) for column in np.transpose(line)], -1)


def resample(line: Array, spacing: float) -> Array:
    """The same line from end to end, in equal steps of at most `spacing` m."""
    length = distances_along(line)[-1]
    return points_at(line, np.linspace(0.0, length, max(int(np.ceil(length / spacing - TINY)), 1) + 1))


def headings_along(line: Array) -> Array:
    """(points,) rad without jumps of 2π. It is exact on an arc, ends included, and repeated points do no harm."""
    line = np.asarray(line, float)
    kept = distinct(line)
    steps = np.diff(line[kept], axis=0)
    if len(steps) < 2:
        return np.full(len(line), np.arctan2(steps[0, 1], steps[0, 0]) if len(steps) else 0.0)
    chords, lengths = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])), np.hypot(*steps.T)
    inner = chords[:-1] + np.diff(chords) * lengths[:-1] / (lengths[:-1] + lengths[1:])
    # An end mirrors the turn next to it, but by little: a sharp corner says nothing about the straight before it.
    first, last = chords[[0, -1]] + np.clip(chords[[0, -1]] - inner[[0, -1]], -0.1, 0.1)
    return np.concatenate([[first], inner, [last]])[kept.cumsum() - 1]


def heading_at(line: Array, distances: Array) -> Array:
    """(...) m along the line -> (...) rad."""
    return np.interp(distances, distances_along(line), headings_along(line))


def offset(line: Array, left: Array | float) -> Array:
    """The line moved `left` m to its left: one number, or one for each point."""
    return line + np.asarray(left)[..., None] * direction(headings_along(line) + np.pi / 2)


def project(line: Array, points: Array) -> tuple[Array, Array]:
    """(..., 2) -> (...) m along the line to its nearest place, and (...) m from there, positive to the left."""
    line, points = np.asarray(line, float), np.asarray(points, float)
    flat, steps = points.reshape(-1, 2), np.diff(line, axis=0)
    lengths = np.hypot(*steps.T)
    starts, along, left = lengths.cumsum() - lengths, np.empty(len(flat)), np.empty(len(flat))
    (run_x, run_y), block = steps.T, max(PAIRS_AT_ONCE // len(steps), 1)
    for first in range(0, len(flat), block):
        rows = slice(first, first + block)
        x, y = flat[rows, :1] - line[:-1, 0], flat[rows, 1:] - line[:-1, 1]
        share = ((x * run_x + y * run_y) / np.maximum(lengths**2, TINY)).clip(0.0, 1.0)
        # A repeated point has no sides, so it loses every tie.
        squared = (x - share * run_x) ** 2 + (y - share * run_y) ** 2
        nearest = (squared + 1e-6 * (lengths < TINY)).argmin(1)
        pick = np.arange(len(x)), nearest
        along[rows] = starts[nearest] + share[pick] * lengths[nearest]
        left[rows] = np.copysign(np.sqrt(squared[pick]), run_x[nearest] * y[pick] - run_y[nearest] * x[pick])
    return along.reshape(points.shape[:-1]), left.reshape(points.shape[:-1])


def lane_from_centre(name: str, centre: Array, width: Array | float, **fields: Any) -> Lane:
    """`width` is one number, or one for each point. `fields` are `Lane`'s others."""
    centre = np.asarray(centre, float)
    half = np.asarray(width)[..., None] / 2 * direction(headings_along(centre) + np.pi / 2)
    return Lane(name=name, centre=centre, left=centre + half, right=centre - half, **fields)


def box_corners(poses: Array, sizes: Array) -> Array:
    """(..., 3) x, y, heading and (..., 2) length, width -> (..., 4, 2), anticlockwise from the front right."""
    poses, half = np.asarray(poses, float), np.asarray(sizes, float) / 2
    along, across = half[..., :1] * [1, 1, -1, -1], half[..., 1:] * [-1, 1, 1, -1]
    cos, sin = np.cos(poses[..., 2:3]), np.sin(poses[..., 2:3])
    return poses[..., None, :2] + np.stack([along * cos - across * sin, along * sin + across * cos], -1)


def boxes_overlap(poses: Array, sizes: Array, other_poses: Array, other_sizes: Array) -> Array:
    """(...) whether two boxes, each as in `box_corners`, share any ground. The arguments broadcast."""
    poses, other_poses = np.asarray(poses, float), np.asarray(other_poses, float)
    halves = np.asarray(sizes, float) / 2, np.asarray(other_sizes, float) / 2
    between, turn = other_poses[..., :2] - poses[..., :2], other_poses[..., 2] - poses[..., 2]
    cos, sin = abs(np.cos(turn)), abs(np.sin(turn))
    overlap = np.True_
    for pose, own, other in (poses, *halves), (other_poses, *halves[::-1]):
        axis = direction(pose[..., 2])
        along = abs((between * axis).sum(-1)) < own[..., 0] + other[..., 0] * cos + other[..., 1] * sin
        across = abs(cross(axis, between)) < own[..., 1] + other[..., 0] * sin + other[..., 1] * cos
        overlap = overlap & along & across
    return overlap
