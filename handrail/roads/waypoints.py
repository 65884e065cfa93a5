"""From a few points that a car must pass to the lanes between them."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.area import area_of
from handrail.roads.geometry import project, wrap
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import CHANGE_COST, SHORTEST_CHANGE, route_along
from handrail.roads.scene import ROUTE_SPACING, Route

REACHES = (0.5, 5.0)
"""m from a lane at which a point counts as on it. The second serves where the first finds none, as in a parking bay."""
ASIDE_COST, ASKEW_COST = 10.0, 20.0
"""m of detour that are as bad as a point one m from the lane's centre, and as one rad off its heading."""
DOUBT = 150.0
"""m. A reading of a point that costs this much more than the best one is given up."""
BACKWARDS = 1.0
"""m by which a point may lie behind the one before, without a drive round the block."""
LONGEST = 100_000.0
"""m of one way."""
RUN_OUT = 130.0
"""m of road kept past the finish, for the driver to see."""


class Way(NamedTuple):
    """From `begin` m along the first of `lanes` to `end` m along the last."""

    cost: float
    lanes: tuple[int, ...]
    begin: float
    end: float


def way_through(road_map: RoadMap, waypoints: Array) -> Way:
    """The shortest way through (n, 3) x, y and heading, which is NaN where it is not known.

    In a junction a point lies on several lanes, and only the points after it tell which is meant. So the best way to
    each of them is kept.
    """
    ways: list[Way] = []
    for number, waypoint in enumerate(waypoints, 1):
        if not (goals := _readings(road_map, waypoint)):
            raise UserError(f"waypoint {number} lies over {REACHES[-1]:g} m from every lane of {road_map.name}")
        if number == 1:
            ways = [Way(misfit, (lane,), distance, distance) for lane, (distance, misfit) in goals.items()]
        elif not (ways := _extended(road_map, ways, goals)):
            raise UserError(f"no lanes of {road_map.name} lead from waypoint {number - 1} to waypoint {number}")
        if min(ways).cost > LONGEST:
            raise UserError(f"by waypoint {number} it is longer than the limit of {LONGEST / 1000:g} km")
    return min(ways)


def onward(road_map: RoadMap, way: Way, length: float, choose: Callable[[Sequence[int]], int]) -> tuple[Way, float]:
    """`way` longer by `length` m, or up to a dead end, and the m that it gained. `choose` picks among successors."""
    lanes, reached = list(way.lanes), road_map.lanes[way.lanes[-1]].length - way.end
    while reached < length and (successors := road_map.lanes[lanes[-1]].successors):
        lanes.append(choose(successors))
        reached += road_map.lanes[lanes[-1]].length
    gained = min(reached, length)
    return way._replace(lanes=tuple(lanes), end=road_map.lanes[lanes[-1]].length - (reached - gained)), gained


def route_of(road_map: RoadMap, way: Way) -> tuple[Route, float]:
    """The route, which runs on past the way's end where the road does, and the m along it of that end."""

    def straightest(successors: Sequence[int]) -> int:
        lanes = {place: road_map.lanes[place] for place in successors}
        return max(lanes, key=lambda at: np.hypot(*(lanes[at].centre[-1] - lanes[at].centre[0])) / lanes[at].length)

    longer, gained = onward(road_map, way, RUN_OUT, straightest)
    route = route_along(road_map, longer.lanes, longer.begin, longer.end)
    return route, max(route.length - gained, ROUTE_SPACING)


def _readings(road_map: RoadMap, waypoint: Array) -> dict[int, tuple[float, float]]:
    """For each lane that the point may be on, the m along it and the cost of taking it so."""
    found: dict[int, tuple[float, float]] = {}
    for reach in REACHES:
        _, lanes, headings = area_of(road_map).lanes_at(waypoint[None, :2], reach)
        for lane, askew in zip(lanes.tolist(), np.nan_to_num(abs(wrap(headings - waypoint[2]))), strict=True):
            if road_map.lanes[lane].use == "driving":
                distance, aside = project(road_map.lanes[lane].centre, waypoint[:2])
                found[lane] = float(distance), float(ASIDE_COST * abs(aside) + ASKEW_COST * askew)
        if found:
            break
    return found


def _extended(road_map: RoadMap, ways: list[Way], goals: dict[int, tuple[float, float]]) -> list[Way]:
    """Dijkstra's search from the ends of `ways`, over lanes and the places at which they are entered."""
    order, seen, best = count(), set(), np.inf
    queue = [(way.cost, next(order), way._replace(lanes=way.lanes[-1:]), way.lanes[:-1]) for way in ways]
    heapq.heapify(queue)
    arrived: dict[int, Way] = {}
    while queue and queue[0][0] < best + DOUBT:
        _, _, way, earlier = heapq.heappop(queue)
        if (state := (lane := way.lanes[-1], round(way.end))) in seen:
            continue
        seen.add(state)
        if lane in goals and (distance := goals[lane][0]) >= way.end - BACKWARDS:
            whole = Way(way.cost + abs(distance - way.end) + goals[lane][1], earlier + way.lanes, way.begin, distance)
            arrived[lane], best = min(whole, arrived.get(lane, whole)), min(best, whole.cost)
        for cost, following, entry in _steps(road_map, lane, way.end):
            longer = Way(way.cost + cost, (*way.lanes, following), way.begin, entry)
            heapq.heappush(queue, (longer.cost, next(order), longer, earlier))
    return list(arrived.values())


def _steps(road_map: RoadMap, place: int, distance: float) -> Iterator[tuple[float, int, float]]:
    """The cost, the next lane, and the m along that one."""
    lane = road_map.lanes[place]
    ahead = lane.length - distance
    for successor in lane.successors:
        yield ahead, successor, 0.0
    cramped = max(0.0, 1 - ahead / SHORTEST_CHANGE) + lane.in_junction
    for neighbour in (lane.left_neighbour, lane.right_neighbour):
        if neighbour is not None:
            yield CHANGE_COST * (1 + cramped), neighbour, distance / lane.length * road_map.lanes[neighbour].length
