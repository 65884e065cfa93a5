"""Which lane lies under a pose. Our reader and netconvert cut and name lanes differently, but agree on where."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import cKDTree

from handrail.formats.arrays import Array
from handrail.roads.geometry import direction, distances_along, heading_at, points_at

SPACING, TOLERANCE, TURN = 1.0, 2.0, 3.0
"""m between a lane's samples, m within which a pose is on it, and the m that a rad of heading counts for."""
NOWHERE = -1


def poses_on(line: Array, distances: Array) -> Array:
    """(n,) m along the line -> (n, 3) x, y and heading."""
    return np.column_stack([points_at(line, distances), heading_at(line, distances)])


def stations(line: Array) -> Array:
    """m along the line, at most `SPACING` apart and never on its ends, where other lanes join."""
    length = distances_along(line)[-1]
    count = max(int(np.ceil(length / SPACING)), 1)
    return (np.arange(count) + 0.5) * length / count


class LaneIndex:
    """Samples of several lanes' centre lines."""

    def __init__(self, lines: Sequence[Array]) -> None:
        along = [stations(line) for line in lines]
        self.lanes = np.repeat(np.arange(len(lines)), [len(each) for each in along])
        self.distances = np.concatenate(along)
        self.poses = np.concatenate([poses_on(line, each) for line, each in zip(lines, along, strict=True)])
        self._tree = cKDTree(_keys(self.poses))

    def under(self, poses: Array) -> Array:
        """(n, 3) -> (n,) places among the lines, or `NOWHERE`."""
        _, samples = self._tree.query(_keys(poses), distance_upper_bound=TOLERANCE)
        return np.append(self.lanes, NOWHERE)[samples]


def _keys(poses: Array) -> Array:
    return np.column_stack([poses[:, :2], TURN * direction(poses[:, 2])])
