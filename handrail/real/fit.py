"""Whether a policy can drive a robot, from its metadata alone, so that the guard can ask without running it."""

from collections.abc import Sequence

from handrail.formats.errors import UserError
from handrail.formats.metadata import PolicyMetadata
from handrail.formats.signals import Signal, echoes
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_from_data


def trained_robot(policy: PolicyMetadata) -> Robot | None:
    try:
        return robot_from_data(policy.trained_on)
    except UserError:
        return None


def misfits(policy: PolicyMetadata, robot: Robot, goals: Sequence[Signal]) -> list[str]:
    """Every reason why it cannot. A goal fits by its name and shape."""
    problems, trained = [], trained_robot(policy)
    if abs(policy.period_s - robot.period) > 1e-9:
        problems.append(f"it runs every {policy.period_s:g} s and the robot every {robot.period:g} s")
    if policy.commands != robot.commands:
        problems.append(f"it commands {_names(policy.commands)} and the robot takes {_names(robot.commands)}")
    elif trained and trained.commands == robot.commands:
        problems += robot.differences(trained)
    offered, wishes = (*robot.signals, *echoes(robot.commands)), [(goal.name, goal.shape) for goal in goals]
    if missing := [s for s in policy.signals if s not in offered and (s.name, s.shape) not in wishes]:
        problems.append(f"it needs {_names(missing)}, which the robot and task do not give")
    shapes = {signal.name: signal.shape for signal in offered}
    for signal in missing:
        if shapes.get(signal.name, signal.shape) != signal.shape:
            problems.append(f"its {signal.name} is {list(signal.shape)}, and the robot's {list(shapes[signal.name])}")
    return problems


def _names(signals: Sequence[Signal]) -> str:
    return ", ".join(f"{signal.name} ({signal.unit})" for signal in signals)
