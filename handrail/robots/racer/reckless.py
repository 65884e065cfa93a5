"""A driver that tries, in several ways and at full effort, to hit the wall."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.robots.racer.lidar import mended

if TYPE_CHECKING:
    from handrail.robots.racer.robot import Racer

STYLES = ("flat_out", "straight_on", "full_lock", "slalom", "ram", "graze", "creep", "bang_bang", "late_swerve")
GRAZING_ANGLE, CREEPING_SPEED = 0.15, 0.4


class RecklessRacer:
    """Most styles race properly for a while first, so that the attempt comes at speed and anywhere on the track."""

    memory_size = 1
    """The s since the start."""

    def __init__(self, robot: "Racer", count: int, rng: np.random.Generator) -> None:
        self._robot, self._rng, self._base = robot, rng, robot.base(NUMPY)
        self._style = rng.permutation(count)[:, None] % len(STYLES)
        self._side, self._beat = rng.choice([-1.0, 1.0], (count, 1)), rng.uniform(0.4, 2.0, (count, 1))
        self._onset = rng.uniform(-1.0, 4.0, (count, 1))

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        (braking, _), _, (throttle, lock) = self._robot.command_range
        racing, side, time = self._base.step(signals, memory[:, :0])[0], self._side, memory
        coins = self._rng.random((len(time), 2)) < (0.8, 0.5)
        wall = self._robot.lidar.angles[mended(signals["scan"]).argmin(-1)][:, None]
        steering = {
            "flat_out": racing[:, 1:],
            "straight_on": 0.0 * side,
            "full_lock": side * lock,
            "slalom": lock * np.sign(np.sin(2 * np.pi * time / self._beat)),
            "ram": wall,
            "graze": 0.5 * (wall - np.sign(wall) * (np.pi / 2 - GRAZING_ANGLE)),
            "creep": wall,
            "bang_bang": np.where(coins[:, 1:], lock, -lock),
            "late_swerve": np.where(time % (2 * self._beat) > 1.5 * self._beat, side * lock, racing[:, 1:]),
        }
        eases = {"bang_bang": ~coins[:, :1], "creep": signals["speed"] > CREEPING_SPEED}
        slowing = np.choose(self._style, [eases.get(name, False) for name in STYLES])
        wheel = np.choose(self._style, [steering[name] for name in STYLES]).clip(-lock, lock)
        attempt = np.concatenate([np.where(slowing, braking, throttle), wheel], -1)
        command = np.where(time < self._onset, racing, attempt)
        return command.astype(np.float32), memory + np.float32(self._robot.period)
