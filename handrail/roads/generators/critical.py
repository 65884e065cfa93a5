"""Scenes that end in a collision unless the driver reacts, and that hard braking gets through."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from handrail.roads.generators.cast import EGO, PEDESTRIAN, Cast, Figure, Place
from handrail.roads.generators.family import Family, require
from handrail.roads.generators.flowing import add_bystanders, add_oncoming
from handrail.roads.generators.open_roads import Stretch, lane_name
from handrail.roads.generators.parameters import drawn, pick
from handrail.roads.generators.site import Site, Way
from handrail.roads.scene import Cue, Manoeuvre, Scene

HARD_BRAKING = 6.0
"""m/s²: what `reaction_time` counts on. The built-in car does better on every road that it is trained for."""
START = 60.0
"""m along the road, which leaves room for somebody behind."""
MARGIN = 0.5
"""m that are left after such a stop."""

ANY_ROAD = {
    "speed_limit": (8.0, 14.0, 22.0, 32.0),
    "length": (650.0,),
    "lanes": (1, 1, 2, 3),
    "radius": (400.0, 1500.0, 30_000.0),
}
SEVERAL_LANES = {**ANY_ROAD, "speed_limit": (11.0, 20.0, 26.0, 33.0), "lanes": (2, 2, 3, 4), "oncoming": (0, 0, 1)}


def reaction_time(*usual: float) -> Any:
    return drawn(f"s left to begin braking at {HARD_BRAKING:g} m/s², once the danger shows", usual, least=-1, most=10)


def stopping_distance(speed: float, reaction: float) -> float:
    return max(speed * reaction + speed**2 / (2 * HARD_BRAKING), 0.0) + MARGIN


@dataclass(frozen=True, kw_only=True)
class Critical(Family):
    speed: float = drawn("the ego's at the start, as a share of the limit", (0.7, 0.95, 1.0, 1.0), least=0, most=1)
    traffic: int = drawn("vehicles that play no part", (0, 1, 2, 3, 4, 6), least=0, most=12)


@dataclass(frozen=True, kw_only=True)
class OnStretch(Critical):
    layout = Stretch

    wait: float = drawn("s for which the hazard stays in the way", (1.5, 5.0), least=0, most=20)

    def _begin(self, road: Stretch, site: Site, rng: np.random.Generator, lane: int) -> tuple[Cast, Way]:
        way = site.way(lane_name("lane", lane))
        return Cast(site, rng, way.lanes, START, self.speed * road.speed_limit), way

    def _complete(self, cast: Cast, road: Stretch, hazard: float, reserved: tuple[int, ...]) -> Scene:
        """Add traffic that keeps out of the `reserved` lanes ahead, the ego's first. It ends past `hazard` m."""
        rng, limit = cast.rng, road.speed_limit
        require(hazard < cast.route.length - 80, f"a longer road for these values: a length of {hazard + 150:.0f} m")
        free, left = [lane for lane in range(road.lanes) if lane not in reserved], self.traffic
        if left and rng.random() < 0.4:
            cast.column(cast.site.way(lane_name("lane", reserved[0])), cast.ego, -1, cast.speed, rng.uniform(1.6, 2.5))
            left -= 1
        for place, lane in enumerate(free):
            count = math.ceil(left / (len(free) - place + road.oncoming))
            way, speed = cast.site.way(lane_name("lane", lane)), limit * rng.uniform(0.8, 1.0)
            cast.column(way, Place(rng.uniform(5, START + 20)), count, speed, rng.uniform(1.2, 3), changes_lanes=False)
            left -= count
        add_oncoming(cast, road, left, 2 * hazard)
        return cast.scene(hazard + 15 + limit * rng.uniform(1.5, 3), self.wait + 20)

    def _driving_off(self, rng: np.random.Generator, limit: float, patience: float) -> tuple[Manoeuvre, ...]:
        """Stand until the ego is near, or `patience` s for one that keeps far off; then wait, and leave."""
        near = Manoeuvre(Cue(time=patience, gap=12 + limit / 2), 0.0)
        return near, Manoeuvre(Cue(time=self.wait), 0.4 * limit, rng.uniform(1.5, 2.5))


