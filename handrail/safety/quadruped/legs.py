"""What the guard knows of a quadruped, and what a command would do to its joints."""

from typing import NamedTuple

from handrail.formats.arrays import Array, constant, dot, namespace
from handrail.formats.signals import Signals
from handrail.robots.quadruped.robot import JOINTS, Quadruped
from handrail.safety.backup import Memory

LEAST_STIFFNESS = 0.25
"""The share of the robot file's stiffness, over all joints, under which a command would let the trunk drop."""
LOWEST = 0.6
"""How far the legs may fold under a policy that is not pushing them back, as one that has stumbled does."""


class Legs(NamedTuple):
    state: Signals
    """The last good measurements."""
    ages: Signals
    folded: Array
    """(batch, 1) 0 in the default pose, 1 in the crouch."""
    memory: Memory


def parts(command: Array) -> tuple[Array, Array, Array]:
    """The targets, the stiffness and the damping, each (batch, 12)."""
    return command[:, :JOINTS], command[:, JOINTS : 2 * JOINTS], command[:, 2 * JOINTS :]


class Joints:
    def __init__(self, robot: Quadruped, like: Array) -> None:
        default = robot.per_joint("default")
        way_down = robot.body.crouch - default
        self._default, self._folding = constant(default, like), constant(way_down / (way_down @ way_down), like)
        self._torques = constant(robot.per_joint("torque"), like)
        self._share, self._effort = robot.limits.torque, robot.limits.effort
        self._stiffness = float(robot.per_joint("stiffness").sum())

    def folded(self, positions: Array) -> Array:
        """Along the line from the default pose to the crouch, so it holds whichever way a robot counts its angles."""
        return dot(positions - self._default, self._folding)

    def loads(self, legs: Legs, command: Array) -> Array:
        """(batch, 12) the share of each joint's torque that the command implies, at the measured state."""
        targets, stiffness, damping = parts(command)
        spring = stiffness * (targets - legs.state["joint_positions"])
        return abs(spring - damping * legs.state["joint_velocities"]) / self._torques

    def soften(self, legs: Legs, command: Array) -> Array:
        """Both gains of an overloaded joint shrink alike. Its target stays: policies aim past the range on purpose."""
        targets, stiffness, damping = parts(command)
        scale = 1 / (self.loads(legs, command) / self._share).clip(1.0, None)
        return namespace(command).concatenate([targets, scale * stiffness, scale * damping], -1)

    def margins(self, legs: Legs, command: Array) -> Signals:
        """Each (batch, 1), as a share."""
        xp, loads, (targets, stiffness, _) = namespace(command), self.loads(legs, command), parts(command)
        return {
            "torque": self._share - xp.amax(loads, -1)[:, None],
            "height": xp.maximum(LOWEST - legs.folded, legs.folded - self.folded(targets)),
            "support": stiffness.sum(-1)[:, None] / self._stiffness - LEAST_STIFFNESS,
            "effort": self._effort - loads.sum(-1)[:, None] / JOINTS,
        }
