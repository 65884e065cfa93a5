"""A car in traffic."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.roads import geometry
from handrail.roads.road_map import Rule
from handrail.roads.scene import Scene
from handrail.robots.vehicle.robot import Vehicle
from handrail.sim.cameras.film_set import FilmSet, open_ground, rotation_of, views_of_a_traveller
from handrail.sim.cameras.pavement import Pavement, line
from handrail.sim.cameras.road_users import TYRE, car, road_user
from handrail.sim.cameras.shapes import COLOUR, boxes, cylinders, ellipsoids, moved, yawed
from handrail.sim.cameras.shot import Look, View

GRASS, EGO, POLE = (0.3, 0.52, 0.2), (0.1, 0.3, 0.8), (0.5, 0.5, 0.5)
PAINTWORK = np.array([[9, 9, 9], [7, 1, 1], [6, 6, 6.5], [9, 7.5, 1], [1, 4, 3], [8.5, 4, 1], [1.5, 1.5, 2]]) / 10
LAMPS = {Rule.RED: (1.0, 0.05, 0.05), Rule.YELLOW: (1.0, 0.8, 0.05), Rule.GREEN: (0.1, 1.0, 0.3)}
LANDMARKS = {
    "hut": np.concatenate(
        [boxes((1, 1, 1.1), (0, 0, 1.1), (0.85, 0.12, 0.1)), boxes((1.2, 1.2, 0.1), (0, 0, 2.3), TYRE)]
    ),
    "sign": np.concatenate([cylinders(0.1, 0.5, (0, 0, 0.5), POLE), boxes((0.1, 1, 1), (0, 0, 2), (0.1, 0.2, 0.95))]),
    "tree": np.concatenate(
        [
            cylinders(0.2, 0.5, (0, 0, 0.5), (0.35, 0.22, 0.1)),
            ellipsoids((1.2, 1.2, 1.3), (0, 0, 2.1), (0.95, 0.8, 0.1)),
        ]
    ),
}
AHEAD, REACH = 45.0, 75.0
"""m. What is drawn lies within `REACH` of a point so far ahead."""


class Street(FilmSet):
    """`close` shows the car, a little to each side of it and 7 m ahead, and so nothing that does not matter."""

    cameras = ("chase", "close", "driver", "overhead")
    needs = ("position", "orientation", "everyone", "time", "progress", "scene")

    def __init__(self, robot: Vehicle, scenes: Sequence[Scene], wide: bool = False) -> None:
        """A `wide` driver's camera stands on a mast, and sees into side roads."""
        self._scope = 0.6 if wide else 1.0  # What is far is too small for it, and takes most of the time.
        ahead = 0.25 * robot.body.length
        self._driver = (
            View((ahead, 0, 2.8), (5, 0, 0.2), degrees=100)
            if wide
            else View((ahead, 0, 1.45), (6, 0, 1.05), degrees=65)
        )
        self.model, self._body, self._scenes = open_ground(GRASS), robot.body, scenes
        self._pavement = lru_cache(maxsize=512)(Pavement)

    def views(self, state: Signals) -> dict[str, View]:
        close = View((-8, 0, 9), (0.65 * self._body.length, 0, 0), degrees=24)
        others = views_of_a_traveller(state, self._body.length, self._driver)
        return others | {"close": close.mounted(state["position"], rotation_of(state))}

    def shapes(self, state: Signals, look: Look) -> Array:
        scene, rotation = self._scenes[int(state["scene"])], rotation_of(state)
        middle = (state["position"] + self._scope * AHEAD * rotation[:, 0])[:2]
        road = self._pavement(scene.road_map).near(middle, self._scope * REACH)
        road[:, COLOUR][:, :3] += look.tints(2)[1].mean()
        parts = [road, moved(car(self._body.length, self._body.width, EGO), state["position"], rotation)]
        colours = np.roll(PAINTWORK, int(len(PAINTWORK) * look.draw(3)), 0) + look.tints(len(PAINTWORK))
        for seat, (actor, (present, x, y, heading, _)) in enumerate(zip(scene.actors, state["everyone"], strict=False)):
            if present and np.hypot(*(middle - (x, y))) < REACH:
                figure = road_user(actor.kind, actor.length, actor.width, colours[seat % len(colours)].clip(0, 1))
                figure = LANDMARKS[actor.name] if scene.family == "errand" else figure
                parts.append(moved(figure, (x, y, 0), yawed(heading)))
        return np.concatenate([*parts, *self._signs(scene, float(state["progress"][0]), float(state["time"][0]))])

    def _signs(self, scene: Scene, progress: float, time: float) -> list[Array]:
        """Those on the route, which are all that face the car."""
        parts = []
        for distance, stop in scene.route.stop_lines:
            if -REACH + AHEAD < distance - progress < REACH + AHEAD:
                lane, along = scene.road_map.lanes[stop.lane], np.array([stop.distance])
                row = min(int(np.searchsorted(lane.distances, stop.distance)), len(lane.centre) - 1)
                half = np.linalg.norm(lane.left[row] - lane.right[row]) / 2
                rule = stop.rule if stop.light is None else Rule(scene.road_map.lights[stop.light].colour(time))
                post = np.concatenate([line(np.array([[0, -half], [0, half]]), 0.4), _sign(rule, -half - 0.7)])
                place = (*geometry.points_at(lane.centre, along)[0], 0)
                parts.append(moved(post, place, yawed(geometry.heading_at(lane.centre, along)[0])))
        return parts


def _sign(rule: Rule, aside: float) -> Array:
    parts = [cylinders(0.06, 1.4, (0.1, aside, 1.4), POLE)]
    if rule in LAMPS:
        lamp = ellipsoids((0.2, 0.2, 0.2), (-0.1, aside, 3.8 - 0.4 * rule), LAMPS[rule])
        return np.concatenate([*parts, boxes((0.15, 0.26, 0.68), (0.05, aside, 3.4), TYRE), lamp])
    face = ellipsoids((0.03, 0.45, 0.45), (0, aside, 2.8), LAMPS[Rule.RED if rule == Rule.STOP else Rule.YELLOW])
    return np.concatenate([*parts, face, boxes((0.04, 0.3, 0.07), (0, aside, 2.8), (1, 1, 1))])
