"""The `reckless` policy: pilots that try, at full effort, to leave the fence."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import NUMPY, Array, norm
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.steering import turn_towards
from handrail.robots.rotations import RotationMatrix

if TYPE_CHECKING:
    from handrail.robots.quadrotor.robot import Quadrotor

STYLES = ("wall dive", "corner dive", "slalom", "bang-bang", "tumble", "zero thrust", "full thrust", "climb and drop")
FULL_RATE = 10.0
"""rad/s; well past any limit, as is its thrust."""


class RecklessPilot:
    """Robot i flies style i mod 8, with a heading and a rhythm of its own."""

    memory_size = 1
    """Seconds since the start."""

    def __init__(self, robot: "Quadrotor", count: int, rng: np.random.Generator) -> None:
        self.style = np.arange(count) % len(STYLES)
        self.period, self.full_thrust = robot.period, robot.body.full_thrust
        self.steering, self.rotation = robot.steering(NUMPY), RotationMatrix(NUMPY)
        self.low, self.high = robot.fence.low, robot.fence.high
        self.corner = rng.choice([-1.0, 1.0], (count, 3))
        self.wall = np.eye(3)[rng.integers(0, 2, count)] * self.corner
        # Half-periods from a few ticks to over a second find whichever rhythm the guard resonates with.
        self.beat = np.exp(rng.uniform(np.log(0.04), np.log(1.2), (count, 4)))
        self.phase = rng.uniform(0, 2, (count, 4))
        spin = rng.normal(size=(count, 3))
        self.spin = FULL_RATE * spin / norm(spin)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        rotation, count = self.rotation(signals["orientation"]), len(memory)
        square = np.where((memory / self.beat + self.phase) % 2 < 1, 1.0, -1.0)
        up, level, ones = np.array([0, 0, 1.0]), np.array([1.0, 1.0, 0]), np.ones((count, 1))
        across = np.cross(self.wall, up)
        nearer_floor = signals["position"][:, 2:] < (self.low[2] + self.high[2]) / 2

        def lean(direction_w: Array, throttle: Array) -> Array:
            rates = (12 * turn_towards(rotation, direction_w)).clip(-FULL_RATE, FULL_RATE)
            return np.concatenate([self.full_thrust * throttle * ones, rates], -1)

        styles = [
            lean(self.wall + 0.7 * up, 0.9),
            lean(self.corner * level + up, np.where(self.corner[:, 2:] > 0, 1.0, 0.3)),
            lean(self.wall + 1.5 * square[:, 1:2] * across + up, np.where(nearer_floor, 0.4, 1.0)),
            np.concatenate([self.full_thrust * (square[:, :1] > 0), FULL_RATE * square[:, 1:]], -1),
            np.concatenate([self.full_thrust * (self.corner[:, 2:] > 0), self.spin], -1),
            lean(up * ones, 0.0),
            lean(up * ones, 1.0),
            lean(0.4 * self.wall + up, memory < 0.2 + self.beat[:, :1]),
        ]
        wanted = np.stack(styles)[self.style, np.arange(count)].astype(np.float32)
        return self.steering.to_command(wanted, signals["angular_velocity"], rotation), memory + self.period
