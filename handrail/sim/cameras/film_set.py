"""What a task needs in order to be filmed."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import mujoco
import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.errors import unknown
from handrail.formats.signals import Signals
from handrail.robots.rotations import RotationMatrix
from handrail.sim.cameras.shapes import yawed
from handrail.sim.cameras.shot import Look, Shot, View
from handrail.sim.ground import add_floor, add_sky

GOAL_COLOUR = (0.1, 0.75, 0.3)


class FilmSet(ABC):
    """A `state` is one world's, without a batch axis. It can be stored, and filmed later in any light."""

    cameras: ClassVar[tuple[str, ...]]
    needs: tuple[str, ...]
    """The parts of the truth, the goal and the world's snapshot that make a state. Those that a task lacks are left."""
    model: Any
    """An `MjModel` of the ground, and of the robot if MuJoCo simulates it."""

    @abstractmethod
    def shapes(self, state: Signals, look: Look) -> Array:
        """All that the model lacks."""

    @abstractmethod
    def views(self, state: Signals) -> dict[str, View]:
        """One for each of `cameras`."""

    def require(self, cameras: Sequence[str]) -> None:
        for name in cameras:
            if name not in self.cameras:
                raise unknown("camera", name, self.cameras)

    def shoot(self, state: Signals, cameras: Sequence[str], look: Look) -> Shot:
        views, nothing = self.views(state), np.zeros(0)
        pose = state.get("model_positions", nothing), state.get("model_fixtures", nothing)
        return Shot({name: views[name] for name in cameras}, self.shapes(state, look), look, *pose)


def open_ground(colour: Sequence[float] | None = None) -> Any:
    """A model with nothing but a sky and a floor, which is chequered unless it has a `colour`."""
    spec = mujoco.MjSpec()
    spec.stat.extent = 40.0
    if colour:
        add_sky(spec)
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 200), rgba=(*colour, 1))
    else:
        add_floor(spec)
    return spec.compile()


def rotation_of(state: Signals) -> Array:
    return RotationMatrix(NUMPY)(state["orientation"][None])[0]


def views_of_a_traveller(state: Signals, size: float, driver: View) -> dict[str, View]:
    """For a robot of `size` m that moves about. The `driver` is fixed to its body, and the others stay level."""
    position, rotation = state["position"], rotation_of(state)
    level = yawed(np.arctan2(rotation[1, 0], rotation[0, 0]))
    chase = View(size * np.array([-1.9, 0, 1.05]), size * np.array([0.8, 0, 0]))
    overhead = View(size * np.array([0.8, 0, 6.0]), size * np.array([0.8, 0, 0]), up=(1, 0, 0))
    return {
        "chase": chase.mounted(position, level),
        "driver": driver.mounted(position, rotation),
        "overhead": overhead.mounted(position, level),
    }
