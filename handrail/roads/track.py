"""A closed race track: a centre line between two walls."""

from dataclasses import dataclass

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError

SPACING = 0.25
"""m between the points of a centre line, at most."""
LONGEST_PIECE = 0.3
"""m between the points of a wall, at most."""
SHORTEST_LAP, LONGEST_LAP, NARROWEST = 5.0, 2000.0, 0.5
_CHUNK = 256


@dataclass(frozen=True, eq=False)
class Track:
    """Lines are closed, and do not repeat their first point."""

    name: str
    centre: Array
    """(n, 2) m, evenly spaced, in the direction of the race."""
    right: Array
    """(n,) m from the centre line to the wall."""
    left: Array
    walls: tuple[Array, Array]
    """Each is (points, 2), and runs with the track on its left."""

    @property
    def length(self) -> float:
        return float(_lengths(self.centre).sum())

    @property
    def headings(self) -> Array:
        """(n,) rad from east."""
        x, y = _tangents(self.centre).T
        return np.arctan2(y, x)

    @property
    def segments(self) -> Array:
        """The walls as (lines, 2, 2)."""
        return np.concatenate([np.stack([wall, np.roll(wall, -1, 0)], 1) for wall in self.walls])


def track_from(name: str, points: Array, right: Array, left: Array) -> Track:
    """The track round `points` (n, 2), with its walls `right` and `left` (n,) m from them.

    Where two stretches would overlap, their walls meet half-way. Inside a bend that is too tight for its wall, the
    wall makes a corner.
    """
    along = np.concatenate([[0.0], _lengths(points).cumsum()])
    if not SHORTEST_LAP <= along[-1] <= LONGEST_LAP:
        raise UserError(f"a lap is {along[-1]:.4g} m long; it must be {SHORTEST_LAP:g} to {LONGEST_LAP:g} m")
    places = np.linspace(0, along[-1], int(np.ceil(along[-1] / SPACING)), endpoint=False)
    x, y, right, left = (np.interp(places, along, np.append(column, column[0])) for column in (*points.T, right, left))
    centre = np.stack([x, y], -1)
    leftward = _tangents(centre)[:, ::-1] * (-1, 1)
    room_right, room_left = _room(centre, leftward, along[-1])
    right, left = np.minimum(right, room_right), np.minimum(left, room_left)
    if (right + left).min() < NARROWEST:
        x, y = centre[(right + left).argmin()]
        raise UserError(f"near x = {x:.2f}, y = {y:.2f} the track crosses itself, or is under {NARROWEST:g} m wide")
    walls = _wall(centre, -leftward, right), _wall(centre, leftward, left)[::-1]
    return Track(name, centre, right, left, walls)


def _lengths(line: Array) -> Array:
    return np.hypot(*(np.roll(line, -1, 0) - line).T)


def _tangents(line: Array) -> Array:
    chords = np.roll(line, -1, 0) - np.roll(line, 1, 0)
    return chords / np.hypot(*chords.T).clip(1e-9, None)[:, None]


def _offsets(points: Array, others: Array) -> tuple[Array, Array]:
    """x and y (points, others) from each point to each other. Single precision is thrice as fast."""
    points, others = (points - others[0]).astype(np.float32), (others - others[0]).astype(np.float32)
    return others[:, 0] - points[:, :1], others[:, 1] - points[:, 1:]


def _room(centre: Array, leftward: Array, lap: float) -> tuple[Array, Array]:
    """(n,) m to the right and the left until another stretch of the centre line is as near as this one."""
    count, sideways, nearness = len(centre), leftward.astype(np.float32), []
    index = np.arange(count, dtype=np.float32)
    for first in range(0, count, _CHUNK):
        rows = slice(first, first + _CHUNK)
        x, y = _offsets(centre[rows], centre)
        apart, squared = abs(index[rows, None] - index), x * x + y * y + 1e-9
        # Within one bend, the way round is never twice the way across.
        other = (np.minimum(apart, count - apart) * float(lap / count)) ** 2 > 4 * squared
        inverse = other * 2 * (x * sideways[rows, :1] + y * sideways[rows, 1:]) / squared
        nearness.append(np.stack([-inverse.min(1), inverse.max(1)]))
    right, left = 1 / np.concatenate(nearness, 1).clip(1e-9, None)
    return right, left


def _wall(centre: Array, outward: Array, width: Array) -> Array:
    points = centre + width[:, None] * outward
    chunks = (_offsets(points[first : first + _CHUNK], centre) for first in range(0, len(points), _CHUNK))
    nearest = np.concatenate([(x * x + y * y).min(1) for x, y in chunks]) ** 0.5
    # In a tight bend the offset line loops back over the track.
    points = points[nearest > 0.98 * width - 0.01]
    if len(points) < 3 or _lengths(points).sum() < LONGEST_PIECE:
        raise UserError("the track is so wide that it leaves no room for an inner wall")
    pieces = np.ceil(_lengths(points) / LONGEST_PIECE).astype(int)
    piece = np.repeat(np.arange(len(points)), pieces)
    share = (np.arange(len(piece)) - (pieces.cumsum() - pieces)[piece]) / pieces[piece]
    return points[piece] + share[:, None] * (np.roll(points, -1, 0) - points)[piece]
