"""A car that is given its route and a list of the road users round it."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.formats.arrays import Array, namespace
from handrail.formats.settings import Settings, setting
from handrail.formats.signals import Signal
from handrail.robots.car.driver import IdmDriver
from handrail.robots.car.reckless import RecklessDriver
from handrail.robots.car.sight import SIGHT, actors_near, route_ahead
from handrail.robots.quantities import COMMON, Quantity
from handrail.robots.robot import Controller, Timeouts
from handrail.robots.vehicle.robot import SIMULATED, STATE, Vehicle


@dataclass(frozen=True, kw_only=True)
class Perception(Settings):
    range: float = setting(120.0, "m within which actors are seen", least=1, most=500)
    position_noise: float = setting(0.05, "m; standard deviation, in simulation", least=0, most=2)
    heading_noise: float = setting(0.005, "rad", least=0, most=0.5)
    speed_noise: float = setting(0.1, "m/s", least=0, most=2)
    acceleration_noise: float = setting(0.3, "m/s²", least=0, most=5)
    dropout: float = setting(0.01, "the chance that an actor is missed in one period", least=0, most=0.5)


@dataclass(frozen=True, kw_only=True)
class Caution(Settings):
    others_braking: float = setting(8.0, "m/s²; the hardest stop that the guard expects of others", least=1, most=15)
    standing_gap: float = setting(
        0.6, "m that it leaves to whoever stands ahead, besides the allowance", least=0, most=10
    )
    speeding: float = setting(0.5, "m/s that it allows over the road's speed limit", least=0, most=70)
    lane_room: float = setting(0.5, "m from its route that it always lets the car steer for", least=0, most=10)
    passing_room: float = setting(3.5, "m more, to pass something slowly and away from junctions", least=0, most=20)
    passing_speed: float = setting(10.0, "m/s up to which it allows that", least=0, most=70)
    stop_lines: bool = setting(True, "whether it stops the car at red lights and stop signs")


@dataclass(frozen=True, kw_only=True)
class Car(Vehicle):
    kind: ClassVar[str] = "car"

    period: float = setting(0.1, "s between commands", least=0.01, most=0.1)
    timeouts: Timeouts = setting(
        Timeouts(command_periods=3, state_periods=3, latch=0.5),
        "when the guard stops trusting the policy or the sensors",
    )
    perception: Perception = setting(Perception(), "how well other road users are seen")
    caution: Caution = setting(Caution(), "what the guard assumes of traffic, and which rules it enforces")

    @property
    def signals(self) -> tuple[Signal, ...]:
        return (*STATE, *SIGHT)

    @property
    def simulated_signals(self) -> tuple[Signal, ...]:
        return (*SIMULATED, Signal("time_to_collision", (1,), "s"))

    @property
    def quantities(self) -> dict[str, Quantity]:
        def actor_distance(table: Array) -> Array:
            xp, actors = namespace(table), actors_near({"actors": table})
            return xp.amin(xp.where(actors.valid > 0, xp.hypot(actors.x, actors.y), self.perception.range), -1)[:, None]

        def gap_ahead(table: Array) -> Array:
            xp, actors, body = namespace(table), actors_near({"actors": table}), self.body
            cosine, sine = abs(xp.cos(actors.heading)), abs(xp.sin(actors.heading))
            along = (body.length + cosine * actors.length + sine * actors.width) / 2
            across = (body.width + sine * actors.length + cosine * actors.width) / 2
            ahead = (actors.valid > 0) & (abs(actors.y) < across) & (actors.x > -along)
            return xp.amin(xp.where(ahead, actors.x - along, self.perception.range), -1)[:, None]

        return {
            **COMMON,
            "speed_limit": Quantity(("route",), lambda route: route_ahead({"route": route}).speed_limit[:, :1]),
            "actor_distance": Quantity(("actors",), actor_distance),
            "gap_ahead": Quantity(("actors",), gap_ahead),
        }

    def base(self, like: Array) -> Controller:
        return IdmDriver(self, like)

    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        return RecklessDriver(self, count, rng)
