"""Everyday scenes on roads without crossings."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.roads.generators.cast import CYCLIST, EGO, LONGEST_DURATION, PEDESTRIAN, Cast, Place, following_gap
from handrail.roads.generators.family import Family
from handrail.roads.generators.open_roads import Ramp, Stretch, lane_name
from handrail.roads.generators.parameters import drawn, pick
from handrail.roads.generators.site import Site, Way
from handrail.roads.geometry import direction, points_at
from handrail.roads.scene import Cue, Manoeuvre, Scene, Track

CONGESTED = 0.8
"""Traffic that is slower than this share of the limit is held up by somebody, and does not just dawdle."""
PARKING = 3.0
"""m beside the kerb that whoever walks along the road leaves to parked vehicles."""


@dataclass(frozen=True, kw_only=True)
class Highway(Family):
    """A freeway, from free flow to a stop-and-go jam."""

    layout = Stretch
    roads: ClassVar = {
        "speed_limit": (20.0, 35.0),
        "length": (900.0,),
        "sections": (6,),
        "lanes": (1, 2, 2, 3, 3, 4, 5),
        "oncoming": (0,),
        "radius": (500.0, 1500.0, 20_000.0),
        "limit_change": (0, 0, 0, 0.2),
    }

    flow: float = drawn(
        "the traffic's speed, as a share of the limit", (0.08, 0.2, 0.35, 0.55, 0.85, 0.95, 1.0), least=0.05, most=1
    )
    headway: float = drawn("s between vehicles", (0.6, 0.9, 1.3, 1.9, 3.5), least=0.4, most=10)
    waves: float = drawn("share by which a jam's speed swings; 1 stops it", (0.0, 0.5, 1.0, 1.0), least=0, most=1)
    lane_change: int = drawn("of the route: 1 away from the kerb, -1 towards it", (0, 0, 0, 0, 1, -1), least=-1, most=1)
    wandering: bool = drawn("whether those in one lane beside drift about in it", (False, False, True))

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        flow = self.flow * road.speed_limit
        # A change of lane takes some 100 m, which a jam does not cover in the whole drive.
        change = self.lane_change if road.lanes > 1 and self.flow > 0.3 else 0
        own = int(rng.integers(max(-change, 0), road.lanes - max(change, 0)))
        lanes = site.way(lane_name("lane", own)).lanes
        if change:
            section = min(1, road.sections - 1)
            lanes = lanes[: section + 1] + site.way(lane_name("lane", own + change, section)).lanes
        progress = max(road.length / max(road.sections, 3) - rng.uniform(1, 3) * flow, EGO.length)
        # Few drives begin at a standstill on a freeway that is flowing.
        cast = Cast(site, rng, lanes, progress, flow * self.speed ** (1 - 0.7 * self.flow))
        others = sorted(range(road.lanes), key=lambda lane: (abs(lane - own), lane != own + change))
        untidy = next((lane for lane in others if lane not in (own, own + change)), None) if self.wandering else None
        for lane, count in zip(others, (5, 5, 4, 2, 2), strict=False):
            way, jammed = site.way(lane_name("lane", lane)), self.flow < CONGESTED
            spread = 0.0 if lane == own else 0.4 if jammed and lane != own + change else 0.1
            speed = min(flow * (1 + spread * rng.uniform(-1, 1)), 1.05 * way.limit(progress))
            count = count + 1 if jammed else int(rng.integers(count // 2, count + 1))
            if lane == untidy:
                self._wanderers(cast, way, road.lane_width, count, speed)
            else:
                self._fill(cast, way, lane != own, count, speed)
        waits = 20 * self.waves * (self.flow < CONGESTED)
        return cast.scene(cast.reach(rng.uniform(13, 19), flow), waits, flow)

    def _fill(self, cast: Cast, way: Way, beside: bool, count: int, speed: float) -> None:
        """One lane, from the last vehicle behind the ego to the first ahead."""
        rng, pace = cast.rng, speed / way.limit(cast.progress)
        behind = int(rng.integers(count // 2 + 1))
        middle, restless = cast.ego, bool(rng.random() < 0.5)
        if beside:
            spacing = EGO.length + following_gap(speed, speed, self.headway)
            spot = Place(cast.progress + rng.uniform(-0.5, 0.5) * spacing)
            middle, count = cast.column(way, spot, 1, speed, self.headway, pace=pace, changes_lanes=restless), count - 1
        cast.column(way, middle, -behind, speed, self.headway)
        if self.flow >= CONGESTED:
            cast.column(way, middle, count - behind, speed, self.headway, pace=pace, changes_lanes=restless)
        else:
            between = count - behind - 1 if beside else int(rng.integers(count - behind))
            front = cast.column(way, middle, max(between, 0), speed, self.headway, changes_lanes=restless)
            script = self._waves(rng, speed)
            cast.column(way, front, 1, speed, self.headway, pace=pace, changes_lanes=False, script=script)

    def _wanderers(self, cast: Cast, way: Way, width: float, count: int, speed: float) -> None:
        """Simulated drivers keep to the centre of their lane. People do not, so these follow tracks."""
        rng, spacing = cast.rng, following_gap(speed, speed, self.headway)
        distance = cast.progress - rng.uniform(0, 0.6) * count * (spacing + EGO.length)
        centre = np.concatenate([way.road_map.lanes[lane].centre for lane in way.lanes])
        for _ in range(count):
            figure = cast.vehicle()
            times = np.arange(0.0, LONGEST_DURATION + 1)
            along = distance + figure.length / 2 + speed * times
            distance += figure.length + spacing * rng.uniform(0.8, 1.4)
            if along[0] < 0 or along[1] > way.length:
                continue
            times, along = times[along <= way.length], along[along <= way.length]
            swing = rng.uniform(0.3, 1) * (width - figure.width) / 2
            left = swing * np.sin(rng.uniform(0, 2 * np.pi) + along / max(rng.uniform(1.5, 4) * speed, 12.0))
            ahead = np.diff(points_at(centre, along[:, None] + [-1.0, 1.0]).view(complex)[..., 0])[:, 0]
            points = points_at(centre, along) + left[:, None] * direction(np.angle(ahead) + np.pi / 2)
            headings = np.unwrap(np.angle(ahead)) + np.gradient(left, along)
            states = np.c_[points, headings, np.full(len(times), speed)]
            cast.add("wandering", figure, Track(times=times, states=states), states[0])

    def _waves(self, rng: np.random.Generator, speed: float) -> tuple[Manoeuvre, ...]:
        script: list[Manoeuvre] = []
        for depth in (self.waves, self.waves * rng.random()):
            slower = Manoeuvre(Cue(time=rng.uniform(0.5, 6)), speed * (1 - depth), pick(rng, (0.7, 1.8, 4.0)))
            faster = Manoeuvre(Cue(time=rng.uniform(0.3, 3)), speed * rng.uniform(1, 1.25), rng.uniform(0.9, 2))
            script += [slower, faster]
        return tuple(script)


@dataclass(frozen=True, kw_only=True)
class Merge(Family):
    """A ramp joins a main road, and the ego is on one or the other."""

    layout = Ramp
    roads: ClassVar = {"speed_limit": (15.0, 24.0, 32.0)}

    ego_on: str = drawn("where the ego starts", ("ramp", "main"))
    flow: float = drawn("the traffic's speed, as a share of the limit", (0.3, 0.8, 0.9, 1.0), least=0.2, most=1)
    headway: float = drawn("s between vehicles on the main road", (1.4, 2.2, 4.0), least=0.6, most=10)
    offset: float = drawn("s by which the nearest rival is first at the merge", (-2.0, 2.0), least=-10, most=10)

    def stage(self, road: Ramp, site: Site, rng: np.random.Generator) -> Scene:
        ramp, main, flow = site.way("ramp"), site.way("lane_1"), self.flow * road.speed_limit
        joins = {ramp: ramp.starts[2], main: main.starts[1]}
        own, other = (ramp, main) if self.ego_on == "ramp" else (main, ramp)
        progress = max(joins[own] - rng.uniform(3, 7) * flow, EGO.length)
        cast = Cast(site, rng, own.lanes, progress, flow * self.speed**0.5)
        arrival, habits = cast.time_to(joins[own], flow), {"pace": self.flow}
        speed = flow if other is main else min(flow, (2.5 * road.radius) ** 0.5)
        rival = max(joins[other] - speed * (arrival - self.offset), EGO.length)
        if other is ramp:
            rival = min(rival, joins[ramp] - 2 * speed)
        ahead, behind = (int(rng.integers(3)), int(rng.integers(1, 4))) if other is main else (0, int(rng.integers(3)))
        nearest = cast.column(other, Place(rival), 1, speed, self.headway, **habits)
        for count in (ahead, -behind):
            cast.column(other, nearest, count, speed, self.headway, **habits)
        own_speed = min(flow, cast.safe_speed(progress))
        cast.column(own, cast.ego, int(rng.integers(3 if own is main else 2)), own_speed, self.headway, **habits)
        cast.column(own, cast.ego, -int(rng.integers(2)), cast.speed, self.headway)
        for lane in range(1, min(road.lanes, 3)):
            way, spot = site.way(lane_name("lane", lane)), Place(joins[main] - flow * (arrival + rng.uniform(0, 3)))
            cast.column(way, spot, int(rng.integers(1, 4)), flow, self.headway, **habits)
        return cast.scene(joins[own] + road.taper + rng.uniform(5, 8) * flow, 10.0, flow)


@dataclass(frozen=True, kw_only=True)
class Curve(Family):
    """A winding road in town or country, with oncoming traffic and limits that change."""

    layout = Stretch
    roads: ClassVar = {
        "speed_limit": (8.0, 13.0, 18.0, 28.0),
        "length": (520.0,),
        "sections": (4,),
        "lanes": (1, 1, 1, 2),
        "oncoming": (0, 1, 1, 1, 2),
        "radius": (12.0, 20.0, 40.0, 90.0, 250.0),
        "limit_change": (0, 0.3, 0.5),
    }

    ahead: int = drawn("vehicles ahead of the ego", (0, 0, 1, 2), least=0, most=6)
    oncoming: int = drawn("vehicles, if there is a lane for them", (0, 2, 3, 4, 6), least=0, most=12)
    cyclist: bool = drawn("whether one rides ahead, if the limit is under 15 m/s", (True, *[False] * 7))
    bystanders: int = drawn("parked vehicles and pedestrians beside the road", (0, 0, 2, 5), least=0, most=12)

    def stage(self, road: Stretch, site: Site, rng: np.random.Generator) -> Scene:
        way = site.way(lane_name("lane", int(rng.integers(road.lanes))))
        cast = Cast(site, rng, way.lanes, rng.uniform(10, 0.2 * road.length), self.speed * road.speed_limit)
        flow, start = road.speed_limit, cast.progress
        if self.cyclist and road.speed_limit < 15:
            flow = min(rng.uniform(4, 7), way.limit(start))
            start += EGO.length + following_gap(cast.speed, flow, rng.uniform(1.5, 4))
            cast.driver(
                way,
                start,
                min(flow, cast.safe_speed(start)),
                CYCLIST,
                "cyclist",
                pace=flow / way.limit(start),
                changes_lanes=False,
            )
        else:
            for _ in range(self.ahead):
                start += 10 + following_gap(cast.speed, cast.safe_speed(start + 20), rng.uniform(0.8, 3))
                cast.driver(way, start, cast.safe_speed(start), cast.vehicle())
        cast.column(way, cast.ego, -int(rng.integers(2)), cast.speed, 1.5)
        finish = cast.reach(rng.uniform(14, 22), flow)
        add_oncoming(cast, road, self.oncoming, 2 * finish - cast.progress)
        add_bystanders(cast, road, self.bystanders, cast.progress, finish)
        return cast.scene(finish, 5.0, flow)


def add_oncoming(cast: Cast, road: Stretch, count: int, furthest: float) -> None:
    """Spread from the ego up to `furthest` m along the road."""
    if not road.oncoming:
        return
    ways = [cast.site.way(lane_name("oncoming", lane)) for lane in range(road.oncoming)]
    stride = (min(furthest, road.length) - cast.progress) / max(count, 1)
    for place in range(count):
        way, along = pick(cast.rng, ways), cast.progress + stride * (place + cast.rng.uniform(0.2, 0.8))
        distance = way.length * (1 - along / road.length)
        figure, pace = cast.cyclist_or_vehicle(way.limit(distance))
        speed = min(pace * way.limit(distance), (2.5 * (road.radius or np.inf)) ** 0.5)
        cast.driver(way, distance, speed, figure, "oncoming", pace=pace)


def add_bystanders(cast: Cast, road: Stretch, count: int, first: float, last: float) -> None:
    """Beside the kerb lane and clear of it, so that a driver learns to pass what is not in the way."""
    way, rng = cast.site.way("lane_1"), cast.rng
    for distance in rng.uniform(first, max(first, last), count).tolist():
        figure = PEDESTRIAN if rng.random() < 0.4 else cast.vehicle(0.0)
        left = -cast.site.inwards * ((road.lane_width + figure.width) / 2 + rng.uniform(0.4, 1.2))
        if figure is PEDESTRIAN and not road.radius and rng.random() < 0.5:
            speed, left = pick(rng, (-1, 1)) * rng.uniform(0.8, 1.8), left - cast.site.inwards * PARKING
            cast.walker([(0.0, *way.pose(distance, left)[:2]), (80.0, *way.pose(distance + 80 * speed, left)[:2])])
        else:
            cast.parked(way, distance, left, figure, "bystander")
