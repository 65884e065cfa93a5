"""A finished road, and ways along its lanes."""

import cmath
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from handrail.roads.road_map import RoadMap
from handrail.roads.routing import route_along
from handrail.roads.scene import Route


class Way:
    """Lanes that follow one another. Distances count from the start of the first."""

    def __init__(self, road_map: RoadMap, lanes: Sequence[int]) -> None:
        self.road_map, self.lanes = road_map, tuple(lanes)
        *self.starts, self.length = accumulate((road_map.lanes[lane].length for lane in lanes), initial=0.0)

    def locate(self, distance: float) -> tuple[tuple[int, ...], float]:
        """The lanes that are left from `distance` on, and the m along the first of them."""
        first = max(bisect_right(self.starts, distance) - 1, 0)
        return self.lanes[first:], distance - self.starts[first]

    def limit(self, distance: float) -> float:
        return self.road_map.lanes[self.locate(distance)[0][0]].speed_limit

    def pose(self, distance: float, left: float = 0.0) -> tuple[float, float, float]:
        """x, y and heading, `left` m from the centre line. Beyond its ends the way runs straight."""
        lanes, along = self.locate(distance)
        lane = self.road_map.lanes[lanes[0]]
        row = min(max(int(lane.distances.searchsorted(along)), 1), len(lane.distances) - 1)
        before, after = complex(*lane.centre[row - 1]), complex(*lane.centre[row])
        heading = cmath.phase(after - before)
        point = before + cmath.exp(1j * heading) * complex(along - lane.distances[row - 1], left)
        return point.real, point.imag, heading


class Site:
    """A map whose lanes are found by name. Scenes that share it share its ways and routes as well."""

    def __init__(self, road_map: RoadMap, left_hand: bool = False) -> None:
        self.road_map = road_map
        self.places = {lane.name: place for place, lane in enumerate(road_map.lanes)}
        self.inwards = -1 if left_hand else 1
        """The sign of "away from the kerb" on a scale that is positive to the left."""
        self._routes: dict[tuple[int, ...], Route] = {}

    def onwards(self, lanes: Sequence[int]) -> tuple[int, ...]:
        """`lanes`, and those after them until the road forks, ends or closes a loop."""
        chain = list(lanes)
        while len(after := self.road_map.lanes[chain[-1]].successors) == 1 and after[0] not in chain:
            chain.append(after[0])
        return tuple(chain)

    def way(self, *names: str) -> Way:
        return Way(self.road_map, self.onwards([self.places[name] for name in names]))

    def route(self, lanes: tuple[int, ...]) -> Route:
        if lanes not in self._routes:
            self._routes[lanes] = route_along(self.road_map, lanes)
        return self._routes[lanes]
