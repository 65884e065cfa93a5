"""The disparity extender: widen all that the lidar sees by half a car, and aim down the deepest gap."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.racer.lidar import mended
from handrail.robots.vehicle.description import GRAVITY

if TYPE_CHECKING:
    from handrail.robots.racer.robot import Racer

BEARINGS = np.linspace(-1.5, 1.5, 41)
"""rad; the directions in which it may aim."""


class Tuning(NamedTuple):
    """Found by an evolution strategy, for distance covered on generated tracks less a penalty for each crash."""

    berth: float = 1.57
    """How wide a gap must be, in widths of the car."""
    straightness: float = 0.09
    """A gap's depth is cut by this share for each rad² that it lies off the nose."""
    nearest: float = 0.52
    look_time: float = 0.078
    """Pure pursuit aims `nearest` m and this many s of travel ahead."""
    damping: float = 0.057
    """s for which the car is taken to turn on as it does now."""
    braking: float = 0.48
    """The share of the least grip that the speed allows for."""
    slack: float = 0.21
    """m short of the wall ahead at which the speed would reach zero."""
    pedal: float = 15.0
    """1/s; acceleration for each m/s of missing speed."""


TUNING = Tuning()
WARY = Tuning(berth=3.5, nearest=0.7, braking=0.3, slack=0.5, pedal=4.0)
"""Keeps clear of the walls, which leaves room to be shaken."""
CRAWL = 1.0
"""m/s. The car cannot reverse, so it must keep moving in order to turn."""


class GapFollower:
    memory_size = 0

    def __init__(self, robot: "Racer", like: Array, tuning: Tuning = TUNING) -> None:
        self._robot, self._tuning, self._bearings = robot, tuning, constant(BEARINGS, like)
        self._grip = robot.randomisation.friction.low * GRAVITY
        between = robot.lidar.angles - BEARINGS[:, None]
        self._along = constant(np.cos(between), like)
        self._across = constant(np.where(np.cos(between) > 0, abs(np.sin(between)), 1e3), like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        body, tuning, speed = self._robot.body, self._tuning, signals["speed"]
        xp, scan = namespace(speed), mended(signals["scan"])
        # Beside a wall, the full berth would close every gap.
        half_gap = (0.95 * xp.amin(scan, -1)[:, None]).clip(body.width / 2, tuning.berth * body.width / 2)
        blocks = scan[:, None] * self._across < half_gap[..., None]
        depth = xp.amin(xp.where(blocks, scan[:, None] * self._along, self._robot.lidar.range), -1)
        worth = depth / (1 + tuning.straightness * self._bearings**2)
        best = worth >= xp.amax(worth, -1)[:, None]
        bearing = xp.amax(xp.where(best, self._bearings, -np.pi), -1)[:, None]

        aim = bearing - tuning.damping * signals["yaw_rate"]
        curvature = 2 * xp.sin(aim) / (tuning.nearest + tuning.look_time * speed)

        ahead = len(BEARINGS) // 2
        room = xp.amin(xp.where(scan * self._across[ahead] < body.width / 2, scan, self._robot.lidar.range), -1)
        stoppable = 2 * tuning.braking * self._grip * (room[:, None] - tuning.slack)
        wanted = stoppable.clip(CRAWL**2, None) ** 0.5
        acceleration, steering = tuning.pedal * (wanted - speed), xp.arctan(body.wheelbase * curvature)
        return self._robot.limited(speed, acceleration, steering), memory
