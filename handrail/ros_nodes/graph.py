"""The nodes that a launch starts. `handrail launch` and the files in launch/ both run this one list."""

import json
import os
import re
from typing import NamedTuple

from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.formats.processes import module_command
from handrail.real.policy_file import PolicyFile
from handrail.ros_nodes.parameters import parse_velocity, spell_goals, steered


class Launch(NamedTuple):
    policy: str
    """A policy file, or zoo:TASK."""
    driver: str = "sim"
    robot: str = ""
    """The path of a robot file, or a built-in name. A simulation may leave it to the policy."""
    namespace: str = "handrail"
    shadow: bool = False
    log: str = ""
    """By default a new file in runs/logs."""
    provider: str = "cpu"
    seed: int = 0
    disarmed: bool = False
    """Start the simulated robot parked and disarmed, as a real one starts."""
    sim_time: bool = False
    velocity: str = ""
    """What a simulation tells a walking robot, in place of its task's commands: `FORWARD,LEFT,TURN`."""
    spec: str = ""
    """The path of a spec file, whose invariants the guard enforces."""
    adapt: str = ""
    """The folder of `handrail adapt`, whose node then takes the policy node's place."""
    margins: str = ""
    """The path of a margins file, if it is not the one beside the policy."""


class NodeSpec(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]


def nodes(launch: Launch) -> list[NodeSpec]:
    policy, simulated = PolicyFile(launch.policy), launch.driver == "sim"
    plugins.load("drivers", launch.driver)
    if not (robot := launch.robot or (policy.metadata.robot if simulated else "")):
        raise UserError(f"the {launch.driver} driver needs a robot file: the fence and the limits are yours to set")
    check_velocity(launch.velocity, policy, simulated)
    policy.margins(launch.margins)
    parameters: dict[str, dict[str, str | int]] = {
        "policy": {"robot": robot, "policy": launch.policy, "provider": launch.provider, "margins": launch.margins},
        "guard": {
            "robot": robot,
            "goals": spell_goals(policy.goals),
            "driver": launch.driver,
            "arm": simulated and not launch.disarmed and not launch.shadow,
            "shadow": launch.shadow,
            "log": launch.log,
            "spec": launch.spec,
            "policy": "" if launch.adapt else launch.policy,
            "use_sim_time": launch.sim_time,
        },
    }
    if simulated:
        world: dict[str, str | int] = {
            "robot": robot,
            "task": policy.metadata.task,
            "seed": launch.seed,
            "parked": launch.disarmed,
            "velocity": launch.velocity,
            "cameras": ",".join(policy.metadata.cameras),
        }
        parameters = {"sim": {**world, "use_sim_time": launch.sim_time}, **parameters}
    environment = loopback() if simulated else {}
    modules = {name: name for name in parameters}
    if launch.adapt:
        modules["policy"], parameters["policy"]["folder"] = "adapt", launch.adapt
    return [
        NodeSpec(name, _command(modules[name], launch.namespace, parameters[name]), environment) for name in modules
    ]


def check_velocity(velocity: str, policy: PolicyFile, simulated: bool) -> None:
    if parse_velocity(velocity) and not (simulated and steered([goal.name for goal in policy.goals])):
        raise UserError("velocity is for a simulation of a policy that walks. A real robot is steered through cmd_vel")


def _command(name: str, namespace: str, parameters: dict[str, str | int]) -> list[str]:
    command = [*module_command(f"handrail.ros_nodes.{name}_node"), "--ros-args", "-r", f"__ns:={absolute(namespace)}"]
    for key, value in parameters.items():
        # ROS reads a parameter as YAML, and JSON's quotes keep any path a string.
        command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
    return command


def loopback() -> dict[str, str]:
    """Keeps a simulation from finding a real robot on the network. Releases after Humble deprecate its variable."""
    older = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") in ("foxy", "galactic", "humble") else {}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", **older}


def absolute(namespace: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z]\w*(/[A-Za-z]\w*)*", namespace, re.ASCII) or len(namespace) > 100:
        raise UserError(f"namespace {namespace!r}: use letters, digits and underscores, starting with a letter")
    return "/" + namespace.lstrip("/")
