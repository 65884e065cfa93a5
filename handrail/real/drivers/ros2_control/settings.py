"""The driver's section of the robot file, and ready values for some arms."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple

from handrail.formats.errors import UserError
from handrail.formats.settings import setting
from handrail.real.drivers.common import PrefixedSettings
from handrail.robots.arm.robot import Arm


class Preset(NamedTuple):
    rate: float = 250.0
    lag: float = 0.15
    leash: float = 0.05
    state: str = "joint_states"
    prefix: str = ""
    joints: tuple[str, ...] = ()
    gripper_joint: str = ""
    gripper: str = "position"
    effort: str = "torque"


# Rates, topics and names are those of Universal_Robots_ROS2_Driver, franka_ros2 and so101_ros2. Lags and leashes are
# our estimates. Franka's `joint_states` is a copy at 30 Hz, and its hand takes only actions. The SO-101's manager runs
# at 40 or 50 Hz, and must find a new set-point each time. UR's efforts are currents; the SO-101 measures no torque.
_UR = tuple(f"{name}_joint" for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"))
PRESETS = {
    "none": Preset(),
    "ur": Preset(rate=500.0, joints=_UR, effort="unused"),
    "ur_cb3": Preset(rate=125.0, joints=_UR, effort="unused"),
    "franka": Preset(
        rate=1000.0,
        lag=0.1,
        state="franka/joint_states",
        joints=tuple(f"fr3_joint{number}" for number in range(1, 8)),
        gripper="unused",
    ),
    "so101": Preset(
        rate=100.0,
        lag=0.3,
        leash=0.15,
        prefix="follower",
        joints=("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll"),
        gripper_joint="gripper",
        effort="unused",
    ),
}


@dataclass(frozen=True, kw_only=True)
class Ros2ControlSettings(PrefixedSettings):
    preset: str = setting("none", f"{', '.join(PRESETS)}; fills each key that is empty or 0", choices=tuple(PRESETS))
    controller: str = setting("forward_position_controller", "the node of a forward controller for positions")
    state: str = setting("", "JointState; `joint_states` without a preset")
    joints: tuple[str, ...] = setting((), "the ROS name of each of the robot's `joints`, if it is another")
    joint_prefix: str = setting("", "goes before each joint's ROS name")
    order: tuple[str, ...] = setting((), "the full ROS names in a command; empty to ask the controller")
    gripper: str = setting(
        "", "position, or unused: it is sent nothing, and counts as open", choices=("", "position", "unused")
    )
    gripper_joint: str = setting("", "its ROS name, if that is not `gripper.joint`")
    gripper_controller: str = setting("", "a forward controller of its own; empty if it is among the arm's joints")
    effort: str = setting(
        "", "torque: the state's efforts are in N m, and are logged; or unused", choices=("", "torque", "unused")
    )
    rate: float = setting(0.0, "Hz at which set-points are sent", least=0, most=1000)
    lag: float = setting(0.0, "s by which a joint may trail its set-point; the guard allows for it", least=0, most=0.5)
    leash: float = setting(0.0, "rad by which it may be off beyond that, before the arm is stopped", least=0, most=0.5)
    wall_stamps: bool = setting(True, "false if messages are stamped with a simulator's time")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.controller:
            raise UserError("controller needs a name")
        for name in filter(None, (self.controller, self.state, self.gripper_controller)):
            self.full_name(name)

    def resolved(self, robot: Arm) -> "Ros2ControlSettings":
        """With every key filled in. `joints` and `gripper_joint` are then full names; the latter is empty if unused."""
        filled = replace(
            self, **{key: getattr(self, key) or value for key, value in PRESETS[self.preset]._asdict().items()}
        )
        joints = tuple(self.joint_prefix + name for name in filled.joints or robot.joint_names)
        driven = robot.gripper.joint and filled.gripper == "position"
        gripper = self.joint_prefix + (filled.gripper_joint or robot.gripper.joint) if driven else ""
        if len(joints) != len(robot.joints):
            source = "`joints`" if self.joints else f"the preset {self.preset}"
            problem = f"{source} names {len(joints)} joints, and {robot.name!r} has {len(robot.joints)}"
        elif twice := [name for name, count in Counter((*joints, gripper)).items() if count > 1]:
            problem = f"{', '.join(twice)} named twice"
        elif filled.rate * robot.period < 1:
            problem = f"rate must be at least the guard's, {1 / robot.period:g} Hz"
        elif self.gripper_controller and not gripper:
            problem = "gripper_controller needs a robot with a `gripper.joint`, and `gripper: position`"
        else:
            return replace(filled, joints=joints, gripper_joint=gripper, joint_prefix="")
        raise UserError(f"drivers.ros2_control: {problem}")
