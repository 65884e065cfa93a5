"""An arm's twin, at an empty table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.evaluation.twins.articulated import ArticulatedTwin
from handrail.evaluation.twins.running import CPU, begin
from handrail.evaluation.twins.twin import Parameter
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array
from handrail.formats.settings import Range
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Stretch
from handrail.robots.arm.robot import Arm
from handrail.sim.articulated.arm import ArmWorld
from handrail.sim.articulated.props import Props

MOVING, PAUSE = 0.01, 1.3
"""The share of its speed at which a joint is told to move, and the s for which all may rest within a window."""


class ArmTwin(ArticulatedTwin):
    task, needs = "arm-reach", ("joint_positions", "joint_velocities")
    idle = "the arm is never told to move"
    warm_up, span = 0.4, 1.2
    robot: Arm

    def make_world(self, robot: Any, count: int) -> ArmWorld:
        world = ArmWorld(robot, count, CPU)
        world.furnish(Props())
        return world

    @property
    def parameters(self) -> Sequence[Parameter]:
        """It touches nothing."""
        untouched: dict[str, Any] = {
            "bounds": Range(1.0, 1.0),
            "shown_by": "a test of its own: the arm is taken to touch nothing",
        }
        return [each._replace(**untouched) if each.name == "friction" else each for each in super().parameters]

    def driven(self, stretch: Stretch) -> Array:
        moving = (abs(stretch.commands[:, : len(self.robot.joints)]) > MOVING * self.robot.per_joint("speed")).any(1)
        reach, total = round(PAUSE / self.robot.period), np.cumsum([0, *moving])
        steps = np.arange(len(moving))
        return total[(steps + reach).clip(max=len(moving))] > total[(steps - reach).clip(min=0)]

    def place(self, world: Any, windows: Windows, draws: Sequence[Array | float]) -> None:
        opening = windows.start.get("gripper_opening", np.ones((len(windows), 1))).clip(0.0, 1.0)
        begin(world, self.joints_at_start(windows) | {"gripper_opening": opening}, draws)

    def neutral_start(self, windows: Windows) -> Signals:
        """So that it passes the default pose in the middle of each window, and keeps clear of the table."""
        rates = windows.commands[..., : len(self.robot.joints)]
        travel = self.robot.period * rates.cumsum(1).mean(1)
        return {"joint_positions": self.robot.per_joint("default") - travel, "joint_velocities": rates[:, 0]}
