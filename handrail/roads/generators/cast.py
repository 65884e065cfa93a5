"""Putting the ego and everybody else on a site, so that nobody overlaps and everybody can stop in time."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.generators.parameters import pick
from handrail.roads.generators.site import Site, Way
from handrail.roads.generators.walks import track_through
from handrail.roads.road_map import Rule
from handrail.roads.routing import start_on
from handrail.roads.scene import ROUTE_SPACING, Actor, Cue, Driver, Kind, Scene, Track

MOST_ACTORS = 24
RUN_OUT = 60.0
"""m of route that are left after the finish."""
LONGEST_DURATION = 75.0
SIDEWAYS, SLOWING, SPEEDING_UP = 2.5, 2.5, 1.5
"""m/s² of a competent driver: in a bend, on the way to one or to a stop, and after it."""


class Figure(NamedTuple):
    kind: Kind
    length: float
    width: float


class Place(NamedTuple):
    """Somebody in a lane, from whom a column goes on. Without a `length`, a free spot for the column's first."""

    distance: float
    speed: float = 0.0
    length: float | None = None


EGO = Figure("vehicle", 4.5, 1.8)
PEDESTRIAN, CYCLIST = Figure("pedestrian", 0.6, 0.6), Figure("cyclist", 1.8, 0.7)


def stoppable(distance: float) -> float:
    """The most speed from which a competent driver stops within `distance` m."""
    return math.sqrt(2 * SLOWING * max(distance, 0.0))


