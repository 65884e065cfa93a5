"""The sets of the robots that MuJoCo simulates."""

from typing import Any

import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.robots.arm.goals import CUBE, OBJECT
from handrail.robots.arm.robot import Arm
from handrail.sim.cameras.film_set import GOAL_COLOUR, FilmSet, views_of_a_traveller
from handrail.sim.cameras.shapes import NOTHING, cylinders, ellipsoids, yawed
from handrail.sim.cameras.shot import Look, View

POSE = ("model_positions", "model_fixtures")
WRIST, WIDE_WRIST = (
    View((0.085, 0, -0.085), (0, 0, 0.03), (1, 0, 0), 75),
    View((0.07, 0, -0.08), (0.03, 0, 0.03), (1, 0, 0), 100),
)
"""In the tool's frame."""


class Workbench(FilmSet):
    """`chase` looks at the work from the front. A cube's goal is a green spot, and the tool's a green ball."""

    cameras = ("chase", "wrist", "overhead")
    needs = (*POSE, "joint_positions", "goal_position", OBJECT[0].name)

    def __init__(self, robot: Arm, model: Any, middle: Array, size: float, wide: bool = False) -> None:
        """The work lies within a cube of `size` m round `middle`. A `wide` wrist camera sees all of it."""
        self._wrist = WIDE_WRIST if wide else WRIST
        self.model, self._kinematics, self._middle, self._size = model, robot.kinematics(NUMPY), middle, size

    def views(self, state: Signals) -> dict[str, View]:
        tool, size = self._kinematics.pose(state["joint_positions"][None]), self._size
        outwards = yawed(np.arctan2(self._middle[1], self._middle[0]))
        return {
            "chase": View(size * np.array([1.2, 0.35, 0.8]), (0, 0, 0)).mounted(self._middle, outwards),
            "wrist": self._wrist.mounted(tool.position[0], tool.rotation[0]),
            "overhead": View(size * np.array([0.8, 0, 2]), (0, 0, 0), (-1, 0, 0), 35).mounted(self._middle, outwards),
        }

    def shapes(self, state: Signals, look: Look) -> Array:
        if "goal_position" not in state:
            return NOTHING
        if OBJECT[0].name in state:
            return cylinders(CUBE, 0.0005, state["goal_position"] - (0, 0, CUBE / 2), GOAL_COLOUR)
        return ellipsoids(np.full(3, CUBE / 2), state["goal_position"], GOAL_COLOUR)


class Yard(FilmSet):
    """For a robot of MuJoCo's that moves about."""

    cameras = ("chase", "driver", "overhead")
    needs = (*POSE, "position", "orientation")

    def __init__(self, model: Any, size: float) -> None:
        self.model, self._size = model, size

    def views(self, state: Signals) -> dict[str, View]:
        size = self._size
        return views_of_a_traveller(state, size, View((0.7 * size, 0, 0), (3 * size, 0, -0.4 * size), degrees=75))

    def shapes(self, state: Signals, look: Look) -> Array:
        return NOTHING
