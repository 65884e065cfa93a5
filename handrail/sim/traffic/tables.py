# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""What never changes while scenes are driven: all their maps, routes and actors, flattened into tables.

Every whole number is a row of another table, or `NONE`. A `wp.vec2i` is a run of rows, from the first up to the end.
"""

import warp as wp

NONE = wp.constant(-1)
FAR = wp.constant(1.0e6)
"""m or s; further than anything that matters."""


@wp.struct
class LanePoint:
    position: wp.vec2
    direction: wp.vec2
    heading: float
    fastest: float  # (m/s)² from which every bend in the rest of the lane can be met.
    half_width: float


@wp.struct
class Lane:
    points: wp.vec2i  # Evenly spaced.
    bit: int  # Sets of lanes are hashed into one word. Two that share no bit share no lane.
    density: float  # Points a metre.
    length: float
    speed_limit: float
    left: int
    right: int
    merge_side: int  # If it is going to end beside a lane that goes on: 1 for the left, -1 for the right.
    ends_in: float  # m from its start to that end.
    in_junction: int
    secluded_from: float  # m along it past which no other lane comes near, or `FAR`.
    successors: wp.vec2i
    lines: wp.vec2i
    conflicts: wp.vec2i
    zone: wp.vec2  # m along it from its first conflict's start to its last one's end.
    rivals: int  # The `Lane.bit` of every lane that it is in conflict with.
    keeps_clear: int  # Whether a driver may enter the zone only with room to leave it.


@wp.struct
class Conflict:
    """Where a lane comes too near another for two cars to pass."""

    other: int
    own_span: wp.vec2  # m along each lane.
    other_span: wp.vec2
    own_speed: float  # m/s at which each lane is driven there.
    other_speed: float
    merges: int
    gives_way: int


@wp.struct
class Phase:
    colour: int
    until: float  # s into the cycle.


@wp.struct
class Line:
    """A stop line, of a lane or of a route."""

    distance: float
    rule: int  # What it asks if it has no phases.
    phases: wp.vec2i
    offset: float


@wp.struct
class Leg:
    lane: int
    begin: float  # Where the lane starts, by the odometer of whoever drives it. The ego's odometer is its progress.


@wp.struct
class RoutePoint:
    """Small, since every step reads all those in sight."""

    position: wp.vec2
    heading: float
    leg: int
    bounds: wp.vec4  # Left and right edge, speed limit, and minus the bend: less is worse.


@wp.struct
class Spot:
    """Where a driver may come back into a scene."""

    lane: int
    distance: float


@wp.struct
class Cue:
    time: float
    progress: float
    gap: float
    lead: float


@wp.struct
class Sample:
    time: float
    position: wp.vec2
    heading: float
    speed: float


@wp.struct
class Manoeuvre:
    cue: Cue
    speed: float
    acceleration: float
    lanes: int
    seconds: float


@wp.struct
class Actor:
    """A track if it has samples, and otherwise a driver."""

    half_size: wp.vec2
    vulnerable: int
    hidden_behind: int  # Counted from the scene's first actor.
    samples: wp.vec2i
    stays: int
    cued: int
    cue: Cue
    plan: wp.vec2i
    script: wp.vec2i
    distance: float
    speed: float
    pace: float
    headway: float
    changes_lanes: int
    obeys: int


@wp.struct
class Scene:
    route: wp.vec2i
    legs: wp.vec2i
    lines: wp.vec2i
    actors: wp.vec2i
    spots: wp.vec2i  # `SPOTS_AT_A_STATION` for every `STATION_SPACING` m of the route; none without refill.
    start: wp.vec4  # x, y, heading and progress.
    finish: float
    duration: float


STATION_SPACING, SPOTS_AT_A_STATION = wp.constant(20.0), wp.constant(16)


@wp.struct
class Tables:
    lanes: wp.array(dtype=Lane)
    lane_points: wp.array(dtype=LanePoint)
    successors: wp.array(dtype=int)
    conflicts: wp.array(dtype=Conflict)
    phases: wp.array(dtype=Phase)
    lane_lines: wp.array(dtype=Line)
    scenes: wp.array(dtype=Scene)
    route_points: wp.array(dtype=RoutePoint)
    route_own_sides: wp.array(dtype=wp.vec2)
    route_legs: wp.array(dtype=Leg)
    route_lines: wp.array(dtype=Line)
    spots: wp.array(dtype=Spot)
    actors: wp.array(dtype=Actor)
    samples: wp.array(dtype=Sample)
    plans: wp.array(dtype=int)
    scripts: wp.array(dtype=Manoeuvre)
