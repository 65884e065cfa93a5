"""A policy behind the guard on a simulated robot: ros2 launch launch/sim.launch.py policy:=zoo:drone-hover"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction

from handrail.real.policy_file import PolicyFile
from handrail.ros_nodes.graph import simulated_nodes
from launch import LaunchDescription


def processes(context):
    given = context.launch_configurations
    policy = PolicyFile(given["policy"])
    robot, task = given["robot"] or policy.metadata.robot, policy.metadata.task
    nodes = simulated_nodes(policy.source, robot, task, policy.goals, given["namespace"], int(given["seed"]))
    return [
        ExecuteProcess(cmd=node.command, name=node.name, additional_env=node.environment, output="screen")
        for node in nodes
    ]


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("policy", description="a policy file, or zoo:TASK"),
            DeclareLaunchArgument("robot", default_value="", description="a robot file; by default the policy's robot"),
            DeclareLaunchArgument("namespace", default_value="handrail"),
            DeclareLaunchArgument("seed", default_value="0", description="picks the simulated craft and its start"),
            OpaqueFunction(function=processes),
        ]
    )
