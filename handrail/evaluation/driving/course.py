"""Where the ego was in each row of a drive: along its route, and on which lanes."""

from functools import cached_property

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.area import area_of
from handrail.roads.drive import Drive
from handrail.roads.geometry import box_corners
from handrail.roads.scene import ROUTE_SPACING, Route

STRETCH, SEARCH = 25, 5.0
"""The ego is sought for this many rows at once, within these m along the route besides twice what it travels."""
EDGE_TOLERANCE, LANE_TOLERANCE = 0.3, 0.5
"""m that a corner may be off the drivable area (nuPlan), and that the centre may be off the lanes (CARLA)."""


class Course:
    """Each array has one value a row."""

    def __init__(self, drive: Drive) -> None:
        self._scene, self._area = drive.scene, area_of(drive.scene.road_map)
        self._corners = box_corners(drive.ego[:, :3], drive.size)
        self._centres, self._headings = drive.ego[:, :2], drive.ego[:, 2]
        self.progress, self.offset = place_on(drive.scene.route, self._centres, drive.scene.start.progress)
        """m along the route, and m to its left."""
        self._points = (self.progress / ROUTE_SPACING).round().astype(int).clip(0, len(drive.scene.route.points) - 1)
        self.lane, self.lane_heading = self._lanes()
        """The driving lane under the centre, or -1, and its heading there."""

    @cached_property
    def offroad(self) -> Array:
        return ~self._area.contains(self._corners, EDGE_TOLERANCE).all(-1)

    @cached_property
    def in_junction(self) -> Array:
        return (self.lane >= 0) & self._area.in_junction[self.lane]

    @property
    def speed_limit(self) -> Array:
        """Off the lanes, the route's limit holds."""
        of_lanes = [self._scene.road_map.lanes[lane].speed_limit for lane in self.lane.tolist()]
        return np.where(self.lane >= 0, of_lanes, self._scene.route.speed_limits[self._points])

    @cached_property
    def outside_lanes(self) -> Array:
        """Whether the centre is off the driving lanes, or in an oncoming one outside a junction."""
        route = self._scene.route
        left, right = route.own_side[self._points].T + LANE_TOLERANCE
        oncoming = (np.cos(self.lane_heading - route.headings[self._points]) < 0) & ~self.in_junction
        return np.where(self.lane >= 0, oncoming, (self.offset > left) | (self.offset < -right))

    @property
    def along_lane(self) -> Array:
        """m that the centre has moved in its lane's direction since the row before."""
        moved = np.diff(self._centres, axis=0, prepend=self._centres[:1]).T
        return (self.lane >= 0) * (moved[0] * np.cos(self.lane_heading) + moved[1] * np.sin(self.lane_heading))

    def spans_lanes(self, rows: Array) -> Array:
        """Whether, in each of `rows`, no lane holds all four corners, even with the lanes just before and after it."""
        lanes, under = self._scene.road_map.lanes, [[set[int]() for _ in range(4)] for _ in rows]
        if len(rows):
            points, found, _ = self._area.lanes_at(self._corners[rows].reshape(-1, 2))
            for point, lane in zip(points.tolist(), found.tolist(), strict=True):
                under[point // 4][point % 4].add(lane)

        def linked(one: int, other: int) -> bool:
            return one == other or other in lanes[one].successors or one in lanes[other].successors

        def held(corners: list[set[int]], centre: int) -> bool:
            candidates = {centre}.union(*corners) - {-1}
            return any(all(any(linked(lane, other) for other in each) for each in corners) for lane in candidates)

        return np.array([not held(corners, self.lane[row]) for row, corners in zip(rows, under, strict=True)], bool)

    def _lanes(self) -> tuple[Array, Array]:
        """Where lanes overlap, the route's own counts, or else the one that runs most nearly the ego's way."""
        rows, lanes, headings = self._area.lanes_at(self._centres)
        driving = ~self._area.is_shoulder[lanes]
        rows, lanes, headings = rows[driving], lanes[driving], headings[driving]
        fit = np.cos(headings - self._headings[rows]) + 3 * (lanes == self._scene.route.lanes[self._points[rows]])
        ranked = np.argsort(-fit, kind="stable")
        best = ranked[np.unique(rows[ranked], return_index=True)[1]]
        lane, heading = np.full(len(self._centres), -1), np.zeros(len(self._centres))
        lane[rows[best]], heading[rows[best]] = lanes[best], headings[best]
        return lane, heading


def place_on(route: Route, positions: Array, start: float) -> tuple[Array, Array]:
    """m along the route and m to its left, for `positions` (rows, 2) that follow one another from `start` m on.

    Each is sought only near the ones before, since a route may cross itself. Past its ends, a route runs straight.
    """
    line, places = route.points @ [1, 1j], positions @ [1, 1j]
    travelled = abs(np.diff(places, prepend=places[:1])).cumsum() / ROUTE_SPACING
    nearest, last = np.empty(len(places), int), int(np.clip(start / ROUTE_SPACING, 0, len(line) - 1))
    for first in range(0, len(places), STRETCH):
        rows = slice(first, first + STRETCH)
        reach = SEARCH / ROUTE_SPACING + 2 * (travelled[rows] - travelled[max(first - 1, 0)])
        points = np.arange(max(last - int(reach[-1]), 0), min(last + int(reach[-1]) + 1, len(line)))
        misses = np.where(abs(points - last) <= reach[:, None], abs(places[rows, None] - line[points]), np.inf)
        nearest[rows] = points[misses.argmin(-1)]
        last = nearest[rows][-1]
    short = ((places - line[nearest]) * np.exp(-1j * route.headings[nearest])).real < 0
    segment = (nearest - short).clip(0, len(line) - 2)
    run = line[segment + 1] - line[segment]
    local = (places - line[segment]) * run.conj() / abs(run).clip(1e-9, None)
    share = local.real / abs(run).clip(1e-9, None)
    share = share.clip(np.where(segment == 0, -np.inf, 0.0), np.where(segment == len(line) - 2, np.inf, 1.0))
    return ROUTE_SPACING * (segment + share), np.copysign(abs(local - share * abs(run)), local.imag)