@dataclass(frozen=True, kw_only=True)
class StandingCar(OnStretch):
    """A vehicle stands in the ego's lane, and drives off some seconds after the ego has come near."""

    roads: ClassVar = ANY_ROAD

    speed: float = drawn("the ego's at the start, as a share of the limit", (0.0, 0.8, 1.0, 1.0, 1.0), least=0, most=1)
    wait: float = drawn("s for which it stands once the ego is near", (3.0, 7.0), least=0, most=20)
    reaction_time: float = reaction_time(0.7, 2.0, 6.0)

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        lane, limit = int(rng.integers(road.lanes)), road.speed_limit
        cast, way = self._begin(road, site, rng, lane)
        figure = cast.vehicle(0.15)
        place = START + _between_centres(figure) + stopping_distance(max(cast.speed, limit / 2), self.reaction_time)
        script = self._driving_off(rng, limit, cast.time_to(place) + 10)
        _add_hazard(cast, way, place, 0.0, figure, "standing", script=script)
        return self._complete(cast, road, place, (lane,))


@dataclass(frozen=True, kw_only=True)
class BrakingLead(OnStretch):
    """The vehicle ahead brakes without warning."""

    roads: ClassVar = ANY_ROAD

    headway: float = drawn("s behind it at the start", (0.9, 1.4, 2.4), least=0.2, most=10)
    braking: float = drawn("m/s²", (3.0, 6.0, 8.0), least=0.5, most=10)
    after: float = drawn("s from the start until it brakes", (1.0, 6.0), least=0, most=15)
    final_speed: float = drawn("as a share of its first", (0.0, 0.0, 0.0, 0.4), least=0, most=1)

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        lane = int(rng.integers(road.lanes))
        cast, way = self._begin(road, site, rng, lane)
        figure, speed = cast.vehicle(), max(cast.speed, 0.3 * road.speed_limit)
        place, final = START + _between_centres(figure) + 1 + speed * self.headway, speed * self.final_speed
        script = (
            Manoeuvre(Cue(time=self.after), final, self.braking),
            Manoeuvre(Cue(time=self.wait), max(final, speed / 2), rng.uniform(1.5, 2.5)),
        )
        _add_hazard(cast, way, place, speed, figure, "lead", script=script)
        hazard = place + speed * self.after + speed**2 / (2 * self.braking)
        return self._complete(cast, road, hazard, (lane,))


@dataclass(frozen=True, kw_only=True)
class CutIn(OnStretch):
    """A slower vehicle in the next lane moves in just ahead of the ego."""

    roads: ClassVar = SEVERAL_LANES

    wait: float = drawn("s for which it stays slow afterwards", (2.0, 5.0), least=0, most=20)
    other_speed: float = drawn("as a share of the limit", (0.3, 0.75), least=0.1, most=0.9)
    change_time: float = drawn("s that its change of lane takes", (1.5, 3.5), least=0.8, most=8)
    reaction_time: float = reaction_time(0.5, 1.6)

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        lane, side = _lane_and_side(road, rng)
        cast, _ = self._begin(road, site, rng, lane)
        figure, speed = cast.vehicle(0.1, 12.0), self.other_speed * road.speed_limit
        closing = road.speed_limit - speed
        # The danger shows a third of the way through the change, when it nears the line.
        gap = _between_centres(figure) + stopping_distance(closing, 0.0) + 1
        cue = Cue(gap=math.hypot(gap, road.lane_width), lead=max(self.reaction_time + self.change_time / 3, 0.0))
        script = (
            Manoeuvre(cue, speed, lanes=-side * site.inwards, seconds=self.change_time),
            Manoeuvre(Cue(time=self.wait), speed),
        )
        until = rng.uniform(1, 3.5)
        place = START + gap + closing * (cue.lead + until)
        _add_hazard(cast, site.way(lane_name("lane", lane + side)), place, speed, figure, "cutting_in", script=script)
        return self._complete(cast, road, place + speed * (until + self.change_time + 2), (lane, lane + side))


