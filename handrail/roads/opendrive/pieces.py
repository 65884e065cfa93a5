"""Lanes cut to pieces that each have one speed limit, and lie wholly at one level or wholly at an overpass."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.opendrive.elements import speed
from handrail.roads.opendrive.road import Road, Section, Strip
from handrail.roads.opendrive.signs import Sign
from handrail.roads.xml_file import number

SHORTEST_CUT = 4.0
"""m. A change that near to another, or to the section's end, moves there."""
SLIVER = 0.02
"""m. A shorter or narrower piece is left out, and its links pass through it."""


@dataclass(eq=False)
class Piece:
    """What becomes one `Lane`. Its arrays run in the direction of travel."""

    name: str
    road: Road
    section: int
    strip: Strip
    s: Array
    left: Array
    right: Array
    limit: float
    """m/s, or NaN until one is chosen."""
    stacked: bool
    successors: list["Piece"] = field(default_factory=list)
    predecessors: list["Piece"] = field(default_factory=list)
    left_neighbour: "Piece | None" = None
    right_neighbour: "Piece | None" = None
    priority: int = 0

    @cached_property
    def centre(self) -> Array:
        return (self.left + self.right) / 2

    @cached_property
    def distances(self) -> Array:
        return np.concatenate([[0.0], abs(np.diff(self.centre)).cumsum()])

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    @cached_property
    def width(self) -> float:
        """m at its widest."""
        return float(abs(self.left - self.right).max())

    @property
    def sliver(self) -> bool:
        return min(self.length, self.width) < SLIVER

    def distance_at(self, s: float) -> float:
        sign = 1 if self.strip.forward else -1
        return float(np.interp(sign * s, sign * self.s, self.distances))

    def lead_to(self, other: "Piece") -> None:
        if other not in self.successors:
            self.successors.append(other)
            other.predecessors.append(self)


def cut_road(road: Road, signs: list[Sign], stacked: list[Array]) -> dict[tuple[int, int], list[Piece]]:
    """For each (section, lane id), its pieces in the order of travel, linked to each other and their neighbours."""
    records = [(number(kind, "s", 0.0), kind.find("speed")) for kind in road.element.iterfind("type")]
    limits = sorted((s, math.nan if limit is None else speed(limit, "max", "m/s")) for s, limit in records)
    posted = sorted((sign for sign in signs if sign.limit > 0), key=lambda sign: sign.s)
    pieces = {}
    for index, section in enumerate(road.sections):
        for side in (1, -1):
            strips = [strip for strip in section.strips.values() if strip.id * side > 0]
            speeds = [_limits(section, strip, limits, posted) for strip in strips]
            spans = _spans(section.s, [*speeds, stacked[index][:-1]])
            for strip, limit in zip(strips, speeds, strict=True):
                name, cuts = f"{road.id}/{index}/{strip.id}", []
                for part, (first, last) in enumerate(spans):
                    rows, middle = np.arange(first, last + 1)[:: 1 if strip.forward else -1], (first + last) // 2
                    inner, outer = strip.inner[rows], strip.outer[rows]
                    borders = (inner, outer) if (strip.id < 0) == strip.forward else (outer, inner)
                    label = f"{name}/{part}" if len(spans) > 1 else name
                    over = bool(stacked[index][middle])
                    cuts.append(Piece(label, road, index, strip, section.s[rows], *borders, float(limit[middle]), over))
                pieces[index, strip.id] = cuts if strip.forward else cuts[::-1]
                for piece, following in pairwise(pieces[index, strip.id]):
                    piece.lead_to(following)
            for near, far in pairwise(strips):
                if abs(near.id - far.id) == 1 and near.use == far.use == "driving":
                    _set_abreast(pieces[index, near.id], pieces[index, far.id])
    return pieces


def _set_abreast(inner: list[Piece], outer: list[Piece]) -> None:
    for near, far in zip(inner, outer, strict=True):
        if not near.sliver and not far.sliver:
            left, right = (near, far) if (near.strip.id < 0) == near.strip.forward else (far, near)
            left.right_neighbour, right.left_neighbour = right, left


def _limits(section: Section, strip: Strip, road_limits: list[tuple[float, float]], posted: list[Sign]) -> Array:
    """m/s between each two samples. The last sign passed overrules the lane's limit, and that the road's."""
    s, sign = (section.s[1:] + section.s[:-1]) / 2, 1 if strip.forward else -1
    signs = [(sign * post.s, post.limit) for post in posted if post.speaks_to(strip, 0)][::sign]
    limit = _latest(signs, sign * s)
    for records in (list(strip.speeds), road_limits):
        limit = np.where(np.isnan(limit), _latest(records, s), limit)
    return limit


def _latest(records: list[tuple[float, float]], s: Array) -> Array:
    values = np.array([math.nan, *(value for _, value in records)])
    return values[np.searchsorted([start for start, _ in records], s, side="right")]


def _spans(s: Array, columns: list[Array]) -> list[tuple[int, int]]:
    """The first and last sample of each stretch over which all `columns` keep their values."""
    cuts = [0]
    for row in np.flatnonzero(np.diff(np.nan_to_num(np.array(columns, float))).any(0)) + 1:
        if min(s[row] - s[cuts[-1]], s[-1] - s[row]) >= SHORTEST_CUT:
            cuts.append(int(row))
    return list(pairwise([*cuts, len(s) - 1]))
