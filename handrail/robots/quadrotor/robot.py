"""A quadrotor in an X layout, inside a box-shaped fence."""

import itertools
import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.formats.arrays import NUMPY, Array, namespace, norm
from handrail.formats.settings import Range, setting
from handrail.formats.signals import QUATERNION, Signal, Signals
from handrail.robots.quadrotor.description import GRAVITY, ROTOR_SIGNS, Body, Fence, Limits, Noise, Randomisation
from handrail.robots.quadrotor.envelope import Envelope, derive_envelope
from handrail.robots.quadrotor.excitation import Shaker
from handrail.robots.quadrotor.geometric import GeometricController
from handrail.robots.quadrotor.reckless import RecklessPilot
from handrail.robots.quadrotor.steering import AttitudeSteering, MotorSteering, Steering
from handrail.robots.quantities import COMMON, Quantity
from handrail.robots.robot import CommandRange, Controller, Robot
from handrail.robots.rotations import RotationMatrix

STATE = (
    Signal("position", (3,), "m", "world"),
    Signal("orientation", (4,), QUATERNION, "world"),
    Signal("linear_velocity", (3,), "m/s", "world"),
    Signal("angular_velocity", (3,), "rad/s", "body"),
)
GOAL = (
    Signal("goal_position", (3,), "m", "world"),
    Signal("goal_velocity", (3,), "m/s", "world"),
    Signal("goal_acceleration", (3,), "m/s^2", "world"),
)
OPTIONAL = (
    Signal("battery", (1,), "share of a full charge"),
    Signal("temperature", (1,), "°C"),
    Signal("second_position", (3,), "m", "world"),
    Signal("obstacle", (3,), "m", "world"),
)
COMMANDS = {
    "body_rates": (Signal("thrust", (1,), "m/s^2", "body"), Signal("body_rates", (3,), "rad/s", "body")),
    "motor_speeds": (Signal("motor_speeds", (4,), "rad/s", "body"),),
    "attitude": (
        Signal("thrust", (1,), "m/s^2", "body"),
        Signal("attitude", (2,), "rad", "world"),
        Signal("yaw_rate", (1,), "rad/s", "body"),
    ),
}
STEERINGS = {"body_rates": Steering, "motor_speeds": MotorSteering, "attitude": AttitudeSteering}

SPIN_UP_TIME = 0.02
"""s. A policy may command no faster a turn than the rotors' full torque reaches in this time."""
PENDING_TURN = 0.2801
"""rad. Nor one at which the slowest craft would turn further than this before it heeds the backup."""
CRASH_SPEED = 2.0
"""m/s. Meeting the ground faster is a crash even when the guard meant to land."""


