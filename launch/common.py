"""Turns the nodes that `handrail launch` starts into a description for `ros2 launch`."""

import os

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown

from handrail.ros_nodes.graph import Launch, nodes
from handrail.ros_nodes.parameters import LAUNCHER_VARIABLE
from launch import LaunchDescription

PARK_SECONDS = "3600"
"""After Ctrl-C, ros2 launch sends SIGTERM when this is over. The guard takes it as a second request, and ends."""

ARGUMENTS = {
    "policy": "a policy file, or zoo:TASK",
    "driver": "px4, mavros, crazyswarm2, ackermann, autoware, twist, ros2_control, unitree or your own",
    "robot": "a robot file; a simulation may leave it to the policy",
    "namespace": "of the nodes and their topics",
    "spec": "a file of rules, whose invariants the guard enforces",
    "margins": "what handrail stress found, for preflight; by default the file beside the policy",
    "shadow": "run everything, but send nothing to the robot",
    "log": "the MCAP file to write; by default a new one in runs/logs",
    "provider": "where the policy runs: cpu, cuda or tensorrt",
    "seed": "picks the simulated robot and its start",
    "disarmed": "start parked and disarmed, as a real robot does",
    "sim_time": "follow /clock",
    "velocity": "what a simulated walking robot is told, as FORWARD,LEFT,TURN in m/s and rad/s",
}
"""Fields of `Launch`."""
FLAG = {"true": True, "false": False, "True": True, "False": False}


def describe(required, optional, **fixed):
    defaults = {name: Launch._field_defaults[name] for name in optional}
    arguments = [DeclareLaunchArgument(name, description=ARGUMENTS[name]) for name in required]
    for name, default in defaults.items():
        choices = list(FLAG) if isinstance(default, bool) else None
        arguments.append(
            DeclareLaunchArgument(name, default_value=str(default), description=ARGUMENTS[name], choices=choices)
        )

    def start(context):
        readers = {name: FLAG.get if isinstance(value, bool) else type(value) for name, value in defaults.items()}
        given = {name: readers.get(name, str)(context.launch_configurations[name]) for name in (*required, *optional)}
        return [process(node, context.noninteractive) for node in nodes(Launch(**given, **fixed))]

    return LaunchDescription([*arguments, OpaqueFunction(function=start)])


def process(node, noninteractive):
    # The guard must get exactly one SIGINT, and no SIGHUP. At a terminal, ros2 launch leaves Ctrl-C to reach the nodes
    # by itself. Elsewhere it passes SIGINT on, so a node in its process group could get two.
    shield = "setsid" if noninteractive else "nohup"
    return ExecuteProcess(
        cmd=[shield, *node.command],
        name=node.name,
        # SIGTERM ends ros2 launch without a word to its nodes. With this they notice, and the guard parks.
        additional_env={**node.environment, LAUNCHER_VARIABLE: str(os.getpid())},
        output="screen",
        sigterm_timeout=PARK_SECONDS,
        # The guard deals with the death of any other node.
        on_exit=[Shutdown(reason="the guard has ended")] if node.name == "guard" else None,
    )
