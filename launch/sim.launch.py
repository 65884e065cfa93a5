"""A policy behind the guard on a simulated robot: ros2 launch launch/sim.launch.py policy:=zoo:drone-hover"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

from handrail.real.policy_file import PolicyFile
from handrail.ros_nodes.graph import simulated_nodes
from launch import LaunchDescription


def processes(context):
    given = context.launch_configurations
    policy = PolicyFile(given["policy"])
    nodes = simulated_nodes(
        policy.source, given["robot"], policy.metadata.task, policy.goals, given["namespace"], int(given["seed"])
    )
    return [
        ExecuteProcess(cmd=node.command, name=node.name, additional_env=node.environment, output="screen")
        for node in nodes
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("policy", description="a policy file, or zoo:TASK"),
            DeclareLaunchArgument("robot", default_value="crazyflie", description="a robot file or a built-in name"),
            DeclareLaunchArgument("namespace", default_value="handrail"),
            DeclareLaunchArgument("seed", default_value="0", description="picks the simulated craft and its start"),
            OpaqueFunction(function=processes),
        ]
    )