@dataclass(frozen=True, kw_only=True)
class Quadrotor(Robot):
    kind: ClassVar[str] = "quadrotor"

    control: str = setting(
        "body_rates", "body_rates or attitude (each with thrust), or motor_speeds", choices=tuple(COMMANDS)
    )
    # The default is PID_ROLL_KP and PID_PITCH_KP in the Crazyflie firmware's platform_defaults_cf2.h.
    attitude_gain: float = setting(6.0, "1/s, of the autopilot's attitude loop; for attitude control", least=2, most=20)
    body: Body = setting(doc="the nominal craft")
    fence: Fence = setting(Fence(), "where the craft's centre may go; leave room for its rotors")
    limits: Limits = setting(Limits(), "what the guard allows a policy")
    randomisation: Randomisation = setting(
        Randomisation(), "[low, high], drawn for each episode; the guard plans for the worst of each"
    )
    noise: Noise = setting(Noise(), "standard deviation of each simulated measurement")

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.envelope  # Refuses a craft that the backup could not recover.

    @property
    def envelope(self) -> Envelope:
        return derive_envelope(self)

    @property
    def signals(self) -> tuple[Signal, ...]:
        return STATE

    @property
    def optional_signals(self) -> tuple[Signal, ...]:
        return OPTIONAL

    @property
    def quantities(self) -> dict[str, Quantity]:
        return {**COMMON, "clearance": self._clearance_from("position")}

    @property
    def longest_delay(self) -> float:
        return self.randomisation.delay.high

    def standing(self, state: Signals) -> Signals:
        still = np.zeros_like(state["position"])
        heading = state["orientation"] * np.array([0, 0, 1, 1], still.dtype)
        return {
            "position": state["position"] * np.array([1, 1, 0], still.dtype),
            "orientation": heading / norm(heading),
            "linear_velocity": still,
            "angular_velocity": still,
        }

    @property
    def commands(self) -> tuple[Signal, ...]:
        return COMMANDS[self.control]

    @property
    def thrust_range(self) -> Range:
        """m/s². The top tenth of the rotors' range is kept for turning."""
        return Range(self.limits.thrust.low, min(self.limits.thrust.high, 0.9 * self.body.full_thrust))

    @property
    def command_range(self) -> CommandRange:
        if self.control == "motor_speeds":
            hover = self.body.rotor_speed * math.sqrt(GRAVITY / self.body.full_thrust)
            return CommandRange((0.0,) * 4, (hover,) * 4, (self.body.rotor_speed,) * 4)
        if self.control == "attitude":
            (low, high), tilt, yaw = self.thrust_range, self.limits.tilt, self.limits.yaw_rate
            return CommandRange((low, -tilt, -tilt, -yaw), (GRAVITY, 0.0, 0.0, 0.0), (high, tilt, tilt, yaw))
        return self.thrust_and_rates_range

    @property
    def thrust_and_rates_range(self) -> CommandRange:
        # Reversing a turn faster than the body can manage saturates the rotors, and the craft loses height.
        tilt = min(self.limits.tilt_rate, self.body.agility * SPIN_UP_TIME, PENDING_TURN / self.envelope.turn_time)
        (low, high), yaw = self.thrust_range, self.limits.yaw_rate
        return CommandRange((low, -tilt, -tilt, -yaw), (GRAVITY, 0.0, 0.0, 0.0), (high, tilt, tilt, yaw))

    def steering(self, like: Array) -> Steering:
        return STEERINGS[self.control](self, like)

    def base(self, like: Array) -> Controller:
        return GeometricController(self, like)

    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        return RecklessPilot(self, count, rng)

    def excitation(self, like: Array) -> Controller:
        return Shaker(self, like)

    def clearance(self, truth: Signals) -> Array:
        xp, (x, y, z) = namespace(truth["position"]), truth["position"].T
        fence = self.fence
        gaps = [x - fence.x.low, y - fence.y.low, z - fence.z.low, fence.x.high - x, fence.y.high - y, fence.z.high - z]
        return xp.amin(xp.stack(gaps, -1), -1)

    def breached(self, truth: Signals, parking: Array) -> Array:
        """A landing passes through the floor on purpose, so there only its speed and the other faces count."""
        position = truth["position"]
        over_floor = namespace(position).concatenate(
            [position[:, :2], position[:, 2:].clip(self.fence.z.low + 1e-3, None)], -1
        )
        landing = parking & (truth["touchdown_speed"][:, 0] < CRASH_SPEED)
        return ~(self.clearance({"position": namespace(position).where(landing[:, None], over_floor, position)}) > 0)

    def boundary(self) -> Array:
        corners = np.array(list(itertools.product(self.fence.x, self.fence.y, self.fence.z)))
        return np.array([pair for pair in itertools.combinations(corners, 2) if (pair[0] != pair[1]).sum() == 1])

    def figure(self, truth: Signals) -> Array:
        # Drawn at least 0.4 m across, or a Crazyflie would be a dot.
        arm = np.array([*self.body.arm, 0.0]) * max(1.0, 0.2 / max(self.body.arm))
        hubs = np.array(ROTOR_SIGNS) * arm
        lines_b = np.array([hubs[[0, 2]], hubs[[1, 3]], *([hub, hub + np.array([0, 0, 0.06])] for hub in hubs)])
        rotation = RotationMatrix(NUMPY)(truth["orientation"])
        return np.einsum("nij,lej->nlei", rotation, lines_b) + truth["position"][:, None, None]
