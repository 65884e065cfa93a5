"""What a launch tells the nodes, where both sides must agree on the spelling."""

import re
from collections.abc import Sequence

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal

LAUNCHER_VARIABLE = "HANDRAIL_LAUNCHER"
"""Holds the process id of `handrail launch`, so that its nodes can tell when it has gone."""
EXECUTOR_VARIABLE = "HANDRAIL_EXECUTOR"
"""Set it to `plain` to do without rclpy's events executor, which ROS still calls experimental."""


def spell_goals(goals: Sequence[Signal]) -> str:
    """The guard node's `goals` parameter, such as `goal_position:3,goal_velocity:3`."""
    return ",".join(f"{goal.name}:{goal.size}" for goal in goals)


def parse_goals(text: str) -> tuple[Signal, ...]:
    matches = [re.fullmatch(r"(\w+):([1-9]\d{0,3})", part.strip()) for part in text.split(",") if part.strip()]
    if not all(matches):
        raise UserError(f"goals: expected NAME:SIZE pairs such as goal_position:3, not {text!r}")
    return tuple(Signal(match[1], (int(match[2]),)) for match in matches if match)
