"""The nodes that a launch starts. `handrail launch` and the files in launch/ both run this one list."""

import json
import re
import sys
from typing import NamedTuple

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal

DRIVERS = ("sim",)
LAUNCHER_VARIABLE = "HANDRAIL_LAUNCHER"
"""Holds the process id of `handrail launch`, so that its nodes can tell when it has gone."""
LOOPBACK = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": "", "ROS_LOCALHOST_ONLY": "1"}
"""Keeps a simulation from finding a real robot on the network. Humble reads the last; later releases the others."""


class NodeSpec(NamedTuple):
    name: str
    command: list[str]
    environment: dict[str, str]


def simulated_nodes(
    policy: str, robot: str, task: str, goals: tuple[Signal, ...], namespace: str = "handrail", seed: int = 0
) -> list[NodeSpec]:
    """`robot` is a built-in name or the path of a robot file."""
    parameters: dict[str, dict[str, str | int]] = {
        "sim": {"robot": robot, "task": task, "seed": seed},
        "policy": {"robot": robot, "policy": policy},
        "guard": {"robot": robot, "goals": ",".join(f"{goal.name}:{goal.size}" for goal in goals)},
    }
    nodes = []
    for name, values in parameters.items():
        command = [
            sys.executable,
            "-m",
            f"handrail.ros_nodes.{name}_node",
            "--ros-args",
            "-r",
            f"__ns:={absolute(namespace)}",
        ]
        for key, value in values.items():
            # ROS reads a parameter as YAML, and JSON's quotes keep any path a string.
            command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False)}"]
        nodes.append(NodeSpec(name, command, LOOPBACK))
    return nodes


def absolute(namespace: str) -> str:
    if not re.fullmatch(r"/?[A-Za-z]\w*(/[A-Za-z]\w*)*", namespace, re.ASCII) or len(namespace) > 100:
        raise UserError(f"namespace {namespace!r}: use letters, digits and underscores, starting with a letter")
    return "/" + namespace.lstrip("/")


def parse_goals(text: str) -> tuple[Signal, ...]:
    """The guard node's `goals` parameter, such as `goal_position:3,goal_velocity:3`."""
    matches = [re.fullmatch(r"(\w+):([1-9]\d{0,3})", part.strip()) for part in text.split(",") if part.strip()]
    if not all(matches):
        raise UserError(f"goals: expected NAME:SIZE pairs such as goal_position:3, not {text!r}")
    return tuple(Signal(match[1], (int(match[2]),)) for match in matches if match)
