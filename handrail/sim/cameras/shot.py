"""A shot is all that a renderer needs for one picture. It holds only numbers, so it can go to another process."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from handrail.formats.arrays import Array
from handrail.sim.cameras.shapes import Vector

SHIFT, TURN, ZOOM = 0.02, 0.02, 0.03
"""The most that a camera is off: a share of the way to its target, rad, and a share of its field of view."""
TINT, DIMMING, SUN_SWING = 0.04, 0.2, 0.4


class View(NamedTuple):
    """In the world frame."""

    eye: Vector
    target: Vector
    up: Vector = (0.0, 0.0, 1.0)
    degrees: float = 50.0
    """The field of view from top to bottom."""

    def mounted(self, position: Vector, rotation: Array) -> "View":
        """This view, taken to be in a body's frame."""
        return View(rotation @ self.eye + position, rotation @ self.target + position, rotation @ self.up, self.degrees)


class Look(NamedTuple):
    """Light, colours and the cameras' mounting. A `variety` of 0 gives the same for every seed, and 1 is the most."""

    seed: int = 0
    variety: float = 1.0

    def draw(self, topic: int, *shape: int) -> Array:
        """Between -`variety` and `variety`. Each `topic` has numbers of its own."""
        return self.variety * np.random.default_rng([self.seed, topic]).uniform(-1, 1, shape)

    def shake(self, view: View) -> View:
        shift, turn, zoom = self.draw(0, 3, 3)
        way, turned = np.subtract(view.target, view.eye), Rotation.from_rotvec(TURN * turn)
        eye = view.eye + SHIFT * np.linalg.norm(way) * shift
        return View(eye, eye + turned.apply(way), turned.apply(np.array(view.up)), view.degrees * (1 + ZOOM * zoom[0]))

    def sun(self) -> tuple[Array, Array]:
        """The way that its light goes, and its colour."""
        swing, tint, strength = self.draw(1, 3, 3)
        way = np.array([-0.3, 0.3, -1.0]) + SUN_SWING * swing
        return way / np.linalg.norm(way), (1 + DIMMING * strength[0]) * (1 + TINT * tint)

    def tints(self, count: int) -> Array:
        """(count, 3) to add to colours. They are small enough for a red cube to stay red."""
        return TINT * (self.draw(2, count, 3) + self.draw(4, count, 1))


class Shot(NamedTuple):
    views: dict[str, View]
    """By the camera's name."""
    shapes: Array
    """What is drawn besides the model."""
    look: Look
    positions: Array = np.zeros(0)
    """The model's `qpos`."""
    fixtures: Array = np.zeros(0)
    """Its `mocap_pos`, flattened."""
