"""A road map as flat shapes: asphalt, and the lines on it."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads import geometry
from handrail.roads.road_map import Lane, RoadMap
from handrail.sim.cameras.shapes import NOTHING, POSITION, quads

ASPHALT, PAINT = (0.3, 0.3, 0.32), (0.95, 0.95, 0.92)
ASPHALT_HEIGHT, PAINT_HEIGHT, LINE_WIDTH = 0.02, 0.04, 0.15
DASH, STRAY, LONGEST = 3.0, 0.03, 24.0
"""m: a dash, which is half as long as the gap; how far a piece may cut a bend; and its greatest length."""


class Pavement:
    """Each lane is laid when it first comes into sight, since a town has thousands."""

    def __init__(self, road_map: RoadMap) -> None:
        self._lanes, self._laid = road_map.lanes, dict[int, Array]()
        self._low, self._high = (np.array([end(lane.centre, 0) for lane in self._lanes]) for end in (np.min, np.max))

    def near(self, place: Array, reach: float) -> Array:
        near = np.flatnonzero(((self._low < place + reach) & (self._high > place - reach)).all(-1)).tolist()
        for index in set(near) - self._laid.keys():
            self._laid[index] = _lay(self._lanes[index])
        shapes = np.concatenate([NOTHING, *(self._laid[index] for index in near)])
        return shapes[np.linalg.norm(shapes[:, POSITION][:, :2] - place, axis=-1) < reach]


def _lay(lane: Lane) -> Array:
    rows = _corners(lane)
    parts = [band(lane.left[rows], lane.right[rows], ASPHALT_HEIGHT, ASPHALT)]
    if not lane.in_junction and lane.use == "driving":
        for edge, neighbour in ((lane.left, lane.left_neighbour), (lane.right, lane.right_neighbour)):
            if neighbour is None:
                parts.append(line(edge[rows]))
            elif edge is lane.left:
                starts = np.arange(0, lane.length - DASH, 3 * DASH)
                parts += [line(geometry.points_at(edge, np.array([start, start + DASH]))) for start in starts]
    return np.concatenate(parts)


def _corners(lane: Lane) -> list[int]:
    """As few of its rows as keep its outline."""
    rows, edges = [0], np.stack([lane.left, lane.right])
    for row in range(2, len(lane.centre)):
        passed, chord = edges[:, rows[-1] : row] - edges[:, rows[-1], None], edges[:, row] - edges[:, rows[-1]]
        length = np.linalg.norm(chord, axis=-1, keepdims=True)
        if length.max() > LONGEST or (abs(geometry.cross(chord[:, None], passed)) > STRAY * length).any():
            rows.append(row - 1)
    return [*rows, len(lane.centre) - 1]


def line(points: Array, width: float = LINE_WIDTH) -> Array:
    if len(points := points[geometry.distinct(points)]) < 2:
        return NOTHING
    return band(geometry.offset(points, width / 2), geometry.offset(points, -width / 2), PAINT_HEIGHT, PAINT)


def band(left: Array, right: Array, height: float, colour: tuple[float, ...]) -> Array:
    """Level, between two lines (points, 2), in pieces that are short enough to be judged by one corner."""
    pieces = np.ceil(np.linalg.norm(np.diff(left, axis=0), axis=-1) / LONGEST).clip(1).astype(int)
    steps = np.append(np.concatenate([row + np.arange(count) / count for row, count in enumerate(pieces)]), len(pieces))
    left, right = (
        np.column_stack([*(np.interp(steps, np.arange(len(side)), part) for part in side.T), 0 * steps + height])
        for side in (left, right)
    )
    return quads(np.stack([right[:-1], right[1:], left[1:], left[:-1]], 1), colour)
