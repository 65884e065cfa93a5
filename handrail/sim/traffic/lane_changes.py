# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
# ruff: noqa: UP018  (Warp takes a bare number for a constant, which no loop may change.)
"""Changing lanes, by MOBIL (Kesting, Treiber and Helbing, 2007): when it pays, and nobody has to brake hard."""

import warp as wp

from handrail.sim.traffic.boxes import extent, in_frame, left_of
from handrail.sim.traffic.following import LEAST_GAP, crowding, idm, leader_crowding, sight_distance, sway
from handrail.sim.traffic.paths import lay_path, on_lane
from handrail.sim.traffic.state import ABSENT, ANY_LANE, LEGS, Moment, State
from handrail.sim.traffic.tables import FAR, NONE, Tables

CHANGE_SECONDS = wp.constant(3.5)
POLITENESS, WORTHWHILE = wp.constant(0.3), wp.constant(0.3)
"""The weight of the new follower's loss, and the m/s² that a change must gain."""
SAFE_BRAKING, URGENT_BRAKING = wp.constant(1.5), wp.constant(3.0)
"""m/s² that a change may ask of anybody: by choice, and out of a lane that ends."""
MERGE_WITHIN, SIGNAL_WITHIN, SETTLED_WITHIN = wp.constant(200.0), wp.constant(60.0), wp.constant(25.0)
"""m from its lane's end at which a driver seeks a gap and asks for one; m from a line or zone at which it stays."""


@wp.func
def neighbour(tables: Tables, lane: int, side: int) -> int:
    return wp.where(side > 0, tables.lanes[lane].left, tables.lanes[lane].right)


@wp.func
def abreast(tables: Tables, state: State, seat: int, lane: int) -> wp.vec2:
    """How many m along `lane`, a neighbour of its own, a driver is, and how many to the left of it."""
    leg = state.legs[seat * LEGS]
    place = wp.vec2(
        (state.minds[seat].odometer - leg.begin) * tables.lanes[lane].length / tables.lanes[leg.lane].length, 0.0
    )
    for _attempt in range(2):
        point = on_lane(tables, lane, place[0])
        place = wp.vec2(place[0], 0.0) + in_frame(point.direction, state.bodies[seat].position - point.position)
    return place


@wp.func
def begin_change(tables: Tables, state: State, now: Moment, seat: int, lane: int, place: wp.vec2, seconds: float):
    """From here on the driver counts as on the new lane, at a shift that dies away. Its plan no longer fits."""
    state.minds[seat].planned = tables.actors[now.cast + seat].plan[1]
    state.minds[seat].shift = place[1]
    state.minds[seat].changed = 0.0
    state.minds[seat].change_seconds = seconds
    state.bodies[seat].drift = -place[1] * left_of(state.bodies[seat].direction)
    state.bodies[seat].reaches_into = ANY_LANE
    lay_path(tables, state, now, seat, lane, place[0])


@wp.func
def prospects(state: State, now: Moment, seat: int, headway: float, wanted: float, across: float) -> wp.vec2:
    """The driver's acceleration in a lane `across` m to its left, and the least of those who would then follow it."""
    body = state.bodies[seat]
    ahead, behind = float(0.0), float(0.0)
    for other in range(now.ego, now.end):
        them = state.bodies[other]
        if them.role == ABSENT or other == seat:
            continue
        # The chord of an arc runs in the mean of the directions at its ends, so this holds in bends too.
        same_way = wp.dot(body.direction, them.direction) > 0.5
        direction = wp.where(same_way, wp.normalize(body.direction + them.direction), body.direction)
        place, size = in_frame(direction, them.position - body.position), extent(them, direction)
        aside, reach = place[1] - across, size[1] + body.half_size[1] + 0.6
        soon = aside + sway(them, body.direction, 1.5)
        if wp.min(aside, soon) > reach or wp.max(aside, soon) < -reach:
            continue
        gap, speed = wp.abs(place[0]) - size[0] - body.half_size[0], them.speed * wp.dot(direction, them.direction)
        if gap < 0.5 * LEAST_GAP:
            return wp.vec2(-FAR)
        if place[0] > 0.0 and gap < sight_distance(body.speed):
            ahead = wp.max(ahead, crowding(body.speed, headway, gap, speed))
        elif place[0] < 0.0 and same_way:
            behind = wp.max(behind, crowding(speed, 1.2, gap, body.speed))
    return wp.vec2(idm(body.speed, wanted, ahead), wp.min(idm(0.0, 1.0, behind), 0.0))


@wp.func
def settled(tables: Tables, state: State, seat: int) -> bool:
    """Whether a stop line, a conflict or a junction is too near for a change of lane by choice."""
    until = state.minds[seat].odometer + SETTLED_WITHIN + CHANGE_SECONDS * state.bodies[seat].speed
    for row in range(seat * LEGS, seat * LEGS + LEGS):
        leg = state.legs[row]
        if leg.begin > until:
            break
        if leg.lane == NONE:
            return True
        lane = tables.lanes[leg.lane]
        if lane.in_junction != 0 or (lane.zone[1] > lane.zone[0] and leg.begin + lane.zone[0] < until):
            return True
        if lane.lines[1] > lane.lines[0] and leg.begin + tables.lane_lines[lane.lines[0]].distance < until:
            return True
    return False


@wp.func
def change_lane(tables: Tables, state: State, now: Moment, seat: int, at_leisure: bool) -> bool:
    """Begin a change if the lane is about to end or, `at_leisure`, if it pays. Returns whether it did."""
    actor, leg, speed = tables.actors[now.cast + seat], state.legs[seat * LEGS], state.bodies[seat].speed
    lane = tables.lanes[leg.lane]
    to_end = leg.begin + lane.ends_in - state.minds[seat].odometer
    merging = to_end < MERGE_WITHIN
    if lane.left == lane.right or state.minds[seat].changed < wp.where(merging, 1.0, 2.0):
        return False
    if not merging and (not at_leisure or actor.changes_lanes == 0):
        return False
    wanted = actor.pace * actor.pace * lane.speed_limit * lane.speed_limit
    present = idm(speed, wanted, leader_crowding(state, seat, actor.headway))
    if not merging and (idm(speed, wanted, 0.0) - present < WORTHWHILE or settled(tables, state, seat)):
        return False

    best, best_lane, best_place = float(WORTHWHILE), int(NONE), wp.vec2()
    state.bodies[seat].drift = wp.vec2()
    for side in range(wp.where(lane.left == NONE, -1, 1), wp.where(lane.right == NONE, 0, -2), -2):
        target = neighbour(tables, leg.lane, side)
        place = abreast(tables, state, seat, target)
        beside = place[0] >= 0.0 and place[0] < tables.lanes[target].length
        if not beside or on_lane(tables, target, place[0]).half_width < actor.half_size[1] + 0.2:
            continue
        if wp.where(merging, side != lane.merge_side, tables.lanes[target].ends_in - place[0] < 1.5 * MERGE_WITHIN):
            continue
        outlook = prospects(state, now, seat, actor.headway, wanted, -place[1])
        gain = wp.where(merging, FAR, outlook[0] - present + POLITENESS * outlook[1])
        if wp.min(outlook) > -wp.where(merging, URGENT_BRAKING, SAFE_BRAKING) and gain > best:
            best, best_lane, best_place = gain, target, place
        elif to_end < SIGNAL_WITHIN:
            state.bodies[seat].drift = -place[1] * left_of(state.bodies[seat].direction)
    if best_lane != NONE:
        begin_change(tables, state, now, seat, best_lane, best_place, CHANGE_SECONDS)
    return best_lane != NONE
