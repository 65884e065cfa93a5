"""Whether a policy can drive a robot, from its metadata alone, so that the guard can ask without running it."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.errors import UserError
from handrail.formats.metadata import PolicyMetadata
from handrail.formats.signals import Signal, echoes
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_from_data

REST_TOLERANCE = 0.05
"""Raw commands, such as motor speeds, carry over only to a robot that rests on nearly the same ones."""


def trained_robot(policy: PolicyMetadata) -> Robot | None:
    try:
        return robot_from_data(policy.trained_on)
    except UserError:
        return None


def misfits(policy: PolicyMetadata, robot: Robot, goals: Sequence[Signal]) -> list[str]:
    """Every reason why it cannot. A goal fits by its name and shape."""
    problems, trained, rest = [], trained_robot(policy), robot.command_range.rest
    own = trained.command_range.rest if trained and trained.commands == robot.commands else rest
    if abs(policy.period_s - robot.period) > 1e-9:
        problems.append(f"it runs every {policy.period_s:g} s and the robot every {robot.period:g} s")
    if policy.commands != robot.commands:
        problems.append(f"it commands {_names(policy.commands)} and the robot takes {_names(robot.commands)}")
    elif not np.allclose(own, rest, rtol=REST_TOLERANCE):
        problems.append(f"it holds its own robot at rest with {_numbers(own)}, and this one needs {_numbers(rest)}")
    offered, wishes = (*robot.signals, *echoes(robot.commands)), [(goal.name, goal.shape) for goal in goals]
    if missing := [s for s in policy.signals if s not in offered and (s.name, s.shape) not in wishes]:
        problems.append(f"it needs {_names(missing)}, which the robot and task do not give")
    shapes = {signal.name: signal.shape for signal in offered}
    for signal in missing:
        if shapes.get(signal.name, signal.shape) != signal.shape:
            problems.append(f"its {signal.name} is {list(signal.shape)}, and the robot's {list(shapes[signal.name])}")
    return problems


def _numbers(values: Sequence[float]) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in values)}]"


def _names(signals: Sequence[Signal]) -> str:
    return ", ".join(f"{signal.name} ({signal.unit})" for signal in signals)
