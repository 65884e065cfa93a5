"""The sets of arms, quadrupeds, drones and racers, and one of lines for any other robot."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.roads.track import Track
from handrail.robots.arm.goals import CUBE, OBJECT
from handrail.robots.arm.robot import Arm
from handrail.robots.robot import Robot
from handrail.robots.vehicle.robot import Vehicle
from handrail.sim.cameras.film_set import GOAL_COLOUR, FilmSet, open_ground, rotation_of, views_of_a_traveller
from handrail.sim.cameras.road_users import CONE, TYRE, car
from handrail.sim.cameras.shapes import NOTHING, cylinders, ellipsoids, moved, quads, rods, yawed
from handrail.sim.cameras.shot import Look, View

BODY, SCENERY = (0.1, 0.3, 0.8), (0.75, 0.3, 0.2)
POSE = ("model_positions", "model_fixtures")


class Workbench(FilmSet):
    """`chase` looks at the work from the front. A cube's goal is a green spot, and the tool's a green ball."""

    cameras = ("chase", "wrist", "overhead")
    needs = (*POSE, "joint_positions", "goal_position", OBJECT[0].name)

    def __init__(self, robot: Arm, model: Any, middle: Array, size: float) -> None:
        """The work lies within a cube of `size` m round `middle`."""
        self.model, self._kinematics, self._middle, self._size = model, robot.kinematics(NUMPY), middle, size

    def views(self, state: Signals) -> dict[str, View]:
        tool, size = self._kinematics.pose(state["joint_positions"][None]), self._size
        outwards = yawed(np.arctan2(self._middle[1], self._middle[0]))
        return {
            "chase": View(size * np.array([1.2, 0.35, 0.8]), (0, 0, 0)).mounted(self._middle, outwards),
            "wrist": View((0.085, 0, -0.085), (0, 0, 0.03), (1, 0, 0), 75).mounted(tool.position[0], tool.rotation[0]),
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


class Sketch(FilmSet):
    """Any robot, as the lines that reports use."""

    cameras = ("chase", "driver", "overhead")

    def __init__(self, robot: Robot) -> None:
        self.model, self._robot = open_ground(), robot
        self.needs = ("position", "orientation", "goal_position", *(signal.name for signal in robot.signals))

    def views(self, state: Signals) -> dict[str, View]:
        size = self._size(state)
        state = {"orientation": np.array([0.0, 0, 0, 1])} | state
        return views_of_a_traveller(state, 1.5 * size, View((0.5 * size, 0, 0), (3 * size, 0, 0), degrees=80))

    def shapes(self, state: Signals, look: Look) -> Array:
        size, limits = self._size(state), np.reshape(self._robot.boundary(), (-1, 2, 3))
        goal = ellipsoids(np.full(3, size / 8), state.get("goal_position", np.zeros(0)), GOAL_COLOUR)
        return np.concatenate([rods(self._figure(state), size / 30, BODY), rods(limits, size / 50, SCENERY), goal])

    def _figure(self, state: Signals) -> Array:
        return self._robot.figure({name: value[None] for name, value in state.items()})[0]

    def _size(self, state: Signals) -> float:
        """It must not change as the robot turns."""
        points = self._figure(state).reshape(-1, 3)
        return 2 * float(np.linalg.norm(points - points.mean(0), axis=-1).max())


class Airspace(Sketch):
    def __init__(self, robot: Robot, obstacles: str) -> None:
        """`obstacles` names a goal with the x, y and radius of upright cylinders, which a task need not have."""
        super().__init__(robot)
        self.needs, self._obstacles = (*self.needs, obstacles), obstacles

    def shapes(self, state: Signals, look: Look) -> Array:
        hubs, size = self._figure(state)[2:, 1], self._size(state)
        rotors = [moved(cylinders(size / 5, size / 200, (0, 0, 0), TYRE), hub, rotation_of(state)) for hub in hubs]
        rows = np.reshape(state.get(self._obstacles, ()), (-1, 3))
        trunks = [cylinders(radius, 5.0, (x, y, 5.0), SCENERY) for x, y, radius in rows]
        return np.concatenate([super().shapes(state, look), *rotors, *trunks])


class Circuit(FilmSet):
    cameras = ("chase", "driver", "overhead")
    needs = ("position", "orientation", "track")
    reach, wall = 12.0, 0.25

    def __init__(self, robot: Vehicle, tracks: Sequence[Track]) -> None:
        self.model, self._body, self._tracks = open_ground((0.42, 0.42, 0.44)), robot.body, tracks

    def views(self, state: Signals) -> dict[str, View]:
        length = self._body.length
        return views_of_a_traveller(state, 1.5 * length, View((length / 2, 0, 0.3), (3, 0, 0), degrees=80))

    def shapes(self, state: Signals, look: Look) -> Array:
        feet = np.pad(self._tracks[int(state["track"][0])].segments, ((0, 0), (0, 0), (0, 1)))
        feet = feet[np.linalg.norm(feet[:, 0] - state["position"], axis=-1) < self.reach]
        faces = np.concatenate([feet[:, ::-1], np.add(feet, (0, 0, self.wall))], 1)
        walls = quads(faces, (CONE + look.tints(2)[1]).clip(0, 1))
        racer = moved(car(self._body.length, self._body.width, BODY), state["position"], rotation_of(state))
        return np.concatenate([racer, walls])
