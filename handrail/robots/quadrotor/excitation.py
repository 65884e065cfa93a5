"""The flight that makes a good log: it roams round the goal, while thrust and rates are shaken."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array, namespace
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.geometric import Gains, GeometricController
from handrail.robots.waves import Waves, tick

if TYPE_CHECKING:
    from handrail.robots.quadrotor.robot import Quadrotor

SOFT = Gains(2.5, 2.2, 1.0, 5.0, 3.5, 12.0, 4.5)
"""Low enough for the slowest craft that a robot file may describe, since this one's lags are not yet known."""
ROAMING = (0.3, 0.3, 0.1)
"""m, as a root mean square, in a fence that is at least 4 m wide and 2 m high. Speed is what shows the drag."""
SHAKING = (1.0, 0.35, 0.35, 0.3)
"""m/s² of thrust, and rad/s about each axis."""


class Shaker:
    memory_size = 1 + GeometricController.memory_size
    """The clock, and the controller's own."""

    def __init__(self, robot: "Quadrotor", like: Array) -> None:
        self._pilot, self._period = GeometricController(robot, like, SOFT), robot.period
        room = np.minimum((robot.fence.high - robot.fence.low) / (4, 4, 2), 1.0)
        self._roaming, self._shaking = Waves(room * ROAMING, (0.1, 0.45), like), Waves(SHAKING, (0.7, 7.0), like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        pilot, clock, rates_b = self._pilot, memory[:, :1], signals["angular_velocity"]
        state = {name: signals[name] for name in ("position", "orientation", "linear_velocity", "angular_velocity")}
        goal = signals["goal_position"] + self._roaming(clock)
        command, integral = pilot.step(
            state | {"goal_position": goal, "goal_velocity": self._roaming.slope(clock)}, memory[:, 1:]
        )
        rotation = pilot.rotation(signals["orientation"])
        shaken = pilot.steering.from_command(command, rates_b, rotation) + self._shaking(clock)
        command = pilot.steering.to_command(shaken.clip(pilot.low, pilot.high), rates_b, rotation)
        return command, namespace(memory).concatenate([tick(clock, self._period), integral], -1)
