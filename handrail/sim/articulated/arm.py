"""An arm on its table, among its keep-out boxes and whatever its task puts there."""

from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal, Signals
from handrail.robots.arm.robot import Arm
from handrail.sim.articulated.props import ARM, Props
from handrail.sim.articulated.scene import Motor, add_position_sensor, bare_scene
from handrail.sim.articulated.world import ArticulatedWorld, assign
from handrail.sim.ground import add_floor, add_shape

EXTRAS = (Signal("position", (3,), "m", "world"),)
"""The tool's, by MuJoCo's kinematics and not by the robot file's."""
SQUEEZE, GRIPPER_LAG = 0.25, 0.07
"""The share of its stroke by which a gripper is held back when it gives its full force; s by which it follows."""
GRIPPER_INERTIA = 6e-4
"""s²; each finger's geared inertia over the stiffness. A light finger would pass through a cube in one time step."""


class ArmWorld(ArticulatedWorld):
    """As in the driver, a rate is reached evenly over a period, and is integrated into a position loop's set-point."""

    fusable = True
    robot: Arm

    def __init__(self, robot: Arm, count: int, device: torch.device) -> None:
        super().__init__(robot, count, device)
        if (gripper := robot.gripper).joint:
            stiffness = gripper.force / (SQUEEZE * abs(gripper.open - gripper.closed))
            self.motors.append(Motor(gripper.joint, gripper.force, stiffness, GRIPPER_LAG * stiffness))

    def furnish(self, props: Props) -> None:
        robot, gripper = self.robot, self.robot.gripper
        spec = bare_scene(robot, self.motors)
        hand = _mount(spec, robot)
        _add_site(spec, robot)
        if gripper.joint:
            _gear_fingers(spec, self.motors[-1])
        props.add_to(spec, hand)
        self.props, self.grip = props, props.grip
        self.build(spec, props.longest_step, (*EXTRAS, *props.signals))
        self.pushed, self._followers = hand.id, _followers(self.model, gripper.joint)
        self._require_same_kinematics()

        _, torque, stiffness, damping = zip(*self.motors, strict=True)
        self._leash, self._lead = (self.tensor(np.divide(part, stiffness)) for part in (torque, damping))
        self._stroke = self.tensor([1.0] * len(robot.joints) + [gripper.open - gripper.closed] * bool(gripper.joint))
        ends = [(-np.inf, np.inf)] * len(robot.joints) + [sorted((gripper.closed, gripper.open))] * bool(gripper.joint)
        self._low, self._high = self.tensor(ends).T
        self._ramp = self.tensor((np.arange(self.substeps) + 0.5) / self.substeps)[:, None]
        self.set_points = self.zeros(len(self.motors))

    def _require_same_kinematics(self) -> None:
        robot, data = self.robot, mujoco.MjData(self.model)
        ends = robot.per_joint("range").clip(-3, 3)
        poses = np.random.default_rng(0).uniform(ends[:, 0], ends[:, 1], (4, len(ends)))
        for pose, expected in zip(poses, robot.kinematics(poses).pose(poses).position, strict=True):
            data.qpos[self._places[: len(pose)].cpu().numpy()] = pose
            mujoco.mj_kinematics(self.model, data)
            if not (error := np.linalg.norm(data.site("handrail_tool").xpos - expected)) < 1e-3:
                raise UserError(
                    f"the robot file's joints put the tool {1000 * error:.0f} mm from where {robot.model} has it. "
                    "Write the file again with `handrail init`"
                )

    def place(self, mask: Tensor, start: Signals, positions: Tensor, velocities: Tensor) -> None:
        if (gripper := self.robot.gripper).joint:
            opening = gripper.closed + (gripper.open - gripper.closed) * start["gripper_opening"][:, 0]
            for at, (offset, factor) in self._followers.items():
                positions[:, at] = offset + factor * opening
        assign(self.set_points, mask, positions.index_select(1, self._places))
        self.props.place(self, mask, start, positions)

    def spread(self, before: Tensor, command: Tensor) -> Tensor:
        return before[:, None] + self._ramp * (command - before)[:, None]

    def drive(self, commands: Tensor) -> Tensor:
        """A set-point leads its joint by no more than gives full torque, so that nothing springs when it comes free."""
        rates, positions = commands * self._stroke, self.motor_states()[0]
        held = self.set_points.clamp(positions - self._leash, positions + self._leash)
        path = (held[:, None] + self.substep * rates.cumsum(1)).clamp(self._low, self._high)
        self.set_points.copy_(path[:, -1])
        return (path + (self._lead - self.substep) * rates).clamp(self._low, self._high)

    def observe(self) -> Signals:
        exact = {"position": self.physics.sensors()[:, :3], **self.props.observe(self)}
        if (gripper := self.robot.gripper).joint:
            exact["gripper_opening"] = (self.motor_states()[0][:, -1:] - gripper.closed) / self._stroke[-1]
        return exact

    def disturb(self, exact: Signals) -> Signals:
        if not self.robot.gripper.joint:
            return {}
        error = self.robot.noise.joint_positions * self.dice.normal(1, 2 * len(self.robot.joints))
        return {"gripper_opening": exact["gripper_opening"] + error}


