# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
# ruff: noqa: UP018, RUF046  (Warp takes a bare number for a constant, which no loop may change.)
"""Whom a driver follows, and how: the intelligent driver model (Treiber, Hennecke and Helbing, 2000)."""

import warp as wp

from handrail.sim.traffic.boxes import cross, extent, in_frame
from handrail.sim.traffic.paths import on_path
from handrail.sim.traffic.state import ABSENT, ANY_LANE, DRIVER, LEGS, TRACK, Body, Mind, Moment, State
from handrail.sim.traffic.tables import FAR, NONE, Tables

ACCELERATION, BRAKING, HARDEST_BRAKING = wp.constant(1.5), wp.constant(2.0), wp.constant(7.0)
"""m/s²"""
LEAST_GAP, SIDE_ROOM = wp.constant(2.0), wp.constant(0.25)
"""m kept to whoever is ahead, and to the side of the path."""
SIDEWAYS, SLOWING = wp.constant(2.0), wp.constant(1.2)
"""m/s² in a bend, and on the way to one."""
PULL_OUT_ROOM = wp.constant(6.0)
"""m more that a driver leaves to a standing track, so that it can still steer round it."""
SHORTEST_CHANGE = wp.constant(9.0)
"""m of road that a change of lane takes at a crawl."""
STANDING = wp.constant(0.3)
"""m/s"""


@wp.func
def crowding(speed: float, headway: float, gap: float, lead_speed: float) -> float:
    """The gap that the model wants, over the gap that there is."""
    closing = speed * (speed - lead_speed) * (0.5 / wp.sqrt(ACCELERATION * BRAKING))
    return (LEAST_GAP + wp.max(speed * headway + closing, 0.0)) / wp.max(gap, 0.1)


@wp.func
def idm(speed: float, wanted_squared: float, crowded: float) -> float:
    """m/s². The lesser of the model's two terms and not their sum (IDM+, Schakel et al., 2010)."""
    share = speed * speed / wp.max(wanted_squared, 1.0e-4)
    free = wp.max(ACCELERATION * (wp.where(wanted_squared > 0.0, 1.0, 0.0) - share * share), -1.5 * BRAKING)
    return wp.min(free, ACCELERATION * (1.0 - crowded * crowded))


@wp.func
def stopping(speed: float, room: float) -> float:
    """m/s² that end in a stop within `room` m. The model itself would creep up to a line for ever."""
    needed = speed * speed / (2.0 * wp.max(room, 0.01))
    if room < 0.3:
        return -wp.max(needed, 1.0)
    if needed > BRAKING:
        return -needed
    return ACCELERATION - (ACCELERATION + BRAKING) * needed * needed * (1.0 / (BRAKING * BRAKING))


@wp.func
def can_stop(speed: float, room: float, braking: float) -> bool:
    return speed * speed <= 2.0 * braking * (room + 0.4)


@wp.func
def sight_distance(speed: float) -> float:
    return wp.min(15.0 + 2.0 * speed + 0.2 * speed * speed, 200.0)


@wp.func
def shift_at(mind: Mind, changed: float) -> float:
    """m to the left of its lane that a driver is when its change of lane has got this far."""
    left = wp.max(1.0 - changed, 0.0)
    return mind.shift * left * left * (3.0 - 2.0 * left)


@wp.func
def leader_crowding(state: State, seat: int, headway: float) -> float:
    mind = state.minds[seat]
    if mind.leader == NONE or state.bodies[mind.leader].role == ABSENT:
        return 0.0
    return crowding(state.bodies[seat].speed, headway, mind.gap, mind.alignment * state.bodies[mind.leader].speed)


@wp.func
def consider(state: State, seat: int, headway: float, other: int, gap: float, alignment: float):
    """Follow `other` if it calls for more caution than the leader so far."""
    crowded = crowding(state.bodies[seat].speed, headway, gap, alignment * state.bodies[other].speed)
    if crowded > leader_crowding(state, seat, headway):
        state.minds[seat].leader = other
        state.minds[seat].gap = gap
        state.minds[seat].alignment = alignment


@wp.func
def sway(other: Body, direction: wp.vec2, seconds: float) -> float:
    """m to the left of `direction` that somebody is about to move. Drivers signal; the rest keep their course."""
    if other.role == DRIVER:
        return cross(direction, other.drift)
    return cross(direction, other.direction) * other.speed * wp.min(seconds, wp.where(other.role == TRACK, 3.0, 1.0))


@wp.func
def locked(state: State, seat: int, other: int) -> bool:
    """Whether two drivers have long stood in each other's way, and this is the one that goes on regardless."""
    return seat < other and state.minds[other].leader == seat and state.minds[seat].waited > 10.0


