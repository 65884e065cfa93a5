"""The surface of a shape, from the outside. MuJoCo collides with a mesh's convex hull, so that is a mesh's."""

import itertools
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull, HalfspaceIntersection

from handrail.formats.arrays import Array

SIDES, FEW_CORNERS = 24, 100
"""Of the prism round a cylinder; of a hull that is left as it is."""
_KINDS = mujoco.mjtGeom
_HEIGHTS, _TURNS = np.linspace(-1, 1, 200), np.pi * (3 - 5**0.5) * np.arange(200)
DIRECTIONS = np.stack([*(np.sqrt(1 - _HEIGHTS**2) * [np.cos(_TURNS), np.sin(_TURNS)]), _HEIGHTS], -1)
"""(200, 3) spread evenly, on a Fibonacci spiral."""


class Patches(NamedTuple):
    """A surface as small triangles, each grown by a radius. A sphere that holds a patch's corners holds all of it."""

    corners: Array
    """(patches, 3, 3) m."""
    radii: Array

    def where(self, chosen: Array | slice) -> "Patches":
        return Patches(self.corners[chosen], self.radii[chosen])


def surface(model: Any, geom: int, fineness: float) -> Patches:
    """In the geom's frame, with no edge longer than `fineness` m."""
    kind, size = _KINDS(int(model.geom_type[geom])), model.geom_size[geom]
    if kind in (_KINDS.mjGEOM_SPHERE, _KINDS.mjGEOM_CAPSULE):
        steps = 1 if kind == _KINDS.mjGEOM_SPHERE else int(np.ceil(2 * size[1] / fineness))
        along = np.linspace(-1, 1, steps + 1)[:, None] * [0, 0, size[1] * (kind == _KINDS.mjGEOM_CAPSULE)]
        return Patches(np.stack([along[:-1], along[1:], along[1:]], 1), np.full(steps, size[0]))
    if kind == _KINDS.mjGEOM_MESH:
        mesh = model.geom_dataid[geom]
        points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]].astype(float)
        points = _simpler(points, fineness / 10)
    elif kind == _KINDS.mjGEOM_CYLINDER:
        turns, out = 2 * np.pi * np.arange(SIDES) / SIDES, size[0] / np.cos(np.pi / SIDES)
        points = np.array([(out * np.cos(at), out * np.sin(at), z) for at in turns for z in (-size[1], size[1])])
    elif kind == _KINDS.mjGEOM_ELLIPSOID:
        points = DIRECTIONS * size / -ConvexHull(DIRECTIONS).equations[:, 3].max()
    else:
        middle, half = model.geom_aabb[geom].reshape(2, 3)
        points = middle + half * np.array(list(itertools.product((-1, 1), repeat=3)))
    corners = _divided(points[ConvexHull(points, qhull_options="QJ").simplices], fineness)
    return Patches(corners, np.zeros(len(corners)))


def _simpler(points: Array, tolerance: float) -> Array:
    """The corners of a solid round the points, cut from their bounding box by as few of their hull's faces as do."""
    hull = ConvexHull(points, qhull_options="QJ")
    corners, faces = points[hull.vertices], hull.equations
    if len(corners) <= FEW_CORNERS:
        return corners
    inside, cuts = corners.mean(0), np.vstack([np.eye(3), -np.eye(3)])
    while True:
        planes = np.column_stack([cuts, -(points[hull.vertices] @ cuts.T).max(0) - tolerance / 10])
        corners = HalfspaceIntersection(planes, inside, qhull_options="QJ").intersections
        beyond = corners @ faces[:, :3].T + faces[:, 3]
        if not (far := beyond.max(1) > tolerance).any() or len(cuts) > len(faces):
            return corners
        cuts = np.vstack([cuts, faces[np.unique(beyond[far].argmax(1)), :3]])


def _divided(triangles: Array, longest: float) -> Array:
    done = []
    while len(triangles):
        edges = np.linalg.norm(triangles - np.roll(triangles, -1, 1), axis=2)
        long = edges.max(1) > longest
        done.append(triangles[~long])
        order = (edges[long].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(triangles[long], order[:, :, None], 1).swapaxes(0, 1)
        triangles = np.concatenate([np.stack([end, (a + b) / 2, c], 1) for end in (a, b)])
    return np.concatenate(done)
