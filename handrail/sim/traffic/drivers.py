# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Reactive drivers. Each looks round a few times a second, and in between keeps to the leader and hold that it saw."""

import warp as wp

from handrail.sim.traffic.boxes import left_of
from handrail.sim.traffic.following import (
    HARDEST_BRAKING,
    SHORTEST_CHANGE,
    SIDE_ROOM,
    SLOWING,
    STANDING,
    find_leader,
    idm,
    leader_crowding,
    shift_at,
    sight_distance,
    stopping,
)
from handrail.sim.traffic.lane_changes import CHANGE_SECONDS, abreast, begin_change, change_lane, neighbour
from handrail.sim.traffic.paths import lay_path, on_lane, pass_leg
from handrail.sim.traffic.right_of_way import hold_at_conflicts, hold_at_lines
from handrail.sim.traffic.state import ABSENT, ANY_LANE, DRIVER, LEGS, Moment, State
from handrail.sim.traffic.tables import FAR, NONE, Tables
from handrail.sim.traffic.tracks import has_come

LOOK_SECONDS = wp.constant(0.4)
"""s between a driver's looks, and so the longest that it takes to notice somebody new."""


@wp.func
def scripted(tables: Tables, state: State, now: Moment, seat: int) -> bool:
    return state.minds[seat].cursor < tables.actors[now.cast + seat].script[1]


@wp.func
def place_body(tables: Tables, state: State, seat: int):
    """Put a driver's box where its odometer and its change of lane say."""
    mind, leg = state.minds[seat], state.legs[seat * LEGS]
    point = on_lane(tables, leg.lane, mind.odometer - leg.begin)
    if mind.shift != 0.0:
        left = left_of(point.direction)
        state.bodies[seat].drift = -shift_at(mind, mind.changed) * left
        point.position = point.position - state.bodies[seat].drift
        point.direction = wp.normalize(point.direction + mind.slope * left)
        point.heading = point.heading + wp.atan(mind.slope)
        if mind.changed >= 1.0:
            state.minds[seat].shift = 0.0
    roomy = point.half_width > state.bodies[seat].half_size[1] + 2.0 * SIDE_ROOM
    keeps_in = roomy and wp.length_sq(state.bodies[seat].drift) == 0.0
    secluded = keeps_in and mind.odometer - leg.begin > tables.lanes[leg.lane].secluded_from
    state.bodies[seat].reaches_into = wp.where(secluded, tables.lanes[leg.lane].bit, ANY_LANE)
    state.bodies[seat].position = point.position
    state.bodies[seat].direction = point.direction
    state.bodies[seat].heading = point.heading
    state.minds[seat].fastest = wp.min(mind.fastest, point.fastest)


@wp.func
def enter(tables: Tables, state: State, now: Moment, seat: int, lane: int, distance: float, speed: float):
    mind = state.minds[seat]
    mind.odometer = 0.0
    mind.waited = 0.0
    mind.leader = NONE
    mind.served = NONE
    mind.stops_at = FAR
    mind.claims_to = -FAR
    mind.hold = FAR
    mind.fastest = FAR
    mind.shift = 0.0
    mind.slope = 0.0
    mind.changed = 2.0
    mind.change_seconds = CHANGE_SECONDS
    state.minds[seat] = mind
    state.bodies[seat].role = DRIVER
    state.bodies[seat].speed = speed
    state.bodies[seat].acceleration = 0.0
    state.bodies[seat].drift = wp.vec2()
    lay_path(tables, state, now, seat, lane, distance)
    place_body(tables, state, seat)


@wp.func
def fastest_ahead(tables: Tables, state: State, seat: int, pace: float) -> float:
    """(m/s)² from which the driver can meet the limits and bends of its next lanes."""
    fastest, odometer = float(FAR), state.minds[seat].odometer
    for row in range(seat * LEGS + 1, seat * LEGS + LEGS):
        leg = state.legs[row]
        if leg.lane == NONE or leg.begin > odometer + 1.5 * sight_distance(state.bodies[seat].speed):
            break
        limit, bends = pace * tables.lanes[leg.lane].speed_limit, tables.lane_points[tables.lanes[leg.lane].points[0]]
        fastest = wp.min(fastest, wp.min(limit * limit, bends.fastest) + 2.0 * SLOWING * (leg.begin - odometer))
    return fastest


