"""A few spheres that cover an arm's links."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.arrays import Array
from handrail.sim.models.surfaces import DIRECTIONS, Patches

BUDGET, MOST_A_PART, FITTED_POINTS = 40, 12, 400


def _distances(points: Array, centres: Array) -> Array:
    """(points, centres)."""
    squares = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
    return np.sqrt(squares.clip(0))


class Cover:
    """One part's spheres, as their number grows."""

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
        """The most spheres tried; m by which the best ones stand out from the part's hull."""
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
        owners = (_distances(corners.mean(1), centres) - self._fitted).argmin(1)
        needed = np.linalg.norm(corners - centres[owners, None], axis=2).max(1) + radii
        return [(centres[at], float(np.ceil(1e4 * needed[owners == at].max()) / 1e4)) for at in np.unique(owners)]


def cover(parts: Sequence[Patches], weights: Sequence[float], enough: float) -> list[list[tuple[Array, float]]]:
    """Each further sphere goes where the overhang, times its part's weight, is worst, down to `enough` m."""
    covers = [Cover(patches) for patches in parts]
    while sum(len(each.centres) for each in covers) < BUDGET:
        needs = np.multiply(weights, [each.overhang * (each.tried < MOST_A_PART) for each in covers])
        if needs.max() < enough:
            break
        covers[int(needs.argmax())].try_one_more()
    return [each.spheres() for each in covers]
