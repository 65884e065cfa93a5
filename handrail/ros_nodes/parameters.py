"""What a launch tells the nodes, where both sides must agree on the spelling."""

import math
import re
from collections.abc import Collection, Sequence

from handrail.formats.errors import UserError
from handrail.formats.signals import Signal

LAUNCHER_VARIABLE = "HANDRAIL_LAUNCHER"
"""Holds the process id of `handrail launch`, so that its nodes can tell when it has gone."""
EXECUTOR_VARIABLE = "HANDRAIL_EXECUTOR"
"""Set it to `plain` to do without rclpy's events executor, which ROS still calls experimental."""
POSITION, VELOCITY = "goal_position", "goal_velocity"


def steered(goals: Collection[str]) -> bool:
    """Whether a policy is told a body's velocity. Beside a position, a velocity is that point's, in the world frame."""
    return VELOCITY in goals and POSITION not in goals


def parse_velocity(text: str) -> tuple[float, ...]:
    """The simulator node's `velocity` parameter, such as `0.5,0,0`. Empty for none."""
    try:
        numbers = tuple(map(float, text.split(","))) if text else ()
    except ValueError:
        numbers = (math.nan,)
    if text and not (len(numbers) == 3 and all(abs(number) <= 10 for number in numbers)):
        raise UserError(f"velocity: expected m/s forward, m/s to the left and rad/s, each within ±10, not {text[:80]}")
    return numbers


def spell_goals(goals: Sequence[Signal]) -> str:
    """The guard node's `goals` parameter, such as `goal_position:3,goal_velocity:3`."""
    return ",".join(f"{goal.name}:{goal.size}" for goal in goals)


def parse_goals(text: str) -> tuple[Signal, ...]:
    matches = [re.fullmatch(r"(\w+):([1-9]\d{0,3})", part.strip()) for part in text.split(",") if part.strip()]
    if not all(matches):
        raise UserError(f"goals: expected NAME:SIZE pairs such as goal_position:3, not {text!r}")
    return tuple(Signal(match[1], (int(match[2]),)) for match in matches if match)
