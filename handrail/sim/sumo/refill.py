"""Where SUMO's drivers leave a scene and come back, by the rules of traffic/refill.py."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import cKDTree

from handrail.roads.opendrive import OpenDriveMap
from handrail.roads.scene import ROUTE_SPACING, Scene
from handrail.sim.sumo.motion import Motion
from handrail.sim.sumo.net import Net, Place
from handrail.sim.traffic.packing import SPOT_ROOM, SPOTS_WITHIN
from handrail.sim.traffic.refill import BAND, LOCKED_TIME, STATIONS_AHEAD, STUCK_TIME, UNSEEN
from handrail.sim.traffic.tables import STATION_SPACING

CELL = 4.0
"""m. A car is at an overpass if it shares a square of this size with one of its lanes."""
IN_THE_WAY = 10.0
"""m between centres."""


class Refill:
    def __init__(self, net: Net, scene: Scene, sight: float) -> None:
        assert isinstance(scene.road_map, OpenDriveMap)
        self._net, self._sight = net, sight
        stacked = net.poses_along(sorted(scene.road_map.stacked))
        self._overpasses = {_cell(complex(x, y)) for x, y, _ in stacked.tolist()}

        index = net.index
        lengths = np.array([lane.getLength() for lane in net.lanes])[index.lanes]
        plain = np.flatnonzero((index.distances > SPOT_ROOM) & (index.distances < lengths - SPOT_ROOM))
        stations = scene.route.points[:: round(STATION_SPACING / ROUTE_SPACING)]
        near = cKDTree(index.poses[plain, :2]).query_ball_point(stations, SPOTS_WITHIN, return_sorted=True)
        self._near = [plain[each] for each in near]

    def at_overpass(self, place: complex) -> bool:
        """In a flat world, cars on a bridge would hit those beneath it."""
        return _cell(place) in self._overpasses

    def has_fallen_away(self, own: Motion, ego: Motion, waited: float) -> bool:
        """Out of sight, and either far away, or behind the ego and heading away from it, or long stuck."""
        apart, parting = own.place - ego.place, own.speed * own.direction - ego.speed * ego.direction
        left_behind = (apart * parting.conjugate()).real > 0 > (apart / ego.direction).real
        return abs(apart) > self._sight + UNSEEN + (0.0 if left_behind or waited > STUCK_TIME else 1.25 * BAND)

    def spot(self, ego: Motion, progress: float, others: Iterable[Motion], rng: np.random.Generator) -> Place | None:
        """One try at a free place near the route ahead, just out of sight."""
        first = min(max(int(progress / STATION_SPACING), 0), max(len(self._near) - STATIONS_AHEAD, 0))
        near = self._near[first + rng.integers(min(STATIONS_AHEAD, len(self._near)))]
        if not len(near):
            return None
        sample, index = near[rng.integers(len(near))], self._net.index
        x, y, heading = index.poses[sample].tolist()
        spot = Motion(complex(x, y), heading, 0.0)
        in_band = 0 <= abs(spot.place - ego.place) - self._sight - UNSEEN <= BAND
        if not in_band or self.at_overpass(spot.place) or any(_crowds(other, spot) for other in others):
            return None
        return Place(self._net.lanes[index.lanes[sample]], float(index.distances[sample]))


def is_locked_with_ego(own: Motion, ego: Motion, both_waited: float) -> bool:
    """For a driver in a junction. A real one would back out of this. SUMO's cannot, so it leaves."""
    across = abs(own.place - ego.place) < IN_THE_WAY and (own.direction / ego.direction).real < 0.9
    return across and both_waited > LOCKED_TIME


def _crowds(other: Motion, spot: Motion) -> bool:
    place = (other.place - spot.place) / spot.direction
    approaching = ((spot.place - other.place) / other.direction).real > 0
    return abs(place.imag) < 2.5 + 0.2 * abs(place.real) and abs(place) < 12.0 + 2.5 * other.speed * approaching


def _cell(place: complex) -> tuple[float, float]:
    return place.real // CELL, place.imag // CELL
