"""Cars, cyclists and people as shapes, each in its own frame, standing on z = 0."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.sim.cameras.shapes import ON_ITS_SIDE, Vector, boxes, cylinders, ellipsoids, quads

GLASS, TYRE, SHADE, SKIN = (0.12, 0.16, 0.22), (0.06, 0.06, 0.06), (0.0, 0.0, 0.0, 0.45), (0.85, 0.65, 0.5)
TAIL_LIGHT, HEAD_LIGHT, CONE = (0.95, 0.05, 0.05), (1.0, 1.0, 0.9), (1.0, 0.45, 0.05)
CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]])
LORRY = 6.5
"""m from which a vehicle is drawn as one."""


def car(length: float, width: float, colour: Vector) -> Array:
    """Heights follow the width, so that it serves for a model car too."""
    nose, side, unit = length / 2, width / 2, width / 1.8
    wheels = np.column_stack([CORNERS * (0.62 * nose, side - 0.1 * unit), np.full(4, 0.33 * unit)])
    lamps = np.column_stack([CORNERS * (nose, 0.7 * side), np.full(4, 0.75 * unit)])
    parts = [
        boxes((nose, side, 0.3 * unit), (0, 0, 0.62 * unit), colour),
        boxes((nose + 0.04 * unit, 0.95 * side, 0.07 * unit), (0, 0, 0.36 * unit), TYRE),
        boxes((nose + 0.02 * unit, 0.25 * unit, 0.06 * unit), (0, 0, 0.58 * unit), HEAD_LIGHT),
        boxes(unit * np.array([0.03, 0.22, 0.08]), lamps[[0, 3]], HEAD_LIGHT),
        boxes(unit * np.array([0.03, 0.22, 0.08]), lamps[[1, 2]], TAIL_LIGHT),
        cylinders(0.33 * unit, 0.13 * unit, wheels, TYRE, ON_ITS_SIDE),
        boxes((1.04 * nose, 1.12 * side, 0.005 * unit), (0, 0, 0.07 * unit), SHADE),
    ]
    if length > LORRY:
        load = boxes((nose - 1, side, 1.1), (-1, 0, 2.0), (0.9, 0.9, 0.88))
        return np.concatenate([*parts, load, boxes((0.85, 0.95 * side, 0.7), (nose - 0.95, 0, 1.6), GLASS)])
    sill = np.column_stack([CORNERS * (0.58 * nose, 0.95 * side) - (0.12 * nose, 0), np.full(4, 0.92 * unit)])
    roof = np.column_stack([CORNERS * (0.32 * nose, 0.75 * side) - (0.16 * nose, 0), np.full(4, 1.45 * unit)])
    windows = np.stack([sill, np.roll(sill, -1, 0), np.roll(roof, -1, 0), roof], 1)
    return np.concatenate([*parts, quads(windows, GLASS), quads(roof[None], colour)])


def person(colour: Vector, seat: float = 0.0) -> Array:
    return np.concatenate(
        [
            cylinders(0.09, 0.42, [(0.1, 0.11, seat + 0.42), (-0.1, -0.11, seat + 0.42)], GLASS),
            ellipsoids((0.17, 0.25, 0.4), (0, 0, seat + 1.15), colour),
            cylinders(0.055, 0.3, [(0, 0.29, seat + 1.12), (0, -0.29, seat + 1.12)], colour),
            ellipsoids((0.12, 0.11, 0.14), (0, 0, seat + 1.66), SKIN),
        ]
    )


def road_user(kind: str, length: float, width: float, colour: Vector) -> Array:
    if kind == "vehicle":
        return car(length, width, colour)
    if kind == "object":
        return boxes((length / 2, width / 2, 0.5), (0, 0, 0.5), CONE)
    if kind == "pedestrian":
        return person(colour)
    wheels = cylinders(0.34, 0.03, [(0.3 * length, 0, 0.34), (-0.3 * length, 0, 0.34)], TYRE, ON_ITS_SIDE)
    return np.concatenate([wheels, person(colour, seat=0.2)])
