# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
# ruff: noqa: UP018, RUF046  (Warp takes a bare number for a constant, which no loop may change.)
"""Places on lanes, the lanes that a road user will take next, and what a stop line asks."""

import warp as wp

from handrail.roads.road_map import Rule
from handrail.sim.traffic.state import LEGS, Moment, State, seed_of
from handrail.sim.traffic.tables import FAR, NONE, LanePoint, Leg, Line, Tables

RED, YELLOW, STOP, GIVE_WAY = (wp.constant(int(rule)) for rule in (Rule.RED, Rule.YELLOW, Rule.STOP, Rule.GIVE_WAY))


@wp.func
def on_lane(tables: Tables, lane: int, distance: float) -> LanePoint:
    """Past either end, a lane runs straight."""
    points, steps = tables.lanes[lane].points, distance * tables.lanes[lane].density
    step = wp.clamp(int(steps), 0, points[1] - points[0] - 2)
    a, b = tables.lane_points[points[0] + step], tables.lane_points[points[0] + step + 1]
    share = wp.clamp(steps - float(step), 0.0, 1.0)
    direction = wp.lerp(a.direction, b.direction, share)
    return LanePoint(
        wp.lerp(a.position, b.position, steps - float(step)),
        direction * (1.5 - 0.5 * wp.length_sq(direction)),  # Of unit length again, to first order.
        wp.lerp(a.heading, b.heading, share),
        wp.lerp(a.fastest, b.fastest, share),
        wp.lerp(a.half_width, b.half_width, share),
    )


@wp.func
def on_path(tables: Tables, state: State, seat: int, odometer: float) -> LanePoint:
    row = int(seat * LEGS)
    while row < seat * LEGS + LEGS - 1 and state.legs[row + 1].begin <= odometer and state.legs[row + 1].lane != NONE:
        row += 1
    return on_lane(tables, state.legs[row].lane, odometer - state.legs[row].begin)


@wp.func
def choose(state: State, now: Moment, seat: int, count: int) -> int:
    """At random, one of `count`."""
    state.minds[seat].choices = state.minds[seat].choices + 1
    return int(wp.rand_init(seed_of(now, seat), -state.minds[seat].choices) >> wp.uint32(8)) % count


@wp.func
def leg_after(tables: Tables, state: State, now: Moment, seat: int, leg: Leg) -> Leg:
    """By the driver's plan while that lasts, and then at random."""
    if leg.lane == NONE:
        return Leg(NONE, FAR)
    successors, planned = tables.lanes[leg.lane].successors, state.minds[seat].planned
    lane = int(NONE)
    if planned < tables.actors[now.cast + seat].plan[1]:
        lane = tables.plans[planned]
        state.minds[seat].planned = planned + 1
    elif successors[1] > successors[0]:
        lane = tables.successors[successors[0] + choose(state, now, seat, successors[1] - successors[0])]
    return Leg(lane, leg.begin + tables.lanes[leg.lane].length)


@wp.func
def note_lanes(tables: Tables, state: State, seat: int):
    bits = int(0)
    for row in range(seat * LEGS, seat * LEGS + LEGS):
        if state.legs[row].lane != NONE:
            bits |= tables.lanes[state.legs[row].lane].bit
    state.minds[seat].lane_bits = bits


@wp.func
def lay_path(tables: Tables, state: State, now: Moment, seat: int, lane: int, distance: float):
    """Put a driver `distance` m along `lane`, and choose the lanes after it."""
    state.legs[seat * LEGS] = Leg(lane, state.minds[seat].odometer - distance)
    for row in range(seat * LEGS + 1, seat * LEGS + LEGS):
        state.legs[row] = leg_after(tables, state, now, seat, state.legs[row - 1])
    note_lanes(tables, state, seat)


@wp.func
def pass_leg(tables: Tables, state: State, now: Moment, seat: int):
    last = seat * LEGS + LEGS - 1
    for row in range(seat * LEGS, last):
        state.legs[row] = state.legs[row + 1]
    state.legs[last] = leg_after(tables, state, now, seat, state.legs[last])
    note_lanes(tables, state, seat)


@wp.func
def says_stop(rule: int, served: bool) -> bool:
    return rule <= YELLOW or (rule == STOP and not served)


@wp.func
def rule_of(tables: Tables, line: Line, time: float) -> int:
    if line.phases[0] == line.phases[1]:
        return line.rule
    cycle = tables.phases[line.phases[1] - 1].until
    into = time + line.offset + 1.0e-4  # A change that falls on a step must not hang on how its time was rounded.
    into -= cycle * wp.floor(into / cycle)
    phase = int(line.phases[0])
    while phase < line.phases[1] - 1 and tables.phases[phase].until <= into:
        phase += 1
    return tables.phases[phase].colour
