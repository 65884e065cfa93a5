"""The motion that makes a good log: every joint sways about the default pose, and is shaken."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.arm.servo import Servo
from handrail.robots.waves import Waves, tick

if TYPE_CHECKING:
    from handrail.robots.arm.robot import Arm

SWAY, MOST_SWAY = 0.04, 0.15
"""As a root mean square: the share of a joint's range, up to these rad. A change of pose is what shows the mass."""
SHAKE = 0.15
"""The share of each joint's acceleration."""
HOMING = 1.0
"""1/s at which it is drawn to the swaying pose."""


class Shaker:
    memory_size = 1
    """The clock."""

    def __init__(self, robot: "Arm", like: Array) -> None:
        self._servo, self._period = Servo(robot, like), robot.period
        self._default, self._gripper = constant(robot.per_joint("default"), like), bool(robot.gripper.joint)
        speeds, quickest = robot.per_joint("speed"), min(0.25 / robot.period, 8.0)
        sway = np.minimum(np.minimum(SWAY * np.ptp(robot.per_joint("range"), axis=1), MOST_SWAY), speeds / 12)
        shake = np.minimum(SHAKE * robot.per_joint("acceleration") / (3 * quickest), speeds / 8)
        self._sway, self._shake = Waves(sway, (0.05, 0.3), like), Waves(shake, (quickest / 6, quickest), like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        positions = signals["joint_positions"]
        rates = HOMING * (self._default + self._sway(memory) - positions) + self._shake(memory)
        rates = self._servo.feasible(rates, positions, signals["last_joint_rates"])
        command = namespace(memory).concatenate([rates, 0.0 * memory] if self._gripper else [rates], -1)
        return command, tick(memory, self._period)