@wp.func
def look_round(tables: Tables, state: State, now: Moment, seat: int, at_leisure: bool):
    actor, speed = tables.actors[now.cast + seat], state.bodies[seat].speed
    nose = state.minds[seat].odometer + actor.half_size[0]
    if scripted(tables, state, now, seat):
        state.minds[seat].stops_at = wp.where(speed < STANDING, nose, FAR)
        state.minds[seat].claims_to = FAR
        return

    change_lane(tables, state, now, seat, at_leisure)
    find_leader(tables, state, now, seat, actor.headway)
    leg = state.legs[seat * LEGS]
    hold = wp.min(leg.begin + tables.lanes[leg.lane].ends_in, FAR)
    if actor.obeys != 0:
        hold = wp.min(hold, hold_at_lines(tables, state, now, seat))
        hold = hold_at_conflicts(tables, state, now, seat, actor.headway, hold)
    else:
        state.minds[seat].claims_to = FAR
    state.minds[seat].hold = hold
    state.minds[seat].stops_at = wp.min(state.minds[seat].stops_at, wp.where(actor.pace > 0.0, hold, nose))
    state.minds[seat].fastest = fastest_ahead(tables, state, seat, actor.pace)


@wp.func
def act_out(tables: Tables, state: State, now: Moment, seat: int) -> float:
    """m/s² that the driver's script asks for over the coming period."""
    manoeuvre = tables.scripts[state.minds[seat].cursor]
    if state.minds[seat].cued == 0:
        if not has_come(state, now, seat, manoeuvre.cue):
            return 0.0
        state.minds[seat].cued = 1
        lane = neighbour(tables, state.legs[seat * LEGS].lane, manoeuvre.lanes)
        if manoeuvre.lanes != 0 and lane != NONE:
            begin_change(tables, state, now, seat, lane, abreast(tables, state, seat, lane), manoeuvre.seconds)

    needed = (manoeuvre.speed - state.bodies[seat].speed) / now.period
    last_of_change = state.minds[seat].changed + now.period / state.minds[seat].change_seconds >= 0.9999
    if wp.abs(needed) <= manoeuvre.acceleration + 1.0e-3 and last_of_change:
        state.minds[seat].cursor = state.minds[seat].cursor + 1
        state.minds[seat].cued = 0
        state.minds[seat].since = now.time + now.period
    return wp.clamp(needed, -manoeuvre.acceleration, manoeuvre.acceleration)


@wp.func
def decide(tables: Tables, state: State, now: Moment, seat: int):
    """Set a driver's acceleration for the coming period."""
    if scripted(tables, state, now, seat):
        state.bodies[seat].acceleration = act_out(tables, state, now, seat)
        return
    mind, speed = state.minds[seat], state.bodies[seat].speed
    limit = tables.actors[now.cast + seat].pace * tables.lanes[state.legs[seat * LEGS].lane].speed_limit
    crowded = leader_crowding(state, seat, tables.actors[now.cast + seat].headway)
    acceleration = idm(speed, wp.min(limit * limit, mind.fastest), crowded)
    if mind.hold < 0.5 * FAR:
        acceleration = wp.min(
            acceleration, stopping(speed, mind.hold - mind.odometer - state.bodies[seat].half_size[0])
        )
    state.bodies[seat].acceleration = wp.max(acceleration, -HARDEST_BRAKING)
    if mind.leader != NONE:
        state.minds[seat].gap = mind.gap + now.period * (mind.alignment * state.bodies[mind.leader].speed - speed)


@wp.func
def move(tables: Tables, state: State, now: Moment, seat: int):
    """Carry a driver through one period. It leaves the scene at a dead end."""
    mind = state.minds[seat]
    before = state.bodies[seat].speed
    acceleration = state.bodies[seat].acceleration
    speed = before + now.period * acceleration
    travel = 0.5 * now.period * (before + speed)
    if speed < 0.0:
        speed, travel = 0.0, -0.5 * before * before / acceleration
        state.bodies[seat].acceleration = -before / now.period
    state.bodies[seat].speed = speed
    state.minds[seat].waited = wp.where(speed < STANDING, mind.waited + now.period, 0.0)

    if mind.changed < 2.0:
        share = now.period / mind.change_seconds
        if mind.changed < 1.0 and not scripted(tables, state, now, seat):
            share = wp.min(share, travel / SHORTEST_CHANGE)  # A car cannot move sideways without moving on.
        done = wp.min(mind.changed + share, 1.0)
        length = wp.max(speed * mind.change_seconds, SHORTEST_CHANGE)
        state.minds[seat].changed = mind.changed + share
        state.minds[seat].slope = -6.0 * mind.shift * done * (1.0 - done) / length
        travel /= wp.sqrt(1.0 + mind.slope * mind.slope)
    state.minds[seat].odometer = mind.odometer + travel

    while state.legs[seat * LEGS + 1].begin <= mind.odometer + travel:
        if state.legs[seat * LEGS + 1].lane == NONE:
            state.bodies[seat].role = ABSENT
            return
        pass_leg(tables, state, now, seat)
    place_body(tables, state, seat)
