"""A moment of an episode as a MuJoCo scene, for videos and the live window.

A robot that MuJoCo simulates is shown as its model. Any other is drawn as the lines that reports use.
"""

from typing import Any

import mujoco
import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.signals import Signals
from handrail.robots.robot import Robot
from handrail.robots.rotations import RotationMatrix, to_world
from handrail.sim.ground import add_floor

MOST_LINES = 1500
"""Of the scenery, the nearest so many are drawn."""
GOAL, BODY, SCENERY = (0.1, 0.75, 0.3, 0.6), (0.1, 0.3, 0.8, 1.0), (0.75, 0.3, 0.2, 1.0)


class Stage:
    """`model` is the world's own `MjModel`, if it has one. Each `truth` is of one robot, without a batch axis."""

    def __init__(self, robot: Robot, model: Any, first: Signals) -> None:
        self._robot, self._drawn = robot, model is None
        if self._drawn:
            spec = mujoco.MjSpec()
            add_floor(spec)
            spec.stat.extent = 10.0
            model = spec.compile()
        self.model, self.data, self.camera = model, mujoco.MjData(model), mujoco.MjvCamera()
        points = self._figure(first).reshape(-1, 3)
        self._size = float(np.linalg.norm(np.ptp(points, axis=0)))
        # Only a robot whose sensors tell how it is turned moves about.
        self._follows = "orientation" in first
        self.camera.lookat[:] = (points.min(0) + points.max(0)) / 2 * (1, 1, 0.8)
        self.camera.distance = self._size * (8.0 if self._drawn else 2.0)
        self.camera.azimuth, self.camera.elevation = (115, -12) if self._follows and not self._drawn else (140, -22)

    def pose(self, truth: Signals, camera: Any) -> None:
        if not self._drawn:
            self.data.qpos[:], self.data.mocap_pos[:] = truth["model_positions"], truth["model_fixtures"].reshape(-1, 3)
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)
        mujoco.mj_camlight(self.model, self.data)
        if self._follows and np.isfinite(truth["position"]).all():
            way = truth["position"] - camera.lookat
            camera.lookat[:] += way * (1.0 if np.linalg.norm(way) > 2 * self._size else np.array([0.5, 0.5, 0.1]))

    def decorate(self, scene: Any, truth: Signals, scenery: Array) -> None:
        """Add the goal to an `MjvScene`, and whatever else the model lacks."""
        shapes, width = mujoco.mjtGeom, self._size / 50
        if "goal_position" in truth:
            _add(scene, shapes.mjGEOM_SPHERE, GOAL, truth["goal_position"], width * (4 if self._drawn else 1))
        elif "goal_velocity" in truth and self._follows:
            start, turn = truth["position"] + (0, 0, self._size / 3), RotationMatrix(NUMPY)(truth["orientation"][None])
            way = to_world(turn, truth["goal_velocity"][None] * (1, 1, 0))[0]
            _add_line(scene, shapes.mjGEOM_ARROW, GOAL, (start, start + self._size * way), width)
        if self._drawn:
            nearest = np.linalg.norm(scenery.mean(1) - truth["position"], axis=1).argsort()[:MOST_LINES]
            for colour, lines in ((BODY, self._figure(truth)), (SCENERY, scenery[nearest])):
                for line in lines:
                    _add_line(scene, shapes.mjGEOM_CAPSULE, colour, line, width)

    def _figure(self, truth: Signals) -> Array:
        return self._robot.figure({name: value[None] for name, value in truth.items()})[0]


def _add(scene: Any, shape: Any, colour: tuple[float, ...], place: Array, size: float) -> Any:
    geom = scene.geoms[min(scene.ngeom, scene.maxgeom - 1)]
    scene.ngeom = min(scene.ngeom + 1, scene.maxgeom)
    rgba = np.array(colour, np.float32)
    mujoco.mjv_initGeom(geom, shape, np.full(3, size), np.array(place, float), np.eye(3).ravel(), rgba)
    return geom


def _add_line(scene: Any, shape: Any, colour: tuple[float, ...], ends: Array, width: float) -> None:
    start, end = np.array(ends, float)
    if 1e-3 < np.linalg.norm(end - start) < np.inf:
        mujoco.mjv_connector(_add(scene, shape, colour, start, width), shape, width, start, end)
