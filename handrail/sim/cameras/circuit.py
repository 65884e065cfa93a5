"""The racers' set."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.roads.track import Track
from handrail.robots.vehicle.robot import Vehicle
from handrail.sim.cameras.film_set import FilmSet, open_ground, rotation_of, views_of_a_traveller
from handrail.sim.cameras.road_users import CONE, car
from handrail.sim.cameras.shapes import moved, quads
from handrail.sim.cameras.shot import Look, View
from handrail.sim.cameras.sketch import BODY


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
