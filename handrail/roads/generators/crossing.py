"""Everyday scenes at junctions and roundabouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.roads.generators import crossroads
from handrail.roads.generators.cast import EGO, SIDEWAYS, Cast, following_gap, stoppable
from handrail.roads.generators.crossroads import AHEAD, ARM, Junction
from handrail.roads.generators.family import Family
from handrail.roads.generators.parameters import drawn, pick
from handrail.roads.generators.site import Site, Way
from handrail.roads.road_map import Rule
from handrail.roads.scene import Scene

QUEUE_SPACING = 7.5
"""m from one waiting car to the next."""


@dataclass(frozen=True, kw_only=True)
class Crossing(Family):
    turn: str = drawn("or another, where that arm is missing", ("left", "straight", "right"))
    approach: float = drawn("m from the ego to the line, or to the queue", (1.0, 20.0, 40.0, 75.0), least=0.5, most=90)
    queue: int = drawn("vehicles ahead of the ego", (0, 0, 0, 1, 1, 2), least=0, most=6)
    traffic: int = drawn("vehicles from the other arms", (1, 2, 3, 4, 5, 6, 8), least=0, most=16)

    def _exit(self, road: Junction | crossroads.Roundabout, rng: np.random.Generator) -> int:
        wanted = road.arm_towards(self.turn)
        return wanted if wanted in road.arms else pick(rng, road.arms[1:])

    def _arrive(self, site: Site, rng: np.random.Generator, way: Way) -> Cast:
        """The ego behind its queue, which stands if the line says so, and perhaps somebody behind the ego."""
        progress = ARM - QUEUE_SPACING * self.queue - self.approach - EGO.length / 2 - 0.5
        speed = self.speed * way.limit(0.0)
        cast = Cast(site, rng, way.lanes, progress, min(speed, stoppable(self.approach)) if self.queue else speed)
        any_turn, rolling = Way(site.road_map, way.lanes[:1]), not _is_held(site, way.lanes[0]) and rng.random() < 0.7
        for place in range(self.queue):
            distance = ARM - QUEUE_SPACING * (place + 0.5) - rolling * self.approach * 0.6 * (place + 1) / self.queue
            taken = way if rng.random() < 0.7 else any_turn
            cast.driver(taken, distance, rolling * min(cast.speed, 5.0), cast.vehicle(0.0), "ahead")
        cast.column(any_turn, cast.ego, -pick(rng, (0, 0, 1, 2)), cast.speed, 1.5)
        return cast


@dataclass(frozen=True, kw_only=True)
class SignedJunction(Crossing):
    """Three or four arms, on the priority road or facing a give-way or stop sign."""

    layout = Junction

    def stage(self, road: Junction, site: Site, rng: np.random.Generator) -> Scene:
        to = self._exit(road, rng)
        own = pick(rng, [lane for lane in range(road.lanes) if to in road.turns(0, lane)] or [0])
        way = site.way(*road.names(0, own, to))
        cast = self._arrive(site, rng, way)
        lanes = [(arm, lane) for arm in road.arms for lane in range(road.lanes_of(arm)) if (arm, lane) != (0, own)]
        arrival = cast.time_to(ARM) + 2 * self.queue
        for (arm, lane), count in zip(lanes, _shared(rng, self.traffic, len(lanes)), strict=True):
            turns = road.turns(arm, lane)
            turns += [(arm + AHEAD) % 4] * ((arm + AHEAD) % 4 in turns)
            ways = [site.way(*road.names(arm, lane, pick(rng, turns))) for _ in range(count)]
            add_arrivals(cast, ways, arrival)
        if rng.random() < 0.3:
            figure, pace = cast.cyclist_or_vehicle(road.speed_limit)
            cast.driver(way, way.starts[2] + rng.uniform(10, 40), 0.6 * pace * road.speed_limit, figure, pace=pace)
        # A queue, or a turn across traffic, may take a second green.
        waits = 15 + 3 * self.queue + (2 * road.red if road.control == "lights" else 0.0)
        return cast.scene(_finish(cast, way), waits)


@dataclass(frozen=True, kw_only=True)
class SignalledJunction(SignedJunction):
    """Traffic lights at any point of their cycle, with queues."""

    roads: ClassVar = {"control": ("lights",), "lanes": (1, 1, 2, 2, 3), "cross_lanes": (1, 1, 2)}

    queue: int = drawn("vehicles ahead of the ego", (0, 0, 0, 1, 2, 3, 4), least=0, most=6)
    traffic: int = drawn("vehicles from the other arms and lanes", (2, 4, 6, 8, 11), least=0, most=16)


@dataclass(frozen=True, kw_only=True)
class Roundabout(Crossing):
    """One lane round an island; whoever enters gives way."""

    layout = crossroads.Roundabout
    roads: ClassVar = {"speed_limit": (8.0, 14.0)}

    traffic: int = drawn("vehicles from the other arms", (1, 2, 3, 4, 6), least=0, most=16)
    circulating: int = drawn("vehicles on the ring at the start", (0, 1, 2, 3), least=0, most=6)

    def stage(self, road: crossroads.Roundabout, site: Site, rng: np.random.Generator) -> Scene:
        way = site.way(*road.names(0, self._exit(road, rng)))
        cast, others = self._arrive(site, rng, way), road.arms[1:]
        speed = min(road.speed_limit, 0.85 * (SIDEWAYS * road.radius) ** 0.5)
        if self.circulating:
            ring, begin = site.way(*road.names(others[0], others[0])[2:]), rng.random()
            for place in range(self.circulating):
                distance = (place + begin) / max(self.circulating, 3) * 0.7 * ring.starts[-2]
                cast.driver(ring, distance, speed, cast.vehicle(0.0), "circulating")
        for arm, count in zip(others, _shared(rng, self.traffic, len(others)), strict=True):
            ways = [site.way(*road.names(arm, pick(rng, road.arms))) for _ in range(count)]
            # They are early by the time that they take round the ring to the ego's entry.
            add_arrivals(cast, ways, cast.time_to(ARM) - (4 - arm) * 1.2 * road.radius / speed)
        return cast.scene(_finish(cast, way), 15 + 3 * self.queue)


def add_arrivals(cast: Cast, ways: Sequence[Way], arrival: float) -> None:
    """One driver for each of `ways`, which begin on the same lane. They reach its end round `arrival` s."""
    if not ways:
        return
    rng, limit, held = cast.rng, ways[0].limit(0.0), _is_held(cast.site, ways[0].lanes[0])
    times = np.sort(rng.uniform(max(arrival - 4, 0.0), max(arrival, 0.0) + 3 + len(ways), len(ways)))
    tail, last_speed = -np.inf, 0.0
    for way, time in zip(ways, times.tolist(), strict=True):
        figure, pace = cast.cyclist_or_vehicle(limit)
        # Whoever must stop is there earlier, and waiting.
        nose = min(pace * limit * time * (rng.random() ** 2 if held else 1.0), ARM - 20 * len(ways)) + 1.5
        speed = min(pace * limit, stoppable(nose - 1.5 + (0.0 if held else 4.0)))
        nose = max(nose, tail + following_gap(speed, last_speed, rng.uniform(0.9, 1.6)))
        cast.driver(way, ARM - nose - figure.length / 2, speed, figure, pace=pace, changes_lanes=False)
        tail, last_speed = nose + figure.length, speed


def _is_held(site: Site, lane: int) -> bool:
    """Whether traffic on this lane must stop at its end, at the start of the scene."""
    road_map = site.road_map
    rules = [
        line.rule if line.light is None else road_map.lights[line.light].colour(0.0)
        for line in road_map.stop_lines
        if line.lane == lane
    ]
    return any(rule not in (Rule.GREEN, Rule.GIVE_WAY) for rule in rules)


def _shared(rng: np.random.Generator, count: int, lanes: int) -> list[int]:
    return np.bincount(rng.integers(lanes, size=count), minlength=lanes).tolist()


def _finish(cast: Cast, way: Way) -> float:
    return max(way.starts[-1] + cast.rng.uniform(20, 45), cast.reach(12.0))
