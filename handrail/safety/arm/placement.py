"""Where an arm may be sent, and where it may stand to be armed."""

import numpy as np

from handrail.formats.arrays import NUMPY, Array, constant, namespace, norm
from handrail.formats.signals import Signals
from handrail.robots.arm.goals import HOLE, OBJECT, TARGET
from handrail.robots.arm.robot import Arm
from handrail.safety.arm.sweep import DIP, levers

SLACK = 0.02
"""m by which a goal may lie under the table or out of reach, and a resting arm inside a limit: it was only measured."""


class Workspace:
    def __init__(self, robot: Arm, like: Array) -> None:
        self._shoulder, self._reach = constant(robot.joints[0].origin, like), robot.reach + SLACK
        self._lowest = robot.site.table - SLACK
        self._boxes = [constant(np.transpose([box.x, box.y, box.z]), like) for box in robot.site.keep_out]

    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        """No goal is moved: a cube or a hole is where it is, and the margins keep the tool from coming too near."""
        acceptable = True
        for name in goal.keys() & {TARGET.name, OBJECT[0].name, HOLE.name}:
            acceptable = acceptable & self._holds(goal[name])
        if {TARGET.name, OBJECT[0].name} <= goal.keys():
            # Until goals come, the tool's place stands in for the target and NaN for the cube. No cube belongs there.
            cube = goal[OBJECT[0].name]
            xp = namespace(cube)
            goal = {**goal, TARGET.name: xp.where(xp.isnan(cube), cube, goal[TARGET.name])}
        return goal, acceptable

    def _holds(self, point: Array) -> Array:
        free = (point[:, 2:] > self._lowest) & (norm(point - self._shoulder) < self._reach)
        for low, high in self._boxes:
            free = free & ((point < low) | (point > high)).any(-1)[:, None]
        return free


def far_from_default(robot: Arm, positions: Array) -> bool:
    return bool(abs(positions - robot.per_joint("default")).max() > robot.limits.start_within)


def obstructions(robot: Arm, positions: Array) -> list[str]:
    """Why an arm that rests at `positions` (joints,) cannot begin."""
    limits = robot.limits
    if past := [
        f"{joint.name} reads {position:.3f}, outside its range {list(joint.range)}; check its zero, sign and unit"
        for joint, position in zip(robot.joints, positions, strict=True)
        if not joint.range.low - limits.joint_allowance < position < joint.range.high + limits.joint_allowance
    ]:
        return past

    # The poses are so close that between two of them no sphere moves by more than the allowance.
    way = (robot.per_joint("default") - positions) * far_from_default(robot, positions)
    shares = np.linspace(0, 1, 2 + int((abs(way) @ levers(robot)).max() / limits.allowance))
    kinematics = robot.kinematics(NUMPY)
    gaps = kinematics.gaps(kinematics.pose((positions + shares[:, None] * way).astype(np.float32)))
    if inside := _named(robot, gaps[0] < -SLACK):
        return [f"by the robot file, {link} is inside {what}; check `site`, or move the arm" for link, what in inside]
    nearer = gaps.min(0) < np.minimum(limits.allowance, gaps[0] - DIP * limits.allowance)
    return [
        f"on the straight way to the default pose, {link} would meet {what}; move the arm by hand first"
        for link, what in _named(robot, nearer)
    ]


def _named(robot: Arm, flags: Array) -> list[tuple[str, str]]:
    """From (1 + boxes, spheres): each obstacle with a flag, after the last link that has one."""
    return [
        (f"the link of {robot.spheres[row.nonzero()[0][-1]].joint}", f"keep-out box {at}" if at else "the table")
        for at, row in enumerate(flags)
        if row.any()
    ]
