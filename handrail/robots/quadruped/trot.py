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
STILL = 0.05
"""Told less than this in m/s and rad/s, it stands."""
STIFFER, MORE_DAMPED = 2.4, 3.0
"""Times the robot file's gains, which are soft, for a policy that learns to use the give."""
STRIDE, RAMP_TIME = 1.0, 0.3
"""Times the stride that the velocity calls for; s in which the legs take up a new velocity."""
LEVELLING, STEADYING = 0.3, 0.01
"""The share of the trunk's tilt that the legs push against, and the s of its rate that they add."""


def foot_jacobians(robot: "Quadruped") -> Array:
    """(legs, 3, 3) m that each foot moves for a rad of each of its joints, about the default pose."""
    _, hip, knee = robot.per_joint("default").reshape(4, 3).T
    calf = robot.body.calf * np.stack([-np.sin(hip + knee), 0 * hip, -np.cos(hip + knee)], -1)
    leg = calf + robot.body.thigh * np.stack([-np.sin(hip), 0 * hip, -np.cos(hip)], -1)
    return np.stack([np.cross([1, 0, 0], leg), np.cross([0, 1, 0], leg), np.cross([0, 1, 0], calf)], -1)


class Trot:
    memory_size = 5
    """The stride's phase as a share of a turn, how high the feet are lifted as a share, and the velocity."""

    def __init__(self, robot: "Quadruped", like: Array) -> None:
        self._gait, self._period = robot.gait, robot.period
        x, y = np.array([1, 1, -1, -1]) * robot.body.length / 2, np.array([1, -1, 1, -1]) * robot.body.width / 2
        self._x, self._y, self._phases = constant(x, like), constant(y, like), constant(PHASES, like)
        self._inverses = constant(np.linalg.inv(foot_jacobians(robot)), like)
        self._default = constant(robot.per_joint("default"), like)
        stiffness = (STIFFER * robot.per_joint("stiffness")).clip(None, robot.limits.stiffness)
        damping = (MORE_DAMPED * robot.per_joint("damping")).clip(None, robot.limits.damping)
        self._gains = constant([*stiffness, *damping], like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        xp, gait, wanted = namespace(memory), self._gait, signals.get("goal_velocity", 0.0 * memory[:, 2:])
        walking = 0.0 * memory[:, :1] + (xp.amax(abs(wanted), -1)[:, None] > STILL)
        eased = memory[:, 1:] + self._period / RAMP_TIME * (xp.concatenate([walking, wanted], -1) - memory[:, 1:])
        lift, forward, left, turning = (eased[:, at : at + 1] for at in range(4))

        phase = 2 * math.pi * memory[:, :1] + self._phases
        sweep = -STRIDE / (4 * gait.frequency) * xp.cos(phase)
        qx, qy, qz, qw = (signals["orientation"][:, at : at + 1] for at in range(4))
        rates = signals["angular_velocity"]
        roll = LEVELLING * 2 * (qy * qz + qw * qx) + STEADYING * rates[:, :1]
        pitch = LEVELLING * 2 * (qw * qy - qx * qz) + STEADYING * rates[:, 1:2]
        rise = lift * gait.lift * xp.sin(phase).clip(0.0, None) + roll * self._y - pitch * self._x
        feet = xp.stack([sweep * (forward - turning * self._y), sweep * (left + turning * self._x), rise], -1)

        targets = self._default + (self._inverses * feet[:, :, None]).sum(-1).reshape(-1, 12)
        turn = memory[:, :1] + gait.frequency * self._period
        command = xp.concatenate([targets, self._gains + 0.0 * lift], -1)
        return command, xp.concatenate([turn - xp.floor(turn), eased], -1)
