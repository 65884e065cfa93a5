"""What stands still: lanes, their links, lights and stop lines. Metres in the world frame, x east and y north."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal

import numpy as np

from handrail.formats.arrays import Array


class Rule(IntEnum):
    """What a stop line asks of a driver at one moment."""

    RED = 0
    YELLOW = 1
    GREEN = 2
    STOP = 3
    GIVE_WAY = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Lane:
    """`centre`, `left` and `right` are (points, 2), row by row abreast, in the direction of travel."""

    name: str
    centre: Array
    left: Array
    right: Array
    speed_limit: float
    """m/s. Where the file gives none, its reader chooses one and says so in `RoadMap.ignored`."""
    use: Literal["driving", "shoulder"] = "driving"
    """A shoulder is part of the drivable area, but no route or traffic follows it."""
    successors: tuple[int, ...] = ()
    """Places in `RoadMap.lanes`, as are the neighbours, which run the same way and may be changed into."""
    left_neighbour: int | None = None
    right_neighbour: int | None = None
    in_junction: bool = False
    priority: int = 0
    """Where two lanes cross or merge, traffic on the lower number gives way. Of equals, the one that turns more."""

    @cached_property
    def distances(self) -> Array:
        """(points,) m along the centre."""
        return np.concatenate([[0.0], np.hypot(*np.diff(self.centre, axis=0).T).cumsum()])

    @property
    def length(self) -> float:
        return float(self.distances[-1])


@dataclass(frozen=True)
class Light:
    """A cycle of (colour, s) that repeats. At time zero it is `offset` s into the cycle."""

    name: str
    phases: tuple[tuple[Rule, float], ...]
    offset: float = 0.0

    def colour(self, time: float | Array) -> Array:
        ends = np.cumsum([seconds for _, seconds in self.phases])
        phase = np.searchsorted(ends, np.mod(time + self.offset, ends[-1]), side="right")
        return np.array([colour for colour, _ in self.phases])[phase % len(ends)]


@dataclass(frozen=True)
class StopLine:
    """Across one lane, `distance` m along it. `light` is a place in `RoadMap.lights`; without one, `rule` holds."""

    lane: int
    distance: float
    light: int | None = None
    rule: Rule = Rule.STOP


@dataclass(frozen=True, eq=False, kw_only=True)
class RoadMap:
    name: str
    lanes: tuple[Lane, ...]
    lights: tuple[Light, ...] = ()
    stop_lines: tuple[StopLine, ...] = ()
    ignored: tuple[str, ...] = ()
    """What the file held that this model does not, and what was assumed in its place, one sentence each."""
