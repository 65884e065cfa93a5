"""Differential inverse kinematics: the joint rates that give the tool a velocity."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.robots.arm.kinematics import Kinematics, Pose, cross

if TYPE_CHECKING:
    from handrail.robots.arm.robot import Arm

DAMPING = 0.02
"""As a share of the arm's reach. It bounds the rates near a singularity, at the price of some accuracy there."""
POSTURE_GAIN = 1.0
"""1/s at which joints that the tool's motion leaves free drift to the default pose."""
LEVELLING_GAIN = 5.0
"""1/s at which a tool that should point down is turned there."""
EFFORT = 0.9
"""The share of each joint's speed and acceleration that is used, so that the guard has nothing to trim."""
KEEP_OFF = 2.0
"""A joint comes to rest this many of the guard's allowances from the end of its range."""


def solve(matrix: Array, vector: Array, identity: Array) -> Array:
    """x in `matrix` x = `vector`, for positive definite matrices (batch, k, k). ONNX has no such operation."""
    rows = namespace(matrix).concatenate([matrix, vector[:, :, None]], -1)
    for at, unit in enumerate(identity):
        pivot = rows[:, at : at + 1] / rows[:, at : at + 1, at : at + 1]
        rows = rows - (rows[:, :, at : at + 1] - unit[:, None]) * pivot
    return rows[:, :, -1]


class Servo:
    def __init__(self, robot: "Arm", like: Array) -> None:
        self.kinematics, self._damping = Kinematics(robot, like), (DAMPING * robot.reach) ** 2
        self._identities = {size: constant(np.eye(size), like) for size in (3, 6)}
        # Turning counts as much as the travel that it gives a lever of a third of the arm's reach.
        self._weights = constant([1.0] * 3 + [robot.reach / 3] * 3, like)
        self._up, self._default = constant([0.0, 0.0, 1.0], like), constant(robot.per_joint("default"), like)
        self.speeds = constant(EFFORT * robot.per_joint("speed"), like)
        self._steps = constant(EFFORT * robot.period * robot.per_joint("acceleration"), like)
        self._period, self._lag = robot.period, (robot.period + sum(robot.randomisation.delay)) / 2
        inset = KEEP_OFF * robot.limits.joint_allowance
        self._low, self._high = (
            constant(end, like) for end in (robot.per_joint("range") + np.array([inset, -inset])).T
        )
        stopping = robot.per_joint("speed") / robot.per_joint("acceleration")
        self._approach = constant(1 / (stopping + 2 * (robot.period + robot.longest_delay)), like)

    def moving(self, positions: Array, jacobian: Array, velocity: Array) -> Array:
        """The rates for the tool's velocity (batch, 3), whichever way it turns; or for (batch, 6), with its spin."""
        size, drift = velocity.shape[-1], POSTURE_GAIN * (self._default - positions)
        rows = jacobian[:, :, :size] * self._weights[:size]
        rest = velocity * self._weights[:size] - (rows * drift[:, :, None]).sum(1)
        identity = self._identities[size]
        pull = solve(rows.swapaxes(1, 2) @ rows + self._damping * identity, rest, identity)
        return drift + (rows * pull[:, None]).sum(-1)

    def pointing_down(self, positions: Array, pose: Pose, velocity: Array, yaw_rate: Array) -> Array:
        """The rates for a tool that moves at `velocity`, turns about the vertical, and keeps facing the table."""
        spin = LEVELLING_GAIN * cross(self._up[None], pose.rotation[:, :, 2]) + yaw_rate * self._up
        twist = namespace(spin).concatenate([velocity, spin], -1)
        return self.moving(positions, self.kinematics.jacobian(pose), twist)

    def aim(self, before: Array, pose: Pose, rates: Array, touching: Array) -> Array:
        """(batch, 3) where the tool would be if nothing held it back, after the `rates` of the last period.

        The way from the tool to there is a sense of touch. It is reckoned from `before` only while the tool may be
        `touching` something, since its errors add up.
        """
        velocity = (self.kinematics.jacobian(pose)[:, :, :3] * rates[:, :, None]).sum(1)
        return namespace(rates).where(touching, before + self._period * velocity, pose.position + self._lag * velocity)

    def feasible(self, rates: Array, positions: Array, before: Array) -> Array:
        """Within each joint's range, speed and acceleration, after the rates `before`. The last two keep direction."""
        xp = namespace(rates)
        rates = xp.minimum(rates, self._approach * (self._high - positions))
        rates = xp.maximum(rates, self._approach * (self._low - positions))
        change = _within(rates, self.speeds) - before
        return before + _within(change, self._steps)


def _within(values: Array, bounds: Array) -> Array:
    return values / namespace(values).amax(abs(values) / bounds, -1)[:, None].clip(1.0, None)
