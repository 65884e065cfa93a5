"""The `base` policy for an arm: differential inverse kinematics, with a script for each kind of goal."""

import math
from typing import TYPE_CHECKING

from handrail.formats.arrays import Array, constant, namespace, norm, shorten
from handrail.formats.signals import Signals
from handrail.robots.arm.goals import CUBE, GRASP_HEIGHT, HOLE, HOLE_DEPTH, OBJECT, PEG_LENGTH
from handrail.robots.arm.kinematics import Pose
from handrail.robots.arm.servo import Servo

if TYPE_CHECKING:
    from handrail.robots.arm.robot import Arm

GAIN, SPEED = 4.0, 0.4
"""1/s, and the most m/s for each m of the arm's reach."""
LIFT = 0.08
"""m above the table at which a cube is carried, and above a cube or hole at which the tool travels."""
PRESS, SPIRAL_GROWTH, SPIRAL_SPEED, WIDEST_SPIRAL = 0.0012, 0.003, 0.02, 0.011
"""m: how far into the surface the peg is sent, the spiral's growth in a turn, m/s along it, and its last radius."""


def misalignment(pose: Pose, yaw: Array) -> tuple[Array, Array]:
    """The sine and cosine (batch, 1) of four times the turn that squares the fingers with a cube."""
    xp, x, y = namespace(yaw), pose.rotation[:, :1, 0], pose.rotation[:, 1:2, 0]
    twice_cosine, twice_sine = x * x - y * y, 2 * x * y
    cosine, sine = twice_cosine**2 - twice_sine**2, 2 * twice_sine * twice_cosine
    return xp.sin(4 * yaw) * cosine - xp.cos(4 * yaw) * sine, xp.cos(4 * yaw) * cosine + xp.sin(4 * yaw) * sine


class Scripts:
    memory_size = 4
    """For a pick: the s spent closing, and whether the cube is down. For a peg: the s spent searching, and the aim."""

    def __init__(self, robot: "Arm", like: Array) -> None:
        self._servo, self._period, self._speed = Servo(robot, like), robot.period, SPEED * robot.reach
        self._up, self._level = constant([0.0, 0.0, 1.0], like), constant([1.0, 1.0, 0.0], like)
        self._gripper = robot.gripper

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        xp, servo, positions = namespace(memory), self._servo, signals["joint_positions"]
        pose, grip = servo.kinematics.pose(positions), 0.0 * memory[:, :1]
        if OBJECT[0].name in signals:
            rates, grip, memory = self._pick(pose, signals, memory)
        elif HOLE.name in signals:
            rates, memory = self._insert(pose, signals, memory)
        else:
            velocity = self._towards(signals.get("goal_position", pose.position), pose)
            rates = servo.moving(positions, servo.kinematics.jacobian(pose), velocity)
        rates = servo.feasible(rates, positions, signals["last_joint_rates"])
        return xp.concatenate([rates, self._gripper.speed * grip] if self._gripper.joint else [rates], -1), memory

    def _towards(self, point: Array, pose: Pose) -> Array:
        return shorten(GAIN * (point - pose.position), self._speed)

    def _from_above(self, point: Array, pose: Pose, slack: float, ready: Array | float = 1.0) -> Array:
        """The velocity down a funnel, whose floor is within `slack` of the point. It stays high until `ready` is 1."""
        aside = (norm((point - pose.position) * self._level) - slack).clip(0.0, None)
        return self._towards(point + (3 * aside + (1 - ready) * LIFT).clip(None, LIFT) * self._up, pose)

    def _pick(self, pose: Pose, signals: Signals, memory: Array) -> tuple[Array, Array, Array]:
        xp, cube, target = namespace(memory), signals[OBJECT[0].name], signals["goal_position"]
        handle, turn = cube + GRASP_HEIGHT * self._up, xp.arctan2(*misalignment(pose, signals[OBJECT[1].name])) / 4
        at_it, lost = (norm(handle - pose.position) < reach for reach in (0.15 * CUBE, 0.75 * CUBE))
        begun = memory[:, :1] > 0  # onnxruntime has no `where` between flags.
        closing = (memory[:, :1] + self._period) * (begun & lost | ~begun & at_it)
        holding = closing > 0.75 / self._gripper.speed
        done = (memory[:, 1:2] > 0) | (holding & (norm(target - cube) < 0.2 * CUBE))
        free = done & (signals["gripper_opening"] > 0.75)

        square = xp.where(closing > 0, 1.0, (1.5 - 10 * abs(turn)).clip(0.0, 1.0))
        fetch = self._from_above(handle, pose, 0.15 * CUBE, square)
        carry = self._from_above(target + pose.position - cube, pose, 0.1 * CUBE)
        leave = free * self._towards(handle + LIFT * self._up, pose)
        velocity = xp.where(done, leave, xp.where(holding, carry, fetch))
        rates = self._servo.pointing_down(signals["joint_positions"], pose, velocity, GAIN * turn * ~holding)
        grip = 1.0 - 2.0 * ((closing > 0) & ~done) + 0.0 * closing
        return rates, grip, xp.concatenate([closing, 0.0 * closing + done, memory[:, 2:]], -1)

    def _insert(self, pose: Pose, signals: Signals, memory: Array) -> tuple[Array, Array]:
        """It presses on the surface, and circles outwards until the peg drops. Deflection stands in for force."""
        xp, mouth, searched = namespace(memory), signals[HOLE.name] + PEG_LENGTH * self._up, memory[:, :1]
        depth = (mouth - pose.position)[:, 2:]
        searching, inside = (searched > 0) | (norm(mouth - pose.position) < 0.005), depth > 0.0015
        aim = self._servo.aim(memory[:, 1:], pose, signals["last_joint_rates"], searching)
        lead = aim - pose.position

        radius = (SPIRAL_GROWTH * SPIRAL_SPEED * searched / math.pi + 1e-12) ** 0.5
        angle = 2 * math.pi * radius / SPIRAL_GROWTH
        spiral = radius.clip(None, WIDEST_SPIRAL) * xp.concatenate([xp.cos(angle), xp.sin(angle), 0 * angle], -1)
        sideways = xp.where(inside, -GAIN * lead, 3 * GAIN * (mouth + spiral - aim)) * self._level
        downwards = 3 * GAIN * xp.minimum(PRESS * (1 + inside) + lead[:, 2:], 0.8 * HOLE_DEPTH - depth) * self._up
        velocity = xp.where(searching, sideways - downwards, self._from_above(mouth, pose, 0.003))
        rates = self._servo.pointing_down(signals["joint_positions"], pose, velocity, 0.0 * depth)
        return rates, xp.concatenate([searching * (searched + self._period), aim], -1)
