"""The ground that a map's lanes cover, cut into four-cornered tiles and sorted into a grid.

Inside this module a place in the plane is a complex number, x + iy.
"""

from collections.abc import Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.geometry import TINY
from handrail.roads.road_map import Lane, RoadMap

SEAM = 0.3
"""m. A narrower gap between two lanes is a flaw of the map, and counts as road."""
LENGTH_LIMIT, WIDTH_LIMIT, CROWD_LIMIT = 5e6, 100.0, 2000
"""m of lane in one map, m across one lane, and tiles in one cell. They bound the work that a file can ask for."""
TILE, CELL, FLATNESS = 6.0, 4.0, 0.005
"""m: the longest tile, the side of a grid cell, and how far one round of joining tiles may move a border."""
PAIRS_AT_ONCE = 1 << 17
"""Of a query and a tile, so that memory stays small whatever is asked."""

_areas: WeakKeyDictionary[RoadMap, "DrivableArea"] = WeakKeyDictionary()


def area_of(road_map: RoadMap) -> "DrivableArea":
    """Built once for each map, and freed with it."""
    if road_map not in _areas:
        _areas[road_map] = DrivableArea(road_map.lanes)
    return _areas[road_map]


class DrivableArea:
    """Every lane, shoulders included. A query costs the same on any size of map."""

    def __init__(self, lanes: Sequence[Lane]) -> None:
        self.in_junction = np.array([lane.in_junction for lane in lanes], bool)
        self.is_shoulder = np.array([lane.use == "shoulder" for lane in lanes], bool)
        corners, owners = _tiles(lanes)
        centres = corners.mean(0)
        cells = _cell(_whole(centres.real), _whole(centres.imag))
        order = cells.argsort(kind="stable")
        self._cells, self._centres = cells[order], centres[order]
        self._corners, self._lanes = corners[:, order], owners[order]
        if (crowded := self._cells[CROWD_LIMIT:] == self._cells[:-CROWD_LIMIT]).any():
            lane = lanes[self._lanes[crowded.argmax()]]
            raise UserError(f"lane {lane.name!r} lies on more than the limit of {CROWD_LIMIT:,} other pieces of lane")
        self._radii = abs(self._corners - self._centres).max(0)
        self._reach = self._radii.max(initial=0.0)
        back_right, front_right, front_left, back_left = self._corners
        self._headings = np.angle(front_right + front_left - back_right - back_left)

    def contains(self, points: Array, tolerance: float = 0.0) -> Array:
        """(..., 2) -> (...) whether each lies on a lane, in a seam, or within `tolerance` m of a lane."""
        places = _complex(points).ravel()
        inside = np.zeros(len(places), bool)
        inside[self._hits(places, 0.0)[0]] = True
        outside = np.flatnonzero(~inside)
        point, _, away = self._hits(places[outside], max(tolerance, SEAM / 2))
        inside[outside[point[abs(away) <= tolerance]]] = True
        # In a seam, a step of its full width away from one lane ends on another.
        point, away = point[abs(away) > tolerance], away[abs(away) > tolerance]
        beyond = places[outside[point]] + away * (SEAM / abs(away) - 1)
        inside[outside[point[self._hits(beyond, 0.0)[0]]]] = True
        return inside.reshape(np.shape(points)[:-1])

    def lanes_at(self, points: Array, tolerance: float = 0.0) -> tuple[Array, Array, Array]:
        """For each lane within `tolerance` m of one of (n, 2) points: the point's row, the lane, its heading there."""
        point, tile, away = self._hits(_complex(points).ravel(), tolerance)
        nearest = abs(away).argsort(kind="stable")
        pairs = (point * len(self.in_junction) + self._lanes[tile])[nearest]
        first = nearest[np.unique(pairs, return_index=True)[1]]
        return point[first], self._lanes[tile[first]], self._headings[tile[first]]

    def across(self, points: Array, headings: Array, reach: float) -> tuple[Array, Array, Array, Array]:
        """Cuts the road at right angles to (n,) headings through (n, 2) points, `reach` m to either side.

        For each tile that is cut: the point's row, the lane, its heading there, and (cuts, 2) m to the left of the
        point at which the cut enters and leaves it.
        """
        places, into_frame = _complex(points), np.exp(-1j * headings)
        found = []
        for point, tile in self._near(places, reach * abs(np.sin(headings)), reach * abs(np.cos(headings))):
            centres = (self._centres[tile] - places[point]) * into_frame[point]
            close = abs(centres.real) <= self._radii[tile]
            point, tile = point[close], tile[close]
            corners = (self._corners[:, tile] - places[point]) * into_frame[point]
            sides = corners[[1, 2, 3, 0]] - corners
            cut = (corners.real > 0) != (corners.real > 0)[[1, 2, 3, 0]]
            left = corners.imag - corners.real * sides.imag / np.where(cut, sides.real, 1.0)
            spans = np.stack([np.where(cut, left, np.inf).min(0), np.where(cut, left, -np.inf).max(0)], -1)
            kept = (spans[:, 0] < reach) & (spans[:, 1] > -reach)
            found.append((point[kept], tile[kept], spans[kept].clip(-reach, reach)))
        point, tile, spans = map(np.concatenate, zip(*found, strict=True))
        return point, self._lanes[tile], self._headings[tile], spans

    def _hits(self, places: Array, tolerance: float) -> tuple[Array, Array, Array]:
        """Each pair of a place and a tile at most `tolerance` apart, with the shortest way from the tile to it."""
        found = []
        for point, tile in self._near(places, tolerance, tolerance):
            close = abs(self._centres[tile] - places[point]) <= self._radii[tile] + tolerance + TINY
            point, tile = point[close], tile[close]
            corners = self._corners[:, tile] - places[point]
            sides = corners[[1, 2, 3, 0]] - corners
            # The even-odd rule, since the tiles on the inside of a sharp bend are not convex.
            cut = (corners.imag > 0) != (corners.imag > 0)[[1, 2, 3, 0]]
            inside = (cut & (((corners.conj() * sides).imag > 0) == (sides.imag > 0))).sum(0) % 2 == 1
            share = (-(corners * sides.conj()).real / np.maximum(sides.real**2 + sides.imag**2, TINY)).clip(0.0, 1.0)
            to_sides = corners + share * sides
            away = -to_sides[abs(to_sides).argmin(0), np.arange(len(point))]
            away[inside | (abs(away) < TINY)] = 0.0
            kept = abs(away) <= tolerance
            found.append((point[kept], tile[kept], away[kept]))
        point, tile, away = map(np.concatenate, zip(*found, strict=True))
        return point, tile, away

    def _near(self, places: Array, half_x: Array, half_y: Array) -> Iterator[tuple[Array, Array]]:
        """Pairs of a place and each tile that may touch the upright box round it, in one or more batches."""
        finite = np.isfinite(places)
        x, y = np.where(finite, places.real, 0.0), np.where(finite, places.imag, 0.0)
        west, east = _whole(x - half_x - self._reach), _whole(x + half_x + self._reach)
        south, north = _whole(y - half_y - self._reach), _whole(y + half_y + self._reach)
        # The cells of one column follow each other in the sorted order, so each column is one range of tiles.
        point, column = _ranges(west, (east - west + 1) * finite)
        firsts = self._cells.searchsorted(_cell(column, south[point]))
        counts = self._cells.searchsorted(_cell(column, north[point]), "right") - firsts
        breaks = counts.cumsum().searchsorted(np.arange(PAIRS_AT_ONCE, counts.sum(), PAIRS_AT_ONCE))
        for begin, end in zip([0, *breaks], [*breaks, None], strict=True):
            row, tile = _ranges(firsts[begin:end], counts[begin:end])
            yield point[begin:end][row], tile


