"""One drive to be made: a map, a route, a start, and everybody else. Times count from the start, in s."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from handrail.formats.arrays import Array
from handrail.roads.road_map import RoadMap, StopLine

Kind = Literal["vehicle", "cyclist", "pedestrian", "object"]
ROUTE_SPACING = 1.0
"""m between a route's points."""
WIDEST_EDGE = 10.0
"""m. A road edge further from the route counts as this far."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Route:
    """A smooth line to follow. Each array has a row for every `ROUTE_SPACING` m, and there are at least two."""

    points: Array
    """(n, 2)"""
    headings: Array
    """(n,) rad, without jumps of 2π."""
    curvatures: Array
    """(n,) 1/m, positive to the left."""
    edges: Array
    """(n, 2) m to the left and to the right edge of the drivable area, oncoming lanes and shoulders included."""
    own_side: Array
    """(n, 2) the same for the lanes that run the route's way."""
    speed_limits: Array
    """(n,) m/s"""
    lanes: Array
    """(n,) places in `RoadMap.lanes`."""
    stop_lines: tuple[tuple[float, StopLine], ...] = ()
    """Each with its distance along the route, nearest first."""

    @property
    def length(self) -> float:
        return ROUTE_SPACING * (len(self.points) - 1)


class Start(NamedTuple):
    """The centre of the ego's box, and how far along the route that lies."""

    x: float
    y: float
    heading: float
    speed: float
    progress: float = 0.0


class Cue(NamedTuple):
    """When something happens: as soon as any one of these holds."""

    time: float = math.inf
    """s since the start, or since the end of the manoeuvre before."""
    progress: float = math.inf
    """m along its route that the ego has reached, or will within `lead` s at its present speed."""
    gap: float = -math.inf
    """m between the centres of the ego and the actor, now or within `lead` s at their present closing speed."""
    lead: float = 0.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Track:
    """Motion that heeds nobody, such as a recording. The actor exists from its first time to its last."""

    times: Array
    """(n,) rising; one or more."""
    states: Array
    """(n, 4) x, y of the centre, heading and speed."""
    stays: bool = False
    """Whether it stands at its last state for ever after."""
    cue: Cue | None = None
    """With a cue, it stands at its first state until then, and `times` count from the cue."""


class Manoeuvre(NamedTuple):
    """From its cue on, and heeding nobody, the actor changes to `speed` and moves `lanes` to the left (-1, 0, 1).

    It has ended when both are done. The actor then keeps its speed and lane until the next one's cue, and after the
    last one it drives as any other.
    """

    cue: Cue
    speed: float
    acceleration: float = 2.0
    """m/s², whether faster or slower."""
    lanes: int = 0
    seconds: float = 2.5
    """That the change of lane takes."""


@dataclass(frozen=True, kw_only=True)
class Driver:
    """Motion that reacts: the intelligent driver model along the lanes. It leaves the scene at a dead end."""

    lanes: tuple[int, ...]
    """The lane that it starts on, and those that it takes next. After them it turns at random."""
    distance: float
    """m along the first lane."""
    speed: float
    pace: float = 1.0
    """The speed that it wants, as a share of the limit."""
    headway: float = 1.5
    """s"""
    changes_lanes: bool = True
    obeys: bool = True
    """Whether it stops at lights and signs, and gives way."""
    script: tuple[Manoeuvre, ...] = ()
    """Until the first cue it keeps its speed and lane, heeding nobody."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Actor:
    name: str
    kind: Kind = "vehicle"
    length: float = 4.5
    width: float = 1.8
    motion: Track | Driver
    hidden_behind: int | None = None
    """A place in `Scene.actors`. This actor is not perceived while that one's box is between it and the ego."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Scene:
    name: str
    family: str
    """The generator's name, or the file's format: commonroad, opendrive, carla_route or scenario."""
    road_map: RoadMap
    """Many scenes may share one."""
    route: Route
    start: Start
    finish: float
    """m along the route at which the drive is complete. The route may go on, so that there is road to be seen."""
    duration: float
    """s after which the drive ends, complete or not."""
    actors: tuple[Actor, ...] = ()
    recorded: bool = False
    """Whether the drive lasts as long as a recording does, so that running out of time is no failure."""
    refill: bool = False
    """Whether drivers that leave, or fall far from the ego, come back out of sight near the route ahead."""
    ignored: tuple[str, ...] = ()
    """As `RoadMap.ignored`, for the rest of the file."""
