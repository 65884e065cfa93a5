"""What an arm's tasks share: its table, its starts, and the step from an action to feasible joint rates."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.robots.arm.kinematics import Pose
from handrail.robots.arm.robot import Arm
from handrail.robots.arm.servo import Servo
from handrail.sim.articulated.arm import ArmWorld
from handrail.sim.articulated.props import Props
from handrail.sim.world import World
from handrail.tasks.task import Task

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

ENCODERS = ("joint_positions", "joint_velocities", "last_joint_rates")
POOL = 20_000
"""Poses that are tried for starts and goals. Each purpose and seed has its own."""


def require_gripper(robot: Arm) -> None:
    if isinstance(robot, Arm) and not robot.gripper.joint:
        raise UserError(f"this task needs a gripper, and {robot.name!r} has none. Name it as `gripper.joint`")


class ArmTask(Task):
    default_robot, berth = "panda", 0.03
    props: ClassVar[type[Props]] = Props
    robot: Arm
    world_truth: Signals

    def __init__(self, robot: Arm, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self.servo = Servo(robot, self._rest)
        self.kinematics, self.default = self.servo.kinematics, self.tensor(robot.per_joint("default"))
        self.home = robot.kinematics(NUMPY).pose(robot.per_joint("default")[None].astype(np.float32))

    def furnish(self, world: World) -> None:
        assert isinstance(world, ArmWorld)
        world.furnish(self.props())
        # A closure, so that the world does not become a part of the task's own state.
        self.world_truth, self.sensor_noise = world.truth, lambda size: world.dice.normal(size, first=100)

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.sets import Workbench

        return Workbench(self.robot, world.shown_model, self.home.position[0], self.robot.reach)

    def free_poses(self, spread: float, room: float) -> Array:
        """(poses, joints) within `spread` rad of the default pose, and `room` m clear of the guard's limits."""
        robot, drawn = self.robot, torch.rand(POOL, len(self.default), generator=self.generator, device=self.device)
        ends, default = robot.per_joint("range"), robot.per_joint("default")
        spreads = spread * np.where(robot.per_joint("slides"), robot.reach / 2, 1.0)
        inset = np.minimum(0.15 * np.ptp(ends, axis=1), 0.3)
        low, high = np.maximum(ends[:, 0] + inset, default - spreads), np.minimum(ends[:, 1] - inset, default + spreads)
        poses = (low + (high - low) * drawn.cpu().numpy()).astype(np.float32)
        kinematics = robot.kinematics(NUMPY)
        free = kinematics.gaps(kinematics.pose(poses)).min((1, 2)) > robot.limits.allowance + room
        if free.sum() < POOL // 20:
            raise UserError(f"{robot.name!r} has too little room round its default pose. Check `site` and `default`")
        return poses[free]

    def pick(self, pool: Tensor) -> Tensor:
        """(count, ...) rows drawn evenly."""
        return pool[torch.randint(len(pool), (self.count,), generator=self.generator, device=self.device)]

    def resting(self, positions: Tensor, opening: float = 1.0) -> Signals:
        still = torch.zeros_like(positions)
        return {"joint_positions": positions, "joint_velocities": still, "gripper_opening": still[:, :1] + opening}

    def send(self, rates: Tensor, signals: Signals, grip: Tensor | None = None) -> Tensor:
        """The command for these joint rates, and for a share of the gripper's speed."""
        rates = self.servo.feasible(rates, signals["joint_positions"], signals["last_joint_rates"])
        if not self.robot.gripper.joint:
            return rates
        return torch.cat([rates, 0.0 * rates[:, :1] if grip is None else self.robot.gripper.speed * grip], -1)

    def tool_velocity(self, pose: Pose, rates: Tensor) -> Tensor:
        """(batch, 6) linear and angular."""
        return (self.kinematics.jacobian(pose) * rates[:, :, None]).sum(1)


class TableTask(ArmTask):
    """Work on the table, under the default pose, with the tool pointing down. Actions move the tool."""

    def __init__(self, robot: Arm, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        if len(robot.joints) < 6 or self.home.rotation[0, 2, 2] > -0.9:
            axis = np.round(self.home.rotation[0, :, 2].astype(float), 2).tolist()
            raise UserError(
                f"this task needs at least 6 joints, and a default pose with the tool's z pointing down. "
                f"{robot.name!r} has {len(robot.joints)}, and its z is {axis}"
            )
        self.up, self.level = self.tensor([0, 0, 1]), self.tensor([1, 1, 0])
        self.middle = self.tensor([*self.home.position[0, :2], robot.site.table])
        self._starts = self.tensor(self.free_poses(spread=0.12, room=0.1))

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.sets import Workbench

        return Workbench(self.robot, world.shown_model, (self.middle + 0.06 * self.up).cpu().numpy(), 0.4)

    def start(self, opening: float) -> Signals:
        return self.resting(self.pick(self._starts), opening)
