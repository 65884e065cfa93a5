"""Short drives towards a crossroads, past three landmarks: for a car that is told in words what to do."""

from typing import NamedTuple

import numpy as np

from handrail.roads.generators.crossroads import ARM, Junction
from handrail.roads.routing import route_along, start_on
from handrail.roads.scene import Actor, Scene, Track

LANDMARKS = ("hut", "sign", "tree")
PLACES, SCATTER, VERGE = (14.0, 28.0, 42.0), 2.0, 2.0
"""m before the junction, in any order; the most m by which each is off; and m from the kerb."""
SPEED_LIMIT, SHORT_OF = 6.0, 6.0
"""m/s, and the m before a landmark at which the car's centre should stop."""
BEYOND, CHANGE = 8.0, 48.0
"""m after the junction, and after the start of a change of lane, at which a drive is complete."""
WAYS = {
    ("turn", "left"): ("west_in_1", "west_north_1", "north_out_2"),
    ("turn", "right"): ("west_in_1", "west_south_1", "south_out_1"),
    ("change", "left"): ("west_in_2", "west_in_3", "west_east_3", "east_out_3"),
    ("change", "right"): ("west_in_2", "west_in_1", "west_east_1", "east_out_1"),
}


class Errand(NamedTuple):
    scene: Scene
    goal: float
    """m along the route at which it is complete."""


def errand(verb: str, thing: str, seconds: float, rng: np.random.Generator) -> Errand:
    """`turn` or `change` to a side, go `straight`, or `stop` at a landmark.

    The start never tells the side: turns and stops begin on a road of one lane, and changes in the middle of three.
    """
    wide = rng.random() < 0.5 if verb == "straight" else verb == "change"
    width, heading = rng.uniform(3.2, 3.8), rng.uniform(-np.pi, np.pi)
    layout = Junction(lanes=3 if wide else 1, cross_lanes=2, speed_limit=SPEED_LIMIT, lane_width=width, heading=heading)
    site, lane = layout.build(rng), 2 if wide else 1
    names = WAYS.get((verb, thing), (f"west_in_{lane}", f"west_east_{lane}", f"east_out_{lane}"))
    before = rng.uniform(25 if verb in ("turn", "straight") else 58, 66)
    route = route_along(site.road_map, [site.places[name] for name in names], ARM - before - 1, 40.0)

    places = dict(zip(LANDMARKS, rng.permutation(PLACES) + rng.uniform(-SCATTER, SCATTER, 3), strict=True))
    kerb, actors = site.way("west_in_1"), []
    for name, place in places.items():
        state = np.array([[*kerb.pose(ARM - place, -width / 2 - VERGE), 0.0]])
        motion = Track(times=np.zeros(1), states=state, stays=True)
        actors.append(Actor(name=name, kind="object", length=2.0, width=2.0, motion=motion))

    on = start_on(route, 1.0, rng.uniform(0.5, 1) * SPEED_LIMIT)
    aside, turned = rng.uniform(-0.6, 0.6), rng.uniform(-0.08, 0.08)
    start = on._replace(x=on.x - aside * np.sin(heading), y=on.y + aside * np.cos(heading), heading=on.heading + turned)
    finish = CHANGE if verb == "change" else route.length - 40.0 + BEYOND
    scene = Scene(
        name=f"{verb}-{thing}",
        family="errand",
        road_map=site.road_map,
        route=route,
        start=start,
        finish=finish,
        duration=seconds,
        actors=tuple(actors),
    )
    return Errand(scene, 1 + before - places[thing] - SHORT_OF if verb == "stop" else finish)