class ArmWarpWorld(ArmWorld):
    warp = True


def _mount(spec: Any, robot: Arm) -> Any:
    """Returns a new body at the tool. The arm holds its own weight, and its links do not collide with each other."""
    for geom in spec.geoms:
        geom.contype, geom.conaffinity = ARM * bool(geom.contype or geom.conaffinity), 0
    for body in spec.bodies[1:]:
        body.gravcomp = 1.0
    for joint in robot.joints:
        spec.joint(joint.name).actgravcomp = True
    last, (x, y, z, w) = spec.joint(robot.joints[-1].name), robot.tool.rotation
    hand = last.parent.add_body(name="handrail_tool", pos=last.pos + robot.tool.origin, quat=(w, x, y, z))
    hand.add_site(name="handrail_tool", pos=(0, 0, 0), group=5)
    add_position_sensor(spec, "handrail_tool")
    # A base that stands in the table must not rub on it as the first joint turns.
    first = spec.joint(robot.joints[0].name).parent
    if not any(sphere.joint == robot.joints[0].name for sphere in robot.spheres):
        for geom in first.geoms:
            geom.contype = 0
    return hand


def _gear_fingers(spec: Any, motor: Motor) -> None:
    pairs = [{each.name1, each.name2} for each in spec.equalities if each.type == mujoco.mjtEq.mjEQ_JOINT]
    for name in {motor.joint}.union(*(pair for pair in pairs if motor.joint in pair)) - {""}:
        spec.joint(name).armature = max(spec.joint(name).armature, GRIPPER_INERTIA * motor.stiffness)


def _add_site(spec: Any, robot: Arm) -> None:
    add_floor(spec, pos=(0, 0, robot.site.table))
    for box in robot.site.keep_out:
        sides = np.array([box.x, box.y, box.z])
        half = (np.ptp(sides, axis=1) / 2).clip(1e-4)
        add_shape(
            spec.worldbody, type=mujoco.mjtGeom.mjGEOM_BOX, pos=sides.mean(1), size=half, rgba=(0.8, 0.3, 0.2, 0.4)
        )


def _followers(model: Any, joint: str) -> dict[int, tuple[float, float]]:
    """For the gripper's joint and each that mimics it: its place in `qpos`, an offset and a factor."""
    if not joint:
        return {}
    leader = model.joint(joint)
    found = {int(leader.qposadr[0]): (0.0, 1.0)}
    for kind, one, other, terms in zip(model.eq_type, model.eq_obj1id, model.eq_obj2id, model.eq_data, strict=True):
        if kind == mujoco.mjtEq.mjEQ_JOINT and other == leader.id:
            found[int(model.jnt_qposadr[one])] = (float(terms[0]), float(terms[1]))
        elif kind == mujoco.mjtEq.mjEQ_JOINT and one == leader.id and other >= 0 and terms[1]:
            found[int(model.jnt_qposadr[other])] = (float(-terms[0] / terms[1]), float(1 / terms[1]))
    return found