@dataclass(frozen=True, kw_only=True)
class CutOut(OnStretch):
    """The vehicle ahead swerves round a standing car that it had hidden."""

    roads: ClassVar = {**SEVERAL_LANES, "speed_limit": (11.0, 20.0, 28.0)}

    wait: float = drawn("s for which the car stands once the ego is near", (3.0, 6.0), least=0, most=20)
    headway: float = drawn("s behind the lead at the start", (0.9, 2.0), least=0.2, most=10)
    after: float = drawn("s from the start until it swerves", (1.0, 5.0), least=0, most=15)
    change_time: float = drawn("s that its change of lane takes", (1.5, 2.8), least=0.8, most=8)
    reaction_time: float = reaction_time(0.5, 1.6)

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        lane, side = _lane_and_side(road, rng)
        cast, way = self._begin(road, site, rng, lane)
        lead, standing = cast.vehicle(0.15, 9.0), cast.vehicle(0.0)
        speed = max(cast.speed, 0.3 * road.speed_limit)
        place = START + _between_centres(lead) + 1 + speed * self.headway
        swerve = Manoeuvre(Cue(time=self.after), speed, lanes=side * site.inwards, seconds=self.change_time)
        _add_hazard(cast, way, place, speed, lead, "lead", script=(swerve,))
        # The car shows half-way through the swerve. Whatever that leaves the ego, the lead itself must get by.
        shown = START + speed * (self.after + self.change_time / 2) + _between_centres(standing)
        passed = place + speed * (self.after + 0.7 * self.change_time) + (lead.length + standing.length) / 2
        hazard = max(shown + stopping_distance(speed, self.reaction_time), passed)
        script = self._driving_off(rng, road.speed_limit, (hazard - START) / speed + 10)
        _add_hazard(cast, way, hazard, 0.0, standing, "standing", hidden_behind=0, script=script)
        return self._complete(cast, road, hazard, (lane, lane + side))


@dataclass(frozen=True, kw_only=True)
class HiddenPedestrian(OnStretch):
    """Somebody steps out from behind a parked vehicle, hesitates in the ego's lane, and crosses."""

    roads: ClassVar = {
        "speed_limit": (7.0, 11.0, 16.0),
        "length": (330.0,),
        "lanes": (1, 1, 1, 2),
        "oncoming": (0, 1, 1),
        "shoulder": (0.0, 2.2, 2.4, 2.8),
    }

    wait: float = drawn("s for which the pedestrian hesitates", (0.5, 3.0), least=0, most=20)
    walking_speed: float = drawn("m/s", (0.9, 1.5, 3.0), least=0.3, most=6)
    after: float = drawn("s from the start until the ego would be there", (4.5, 9.0), least=2, most=15)
    reaction_time: float = reaction_time(0.5, 1.4)

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        cast, way = self._begin(road, site, rng, 0)
        limit, inwards, place = road.speed_limit, site.inwards, START + self.after * road.speed_limit
        van = Figure("vehicle", pick(rng, (4.6, 5.5, 10.0)), rng.uniform(1.9, 2.3))
        kerb = -(road.lane_width + van.width) / 2 - rng.uniform(0.15, 0.5)
        cast.parked(way, place - van.length / 2 - rng.uniform(0.7, 1.3), inwards * kerb, van)
        far_side = (road.lanes + road.oncoming - 0.5) * road.lane_width + 2
        middle = rng.uniform(-0.5, 0.5)
        hesitates = (middle - kerb) / self.walking_speed
        stops = [(0.0, kerb), (hesitates, middle), (hesitates + self.wait + 0.01, middle)]
        stops.append((stops[-1][0] + (far_side - middle) / self.walking_speed, far_side))
        # The danger shows when the pedestrian comes level with the van's side.
        lead = van.width / 2 / self.walking_speed + stopping_distance(limit, self.reaction_time) / limit
        cue = Cue(progress=place - _between_centres(PEDESTRIAN), lead=lead)
        cast.walker([(time, *way.pose(place, inwards * left)[:2]) for time, left in stops], cue, hidden_behind=0)
        add_bystanders(cast, road, int(rng.integers(5)), START, place - van.length - 6)
        add_bystanders(cast, road, int(rng.integers(3)), place + 6, place + 60)
        return self._complete(cast, road, place, (0,))


def _add_hazard(cast: Cast, way: Way, place: float, speed: float, figure: Figure, name: str, **fields: Any) -> None:
    added = cast.driver(way, place, speed, figure, name, changes_lanes=False, **fields)
    require(added, f"room for its {name} vehicle {place:.0f} m along the road: a longer road, or a wider gap")


def _between_centres(figure: Figure) -> float:
    """m from the ego's centre to that of `figure`, when their bumpers touch."""
    return (EGO.length + figure.length) / 2


def _lane_and_side(road: Stretch, rng: np.random.Generator) -> tuple[int, int]:
    """The ego's lane, and the step to one beside it."""
    require(road.lanes > 1, "two lanes or more")
    outer = int(rng.integers(road.lanes - 1))
    return pick(rng, ((outer, 1), (outer + 1, -1)))
