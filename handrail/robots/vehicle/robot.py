"""A vehicle's own state and its command."""

from abc import ABC
from dataclasses import dataclass

import numpy as np

from handrail.formats.arrays import Array, namespace
from handrail.formats.settings import setting
from handrail.formats.signals import QUATERNION, Signal, Signals
from handrail.robots.robot import CommandRange, Controller, Robot
from handrail.robots.vehicle.description import Body, Limits, Noise, Randomisation
from handrail.robots.vehicle.excitation import Shaker

STATE = (
    Signal("position", (3,), "m", "world"),
    Signal("orientation", (4,), QUATERNION, "world"),
    Signal("speed", (1,), "m/s", "body"),
    Signal("yaw_rate", (1,), "rad/s", "body"),
    Signal("steering_angle", (1,), "rad", "body"),
)
COMMANDS = (Signal("acceleration", (1,), "m/s^2", "body"), Signal("steering", (1,), "rad", "body"))
"""A negative acceleration brakes and holds; it never reverses. Steering is the front wheels' angle, positive left."""
OPTIONAL = (
    Signal("battery", (1,), "share of a full charge"),
    Signal("temperature", (1,), "°C"),
    Signal("second_position", (3,), "m", "world"),
)
SIMULATED = (
    Signal("clearance", (1,), "m"),
    Signal("forward_acceleration", (1,), "m/s^2", "body"),
    Signal("lateral_acceleration", (1,), "m/s^2", "body"),
)


@dataclass(frozen=True, kw_only=True)
class Vehicle(Robot, ABC):
    control: str = setting("acceleration", "acceleration, with a steering angle", choices=("acceleration",))
    body: Body = setting(doc="the nominal vehicle")
    limits: Limits = setting(Limits(), "what the guard allows a policy")
    randomisation: Randomisation = setting(
        Randomisation(), "[low, high], drawn for each episode; the guard plans for the worst of each"
    )
    noise: Noise = setting(Noise(), "standard deviation of each simulated measurement")

    @property
    def optional_signals(self) -> tuple[Signal, ...]:
        return OPTIONAL

    @property
    def simulated_signals(self) -> tuple[Signal, ...]:
        return SIMULATED

    @property
    def commands(self) -> tuple[Signal, ...]:
        return COMMANDS

    @property
    def command_range(self) -> CommandRange:
        steering = self.body.steering
        return CommandRange((-self.limits.braking, -steering), (0.0, 0.0), (self.limits.acceleration, steering))

    @property
    def off_command(self) -> tuple[float, ...]:
        """A vehicle without power would roll, so off means the brake on."""
        return (-self.limits.braking, 0.0)

    @property
    def longest_delay(self) -> float:
        return self.randomisation.delay.high

    def standing(self, state: Signals) -> Signals:
        return {**state, **{name: np.zeros_like(state[name]) for name in state.keys() & {"speed", "yaw_rate"}}}

    def excitation(self, like: Array) -> Controller:
        return Shaker(self, self.base(like), like)

    def clearance(self, truth: Signals) -> Array:
        """The limits are the road's, so only the world knows."""
        return truth["clearance"][:, 0]

    def boundary(self) -> Array:
        return np.zeros((0, 2, 3))

    def figure(self, truth: Signals) -> Array:
        outline = np.array([[1, 0], [0.6, 1], [-1, 1], [-1, -1], [0.6, -1]]) @ [self.body.length, 1j * self.body.width]
        turned = outline / 2 * np.exp(1j * heading_of(truth["orientation"]))
        corners = np.stack([turned.real, turned.imag, np.zeros(turned.shape)], -1) + truth["position"][:, None]
        return np.stack([corners, np.roll(corners, -1, 1)], 2)


def heading_of(orientation: Array) -> Array:
    """(batch, 4) quaternions to (batch, 1) rad from east."""
    x, y, z, w = (orientation[:, part : part + 1] for part in range(4))
    return namespace(orientation).arctan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z)
