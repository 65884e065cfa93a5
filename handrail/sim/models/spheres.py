"""A few spheres that cover an arm's links, and stand out from them as little as that number allows."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from handrail.formats.arrays import Array
from handrail.sim.models.surfaces import DIRECTIONS, Patches

BUDGET, POINTS, CANDIDATES = 40, 700, 900
"""Spheres for a whole arm; and for each part, the points that they are fitted to and the centres to choose from."""


class Cover:
    """A sphere whose centre lies d deep in a part's hull, and whose radius is d + t, overhangs that hull by t."""

    def __init__(self, patches: Patches) -> None:
        self._patches, rng = patches, np.random.default_rng(0)
        points, radii = _thinned(patches, rng)
        extents = (points @ DIRECTIONS.T + radii[:, None]).max(0)
        step = np.ptp(points, axis=0).min() / 10
        # From the surface, each candidate moves away from the nearest face for a while. Many reach the part's spine.
        centres, steps = points[rng.permutation(CANDIDATES) % len(points)], rng.integers(0, 30, (CANDIDATES, 1))
        for count in range(steps.max()):
            nearest = DIRECTIONS[(extents - centres @ DIRECTIONS.T).argmin(1)]
            centres = centres - (count < steps) * nearest * (step + radii.max() / 10) * 0.93**count
        self._centres = np.vstack([points[radii > 0][:200], centres]).round(4)
        self._depths = (extents - self._centres @ DIRECTIONS.T).min(1)
        self._overhangs = cdist(self._centres, points) + radii - self._depths[:, None]
        """(centres, points) of the sphere that just holds the point."""

    def choose(self, overhang: float) -> list[int]:
        """Greedily, the sphere that holds most of what is left. Then each is moved to where it overhangs least."""
        holds = self._overhangs <= np.maximum(overhang, self._overhangs.min(0))
        # Corners are held by few spheres. Taking them first leaves fewer scraps.
        shares, left, chosen = holds / holds.sum(0, np.float32), np.ones(holds.shape[1], np.float32), list[int]()
        while left.any() and len(chosen) <= BUDGET:
            chosen.append(int((shares @ left).argmax()))
            left[holds[chosen[-1]]] = 0
        for one in list(chosen):
            if holds[[other for other in chosen if other != one]].any(0).all():
                chosen.remove(one)
        return chosen

    def spheres(self, chosen: list[int]) -> list[tuple[Array, float]]:
        """Centres and radii in tenths of a mm, with each patch wholly inside one of them."""
        for _ in range(4):
            owners = self._overhangs[chosen].argmin(0)
            chosen = [int(self._overhangs[:, owners == at].max(1).argmin()) for at in np.unique(owners)]
        centres, (corners, radii) = self._centres[chosen], self._patches
        owners = (cdist(corners.mean(1), centres) - self._depths[chosen]).argmin(1)
        needed = np.linalg.norm(corners - centres[owners, None], axis=2).max(1) + radii
        return [(centres[at], float(np.ceil(1e4 * needed[owners == at].max()) / 1e4)) for at in np.unique(owners)]


def _thinned(patches: Patches, rng: np.random.Generator) -> tuple[Array, Array]:
    """Points and their radii: the outermost, and others spread evenly however finely each region is meshed."""
    points, radii = patches.corners[:, 0], patches.radii
    cells = ((points - points.min(0)) / (np.ptp(points, axis=0).max() / 60 + 1e-9)).astype(int)
    kept = rng.permutation(np.unique(cells @ [1, 64, 64**2] + 64**3 * (1e3 * radii).astype(int), True)[1])
    outermost = kept[(points[kept] @ DIRECTIONS.T + radii[kept, None]).argmax(0)]
    kept = np.unique([*kept[:POINTS], *outermost])
    return points[kept], radii[kept]


def cover(parts: Sequence[Patches], weights: Sequence[float], enough: float) -> list[list[tuple[Array, float]]]:
    """Each part may overhang by `enough` m over its weight, or by as much more as keeps all within the budget."""
    covers = [Cover(patches) for patches in parts]

    def within_budget(overhang: float) -> list[list[int]] | None:
        choices = [each.choose(overhang / weight) for each, weight in zip(covers, weights, strict=True)]
        return choices if sum(map(len, choices)) <= BUDGET else None

    overhang = enough
    while not (choices := within_budget(overhang)):
        overhang *= 2
    for tighter in (0.71, 0.84, 0.92) * (overhang > enough):
        if better := within_budget(overhang * tighter):
            choices, overhang = better, overhang * tighter
    return [each.spheres(chosen) for each, chosen in zip(covers, choices, strict=True)]
