# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Where a driver must wait: at lights and signs, and short of the conflicts in which somebody else goes first.

Conflicts that leave no room to stand between them form a zone, whose start is its gate. A driver waits at the gate
until it has a gap in every conflict, and then claims the whole zone. Nobody waits for a rival who is itself waiting,
so no ring of drivers can wait for each other.
"""

import warp as wp

from handrail.robots.car.sight import STOP_ZONE, STOPPED_SPEED
from handrail.sim.traffic.following import HARDEST_BRAKING, STANDING, can_stop, consider, sight_distance
from handrail.sim.traffic.paths import STOP, YELLOW, rule_of, says_stop
from handrail.sim.traffic.state import ABSENT, LEGS, Moment, State
from handrail.sim.traffic.tables import FAR, NONE, Conflict, Tables

FIRM_BRAKING = wp.constant(3.5)
"""m/s². A driver who would need more than this goes on through a yellow light, or into a zone."""
SHORT_OF_LINE, INSIDE = wp.constant(0.7), wp.constant(0.8)
"""m from a line at which a nose stops, and m into a conflict up to which it still counts as waiting outside."""
TIME_GAP, LEAST_TIME_GAP, PATIENCE = wp.constant(2.0), wp.constant(0.5), wp.constant(30.0)
"""s by which a driver must be through before a rival arrives. It shrinks to the least as its patience runs out."""
RIVALS_WITHIN = wp.constant(10.0)
"""s of driving."""


@wp.func
def hold_at_lines(tables: Tables, state: State, now: Moment, seat: int) -> float:
    """Where the first stop line that stops this driver does so, or `FAR`."""
    speed, nose = state.bodies[seat].speed, state.minds[seat].odometer + state.bodies[seat].half_size[0]
    for row in range(seat * LEGS, seat * LEGS + LEGS):
        leg = state.legs[row]
        if leg.lane == NONE or leg.begin > nose + sight_distance(speed):
            break
        lines = tables.lanes[leg.lane].lines
        for index in range(lines[0], lines[1]):
            line = tables.lane_lines[index]
            room, rule = leg.begin + line.distance - nose, rule_of(tables, line, now.time)
            hold = leg.begin + line.distance - SHORT_OF_LINE
            if rule == STOP and speed < STOPPED_SPEED and room <= STOP_ZONE and room > -1.0:
                state.minds[seat].served = index
            stops = says_stop(rule, state.minds[seat].served == index)
            undecided = rule == YELLOW and wp.abs(hold - state.minds[seat].hold) > 0.1
            # Until its centre is over the line, one that is nearly at rest can still keep from running it.
            room += wp.where(speed < 2.0, state.bodies[seat].half_size[0] - 0.5, 0.0)
            if stops and can_stop(speed, room, wp.where(undecided, FIRM_BRAKING, HARDEST_BRAKING)):
                return hold
    return FAR


@wp.func
def soonest(distance: float, speed: float, usual_speed: float) -> float:
    """s to cover `distance` m, for somebody who may speed up briskly."""
    mean = 0.5 * (speed + wp.sqrt(speed * speed + 3.0 * wp.max(distance, 0.0)))
    return distance / wp.max(wp.min(mean, wp.max(speed, usual_speed)), 0.1)


@wp.func
def latest(distance: float, speed: float, usual_speed: float) -> float:
    """s to cover `distance` m, for somebody who speeds up gently and slows for the bend."""
    mean = 0.5 * (speed + wp.min(wp.sqrt(speed * speed + 2.0 * wp.max(distance, 0.0)), usual_speed))
    return distance / wp.max(mean, 0.1)


@wp.func
def must_wait(
    state: State, seat: int, begin: float, other: int, other_begin: float, conflict: Conflict, headway: float
) -> bool:
    """Whether a driver must keep out of a conflict because of `other`. If they merge, it may fall in behind instead.

    `begin` and `other_begin` are where the two lanes start, each by its own driver's odometer.
    """
    me, mind, them, theirs = state.bodies[seat], state.minds[seat], state.bodies[other], state.minds[other]
    entry, their_entry = begin + conflict.own_span[0], other_begin + conflict.other_span[0]
    their_nose = theirs.odometer + them.half_size[0]
    to_enter, they_enter = entry - mind.odometer - me.half_size[0], their_entry - their_nose
    to_leave = begin + conflict.own_span[1] - mind.odometer + me.half_size[0]
    they_leave = other_begin + conflict.other_span[1] - theirs.odometer + them.half_size[0]
    held = theirs.stops_at < their_entry + 0.5 and can_stop(them.speed, they_enter + 0.5, FIRM_BRAKING + 1.0)
    if to_leave < 0.0 or they_leave < 0.0 or held:
        return False

    arrival = soonest(to_enter, me.speed, conflict.own_speed)
    their_arrival = soonest(they_enter, them.speed, conflict.other_speed)
    claimed, they_claim = mind.claims_to > entry, theirs.claims_to > their_entry or they_enter < -INSIDE
    behind = to_leave - they_leave - 2.0 * me.half_size[0]  # The gap, if both were on one lane.
    they_go_first = they_claim or (conflict.gives_way != 0 and not claimed)
    if claimed and they_claim:
        they_go_first = their_arrival < arrival
        if conflict.merges != 0 and to_enter < -INSIDE and they_enter < -INSIDE:
            they_go_first = they_leave - them.half_size[0] < to_leave - me.half_size[0]
    if not they_go_first:
        return False

    time_gap = wp.lerp(TIME_GAP, LEAST_TIME_GAP, wp.min(mind.waited / PATIENCE, 1.0))
    if conflict.merges != 0:
        if (behind > 0.0 and them.speed > STANDING and their_arrival < arrival) or to_enter < -INSIDE:
            consider(state, seat, headway, other, behind, 1.0)
            return False
        # The rival must also have the time to shed the speed that it has over this driver.
        merged_speed = wp.min(wp.sqrt(me.speed * me.speed + 2.0 * wp.max(to_enter, 0.0)), conflict.own_speed)
        time_gap += 0.3 * wp.max(them.speed - merged_speed, 0.0)
        return latest(to_enter + 2.0 * me.half_size[0], me.speed, conflict.own_speed) + time_gap > their_arrival

    they_stay = theirs.stops_at < their_nose + they_leave
    gone_by_then = not they_stay and latest(they_leave, them.speed, conflict.other_speed) + 0.5 < arrival
    return not gone_by_then and latest(to_leave, me.speed, conflict.own_speed) + time_gap > their_arrival


@wp.func
def first_blocked(tables: Tables, state: State, now: Moment, seat: int, row: int, headway: float) -> float:
    """Where the first conflict of the leg in `row` starts that the driver must keep out of and still can, or `FAR`."""
    leg, speed = state.legs[row], state.bodies[seat].speed
    nose = state.minds[seat].odometer + state.bodies[seat].half_size[0]
    conflicts, rivals = tables.lanes[leg.lane].conflicts, tables.lanes[leg.lane].rivals
    blocked = float(FAR)
    for other in range(now.ego, now.end):
        if state.minds[other].lane_bits & rivals == 0 or other == seat or state.bodies[other].role == ABSENT:
            continue
        horizon = state.minds[other].odometer + 15.0 + RIVALS_WITHIN * state.bodies[other].speed
        horizon = wp.min(horizon, state.minds[other].stops_at + 5.0 + 2.0 * state.bodies[other].speed)
        for their_row in range(other * LEGS, other * LEGS + LEGS):
            theirs = state.legs[their_row]
            if theirs.lane == NONE or theirs.lane == leg.lane or theirs.begin > horizon:
                break
            for index in range(conflicts[0], conflicts[1]):
                if tables.conflicts[index].other == theirs.lane:
                    conflict = tables.conflicts[index]
                    entry = leg.begin + conflict.own_span[0]
                    waits = must_wait(state, seat, leg.begin, other, theirs.begin, conflict, headway)
                    if waits and can_stop(speed, entry + INSIDE - nose, HARDEST_BRAKING):
                        blocked = wp.min(blocked, entry)
    return blocked


@wp.func
def hold_at_conflicts(tables: Tables, state: State, now: Moment, seat: int, headway: float, limit: float) -> float:
    """Where the driver waits for others, or `limit` if that comes first. It claims the zones that it will enter."""
    speed, half_length, mind = state.bodies[seat].speed, state.bodies[seat].half_size[0], state.minds[seat]
    nose = mind.odometer + half_length
    decide_by = nose + 2.0 + 0.5 * speed + speed * speed * (0.5 / 2.5)
    hold, gate, zone_end = float(limit), float(-FAR), float(-FAR)
    claims_to, claims_before = float(-FAR), float(-FAR)
    for row in range(seat * LEGS, seat * LEGS + LEGS):
        leg = state.legs[row]
        if leg.lane == NONE or leg.begin > wp.min(nose + sight_distance(speed), hold):
            break
        zone = tables.lanes[leg.lane].zone + wp.vec2(leg.begin)
        if zone[1] <= zone[0] or zone[1] < mind.odometer - half_length or zone[0] > nose + sight_distance(speed):
            continue
        if zone[0] > zone_end + 2.0 * half_length + 1.0:
            gate, claims_before = zone[0], claims_to
        zone_end = zone[1]

        blocked = first_blocked(tables, state, now, seat, row, headway)
        no_way_out = mind.stops_at < zone_end + 2.0 * half_length and tables.lanes[leg.lane].keeps_clear != 0
        outside = can_stop(speed, gate + 0.3 - nose, wp.where(mind.claims_to > gate, FIRM_BRAKING, HARDEST_BRAKING))
        if outside and (blocked < FAR or no_way_out or hold < gate):
            hold, claims_to = wp.min(hold, gate), claims_before
            break
        hold = wp.min(hold, blocked)
        if gate < decide_by:
            claims_to = zone_end
    state.minds[seat].claims_to = claims_to
    return hold
