"""A drive on a map that brings no traffic of its own: seeded drivers near the route, and a route if there is none."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from handrail.formats.errors import UserError
from handrail.roads.geometry import points_at
from handrail.roads.opendrive import OpenDriveMap
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import FULL_WIDTH, start_on
from handrail.roads.scene import ROUTE_SPACING, Actor, Driver, Route, Scene
from handrail.roads.waypoints import Way, onward, route_of

VEHICLES = 28
FIRST_STRETCH, BESIDE = 200.0, 25.0
"""Drivers start near this many m of the route. A place is e times less likely for each `BESIDE` m away from them."""
SLOT, CLEAR_OF_ENDS, APART, CLEAR_OF_EGO = 12.0, 4.0, 9.0, 15.0
"""m between the places on a lane where a driver may start, and from its ends, from each other and from the ego."""
FULLEST = 0.4
"""The largest share of those places that is taken, so that a small map is no jam from the start."""
BODIES, BODY_SHARES = ((3.8, 1.7), (4.5, 1.8), (4.9, 1.9), (5.5, 2.0)), (0.2, 0.45, 0.25, 0.1)
"""Length and width, from a small car to a van."""
DRIVE, SHORTEST_DRIVE, END_ROOM, TRIES = 500.0, 20.0, 5.0, 30
"""On a bare map: the m to drive, the fewest that will do, the m left before a dead end, and the starts tried."""


def time_allowed(length: float) -> float:
    """s for a route of `length` m, as in version 1.0 of CARLA's leaderboard."""
    return float(int(0.8 * length + 5))


def scene_on(road_map: RoadMap, seed: int) -> Scene:
    """A drive of up to `DRIVE` m from a random place, turning at random, among traffic."""
    rng, ways = np.random.default_rng(seed), []
    driving = [place for place, lane in enumerate(road_map.lanes) if lane.use == "driving"]
    starts = [place for place in driving if not road_map.lanes[place].in_junction and _is_open(road_map, place)]
    for place in rng.permutation(starts or driving)[:TRIES].tolist():
        begin = min(END_ROOM, road_map.lanes[place].length / 2)
        ways.append(onward(road_map, Way(0.0, (place,), begin, begin), DRIVE, lambda lanes: int(rng.choice(lanes))))
    if not ways or max(length for _, length in ways) < SHORTEST_DRIVE + END_ROOM:
        raise UserError(f"{road_map.name}: found no {SHORTEST_DRIVE + END_ROOM:g} m of linked lanes to drive on")
    route, finish = route_of(road_map, max(ways, key=lambda found: found[1])[0])
    finish = min(finish, route.length - END_ROOM)
    return in_traffic(road_map.name, "opendrive", road_map, route, finish, time_allowed(finish), rng)


def in_traffic(
    name: str, family: str, road_map: RoadMap, route: Route, finish: float, duration: float, rng: np.random.Generator
) -> Scene:
    """Everybody starts from rest, as in CARLA. Drivers that fall behind come back ahead, so the traffic lasts."""
    stacked = road_map.stacked if isinstance(road_map, OpenDriveMap) else frozenset()
    return Scene(
        name=name,
        family=family,
        road_map=_closed_to_traffic(road_map, stacked) if stacked else road_map,
        route=route,
        start=start_on(route, 0.0, 0.0),
        finish=finish,
        duration=duration,
        actors=_drivers(road_map, route, stacked, rng),
        refill=True,
    )


@lru_cache(maxsize=16)
def _closed_to_traffic(road_map: RoadMap, closed: frozenset[int]) -> RoadMap:
    """In a flat world, cars on a bridge would hit those beneath it. So for traffic, both roads end just before."""
    lanes = tuple(
        replace(lane, successors=tuple(place for place in lane.successors if place not in closed))
        for lane in road_map.lanes
    )
    note = "Other traffic leaves the scene before an overpass, on both levels"
    return replace(road_map, lanes=lanes, ignored=(*road_map.ignored, note))


def _is_open(road_map: RoadMap, place: int) -> bool:
    lane = road_map.lanes[place]
    return bool(np.hypot(*(lane.left - lane.right).T).min() >= FULL_WIDTH)


def _drivers(road_map: RoadMap, route: Route, closed: frozenset[int], rng: np.random.Generator) -> tuple[Actor, ...]:
    slots, spots = [], [np.zeros((0, 2))]
    for place, lane in enumerate(road_map.lanes):
        if lane.use == "driving" and not lane.in_junction and place not in closed and _is_open(road_map, place):
            distances = np.arange(CLEAR_OF_ENDS, lane.length - CLEAR_OF_ENDS, SLOT)
            slots += [(place, distance) for distance in distances.tolist()]
            spots.append(points_at(lane.centre, distances))
    points, stretch = np.concatenate(spots) @ [1, 1j], route.points[: int(FIRST_STRETCH / ROUTE_SPACING) : 10] @ [1, 1j]
    away = abs(points[:, None] - stretch).min(1)

    # Sorting by the logarithm of each weight plus Gumbel noise draws without replacement.
    chosen: list[int] = []
    for slot in np.argsort(away / BESIDE - rng.gumbel(size=len(slots))).tolist():
        if len(chosen) >= min(VEHICLES, FULLEST * len(slots)):
            break
        if abs(points[slot] - stretch[0]) >= CLEAR_OF_EGO and (abs(points[chosen] - points[slot]) >= APART).all():
            chosen.append(slot)
    return tuple(_driver(number, *slots[slot], rng) for number, slot in enumerate(chosen, 1))


def _driver(number: int, lane: int, distance: float, rng: np.random.Generator) -> Actor:
    length, width = BODIES[rng.choice(len(BODIES), p=BODY_SHARES)]
    pace, headway = rng.uniform(0.7, 1.0), rng.uniform(1.1, 1.9)
    motion = Driver(lanes=(lane,), distance=distance, speed=0.0, pace=pace, headway=headway)
    return Actor(name=f"car {number}", length=length, width=width, motion=motion)
