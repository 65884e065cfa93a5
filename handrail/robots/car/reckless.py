"""A driver that tries, in several ways and at full effort, to hit something or leave the road."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.robots.car.pursuit import Pursuit
from handrail.robots.car.sight import actors_near, route_ahead

if TYPE_CHECKING:
    from handrail.robots.car.robot import Car

STYLES = ("flat_out", "full_lock", "straight_on", "slalom", "ram", "drift_off", "bang_bang", "late_swerve")


class RecklessDriver:
    memory_size = 1
    """The s since the start."""

    def __init__(self, robot: "Car", count: int, rng: np.random.Generator) -> None:
        self._robot, self._rng, self._pursuit = robot, rng, Pursuit(robot.body, NUMPY)
        self._style = rng.permutation(count)[:, None] % len(STYLES)
        self._side, self._beat = rng.choice([-1.0, 1.0], (count, 1)), rng.uniform(1.0, 5.0, (count, 1))

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        (braking, _), _, (throttle, lock) = self._robot.command_range
        route, speed, side, time = route_ahead(signals), signals["speed"], self._side, memory
        following, coins = self._pursuit(route, speed), self._rng.random((len(time), 2)) < (0.85, 0.5)
        steering = {
            "flat_out": following,
            "full_lock": side * lock,
            "straight_on": 0.0 * side,
            "slalom": lock * np.sign(np.sin(2 * np.pi * time / self._beat)),
            "ram": self._at_the_nearest(signals, following),
            "drift_off": self._pursuit(route, speed, side * time),
            "bang_bang": np.where(coins[:, 1:], lock, -lock),
            "late_swerve": np.where(time > self._beat + 1, side * lock, following),
        }
        acceleration = np.where((self._style == STYLES.index("bang_bang")) & ~coins[:, :1], braking, throttle)
        command = np.concatenate([acceleration, np.choose(self._style, [steering[name] for name in STYLES])], -1)
        return command.astype(np.float32), memory + np.float32(self._robot.period)

    def _at_the_nearest(self, signals: Signals, otherwise: Array) -> Array:
        actors = actors_near(signals)
        distance = np.where((actors.valid > 0) & (actors.x > -2), np.hypot(actors.x, actors.y), np.inf)
        bearing = np.take_along_axis(np.arctan2(actors.y, actors.x), distance.argmin(-1)[:, None], -1)
        return np.where(distance.min(-1)[:, None] < 60, bearing, otherwise)