@wp.func
def gap_on_path(tables: Tables, state: State, seat: int, other: int):
    """m from a driver's nose to another's box (`FAR` if not in its way), and the cosine between them there."""
    body, mind, them = state.bodies[seat], state.minds[seat], state.bodies[other]
    # Whoever is on the path is at least as far along it as the crow flies, so start there and close in.
    along, attempts = wp.length(them.position - body.position), int(0)
    place, direction = wp.vec2(FAR, 0.0), wp.vec2()
    while wp.abs(place[0]) > 2.0:
        point = on_path(tables, state, seat, mind.odometer + along)
        place = in_frame(point.direction, them.position - point.position)
        direction = point.direction
        along += place[0]
        attempts += 1
        if along <= 0.0 or attempts > 4:
            return FAR, 0.0

    size, alignment = extent(them, direction), wp.dot(direction, them.direction)
    gap, reach = along - size[0] - body.half_size[0], size[1] + body.half_size[1] + SIDE_ROOM
    change_length = wp.max(body.speed * mind.change_seconds, SHORTEST_CHANGE)
    shift = shift_at(mind, mind.changed + 0.9 * wp.max(gap, 0.0) / change_length)
    low, high = wp.min(shift, 0.0) - reach, wp.max(shift, 0.0) + reach
    if low < place[1] and place[1] < high:
        crosses = wp.abs(alignment) < 0.7 and them.speed > 2.0
        by_then = place[1] + cross(direction, them.direction) * them.speed * (gap / wp.max(body.speed, 1.0) - 0.5)
        gone = crosses and gap > 0.5 * body.speed + LEAST_GAP and (by_then < low or by_then > high)
        return wp.where(gone, FAR, gap), alignment

    soon = place[1] + sway(them, direction, 1.0 + along / wp.max(body.speed, 1.0))
    enters = wp.min(place[1], soon) < high and wp.max(place[1], soon) > low and gap > 0.0
    oncoming = alignment < -0.8 and them.speed > 3.0  # In a bend, they all seem to head this way.
    # Nobody brakes hard, or waits alongside, for a driver who only asks to be let in.
    only_asks = them.role == DRIVER and state.minds[other].changed >= 1.0
    closing = wp.max(body.speed - wp.max(alignment, 0.0) * them.speed, 0.0)
    refused = only_asks and not (gap > 1.0 and can_stop(closing, gap - LEAST_GAP, BRAKING))
    return wp.where(enters and not oncoming and not refused, gap, FAR), alignment


@wp.func
def find_leader(tables: Tables, state: State, now: Moment, seat: int, headway: float):
    """Among all whose boxes are in the driver's path, or about to be, whatever lane they count as being on."""
    body, mind, leg = state.bodies[seat], state.minds[seat], state.legs[seat * LEGS]
    sight = sight_distance(body.speed)
    state.minds[seat].leader = NONE
    stops_at = float(FAR)
    lanes = wp.where(mind.changed < 1.0, ANY_LANE, mind.lane_bits)
    for other in range(now.ego, now.end):
        if state.bodies[other].reaches_into & lanes == 0:
            continue
        apart = state.bodies[other].position - body.position
        squared = wp.length_sq(apart)
        if state.bodies[other].role == ABSENT or wp.dot(apart, body.direction) <= 0.0 or squared > sight * sight:
            continue

        them, theirs = state.bodies[other], state.legs[other * LEGS]
        gap = state.minds[other].odometer - theirs.begin - (mind.odometer - leg.begin)
        gap -= them.half_size[0] + body.half_size[0]
        alignment = 1.0
        if them.reaches_into == ANY_LANE or theirs.lane != leg.lane or gap < -them.half_size[0]:
            gap, alignment = gap_on_path(tables, state, seat, other)
        if gap == FAR or (them.role == DRIVER and locked(state, seat, other)):
            continue

        if them.role == TRACK and them.speed < STANDING and tables.lanes[leg.lane].left != tables.lanes[leg.lane].right:
            gap -= wp.where(mind.changed >= 1.0 and gap > PULL_OUT_ROOM, PULL_OUT_ROOM, 0.0)
        consider(state, seat, headway, other, gap, wp.max(alignment, 0.0))
        further = wp.where(them.speed < STANDING, 0.0, FAR)
        if them.role != TRACK and alignment > 0.5:
            further = wp.max(state.minds[other].stops_at - state.minds[other].odometer - them.half_size[0], 0.0)
        stops_at = wp.min(stops_at, mind.odometer + body.half_size[0] + gap - LEAST_GAP + further)
    state.minds[seat].stops_at = stops_at
