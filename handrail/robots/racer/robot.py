"""A racing car with a lidar, and no map."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.formats.arrays import Array, namespace
from handrail.formats.errors import UserError
from handrail.formats.settings import Range, setting
from handrail.formats.signals import Signal
from handrail.robots.racer.gap_follower import WARY, GapFollower
from handrail.robots.racer.lidar import Lidar
from handrail.robots.racer.reckless import RecklessRacer
from handrail.robots.robot import Controller, Timeouts
from handrail.robots.vehicle.description import GRAVITY, Limits, Noise, Randomisation
from handrail.robots.vehicle.excitation import Shaker
from handrail.robots.vehicle.robot import STATE, Vehicle


@dataclass(frozen=True, kw_only=True)
class Racer(Vehicle):
    """The defaults suit a 1:10 car on a hard floor."""

    kind: ClassVar[str] = "racer"

    period: float = setting(0.05, "s between commands", least=0.01, most=0.1)
    timeouts: Timeouts = setting(
        Timeouts(command_periods=3, state_periods=3, latch=0.5, hand_over=0.2),
        "when the guard stops trusting the policy or the sensors",
    )
    limits: Limits = setting(
        Limits(speed=8.0, acceleration=6.0, braking=9.5, comfortable_braking=4.0, allowance=0.06),
        "what the guard allows a policy",
    )
    randomisation: Randomisation = setting(
        Randomisation(steering_lag=Range(0.03, 0.08), drive_lag=Range(0.03, 0.1), delay=Range(0.0, 0.05)),
        "[low, high], drawn for each episode; the guard plans for the worst of each",
    )
    noise: Noise = setting(
        Noise(position=0.01, heading=0.005, yaw_rate=0.02, steering_angle=0.003),
        "standard deviation of each simulated measurement",
    )
    lidar: Lidar = setting(Lidar(), "the scan that the policy and the guard see; a driver thins a denser one to it")

    def __post_init__(self) -> None:
        super().__post_init__()
        if abs(self.lidar.offset) > self.body.length / 2:
            raise UserError(f"lidar.offset must lie on the body, so within ±{self.body.length / 2:g} m")

    @property
    def signals(self) -> tuple[Signal, ...]:
        return (*STATE, Signal("scan", (self.lidar.beams,), "m", "lidar"))

    def useful_lock(self, speed: Array) -> Array:
        """rad at which a steady turn takes all the grip of the best road. More would only start a slide."""
        body = self.body
        turning = body.wheelbase * self.randomisation.friction.high / (speed * speed).clip(0.01, None)
        return namespace(speed).arctan(GRAVITY * (turning + body.understeer)).clip(None, body.steering)

    def most_acceleration(self, speed: Array) -> Array:
        """m/s² that bring the car to its speed limit, slowly enough for its lags. Past the limit it is negative."""
        response = self.longest_delay + self.randomisation.drive_lag.high + 2 * self.period
        return ((self.limits.speed - speed) / response).clip(-self.limits.braking, self.limits.acceleration)

    def limited(self, speed: Array, acceleration: Array, steering: Array) -> Array:
        """The command (batch, 2) within `most_acceleration`, the hardest braking and `useful_lock`."""
        xp, lock = namespace(speed), self.useful_lock(speed)
        acceleration = xp.minimum(acceleration, self.most_acceleration(speed)).clip(-self.limits.braking, None)
        return xp.concatenate([acceleration, xp.minimum(xp.maximum(steering, -lock), lock)], -1)

    def base(self, like: Array) -> Controller:
        return GapFollower(self, like)

    def excitation(self, like: Array) -> Controller:
        return Shaker(self, GapFollower(self, like, WARY), like)

    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        return RecklessRacer(self, count, rng)
