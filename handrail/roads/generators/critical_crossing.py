"""Critical scenes at junctions. The other party follows a track, and so makes no room for the ego."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.generators.cast import EGO, Cast, Figure
from handrail.roads.generators.critical import Critical
from handrail.roads.generators.crossing import add_arrivals
from handrail.roads.generators.crossroads import AHEAD, ARM, FAR, Junction
from handrail.roads.generators.family import require
from handrail.roads.generators.parameters import drawn, pick
from handrail.roads.generators.site import Site, Way
from handrail.roads.geometry import project
from handrail.roads.scene import Cue, Scene, Track

LONG_GREEN = {"without": ("none",), "green": (100.0,), "elapsed": (0.0,), "lanes": (1, 1, 2)}
LAUNCH, RUN_UP = 4.0, 2.2
"""The m/s² at which the runner sets off, and the s at full speed before it meets the ego."""


@dataclass(frozen=True, kw_only=True)
class RedLightRunner(Critical):
    """The ego has green, and a vehicle from the side does not stop for red."""

    layout = Junction
    roads: ClassVar = {**LONG_GREEN, "control": ("lights",), "speed_limit": (8.0, 12.0, 16.0)}

    side: str = drawn("from which it comes", ("left", "right"))
    other_speed: float = drawn("m/s", (7.0, 15.0), least=3, most=22)
    offset: float = drawn("s by which it is first at the crossing point", (-0.2, 0.2), least=-3, most=3)

    def stage(self, road: Junction, site: Site, rng: np.random.Generator) -> Scene:
        require(road.without == "none", "all four arms")
        arm, speed, launch = road.arm_towards(self.side), self.other_speed, self.other_speed / LAUNCH
        way = site.way(*road.names(0, int(rng.integers(road.lanes)), AHEAD))
        across = site.way(*road.names(arm, int(rng.integers(road.lanes_of(arm))), (arm + AHEAD) % 4))
        lead = launch + RUN_UP + self.offset
        own_meeting, meeting = _crossing_point(site.route(way.lanes).points, across)
        progress = max(own_meeting - road.speed_limit * (lead + rng.uniform(1, 3)), EGO.length)
        cast = Cast(site, rng, way.lanes, progress, self.speed * road.speed_limit)
        times = np.r_[np.linspace(0, launch, 9), launch + RUN_UP + (across.length - meeting) / speed]
        speeds = np.minimum(LAUNCH * times, speed)
        distances = meeting - speed * (launch / 2 + RUN_UP) + speeds * (times - speeds / (2 * LAUNCH))
        _add_track(
            cast,
            "runner",
            cast.vehicle(0.05),
            across,
            times,
            distances,
            speeds,
            Cue(progress=own_meeting, lead=lead),
        )
        _add_waiting(cast, road, [(arm + AHEAD) % 4], self.traffic)
        cast.column(way, cast.ego, -pick(rng, (0, 0, 1)), cast.speed, 2.0)
        return cast.scene(way.starts[2] + rng.uniform(30, 60), 10.0)


@dataclass(frozen=True, kw_only=True)
class UnprotectedLeft(Critical):
    """The ego turns across a stream of oncoming traffic: to the right, where traffic keeps left."""

    layout = Junction
    roads: ClassVar = {**LONG_GREEN, "control": ("lights", "priority"), "speed_limit": (9.0, 13.0, 18.0)}

    approach: float = drawn("m from the ego to the line", (25.0, 70.0), least=10, most=120)
    stream: int = drawn("oncoming vehicles", (2, 3, 4, 5), least=1, most=10)
    headway: float = drawn("s between them", (1.3, 2.0, 3.5), least=0.8, most=10)
    other_speed: float = drawn("theirs, as a share of the limit", (0.75, 1.15), least=0.3, most=1.5)
    offset: float = drawn("s by which the first is at the crossing point before the ego", (-0.5, 1.0), least=-5, most=5)

    def stage(self, road: Junction, site: Site, rng: np.random.Generator) -> Scene:
        require(road.without == "none", "all four arms")
        way, speed = site.way(*road.names(0, road.lanes - 1, FAR)), self.other_speed * road.speed_limit
        cast = Cast(site, rng, way.lanes, ARM - self.approach, self.speed * road.speed_limit)
        oncoming = [site.way(*road.names(AHEAD, lane, 0)) for lane in range(road.lanes)]
        meetings = [_crossing_point(cast.route.points, other) for other in oncoming]
        late = -self.offset
        for _ in range(self.stream):
            lane, figure = int(rng.integers(road.lanes)), cast.vehicle(0.08)
            other, (own_meeting, meeting) = oncoming[lane], meetings[lane]
            enters = cast.time_to(own_meeting) + late - meeting / speed
            times = np.array([max(enters, 0.0), enters + other.length / speed])
            _add_track(cast, "oncoming", figure, other, times, speed * (times - enters), np.full(2, speed))
            late += max(self.headway * rng.uniform(0.8, 1.2), 12 / speed)
        _add_waiting(cast, road, [1, 3], self.traffic if road.control == "lights" else 0)
        cast.column(way, cast.ego, -pick(rng, (0, 0, 1)), cast.speed, 2.0)
        return cast.scene(way.starts[2] + rng.uniform(25, 50), late + 10)


def _crossing_point(route: Array, other: Way) -> tuple[float, float]:
    """m along a route that begins with an arm, and m along the straight way `other`, at which they cross."""
    ends = np.array([other.pose(distance)[:2] for distance in (0.0, other.length)])
    along, left = project(ends, route[int(ARM) :])
    nearest = int(abs(left).argmin())
    return float(int(ARM) + nearest), float(along[nearest])


def _add_track(
    cast: Cast,
    name: str,
    figure: Figure,
    way: Way,
    times: Array,
    distances: Array,
    speeds: Array,
    cue: Cue | None = None,
) -> None:
    states = np.array([(*way.pose(distance), speed) for distance, speed in zip(distances, speeds, strict=True)])
    states[:, 2] = np.unwrap(states[:, 2])
    cast.add(name, figure, Track(times=times, states=states, cue=cue), states[0])


def _add_waiting(cast: Cast, road: Junction, arms: list[int], count: int) -> None:
    """Drivers who stand at their red light, or come up to it."""
    for place, arm in enumerate(arms):
        way = cast.site.way(*road.names(arm, 0, (arm + AHEAD) % 4))
        add_arrivals(cast, [way] * ((count + place) // len(arms)), 0.0)
