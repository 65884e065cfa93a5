# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Keeping the traffic of a long drive where the ego will meet it."""

import warp as wp

from handrail.sim.traffic.boxes import in_frame
from handrail.sim.traffic.drivers import enter, fastest_ahead
from handrail.sim.traffic.following import BRAKING, LEAST_GAP, find_leader
from handrail.sim.traffic.paths import choose, on_lane
from handrail.sim.traffic.right_of_way import hold_at_lines
from handrail.sim.traffic.state import ABSENT, LEGS, Moment, State
from handrail.sim.traffic.tables import NONE, SPOTS_AT_A_STATION, STATION_SPACING, LanePoint, Tables

UNSEEN, BAND = wp.constant(5.0), wp.constant(80.0)
"""m past the range of perception at which drivers come and go, and the width of the ring in which they come."""
STATIONS_AHEAD = wp.constant(14)
LOCKED_TIME, STUCK_TIME = wp.constant(60.0), wp.constant(90.0)
"""s at a standstill after which a driver leaves: across the path of a standing ego, or anywhere out of sight."""


@wp.func
def has_fallen_away(state: State, now: Moment, seat: int, sight: float) -> bool:
    """Out of sight, and either far away, or behind the ego and heading away from it, or long stuck."""
    ego, body = state.bodies[now.ego], state.bodies[seat]
    apart = body.position - ego.position
    distance = wp.length(apart)
    parting = wp.dot(apart, body.speed * body.direction - ego.speed * ego.direction) > 0.0
    done_with = (parting and wp.dot(apart, ego.direction) < 0.0) or state.minds[seat].waited > STUCK_TIME
    return distance > sight + wp.where(done_with, UNSEEN, UNSEEN + 1.25 * BAND)


@wp.func
def is_locked_with_ego(state: State, now: Moment, seat: int) -> bool:
    """A real driver would back out of this. Ours cannot, so it leaves."""
    across = state.minds[seat].leader == now.ego and state.minds[seat].alignment < 0.9
    return across and wp.min(state.minds[seat].waited, state.minds[now.ego].waited) > LOCKED_TIME


@wp.func
def has_room(state: State, now: Moment, point: LanePoint) -> bool:
    for other in range(now.ego, now.end):
        them = state.bodies[other]
        place = in_frame(point.direction, them.position - point.position)
        approaching = wp.dot(them.direction, point.position - them.position) > 0.0
        room = 12.0 + wp.where(approaching, 2.5 * them.speed, 0.0)
        in_line = wp.abs(place[1]) < 2.5 + 0.2 * wp.abs(place[0]) + wp.length(them.drift)
        if them.role != ABSENT and in_line and wp.length_sq(place) < room * room:
            return False
    return True


@wp.func
def refill(tables: Tables, state: State, now: Moment, seat: int, spots: wp.vec2i, sight: float):
    """Take a driver away if it no longer matters, and if it is away, try one spot at which to bring it back."""
    if state.bodies[seat].role != ABSENT:
        if has_fallen_away(state, now, seat, sight) or is_locked_with_ego(state, now, seat):
            state.bodies[seat].role = ABSENT
        return
    stations = (spots[1] - spots[0]) // SPOTS_AT_A_STATION
    first = wp.clamp(int(state.minds[now.ego].odometer / STATION_SPACING), 0, wp.max(stations - STATIONS_AHEAD, 0))
    choice = choose(state, now, seat, wp.min(STATIONS_AHEAD, stations) * SPOTS_AT_A_STATION)
    spot = tables.spots[spots[0] + first * SPOTS_AT_A_STATION + choice]
    if spot.lane == NONE:
        return
    point = on_lane(tables, spot.lane, spot.distance)
    beyond = wp.length(point.position - state.bodies[now.ego].position) - sight - UNSEEN
    if beyond < 0.0 or beyond > BAND or not has_room(state, now, point):
        return

    actor = tables.actors[now.cast + seat]
    speed = wp.min(actor.pace * tables.lanes[spot.lane].speed_limit, wp.sqrt(point.fastest))
    state.minds[seat].planned = actor.plan[1]
    state.minds[seat].cursor = actor.script[1]
    enter(tables, state, now, seat, spot.lane, spot.distance, speed)

    # It comes no faster than lets it stop, at ease, for whatever it may find.
    find_leader(tables, state, now, seat, actor.headway)
    room = wp.min(hold_at_lines(tables, state, now, seat), tables.lanes[spot.lane].ends_in - spot.distance)
    for row in range(seat * LEGS, seat * LEGS + LEGS):
        leg = state.legs[row]
        if leg.lane != NONE and tables.lanes[leg.lane].zone[1] > tables.lanes[leg.lane].zone[0]:
            room = wp.min(room, leg.begin + tables.lanes[leg.lane].zone[0])
    squared = wp.min(2.0 * BRAKING * (room - actor.half_size[0]), fastest_ahead(tables, state, seat, actor.pace))
    mind = state.minds[seat]
    if mind.leader != NONE:
        lead_speed = mind.alignment * state.bodies[mind.leader].speed
        squared = wp.min(squared, 0.5 * lead_speed * lead_speed + BRAKING * (mind.gap - LEAST_GAP))
    state.bodies[seat].speed = wp.min(speed, wp.sqrt(wp.max(squared, 0.0)))
