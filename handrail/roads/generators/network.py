"""Drawing lanes. Points are complex, traffic keeps right, and the ego sets out towards +x.

`Network.site` mirrors the drawing for left-hand traffic and puts it in its place in the world.
"""

import cmath
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.settings import Settings
from handrail.roads.generators.parameters import drawn
from handrail.roads.generators.site import Site
from handrail.roads.road_map import Lane, Light, RoadMap, Rule, StopLine

STRAIGHT_STEP, ARC_STEP = 10.0, 0.75
"""m between a lane's points."""
NARROWEST_SHOULDER = 0.2


@dataclass(frozen=True, kw_only=True)
class Layout(Settings, ABC):
    """What every kind of road has."""

    speed_limit: float = drawn("m/s", (8.0, 11.0, 14.0, 18.0), 14.0, least=3, most=45)
    lane_width: float = drawn("m", (3.0, 4.0), 3.5, least=2.5, most=5)
    shoulder: float = drawn("m beside the outer lanes", (0.0, 0.0, 0.0, 0.6, 1.5, 3.0), 0.0, least=0, most=5)
    left_hand: bool = drawn("whether traffic keeps left", (False, False, False, False, True), False)
    x: float = drawn("m; where the road lies", (-500.0, 500.0), 0.0, least=-1e4, most=1e4)
    y: float = drawn("m", (-500.0, 500.0), 0.0, least=-1e4, most=1e4)
    heading: float = drawn("rad by which it is turned", (-math.pi, math.pi), 0.0, least=-7, most=7)

    @abstractmethod
    def build(self, rng: np.random.Generator) -> Site:
        """`rng` settles the details that no field names."""


class Line(NamedTuple):
    points: Array
    directions: Array
    """Unit length."""

    def shifted(self, left: float | Array) -> "Line":
        return Line(self.points + 1j * left * self.directions, self.directions)

    def backwards(self) -> "Line":
        return Line(self.points[::-1], -self.directions[::-1])

    def part(self, first: int, last: int) -> "Line":
        return Line(self.points[first : last + 1], self.directions[first : last + 1])

    def turned(self, by: complex) -> "Line":
        return Line(self.points * by, self.directions * by)


def straight(start: complex, end: complex) -> Line:
    steps = math.ceil(abs(end - start) / STRAIGHT_STEP)
    shares = np.arange(steps + 1) / steps
    return Line(start + (end - start) * shares, np.full(steps + 1, (end - start) / abs(end - start)))


def arc(start: complex, direction: complex, radius: float, turn: float) -> Line:
    """`turn` rad to the left."""
    steps = max(math.ceil(abs(turn) * radius / ARC_STEP), 2)
    directions = direction * np.exp(1j * turn / steps * np.arange(steps + 1))
    return Line(start - 1j * math.copysign(radius, turn) * (directions - direction), directions)


def link(before: Line, after: Line) -> Line:
    """From the end of one line to the start of another: the widest arc that fits, and straight for the rest."""
    start, inward, end, outward = before.points[-1], before.directions[-1], after.points[0], after.directions[0]
    turn = cmath.phase(outward / inward)
    if abs(turn) < 1e-6:
        return straight(start, end)
    lead_in = ((end - start) / outward).imag / (inward / outward).imag
    corner = start + lead_in * inward
    reach = min(lead_in, abs(end - corner))
    bend = arc(corner - reach * inward, inward, reach / math.tan(abs(turn) / 2), turn)
    inner = slice(int(lead_in - reach < 0.1), -1 if abs(end - corner) - reach < 0.1 else None)
    return Line(np.r_[start, bend.points[inner], end], np.r_[inward, bend.directions[inner], outward])


@dataclass
class _Draft:
    line: Line
    width: float
    fields: dict[str, Any]
    successors: list[str] = field(default_factory=list)
    inner: str | None = None
    outer: str | None = None


class Network:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._drafts: dict[str, _Draft] = {}
        self._stop_lines: list[tuple[str, float | None, int | None, Rule]] = []

    def __getitem__(self, name: str) -> Line:
        return self._drafts[name].line

    def add(self, name: str, line: Line, after: str | None = None, before: str | None = None, **fields: Any) -> None:
        """A lane with `Lane`'s `fields`, that follows `after` and leads to `before`."""
        self._drafts[name] = _Draft(line, self._layout.lane_width, fields, [before] if before else [])
        if after:
            self.join(after, name)

    def join(self, first: str, second: str) -> None:
        self._drafts[first].successors.append(second)

    def side_by_side(self, names: list[str]) -> None:
        """Lanes that may be changed between, from the kerb inwards."""
        for outer, inner in pairwise(names):
            self._drafts[outer].inner, self._drafts[inner].outer = inner, outer

    def shoulder(self, name: str, side: int = -1) -> None:
        """Beside a lane: at the kerb, or with `side` 1 opposite."""
        width, lane = self._layout.shoulder, self._drafts[name]
        if width >= NARROWEST_SHOULDER:
            line = lane.line.shifted(side * (lane.width + width) / 2)
            self._drafts[f"{name}_{'shoulder' if side < 0 else 'median'}"] = _Draft(line, width, {"use": "shoulder"})

    def stop_line(self, name: str, rule: Rule, light: int | None = None, distance: float | None = None) -> None:
        """Without a `distance`, at the lane's end."""
        self._stop_lines.append((name, distance, light, rule))

    def site(self, lights: tuple[Light, ...] = ()) -> Site:
        places = {name: place for place, name in enumerate(self._drafts)}
        lanes = tuple(self._lane(name, places) for name in places)
        stop_lines = tuple(
            StopLine(places[name], lanes[places[name]].length - 0.5 if distance is None else distance, light, rule)
            for name, distance, light, rule in self._stop_lines
        )
        road_map = RoadMap(name=type(self._layout).__name__.lower(), lanes=lanes, lights=lights, stop_lines=stop_lines)
        return Site(road_map, self._layout.left_hand)

    def _lane(self, name: str, places: dict[str, int]) -> Lane:
        layout, draft = self._layout, self._drafts[name]
        points, directions = (part.conj() if layout.left_hand else part for part in draft.line)
        lines = points + np.array([[0.0], [0.5j], [-0.5j]]) * draft.width * directions
        placed = lines * cmath.exp(1j * layout.heading) + complex(layout.x, layout.y)
        centre, left, right = placed.view(np.float64).reshape(3, -1, 2)
        neighbours = [places[other] if other else None for other in (draft.inner, draft.outer)]
        return Lane(
            name=name,
            centre=centre,
            left=left,
            right=right,
            successors=tuple(places[other] for other in draft.successors),
            left_neighbour=neighbours[layout.left_hand],
            right_neighbour=neighbours[not layout.left_hand],
            **{"speed_limit": layout.speed_limit, **draft.fields},
        )
