"""A quadruped's twin, on flat ground."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.evaluation.twins.articulated import ArticulatedTwin
from handrail.evaluation.twins.running import CPU, begin
from handrail.evaluation.twins.twin import Channel, Parameter
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array
from handrail.formats.settings import Range, unchecked
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Stretch
from handrail.robots.quadruped.robot import JOINTS, Quadruped
from handrail.sim.articulated.quadruped import QuadrupedWorld

PLANTED = 0.05
"""The share of its height within which a foot is as low as the lowest, and so is taken to stand."""


class QuadrupedTwin(ArticulatedTwin):
    task, needs = "quadruped-walk", ("joint_positions", "joint_velocities", "orientation", "angular_velocity")
    idle = "the robot never stands upright under power"
    warm_up, span = 0.3, 0.7
    robot: Quadruped

    def make_world(self, robot: Any, count: int) -> QuadrupedWorld:
        return QuadrupedWorld(unchecked(robot, ground={"roughness": 0.0}), count, CPU)

    @property
    def parameters(self) -> Sequence[Parameter]:
        """Stiffer loops move a heavier robot in just the same way. Only a torque, or a weighing, tells them apart."""
        weighed = "joint_torques" in self.signals
        unknown: dict[str, Any] = {
            "bounds": Range(1.0, 1.0),
            "shown_by": "--mass or joint_torques: motion shows only gain over mass",
        }
        return [
            each._replace(**unknown) if each.name == "mass" and not weighed else each for each in super().parameters
        ]

    @property
    def channels(self) -> Sequence[Channel]:
        """Not the joints' velocities: a slipping foot makes them chatter, never twice alike. Their sag counts."""
        joints = [each._replace(free=0) for each in super().channels if each.name != "joint_velocities"]
        return (*joints, Channel("angular_velocity", "angular_velocity", tuple("xyz"), free=1))

    def driven(self, stretch: Stretch) -> Array:
        return (stretch.commands[:, JOINTS : 2 * JOINTS] > 0).all(1)

    def usable(self, stretch: Stretch) -> Array:
        return self.driven(stretch) & (self.robot.clearance(stretch.signals) > 0)

    def place(self, world: Any, windows: Windows, draws: Sequence[Array | float]) -> None:
        """No sensor gives the trunk's height or velocity. They are those with which its lowest feet stand still."""
        count, turn = len(windows), windows.start["orientation"]
        start = self.joints_at_start(windows) | {
            "orientation": turn / np.linalg.norm(turn, axis=1, keepdims=True).clip(1e-6),
            "angular_velocity": windows.start["angular_velocity"],
            "position": np.tile([0.0, 0.0, 3 * self.robot.body.height], (count, 1)),
        }
        begin(world, start, draws)
        heights, velocities = world.truth["foot_heights"].numpy(), world.foot_velocities().numpy()
        planted = heights < heights.min(1, keepdims=True) + PLANTED * self.robot.body.height
        shares = planted / planted.sum(1, keepdims=True).clip(1)
        start["position"][:, 2] -= (shares * heights).sum(1)
        begin(world, start | {"linear_velocity": -(shares[..., None] * velocities).sum(1)}, draws)

    def neutral_start(self, windows: Windows) -> Signals:
        count = len(windows)
        return {
            "joint_positions": windows.earlier[..., :JOINTS].mean(1),
            "joint_velocities": np.zeros((count, JOINTS)),
            "orientation": np.tile([0.0, 0.0, 0.0, 1.0], (count, 1)),
            "angular_velocity": np.zeros((count, 3)),
        }
