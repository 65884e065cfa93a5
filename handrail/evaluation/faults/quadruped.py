"""The quadruped's own rows of the fault matrix, its habits, and the hardships that `stress` sweeps."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.habits import Habits
from handrail.evaluation.faults.moves import change_command, change_signals, grant, read, sensing
from handrail.evaluation.faults.scenario import Ending, Scenario, expect
from handrail.evaluation.margins import Hardship
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.real.events import Goal, Measured, Observation
from handrail.robots.quadruped.robot import JOINTS, VELOCITY
from handrail.robots.rotations import RotationMatrix
from handrail.safety.ladder import Rung

NOT_APPLICABLE = {
    16: "a quadruped has no second source of its position",
    **dict.fromkeys((19, 20), "a quadruped has no range sensor"),
}


class QuadrupedHabits(Habits):
    holds_a_goal, stays_put = False, True
    pose, pose_row = ("joint_positions", "joint_velocities"), 13
    # Left with its last command, a quadruped often just stands. Whether it falls depends on where in its stride it was.
    harmless = ("*",)

    def set_off(self, rig: Rig) -> None:
        walk(rig, 0.5)

    def too_large(self, rig: Rig, command: Array) -> Array:
        """The damping, far below zero. A target that is far off breaks the torque limit as well."""
        return command - np.repeat([0, 0, 1000.0], JOINTS)

    def starting(self, rig: Rig) -> Array:
        return _height(rig) > 0.6

    def nearly_parked(self, rig: Rig) -> Array:
        return _height(rig) < 0.6


HABITS = QuadrupedHabits()


def hardships(robot: Any) -> list[Hardship]:
    def ranged(name: str, unit: str, *levels: float) -> Hardship:
        return Hardship(name, unit, levels, lambda level: {"randomisation": {name: level}})

    noise, push = vars(robot.noise), robot.randomisation.push
    return [
        ranged("delay", "s", *(round(periods * robot.period, 3) for periods in range(5))),
        ranged("mass", "times the nominal", 1.0, 1.2, 1.4, 1.7, 2.0),
        ranged("friction", "between feet and ground", 1.0, 0.6, 0.4, 0.25, 0.15),
        ranged("push", "N", *dict.fromkeys(times * push for times in (0, 1, 2, 4))),
        Hardship(
            "noise",
            "times the robot file's",
            (1.0, 2.0, 4.0, 10.0),
            lambda level: {"noise": {name: level * value for name, value in noise.items()}},
        ),
    ]


def scenarios(robot: Any) -> Iterator[Scenario]:
    yield from ()


def walk(rig: Rig, share: float) -> None:
    """Straight ahead, at this share of the gait's top speed."""
    robot: Any = rig.robot
    velocity = np.array([[share * robot.gait.forward.high, 0, 0]], np.float32)
    rig.alter(Goal, lambda event: event._replace(signals={VELOCITY.name: velocity}))


def _height(rig: Rig) -> float:
    robot: Any = rig.robot
    return float(rig.truth["height"].item() / robot.body.height)
