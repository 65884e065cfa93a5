"""The ego against the other actors: contacts, whose fault they are, and the time to a collision, by nuPlan's rules."""

from typing import NamedTuple

import numpy as np

from handrail.evaluation.driving.course import Course
from handrail.formats.arrays import Array
from handrail.roads.drive import Drive

STOPPED, MOVING = 0.05, 0.005
"""m/s. At or under the first, a road user stands; over the second, the ego has a time to collision."""
AHEAD, BEHIND = np.radians(30), np.radians(150)
"""Bearings from the rear axle, which lies `REAR_AXLE` of the length behind the centre."""
REAR_AXLE = 0.315
HORIZON, PROJECTION_STEP = 3.0, 0.1
LEAP = 10.0
"""m. An actor that moves this much more in one row than its speed explains is a new one in the same column."""


class Collision(NamedTuple):
    row: int
    actor: int
    at_fault: bool


class Pairs(NamedTuple):
    """An actor in one row, seen from the ego. Vectors are complex numbers, with the real part forward."""

    rows: Array
    actors: Array
    position: Array
    direction: Array
    velocity: Array
    """m/s, relative to the ego."""
    sizes: Array

    def only(self, chosen: Array) -> "Pairs":
        return Pairs(*(column[chosen] for column in self))


class Encounters:
    def __init__(self, drive: Drive, course: Course) -> None:
        self._drive, self._course = drive, course
        self._pairs = pairs = _within_reach(drive)
        self._begins, self._ends = overlap_times(pairs, *drive.size)
        self._bearings = abs(np.angle(pairs.position + REAR_AXLE * drive.size[0]))
        touching = np.flatnonzero((self._begins <= 0) & (self._ends >= 0))
        self.contacts = list(zip(pairs.rows[touching].tolist(), pairs.actors[touching].tolist(), strict=True))
        """Row and actor of every overlap, in the order of time."""

        self._struck = np.zeros(drive.actors.shape[:2], bool)
        self.collisions: list[Collision] = []
        """The first contact with each actor."""
        for pair, (row, actor) in zip(touching.tolist(), self.contacts, strict=True):
            if not self._struck[row, actor]:
                self._struck[row : self._replaced(row, actor), actor] = True
                self.collisions.append(Collision(row, actor, self._at_fault(pair)))

    def time_to_collision(self) -> Array:
        """(rows,) s, if all kept their speed and heading: a multiple of `PROJECTION_STEP`, and `HORIZON` for never."""
        pairs, speeds = self._pairs, self._drive.ego[:, 3]
        times = PROJECTION_STEP * np.ceil(self._begins.clip(PROJECTION_STEP, HORIZON) / PROJECTION_STEP - 1e-9)
        threats = (times <= self._ends) & (times < HORIZON - 1e-6) & (self._bearings <= BEHIND)
        threats &= (abs(speeds[pairs.rows]) > MOVING) & ~self._struck[pairs.rows, pairs.actors]
        beside = threats & (self._bearings >= AHEAD) & ~self._course.in_junction[pairs.rows]
        threats[beside] = self._course.spans_lanes(pairs.rows[beside])
        least = np.full(len(speeds), HORIZON)
        np.minimum.at(least, pairs.rows[threats], times[threats])
        least[[collision.row for collision in self.collisions if collision.at_fault]] = 0.0
        return least

    def _at_fault(self, pair: int) -> bool:
        drive, seen = self._drive, self._pairs.only([pair])
        row, actor = seen.rows[0], seen.actors[0]
        if abs(drive.ego[row, 3]) <= STOPPED:
            return False
        if drive.actor_kinds[actor] == "object" or abs(drive.actors[row, actor, 4]) <= STOPPED:
            return True
        if self._bearings[pair] > BEHIND:
            return False
        # Since the row before, too: in one period the front edge can pass right over a pedestrian.
        begins, ends = overlap_times(seen._replace(position=seen.position - drive.size[0] / 2), 0.0, drive.size[1])
        if begins[0] <= min(ends[0], 0.0) and ends[0] >= -drive.period:
            return True
        return bool(self._course.spans_lanes(seen.rows)[0])

    def _replaced(self, row: int, actor: int) -> int:
        """The first row after `row` in which this column holds nobody, or somebody else."""
        track = self._drive.actors[row:, actor]
        unexplained = np.hypot(*np.diff(track[:, 1:3], axis=0).T) - abs(track[:-1, 4]) * self._drive.period
        return row + 1 + int(np.append((track[1:, 0] == 0) | (unexplained > LEAP), True).argmax())


def overlap_times(pairs: Pairs, length: float, width: float) -> tuple[Array, Array]:
    """From when to when, in s from now, each actor overlaps a box round the origin. If never, it ends before it begins.

    Two boxes overlap while their shadows do on each of their four axes, and every shadow moves at a steady speed.
    """
    along, across = pairs.sizes.T / 2
    cos, sin = abs(pairs.direction.real), abs(pairs.direction.imag)
    reach = np.array(
        [
            length / 2 + along * cos + across * sin,
            width / 2 + along * sin + across * cos,
            along + length / 2 * cos + width / 2 * sin,
            across + length / 2 * sin + width / 2 * cos,
        ]
    )

    def shadows(vector: Array) -> Array:
        turned = vector * pairs.direction.conj()
        return np.array([vector.real, vector.imag, turned.real, turned.imag])

    places, speeds = shadows(pairs.position), shadows(pairs.velocity)
    speeds = np.where(abs(speeds) < 1e-9, 1e-9, speeds)
    middle, half = -places / speeds, reach / abs(speeds)
    return (middle - half).max(0), (middle + half).min(0)


def _within_reach(drive: Drive) -> Pairs:
    """Those that could touch the ego within the horizon."""
    ego, actors, sizes = drive.ego, drive.actors, drive.actor_sizes.reshape(-1, 2)
    reach = (np.hypot(*drive.size) + np.hypot(*sizes.T)) / 2 + HORIZON * (abs(ego[:, 3:]) + abs(actors[..., 4]))
    east, north = actors[..., 1] - ego[:, :1], actors[..., 2] - ego[:, 1:2]
    rows, columns = near = np.nonzero((actors[..., 0] > 0) & (east * east + north * north <= reach * reach))
    into_ego = np.exp(-1j * ego[:, 2])[rows]
    direction = np.exp(1j * actors[rows, columns, 3].astype(float)) * into_ego
    velocity = direction * actors[rows, columns, 4] - ego[rows, 3]
    return Pairs(rows, columns, (east[near] + 1j * north[near]) * into_ego, direction, velocity, sizes[columns])
