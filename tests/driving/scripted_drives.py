"""Drives that follow a script on one straight road, so that what a referee must find can be worked out by hand.

The road runs east from x = -50 to 450. The route is y = 0 from x = 0 on; y = 3.5 is an oncoming lane, y = -3.5 a second
one of its own. So the drivable area is |y| <= 5.25. The ego is 4 m by 2 m, and the limit is 15 m/s.
"""

import numpy as np

from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.driving.referee import judge
from handrail.roads.drive import Drive
from handrail.roads.geometry import lane_from_centre
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import route_along, start_on
from handrail.roads.scene import Scene

PERIOD = 0.1
SIZES = {"vehicle": (4.0, 2.0), "cyclist": (2.0, 0.6), "pedestrian": (0.5, 0.5), "object": (0.5, 0.5)}


def road(junction=False, **fields):
    def lane(name, y, ends, **more):
        return lane_from_centre(name, np.array([[x, y] for x in ends]), 3.5, speed_limit=15.0, **more)

    lanes = (
        lane("own", 0.0, (-50.0, 450.0), right_neighbour=1, in_junction=junction),
        lane("right", -3.5, (-50.0, 450.0), left_neighbour=0),
        lane("oncoming", 3.5, (450.0, -50.0)),
    )
    return RoadMap(name="straight", lanes=lanes, **fields)


ROAD = road()


def times(seconds):
    return PERIOD * np.arange(round(seconds / PERIOD) + 1)


def steady(seconds, speed, x=0.0, y=0.0, heading=0.0):
    """(rows, 4) x, y, heading, speed."""
    run = speed * times(seconds)
    return np.column_stack([x + run * np.cos(heading), y + run * np.sin(heading), 0 * run + heading, 0 * run + speed])


def at_speeds(speeds):
    x = np.append(0.0, (speeds[1:] + speeds[:-1]).cumsum() * PERIOD / 2)
    return np.column_stack([x, 0 * x, 0 * x, speeds])


def drive(ego, *others, kinds=None, road_map=ROAD, finish=100.0, duration=None, recorded=False, cast=(), **fields):
    route, kinds = route_along(road_map, [0], 50.0), kinds or ("vehicle",) * len(others)
    scene = Scene(
        name="scripted",
        family="test",
        road_map=road_map,
        route=route,
        start=start_on(route, 0.0, ego[0, 3]),
        finish=finish,
        duration=duration or (len(ego) - 1) * PERIOD,
        actors=cast,
        recorded=recorded,
    )
    actors = np.ones((len(ego), len(others), 5))
    for column, states in enumerate(others):
        actors[:, column, 1:] = states
    sizes = np.array([SIZES[kind] for kind in kinds]).reshape(-1, 2)
    return Drive(
        scene=scene,
        period=PERIOD,
        size=(4.0, 2.0),
        ego=ego,
        actors=actors,
        actor_sizes=sizes,
        actor_kinds=kinds,
        **fields,
    )


def marks(driven, reference=100.0, version="2.0", number=0):
    return Marks(
        name="scripted",
        family="test",
        number=number,
        repetition=0,
        verdict=judge(driven),
        reference=reference,
        version=version,
    )


def kinds_of(events):
    return [event.kind for event in events]
