"""A few spheres that cover an arm's links. MuJoCo collides with a mesh's convex hull, so that is what they cover."""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np
from scipy.spatial import ConvexHull

from handrail.formats.arrays import Array

BUDGET, MOST_A_LINK, FITTED_POINTS = 36, 14, 400
SIDES = 24
"""Of the prism round a cylinder."""
_KINDS = mujoco.mjtGeom
_HEIGHTS, _TURNS = np.linspace(-1, 1, 200), np.pi * (3 - 5**0.5) * np.arange(200)
DIRECTIONS = np.stack([*(np.sqrt(1 - _HEIGHTS**2) * [np.cos(_TURNS), np.sin(_TURNS)]), _HEIGHTS], -1)
"""(200, 3) spread evenly, on a Fibonacci spiral."""


class Patches(NamedTuple):
    """A surface as small triangles, each grown by a radius. A sphere that holds a patch's corners holds all of it."""

    corners: Array
    """(patches, 3, 3) m."""
    radii: Array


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


def _distances(points: Array, centres: Array) -> Array:
    """(points, centres)."""
    squares = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
    return np.sqrt(squares.clip(0))


class Cover:
    """One link's spheres, as their number grows."""

    def __init__(self, patches: Patches) -> None:
        self._patches, points = patches, patches.corners[:, 0]
        # Points spread evenly over the surface, however finely each part of it is meshed.
        cells = (points - points.min(0)) / (np.ptp(points, axis=0).max() / 40 + 1e-9)
        kept = np.unique(cells.astype(int) @ [1, 64, 64**2] + 64**3 * (1e3 * patches.radii).astype(int), True)[1]
        kept = np.random.default_rng(0).permutation(kept)
        outermost = kept[(points[kept] @ DIRECTIONS.T + patches.radii[kept, None]).argmax(0)]
        kept = np.unique([*kept[:FITTED_POINTS], *outermost])
        self._points, self._radii = points[kept], patches.radii[kept]
        self._extents = (self._points @ DIRECTIONS.T + self._radii[:, None]).max(0)
        self.tried, self.overhang = 0, np.inf
        """The most spheres tried; m by which the best ones stand out from the link's hull."""
        self.try_one_more()

    def try_one_more(self) -> None:
        self.tried += 1
        if self.tried > len(self._points):
            return
        centres, radii = self._fit(self.tried)
        overhang = np.quantile((centres @ DIRECTIONS.T + radii[:, None]).max(0) - self._extents, 0.95)
        if overhang < 0.97 * self.overhang:
            self.overhang, self.centres, self._fitted = overhang, centres, radii

    def _fit(self, count: int) -> tuple[Array, Array]:
        """k-means, and then each centre moves towards its furthest point (Badoiu and Clarkson, 2003)."""
        points, centres = self._points, self._points[:1]
        while len(centres) < count:
            centres = np.vstack([centres, points[_distances(points, centres).min(1).argmax()]])
        for _ in range(12):
            owned = _distances(points, centres).argmin(1)[:, None] == np.arange(count)
            centres = owned.T @ points / owned.sum(0).clip(1)[:, None]
        for step in range(40):
            distances = _distances(points, centres)
            if step % 8 == 0:
                owned = distances.argmin(1)[:, None] == np.arange(count)
            needed = owned * (distances + self._radii[:, None])
            fitted, centres = centres, centres + (points[needed.argmax(0)] - centres) / (step + 8)
        return fitted[owned.any(0)], needed.max(0)[owned.any(0)]

    def spheres(self) -> list[tuple[Array, float]]:
        """Centres and radii in tenths of a mm, with each patch wholly inside one of them."""
        centres, (corners, radii) = self.centres.round(4), self._patches
        needed = np.max([_distances(corners[:, at], centres) for at in range(3)], 0) + radii[:, None]
        owners = (needed - self._fitted).argmin(1)
        return [(centres[at], float(np.ceil(1e4 * needed[owners == at, at].max()) / 1e4)) for at in np.unique(owners)]


def cover(links: Mapping[int, Patches], enough: float) -> dict[int, list[tuple[Array, float]]]:
    """Each further sphere goes where the fit is worst, until all overhang by less than `enough` m.

    The last link counts double, since it works nearest to the table.
    """
    covers, last = {joint: Cover(patches) for joint, patches in links.items()}, max(links)
    while sum(len(each.centres) for each in covers.values()) < BUDGET:
        needs = {
            joint: each.overhang * (1 + (joint == last)) * (each.tried < MOST_A_LINK) for joint, each in covers.items()
        }
        if needs[worst := max(needs, key=lambda joint: needs[joint])] < enough:
            break
        covers[worst].try_one_more()
    return {joint: each.spheres() for joint, each in covers.items()}
