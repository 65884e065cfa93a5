"""The classical `base` policy: a geometric controller after Lee, Leok and McClamroch, with integral action."""

import math
from typing import TYPE_CHECKING, NamedTuple

from handrail.formats.arrays import Array, constant, dot, namespace, shorten
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.description import GRAVITY
from handrail.robots.quadrotor.steering import turn_towards
from handrail.robots.rotations import RotationMatrix

if TYPE_CHECKING:
    from handrail.robots.quadrotor.robot import Quadrotor


class Gains(NamedTuple):
    """The defaults come from a cross-entropy search for the least error on `drone-track`'s generated paths.

    Each is one number, or (batch, 1) to fly many candidates at once, as `benchmarks/track.py` does.
    """

    level_position: Array = 5.3
    level_velocity: Array = 3.6
    level_integral: Array = 2.0
    vertical_position: Array = 11.0
    vertical_velocity: Array = 5.7
    vertical_integral: Array = 15.0
    attitude: Array = 8.5
    rate_damping: Array = 0.1
    feed_forward: Array = 1.0
    integral_band: Array = 0.12
    """m. Larger errors are cut to this before they are integrated, so that a jump of the goal winds nothing up."""


class GeometricController:
    memory_size = 3
    """The integral term, m/s² in the world frame."""

    def __init__(self, robot: "Quadrotor", like: Array, gains: Gains | None = None) -> None:
        self.gains = gains = gains or Gains()
        level, vertical = constant([1, 1, 0], like), constant([0, 0, 1], like)
        self.position_gain = level * gains.level_position + vertical * gains.vertical_position
        self.velocity_gain = level * gains.level_velocity + vertical * gains.vertical_velocity
        self.integral_gain = level * gains.level_integral + vertical * gains.vertical_integral
        self.gravity = constant([0, 0, GRAVITY], like)
        self.drag = constant([drag / robot.body.mass for drag in robot.body.drag], like)
        self.low, _, self.high = (constant(values, like) for values in robot.thrust_and_rates_range)
        self.lean = math.tan(0.75 * robot.limits.tilt)
        self.period, self.steering, self.rotation = robot.period, robot.steering(like), RotationMatrix(like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        xp, gains = namespace(memory), self.gains
        error = signals["goal_position"] - signals["position"]
        goal_velocity, rates_b = signals.get("goal_velocity", 0.0), signals["angular_velocity"]
        force_w = (
            self.position_gain * error
            + self.velocity_gain * (goal_velocity - signals["linear_velocity"])
            + gains.feed_forward * signals.get("goal_acceleration", 0.0)
            + self.drag * goal_velocity
            + memory
            + self.gravity
        )
        upward = force_w[:, 2:].clip(0.3 * GRAVITY, 2 * GRAVITY)
        force_w = xp.concatenate([shorten(force_w[:, :2], self.lean * upward), upward], -1)

        rotation = self.rotation(signals["orientation"])
        thrust = dot(force_w, rotation[:, :, 2])
        rates = gains.attitude * turn_towards(rotation, force_w) - gains.rate_damping * rates_b
        wanted = xp.concatenate([thrust, rates], -1).clip(self.low, self.high)
        integral = memory + self.period * self.integral_gain * error.clip(-gains.integral_band, gains.integral_band)
        return self.steering.to_command(wanted, rates_b, rotation), integral.clip(-5.0, 5.0)
