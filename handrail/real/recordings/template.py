"""A commented column map for a robot, to edit."""

import json

from handrail.formats.signals import QUATERNION, Signal
from handrail.real.recordings.column_map import FORMAT, RESTING
from handrail.real.recordings.contents import recordable
from handrail.robots.robot import Robot

HEAD = """\
# A Handrail column map for {name}, with `control: {control}`.
# A CSV file is read by `columns`, a ROS 2 bag by `topic` and `field`. Delete the signals that you do not have.
# An entry may also have:
#   unit: deg            or deg/s, rpm, g, mm, km/h ...; without it, the unit in the entry's comment
#   scale: -1            one number, or one a column; `offset` is added after it
#   frame: body          or world, ned, frd: the frame that the file has a vector or an orientation in
#   order: wxyz          or rpy, yaw: how the file writes an orientation
#   joints: [a, b]       what a bag's messages call the joints, if not as the robot does
# A command may have:
#   constant: 0          in place of columns and topic
#   latched: true        it is sent only when it changes
#   differentiate: true  the file has the position or speed whose rate of change the command is
format: {format}

time:  # CSV only
  column: t
  unit: s  # s, ms, us or ns
stamps: auto  # bags only: auto, arrival or header
"""
USUAL = {
    "position": ("/odom", "pose.pose.position"),
    "orientation": ("/odom", "pose.pose.orientation"),
    "linear_velocity": ("/odom", "twist.twist.linear  # add `frame: body` for nav_msgs/Odometry"),
    "angular_velocity": ("/imu", "angular_velocity"),
    "acceleration": ("/imu", "linear_acceleration"),
    "speed": ("/odom", "twist.twist.linear.x"),
    "yaw_rate": ("/odom", "twist.twist.angular.z"),
    "voltage": ("/battery", "voltage"),
    "joint_positions": ("/joint_states", "position"),
    "joint_velocities": ("/joint_states", "velocity"),
    "joint_torques": ("/joint_states", "effort"),
}
"""Where stock messages have each signal."""


def map_template(robot: Robot) -> str:
    lines = [HEAD.format(name=json.dumps(robot.name), control=robot.control, format=FORMAT), "signals:"]
    for signal in recordable(robot):
        place = USUAL.get(signal.name, (f"/{signal.name}", "data"))
        lines += _entry(signal, _columns(signal, robot, ""), *place, optional=signal not in robot.signals)
    lines += ["", "commands:  # what was sent to the robot"]
    for part in robot.commands:
        lines += _entry(part, _columns(part, robot, "command_"), f"/command/{part.name}", "data", part.name in RESTING)
    return "\n".join(lines) + "\n"


def _columns(signal: Signal, robot: Robot, prefix: str) -> list[str]:
    if signal.frame == "joints":
        parts = list(robot.joint_names)
    else:
        parts = list("xyzw"[: signal.size] if signal.size == 3 or signal.unit == QUATERNION else "")
    parts = parts or [str(number) for number in range(1, signal.size + 1)]
    return [f"{prefix}{signal.name}" + f"_{part}" * (signal.size > 1) for part in parts]


def _entry(signal: Signal, columns: list[str], topic: str, field: str, optional: bool) -> list[str]:
    frame = f", {signal.frame} frame" * (signal.frame in ("world", "body") and signal.size == 3)
    names = ", ".join(name if name.isidentifier() else json.dumps(name) for name in columns)
    lines = [
        f"{signal.name}:  # {signal.unit}{frame}",
        f"  columns: [{names}]",
        f"  topic: {topic}",
        f"  field: {field}",
    ]
    return [f"  {'# ' * optional}{line}" for line in lines]
