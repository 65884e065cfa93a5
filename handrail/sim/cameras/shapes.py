"""Plain shapes to draw, as the rows of one array: MuJoCo's type, then size, position, rotation and colour."""

from collections.abc import Sequence

import mujoco
import numpy as np

from handrail.formats.arrays import Array

Vector = Sequence[float] | Array

TYPE, SIZE, POSITION, ROTATION, COLOUR = 0, slice(1, 4), slice(4, 7), slice(7, 16), slice(16, 20)
NOTHING = np.zeros((0, 20))
UPRIGHT, ON_ITS_SIDE = np.eye(3), np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_KINDS = mujoco.mjtGeom


def _rows(kind: int, sizes: Vector, positions: Vector, rotations: Array, colour: Vector) -> Array:
    """One for each of `positions`. A `colour` without an alpha is opaque."""
    places = np.reshape(positions, (-1, 3))
    rows = np.ones((len(places), NOTHING.shape[1]))
    rows[:, TYPE], rows[:, SIZE], rows[:, POSITION] = int(kind), sizes, places
    rows[:, ROTATION], rows[:, COLOUR][:, : np.shape(colour)[-1]] = rotations.reshape(-1, 9), colour
    return rows


def boxes(half_sizes: Vector, positions: Vector, colour: Vector) -> Array:
    return _rows(_KINDS.mjGEOM_BOX, half_sizes, positions, UPRIGHT, colour)


def ellipsoids(radii: Vector, positions: Vector, colour: Vector) -> Array:
    return _rows(_KINDS.mjGEOM_ELLIPSOID, radii, positions, UPRIGHT, colour)


def cylinders(radius: float, half_length: float, positions: Vector, colour: Vector, axis: Array = UPRIGHT) -> Array:
    return _rows(_KINDS.mjGEOM_CYLINDER, (radius, radius, half_length), positions, axis, colour)


def rods(lines: Array, radius: float, colour: Vector) -> Array:
    """Along `lines` (n, 2, 3)."""
    way = lines[:, 1] - lines[:, 0]
    length = np.linalg.norm(way, axis=-1, keepdims=True).clip(1e-6)
    along = way / length
    across = np.cross(along, np.eye(3)[abs(along).argmin(-1)])
    across /= np.linalg.norm(across, axis=-1, keepdims=True).clip(1e-6)
    sizes = np.concatenate([0 * length + radius, 0 * length + radius, length / 2], -1)
    return _rows(
        _KINDS.mjGEOM_CYLINDER, sizes, lines.mean(1), np.stack([across, np.cross(along, across), along], -1), colour
    )


def triangles(corners: Array, colour: Vector) -> Array:
    """`corners` (n, 3, 3) run anticlockwise, seen from the side that shows."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
    normal = np.cross(first, second)
    area = np.linalg.norm(normal, axis=-1, keepdims=True)
    # MuJoCo draws one right triangle, which a skewed "rotation" turns into any other.
    skew = np.stack([first, second, normal / area.clip(1e-9)], -1)
    return _rows(_KINDS.mjGEOM_TRIANGLE, (1, 1, 1), corners[:, 0], skew, colour)[area[:, 0] > 1e-9]


def quads(corners: Array, colour: Vector) -> Array:
    """As `triangles`, for (n, 4, 3)."""
    return triangles(np.concatenate([corners[:, [0, 1, 2]], corners[:, [0, 2, 3]]]), colour)


def moved(shapes: Array, position: Vector, rotation: Array) -> Array:
    """From a body's own frame into the world's."""
    rows = shapes.copy()
    rows[:, POSITION] = shapes[:, POSITION] @ rotation.T + position
    rows[:, ROTATION] = (rotation @ shapes[:, ROTATION].reshape(-1, 3, 3)).reshape(-1, 9)
    return rows


def yawed(heading: float) -> Array:
    cosine, sine = np.cos(heading), np.sin(heading)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
