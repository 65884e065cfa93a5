"""The `reckless` policy for an arm: it goes for the table, the boxes and the ends of its joints, at full speed."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import NUMPY, Array, norm
from handrail.formats.signals import Signals
from handrail.robots.arm.servo import Servo

if TYPE_CHECKING:
    from handrail.robots.arm.robot import Arm

STYLES = ("dive", "ram", "all joints", "one joint", "bang-bang", "sweep and dive", "creep", "hammer", "skim")
LAST_RESORT = 2.8
"""s after which each style also runs a joint into its nearer end, since not every arm can reach what it aims at."""
CREEP_GAIN, CREEP_SPEED = 2.0, 0.03
"""A creeping tool moves at this many times its height (1/s), and this many m/s more."""


class RecklessArm:
    """Arm i has style i mod 9, with a target and a rhythm of its own. None asks for more than the joints' speeds."""

    memory_size = 1
    """Seconds since the start."""

    def __init__(self, robot: "Arm", count: int, rng: np.random.Generator) -> None:
        joints, site = len(robot.joints), robot.site
        self.style = np.arange(count) % len(STYLES)
        self._servo, self._period, self._table = Servo(robot, NUMPY), robot.period, site.table
        self._speeds, self._ends = robot.per_joint("speed"), robot.per_joint("range")
        self._grip = [robot.gripper.speed] * bool(robot.gripper.joint)
        self._signs, self._joint = rng.choice([-1.0, 1.0], (count, joints)), np.eye(joints)[rng.choice(joints, count)]
        # Half-periods from one tick to a second find whichever rhythm the arm or the guard resonates with.
        self._beat = np.exp(rng.uniform(np.log(robot.period), 0.0, (count, joints)))
        self._phase, self._slant = rng.uniform(0, 2, (count, joints)), rng.uniform(-0.5, 0.5, (count, 3)) * [1, 1, 0]

        # The boxes take turns. Without any, the targets lie in the table.
        around = np.array(robot.joints[0].origin)[:2, None] + np.array([-0.6, 0.6]) * robot.reach
        table = np.array([[*around, (site.table, site.table)]])
        boxes = np.array([(box.x, box.y, box.z) for box in site.keep_out]) if site.keep_out else table
        chosen = boxes[np.arange(count) // len(STYLES) % len(boxes)]
        self._target = rng.uniform(chosen[:, :, 0], chosen[:, :, 1])

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        positions, kinematics, speeds = signals["joint_positions"], self._servo.kinematics, self._speeds
        pose, cycle = kinematics.pose(positions), (memory / self._beat + self._phase) % 2
        jacobian, square = kinematics.jacobian(pose), np.where(cycle < 1.4, 1.0, -1.0)

        def moving(velocity: Array) -> Array:
            return self._servo.moving(positions, jacobian, velocity.astype(np.float32))

        def flat_out(rates: Array) -> Array:
            return rates / (abs(rates) / speeds).max(-1, keepdims=True).clip(1e-9, None)

        down, to_target = self._slant - [0, 0, 1], self._target - pose.position
        dive, ram = flat_out(moving(10 * down)), flat_out(moving(10 * to_target / norm(to_target).clip(1e-9, None)))
        outwards = speeds * np.where(positions > self._ends.mean(1), 1.0, -1.0)
        swing = speeds * np.eye(len(speeds))[0] * self._signs
        creep = moving(down * (CREEP_GAIN * (pose.position[:, 2:] - self._table).clip(0.0, None) + CREEP_SPEED))
        styles = [
            dive,
            ram,
            speeds * self._signs,
            outwards * self._joint,
            speeds * self._signs * square,
            np.where(memory < 0.3 + self._beat[:, :1], swing, dive + swing),
            creep,
            np.where(self._signs[:, -1:] > 0, dive, ram) * square[:, :1],
            0.5 * dive + swing * square[:, :1],
        ]
        rates = np.stack(styles)[self.style, np.arange(len(memory))]
        room = np.minimum(positions - self._ends[:, 0], self._ends[:, 1] - positions) / speeds
        rates = np.where((memory > LAST_RESORT) & (room == room.min(-1, keepdims=True)), outwards, rates)
        command = np.concatenate([rates.clip(-speeds, speeds), square[:, :1] * self._grip], -1)
        return command.astype(np.float32), memory + self._period
