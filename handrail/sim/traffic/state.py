# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""What changes as a scene is driven. Each world has a run of seats: the ego's first, then one for each actor."""

import warp as wp

from handrail.sim.traffic.tables import Leg

ABSENT, EGO, TRACK, DRIVER = (wp.constant(role) for role in range(4))
ANY_LANE = wp.constant(-1)
LEGS = wp.constant(8)
"""How many lanes of its path a seat knows, the one that it is on included."""


@wp.struct
class Body:
    """What everybody can see of a road user."""

    role: int
    reaches_into: int  # The `Lane.bit` of its lane while it is clear of all others, or else `ANY_LANE`.
    position: wp.vec2
    direction: wp.vec2
    heading: float
    speed: float
    acceleration: float
    half_size: wp.vec2
    drift: wp.vec2  # From where it is to the middle of the lane that it is changing into, or asks to.


@wp.struct
class Mind:
    """What a road user means to do. Places are readings of its own odometer, which counts for its centre."""

    odometer: float
    lane_bits: int  # The `Lane.bit` of each of its legs.
    stops_at: float  # Where it expects its nose to come to rest, for any reason.
    claims_to: float  # It has made up its mind to enter every conflict that starts before this.
    waited: float  # s at a standstill.
    touching: int  # Whether it is in contact with the ego.

    leader: int  # A seat.
    gap: float
    alignment: float  # The share of the leader's speed that is along this path.
    hold: float  # Where a line, a rival or the lane's end stops its nose.
    fastest: float  # (m/s)² from which the bends and limits of the next lanes can be met.
    served: int  # The last stop sign at which it has stopped.

    shift: float  # m to the left of its lane at which its change of lane began.
    changed: float  # How far the change has got, from 0 to 1, and on from there as a clock.
    change_seconds: float
    slope: float  # m to the left for each m along the lane.

    cursor: int  # A track's sample, or a driver's manoeuvre.
    cued: int
    since: float  # When the cue came, or else when the wait for it began.
    planned: int  # The next row of its plan.
    choices: int  # How many random choices it has made.


@wp.struct
class Trip:
    """The ego's drive so far."""

    scene: int
    furthest: float  # m of progress.
    line: int  # The first of the route's stop lines that it has yet to pass.
    served: int
    leg: int


@wp.struct
class Outcome:
    """All floats, so that torch can see it as a row. docs/traffic.md says what each is."""

    progress: float
    gained: float
    completion: float
    offset: float
    lane_half_width: float
    in_junction: float
    outside_lanes: float
    speed_limit: float
    time_to_collision: float
    collided: float
    at_fault: float
    offroad: float
    ran_red: float
    ran_stop: float
    clearance: float
    finished: float
    ended: float
    time: float


@wp.struct
class Glimpse:
    """An actor as it was at the end of one period, kept for sensors that are late."""

    seen: int
    position: wp.vec2
    heading: float
    speed: float
    acceleration: float


RouteRow = wp.types.vector(7, float)
ActorRow = wp.types.vector(9, float)
StopRow = wp.types.vector(6, float)
EveryoneRow = wp.types.vector(5, float)


@wp.struct
class Sight:
    """The signals of robots/car/sight.py."""

    route: wp.array(dtype=RouteRow)
    actors: wp.array(dtype=ActorRow)
    next_stop: wp.array(dtype=StopRow)


@wp.struct
class State:
    seats: int  # In each world.
    memory: int  # Glimpses of each seat.
    bodies: wp.array(dtype=Body)
    minds: wp.array(dtype=Mind)
    legs: wp.array(dtype=Leg)
    glimpses: wp.array(dtype=Glimpse)
    trips: wp.array(dtype=Trip)
    outcomes: wp.array(dtype=Outcome)
    everyone: wp.array(dtype=EveryoneRow)


@wp.struct
class Moment:
    """One world in one step."""

    world: int
    ego: int  # Its first seat.
    end: int  # One past its last seat in use.
    cast: int  # Added to a seat, this gives its row of `Tables.actors`.
    seed: int
    tick: int
    time: float
    period: float


@wp.func
def seed_of(now: Moment, seat: int) -> int:
    """Each actor has its own stream, whichever world it is in and however many seats the others need."""
    return now.seed ^ ((seat - now.ego) * 40503)