class Cast:
    """One scene in the making. The ego starts at `progress` m along `lanes`, at `speed` or what is safe there."""

    def __init__(
        self, site: Site, rng: np.random.Generator, lanes: tuple[int, ...], progress: float, speed: float
    ) -> None:
        self.site, self.rng, self.route, self.progress = site, rng, site.route(lanes), progress
        self.actors: list[Actor] = []
        self._cruise = np.minimum(self.route.speed_limits, np.sqrt(SIDEWAYS / (abs(self.route.curvatures) + 1e-6)))
        # A long vehicle is one stiff box, which would sweep the lanes beside it in a tight turn.
        self._longest = 10.0 if site.road_map.stop_lines or abs(self.route.curvatures).max() > 0.01 else 16.0
        self.speed = min(speed, self.safe_speed(progress))
        self.ego = Place(progress, self.speed, EGO.length)
        x, y, heading, *_ = self._start = start_on(self.route, progress, self.speed)
        # The error in heading is one in sideways speed, or a fast start would leave its lane at once.
        aside, askew = rng.uniform(-0.25, 0.25), rng.uniform(-1, 1) * min(0.04, 0.25 / max(self.speed, 1.0))
        x, y = x - aside * math.sin(heading), y + aside * math.cos(heading)
        self._start = self._start._replace(x=x, y=y, heading=heading + askew)
        self._boxes = [(complex(x, y), cmath.exp(-1j * heading), EGO)]

    def safe_speed(self, progress: float) -> float:
        """The most at which the limits, bends and stop lines ahead on the route can still be met."""
        cruise = self._cruise[min(int(progress / ROUTE_SPACING), len(self._cruise) - 1) :]
        speed = math.sqrt((cruise**2 + 2 * SLOWING * ROUTE_SPACING * np.arange(len(cruise))).min())
        for distance, line in self.route.stop_lines:
            light = None if line.light is None else self.site.road_map.lights[line.light]
            if distance > progress and (light is None or light.colour(0.0) != Rule.GREEN):
                speed = min(speed, stoppable(distance - progress - EGO.length))
        return speed

    def times(self, flow: float = math.inf) -> Array:
        """The s in which a competent driver, never faster than `flow`, reaches each point of the route ahead."""
        squared = np.minimum(self._cruise[int(self.progress / ROUTE_SPACING) :], flow) ** 2
        squared[0] = min(squared[0], max(self.speed, 1.0) ** 2)
        along = 2 * ROUTE_SPACING * np.arange(len(squared))
        faster = np.minimum.accumulate(squared - SPEEDING_UP * along) + SPEEDING_UP * along
        slower = np.minimum.accumulate((squared + SLOWING * along)[::-1])[::-1] - SLOWING * along
        return (ROUTE_SPACING / np.sqrt(np.minimum(faster, slower))).cumsum()

    def time_to(self, progress: float, flow: float = math.inf) -> float:
        times = self.times(flow)
        return float(times[min(max(int((progress - self.progress) / ROUTE_SPACING), 0), len(times) - 1)])

    def reach(self, seconds: float, flow: float = math.inf) -> float:
        """m along the route at which a competent driver is after `seconds`."""
        return self.progress + ROUTE_SPACING * int(self.times(flow).searchsorted(seconds))

    def vehicle(self, lorries: float = 0.1, longest: float = math.inf) -> Figure:
        """A car, a van or a motorcycle, or with the chance `lorries` a lorry or a bus."""
        chance, size = self.rng.random(2).tolist()
        if chance < lorries:
            return Figure("vehicle", 7 + size**2 * (min(longest, self._longest) - 7), 2.3 + 0.25 * size)
        if chance > 0.97:
            return Figure("vehicle", 2.2, 0.8)
        return Figure("vehicle", 3.7 + 2.1 * size**1.5, 1.6 + 0.5 * size)

    def add(
        self, name: str, figure: Figure, motion: Track | Driver, pose: Any, hidden_behind: int | None = None
    ) -> bool:
        """Whether there was room for it at `pose` (x, y, heading)."""
        centre, unturn = complex(pose[0], pose[1]), cmath.exp(-1j * pose[2])
        present = isinstance(motion, Driver) or motion.times[0] <= 0
        if len(self.actors) == MOST_ACTORS or (present and not self._has_room(centre, unturn, figure)):
            return False
        if present:
            self._boxes.append((centre, unturn, figure))
        name = f"{name}_{len(self.actors) + 1}"
        self.actors.append(Actor(name=name, **figure._asdict(), motion=motion, hidden_behind=hidden_behind))
        return True

    def driver(
        self,
        way: Way,
        distance: float,
        speed: float,
        figure: Figure,
        name: str = "traffic",
        hidden_behind: int | None = None,
        **habits: Any,
    ) -> bool:
        """Somebody `distance` m along `way`, with `Driver`'s fields as `habits`. Whether there was room."""
        if not 0 <= distance < way.length:
            return False
        lanes, along = way.locate(distance)
        habits = {"pace": self.rng.uniform(0.85, 1.1), "headway": self.rng.uniform(0.9, 1.8), **habits}
        motion = Driver(lanes=lanes, distance=along, speed=speed, **habits)
        return self.add(name, figure, motion, way.pose(distance), hidden_behind)

    def parked(self, way: Way, distance: float, left: float, figure: Figure, name: str = "parked") -> bool:
        pose = way.pose(distance, left)
        return self.add(name, figure, Track(times=np.zeros(1), states=np.array([[*pose, 0.0]]), stays=True), pose)

    def walker(
        self, stops: Sequence[tuple[float, float, float]], cue: Cue | None = None, hidden_behind: int | None = None
    ) -> bool:
        """A pedestrian who walks straight between `stops` (time, x, y)."""
        track = track_through(np.array(stops), cue)
        return self.add("pedestrian", PEDESTRIAN, track, track.states[0], hidden_behind)

    def column(self, way: Way, last: Place, count: int, speed: float, headway: float, **habits: Any) -> Place:
        """`count` drivers ahead of `last`, or behind it if `count` is negative. Returns the furthest."""
        for _ in range(abs(count)):
            figure, own = self.vehicle(), speed * self.rng.uniform(0.94, 1.03)
            kept = headway * self.rng.uniform(0.8, 1.4)
            gap = following_gap(last.speed, own, kept) if count > 0 else following_gap(own, last.speed, kept)
            step = 0.0 if last.length is None else math.copysign((last.length + figure.length) / 2 + gap, count)
            last = Place(last.distance + step, own, figure.length)
            self.driver(way, last.distance, own, figure, **{"headway": min(max(kept, 0.6), 2.0), **habits})
        return last

    def cyclist_or_vehicle(self, limit: float) -> tuple[Figure, float]:
        """Somebody in a town's traffic, and their pace."""
        if limit < 15 and self.rng.random() < 0.06:
            return CYCLIST, min(self.rng.uniform(4, 7) / limit, 1.0)
        return self.vehicle(0.07), pick(self.rng, (0.7, 0.95, 1.1))

    def scene(self, finish: float, waits: float = 0.0, flow: float = math.inf) -> Scene:
        """`waits` are the s for which a competent driver may be held up, and `flow` the speed of the traffic."""
        finish = min(finish, self.route.length - RUN_OUT)
        return Scene(
            name="",
            family="",
            road_map=self.site.road_map,
            route=self.route,
            start=self._start,
            finish=finish,
            duration=min(max(2.5 * self.time_to(finish, flow) + waits, 30.0), LONGEST_DURATION),
            actors=tuple(self.actors),
        )

    def _has_room(self, centre: complex, unturn: complex, figure: Figure) -> bool:
        """Whether one of each other box's own axes separates the two, with a little to spare."""
        for other_centre, other_unturn, other in self._boxes:
            apart, askew = (centre - other_centre) * other_unturn, other_unturn / unturn
            cos, sin = abs(askew.real), abs(askew.imag)
            along = (other.length + figure.length * cos + figure.width * sin) / 2 + 0.3
            across = (other.width + figure.length * sin + figure.width * cos) / 2 + 0.1
            if abs(apart.real) < along and abs(apart.imag) < across:
                return False
        return True


def following_gap(rear_speed: float, front_speed: float, headway: float) -> float:
    """m between bumpers: `headway` s, and room to shed any difference in speed."""
    return 2 + rear_speed * headway + max(rear_speed - front_speed, 0.0) ** 2 / (2 * SLOWING)
