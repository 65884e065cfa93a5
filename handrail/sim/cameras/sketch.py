"""A set of lines for any robot, and the drones' set, which adds to it."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.robots.robot import Robot
from handrail.sim.cameras.film_set import GOAL_COLOUR, FilmSet, open_ground, rotation_of, views_of_a_traveller
from handrail.sim.cameras.road_users import TYRE
from handrail.sim.cameras.shapes import cylinders, ellipsoids, moved, rods
from handrail.sim.cameras.shot import Look, View

BODY, SCENERY = (0.1, 0.3, 0.8), (0.75, 0.3, 0.2)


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