def _complex(points: Array) -> Array:
    return np.ascontiguousarray(points, float).view(complex)[..., 0]


def _whole(metres: Array) -> Array:
    return np.floor(metres / CELL).clip(-(2**30), 2**30).astype(np.int64)


def _cell(column: Array, row: Array) -> Array:
    return column * 2**32 + row


def _ranges(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """Every member of many ranges of integers: which range it is in, and its value."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts - counts.cumsum() + counts)[owners]


def _tiles(lanes: Sequence[Lane]) -> tuple[Array, Array]:
    """(4, tiles) corners, anticlockwise from the back right, and (tiles,) their lanes."""
    rights, lefts = [lane.right for lane in lanes], [lane.left for lane in lanes]
    borders = _complex([np.concatenate([np.zeros((0, 2)), *side]) for side in (rights, lefts)])
    owners = np.repeat(np.arange(len(lanes)), [len(left) for left in lefts])
    if (wide := ~(abs(borders[1] - borders[0]) <= WIDTH_LIMIT)).any():
        raise UserError(f"lane {lanes[owners[wide.argmax()]].name!r} is wider than the limit of {WIDTH_LIMIT:g} m")
    # Maps are often sampled far more finely than their shape needs. Each round drops every other row where it can.
    for _ in range(4):
        before, row, after = borders[:, :-2:2], borders[:, 1:-1:2], borders[:, 2::2]
        chords = abs(after - before)
        flat = (abs(((row - before).conj() * (after - before)).imag) <= FLATNESS * chords) & (chords <= TILE)
        kept = np.ones(len(owners), bool)
        kept[1:-1:2] = ~(flat.all(0) & (owners[:-2:2] == owners[2::2]))
        borders, owners = borders[:, kept], owners[kept]
    steps = np.diff(borders)
    lengths = abs(steps).max(0) * (owners[:-1] == owners[1:])
    if not lengths.sum() <= LENGTH_LIMIT:
        raise UserError(f"the lanes are longer in all than the limit of {LENGTH_LIMIT / 1000:,.0f} km")
    counts = np.ceil(lengths / TILE - 1e-6).astype(np.int64)
    row, part = _ranges(np.zeros_like(counts), counts)
    step = steps[:, row] / counts[row]
    back = borders[:, row] + part * step
    return np.concatenate([back, back + step])[[0, 2, 3, 1]], owners[row]
