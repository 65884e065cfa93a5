"""The `base` policy for a quadruped: an oscillator swings the diagonal pairs of legs in turn."""

import math
from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals

if TYPE_CHECKING:
    from handrail.robots.quadruped.robot import Quadruped

PHASES = (0.0, math.pi, math.pi, 0.0)
"""Of each leg's stride. A foot is in the air while the sine of its phase is positive."""
SPLAY = 0.12
"""rad by which each leg is turned outwards. With a narrow stance, a push trips it."""
STILL = 0.05
"""Told less than this in m/s and rad/s, it stands."""
STIFFER, MORE_DAMPED = 3.2, 3.2
"""Times the robot file's gains, which are soft, for a policy that learns to use the give."""
STRIDE, LIFT = (1.13, 0.97, 1.3), 1.0
"""Times the stride for each velocity, and the lift, that the gait calls for."""
LEVELLING, STEADYING = 0.1, 0.023
"""The share of the trunk's tilt that the legs push against, and the s of its rate that they add.

These and the stride come from a cross-entropy search for the least error on `quadruped-walk`. It would also have the
feet lower, which trips the robot. Feedback on the turn rate does not help: that error is a wobble within each stride.
"""
RAMP_TIME = 0.3
"""s to take up a command."""


def foot_jacobians(robot: "Quadruped") -> Array:
    """(legs, 3, 3) m that each foot moves for a rad of each of its joints, about the default pose."""
    _, hip, knee = robot.per_joint("default").reshape(4, 3).T
    calf = robot.body.calf * np.stack([-np.sin(hip + knee), 0 * hip, -np.cos(hip + knee)], -1)
    leg = calf + robot.body.thigh * np.stack([-np.sin(hip), 0 * hip, -np.cos(hip)], -1)
    return np.stack([np.cross([1, 0, 0], leg), np.cross([0, 1, 0], leg), np.cross([0, 1, 0], calf)], -1)


class Stride:
    """Where the legs are sent, as changes (batch, 12) to the default pose."""

    def __init__(self, robot: "Quadruped", like: Array) -> None:
        self._gait, self._phases = robot.gait, constant(PHASES, like)
        self.x = constant(np.array([1, 1, -1, -1]) * robot.body.length / 2, like)
        self.y = constant(np.array([1, -1, 1, -1]) * robot.body.width / 2, like)
        self.splay = constant(np.ravel([(SPLAY * side, 0, 0) for side in (1, -1, 1, -1)]), like)
        self._inverses = constant(np.linalg.inv(foot_jacobians(robot)), like)

    def __call__(self, phase: Array, velocity: Array, lift: Array, rise: Array | float = 0.0) -> Array:
        """`phase` and `lift` (batch, 1) are shares of a turn and of the gait's. `rise` (batch, 4) m is added."""
        xp, angles = namespace(phase), 2 * math.pi * phase + self._phases
        forward, left, turning = velocity[:, :1], velocity[:, 1:2], velocity[:, 2:]
        sweep = -xp.cos(angles) / (4 * self._gait.frequency)
        up = lift * self._gait.lift * xp.sin(angles).clip(0.0, None) + rise
        feet = xp.stack([sweep * (forward - turning * self.y), sweep * (left + turning * self.x), up], -1)
        return (self._inverses * feet[:, :, None]).sum(-1).reshape(-1, 12) + self.splay


def walking(velocity: Array) -> Array:
    """(batch, 1) 1 if it is told to move, or else 0."""
    return 0.0 * velocity[:, :1] + (namespace(velocity).amax(abs(velocity), -1)[:, None] > STILL)


class Trot:
    memory_size = 5
    """The stride's phase as a share of a turn, how high the feet are lifted as a share, and the velocity."""

    def __init__(self, robot: "Quadruped", like: Array) -> None:
        self._frequency, self._period, self._stride = robot.gait.frequency, robot.period, Stride(robot, like)
        self._default, self._longer = constant(robot.per_joint("default"), like), constant(STRIDE, like)
        self._gains = constant(robot.firmer_gains(STIFFER, MORE_DAMPED), like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        xp, stride, wanted = namespace(memory), self._stride, signals.get("goal_velocity", 0.0 * memory[:, 2:])
        aim = xp.concatenate([walking(wanted), wanted], -1)
        phase, eased = memory[:, :1], memory[:, 1:] + self._period / RAMP_TIME * (aim - memory[:, 1:])

        x, y, z, w = (signals["orientation"][:, at : at + 1] for at in range(4))
        rates = signals["angular_velocity"]
        roll = LEVELLING * 2 * (y * z + w * x) + STEADYING * rates[:, :1]
        pitch = LEVELLING * 2 * (w * y - x * z) + STEADYING * rates[:, 1:2]
        velocity, rise = self._longer * eased[:, 1:], roll * stride.y - pitch * stride.x
        targets = self._default + stride(phase, velocity, LIFT * eased[:, :1], rise)

        phase = phase + self._frequency * self._period
        command = xp.concatenate([targets, self._gains + 0.0 * phase], -1)
        return command, xp.concatenate([phase - xp.floor(phase), eased], -1)
