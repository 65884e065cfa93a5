"""The road on which a car's faults are injected. It winds, so a car that is left to itself comes off it."""

from functools import cache

import numpy as np

from handrail.roads.geometry import direction, lane_from_centre, offset
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import route_along, start_on
from handrail.roads.scene import Actor, Driver, Route, Scene, Track

LENGTH, WAVELENGTH, TIGHTEST, LANE, SPEED_LIMIT = 2400.0, 140.0, 70.0, 3.5, 12.0
"""m, and m/s. The road is long enough for the longest scenario."""
START = 20.0
ONCOMING = (70.0, 100.0, 130.0, 160.0, 200.0, 260.0, 320.0)
"""m along the road at which the oncoming cars start."""


@cache
def _road(straight: bool) -> tuple[RoadMap, Route]:
    distances = np.arange(0.0, LENGTH, 2.0)
    headings = (not straight) * WAVELENGTH / (2 * np.pi * TIGHTEST) * -np.cos(2 * np.pi * distances / WAVELENGTH)
    centre = 2.0 * direction(headings).cumsum(0)
    lanes = (
        lane_from_centre("own", centre, LANE, speed_limit=SPEED_LIMIT),
        lane_from_centre("oncoming", offset(centre, LANE)[::-1], LANE, speed_limit=SPEED_LIMIT),
    )
    road_map = RoadMap(name="proving ground", lanes=lanes)
    return road_map, route_along(road_map, [0])


def proving_ground(*actors: Actor, straight: bool = False, oncoming: bool = True, left: float = 0.0) -> Scene:
    """The car starts at the speed limit, `left` m beside its lane's centre."""
    road_map, route = _road(straight)
    start, back = start_on(route, START, SPEED_LIMIT), road_map.lanes[1].length
    x, y = np.array(start[:2]) + left * direction(np.array(start.heading + np.pi / 2))
    others = (
        Actor(name=f"oncoming {number}", motion=Driver(lanes=(1,), distance=back - place, speed=6.0, pace=0.5))
        for number, place in enumerate(ONCOMING if oncoming else ())
    )
    return Scene(
        name="proving ground",
        family="scenario",
        road_map=road_map,
        route=route,
        start=start._replace(x=float(x), y=float(y)),
        finish=route.length - 150,
        duration=240.0,
        actors=(*actors, *others),
    )


def leader(ahead: float) -> Actor:
    """A car that keeps to the limit, with its centre so many m ahead of the start."""
    return Actor(name="leader", motion=Driver(lanes=(0,), distance=START + ahead, speed=SPEED_LIMIT))


def standing_car(ahead: float) -> Actor:
    start = start_on(_road(False)[1], START + ahead, 0.0)
    return Actor(name="standing", motion=Track(times=np.zeros(1), states=np.array([start[:4]]), stays=True))
