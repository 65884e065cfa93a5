# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
"""What the ego did in one step: progress, road edges, stop lines, and contacts by nuPlan's rules."""

import warp as wp

from handrail.roads.drive import BLOCKED_SPEED, BLOCKED_TIME, LARGEST_DEVIATION
from handrail.robots.car.sight import STOP_ZONE, STOPPED_SPEED
from handrail.sim.traffic.boxes import cross, extent, in_frame, left_of, overlap_times, separation
from handrail.sim.traffic.paths import RED, STOP, note_lanes, on_lane, rule_of, says_stop
from handrail.sim.traffic.right_of_way import FIRM_BRAKING
from handrail.sim.traffic.routes import direction_at, nearest_row
from handrail.sim.traffic.state import ABSENT, LEGS, Body, Moment, Outcome, State
from handrail.sim.traffic.tables import FAR, NONE, Leg, Scene, Tables
from handrail.sim.traffic.tracks import INSTANT

EDGE_TOLERANCE = wp.constant(0.3)
STOPPED = wp.constant(0.05)
"""m/s at or under which nuPlan takes a road user for standing."""
AHEAD, BEHIND = wp.constant(0.8660254), wp.constant(-0.8660254)
"""The cosines of 30° and 150°, seen from the rear axle."""
HORIZON, HORIZON_STEP = wp.constant(3.0), wp.constant(0.1)
"""s over which, and in steps of which, the time to collision is sought."""
PARTED = wp.constant(0.5)
"""m between two boxes at which a contact is over, so that the next one is new."""


@wp.func
def edge_clearance(tables: Tables, route: wp.vec2i, ego: Body, progress: float) -> float:
    """m that the worst corner has left, before it is past the road's edge by more than the tolerance."""
    least, forwards = float(FAR), direction_at(tables, nearest_row(route, progress))
    for corner in range(4):
        along, across = float(2 * (corner // 2) - 1) * ego.half_size[0], float(2 * (corner % 2) - 1) * ego.half_size[1]
        reach = along * ego.direction + across * left_of(ego.direction)
        row = nearest_row(route, progress + wp.dot(reach, forwards))
        left = cross(direction_at(tables, row), ego.position + reach - tables.route_points[row].position)
        bounds = tables.route_points[row].bounds
        least = wp.min(least, wp.min(bounds[0] - left, bounds[1] + left))
    return least + EDGE_TOLERANCE


@wp.func
def bearing(ego: Body, rear_axle: float, other: Body) -> float:
    return wp.dot(ego.direction, wp.normalize(other.position - ego.position + rear_axle * ego.direction))


@wp.func
def is_at_fault(ego: Body, rear_axle: float, other: Body, astray: bool, period: float) -> bool:
    """`astray` is whether the ego spans lanes or is off the road."""
    if ego.speed <= STOPPED:
        return False
    if wp.abs(other.speed) <= STOPPED:
        return True
    if bearing(ego, rear_axle, other) < BEHIND:
        return False
    # At any time in the last period, since in one the front edge can pass right over a pedestrian.
    front = ego
    front.position = ego.position + ego.half_size[0] * ego.direction
    front.half_size = wp.vec2(0.0, ego.half_size[1])
    times = overlap_times(front, other)
    return astray or (times[0] <= wp.min(times[1], 0.0) and times[1] >= -period)


@wp.func
def judge_contacts(state: State, now: Moment, rear_axle: float, astray: bool, outcome: wp.ref[Outcome]):
    ego = state.bodies[now.ego]
    soonest, widest = float(HORIZON), wp.where(astray or outcome.in_junction > 0.0, BEHIND, AHEAD)
    for seat in range(now.ego + 1, now.end):
        other = state.bodies[seat]
        if other.role == ABSENT:
            state.minds[seat].touching = 0
            continue
        # The ego's shadow across its own heading stays where it is, which rules out most at once.
        place, size = (
            in_frame(ego.direction, other.position - ego.position),
            ego.half_size + extent(other, ego.direction),
        )
        later = place[1] + HORIZON * other.speed * cross(ego.direction, other.direction)
        clear = wp.min(place[1], later) > size[1] + PARTED or wp.max(place[1], later) < -size[1] - PARTED
        apart = float(FAR)
        if wp.max(wp.abs(place) - size) <= PARTED:
            apart = separation(ego, other)
        if apart > PARTED:
            state.minds[seat].touching = 0
        elif apart <= 0.0 and state.minds[seat].touching == 0:
            state.minds[seat].touching = 1
            if now.tick > 0:
                outcome.collided = 1.0
                if is_at_fault(ego, rear_axle, other, astray, now.period):
                    outcome.at_fault = 1.0
                    soonest = 0.0

        if not clear and ego.speed > 0.1 * STOPPED and state.minds[seat].touching == 0:
            times = overlap_times(ego, other)
            first = HORIZON_STEP * wp.max(wp.ceil(times[0] * (1.0 / HORIZON_STEP)), 1.0)
            if first <= times[1] and first < soonest and bearing(ego, rear_axle, other) > widest:
                soonest = first
    outcome.time_to_collision = soonest


@wp.func
def judge_lines(tables: Tables, state: State, now: Moment, scene: Scene, outcome: wp.ref[Outcome]) -> float:
    """Returns the progress at which a line would stop a lawful ego, or `FAR`."""
    ego, line = state.bodies[now.ego], int(state.trips[now.world].line)
    while line < scene.lines[1] and tables.route_lines[line].distance <= outcome.progress:
        rule = rule_of(tables, tables.route_lines[line], now.time)
        if now.tick > 0 and rule == RED:
            outcome.ran_red = 1.0
        if now.tick > 0 and rule == STOP and state.trips[now.world].served != line:
            outcome.ran_stop = 1.0
        line += 1
    state.trips[now.world].line = line
    if line == scene.lines[1]:
        return FAR
    distance, rule = tables.route_lines[line].distance, rule_of(tables, tables.route_lines[line], now.time)
    if ego.speed < STOPPED_SPEED and distance - outcome.progress - ego.half_size[0] <= STOP_ZONE:
        state.trips[now.world].served = line
    stops = says_stop(rule, state.trips[now.world].served == line)
    return wp.where(stops, distance - 1.0, FAR)


@wp.func
def show_intent(tables: Tables, state: State, now: Moment, scene: Scene, leg: int, line: float, in_junction: bool):
    """Drivers take it that the ego keeps to its route and to the lights, and that it waits if it stands."""
    if leg != state.trips[now.world].leg:
        state.trips[now.world].leg = leg
        for ahead in range(LEGS):
            state.legs[now.ego * LEGS + ahead] = Leg(NONE, FAR)
            if leg + ahead < scene.legs[1]:
                state.legs[now.ego * LEGS + ahead] = tables.route_legs[leg + ahead]
        note_lanes(tables, state, now.ego)
    speed, nose = state.bodies[now.ego].speed, state.minds[now.ego].odometer + state.bodies[now.ego].half_size[0]
    state.minds[now.ego].stops_at = wp.where(state.minds[now.ego].waited > 1.0, nose, line)
    state.minds[now.ego].claims_to = (
        nose + speed * speed * (0.5 / FIRM_BRAKING) + wp.where(in_junction, 3.0 * speed, 0.0)
    )


@wp.func
def judge(tables: Tables, state: State, now: Moment, scene: Scene, place: wp.vec2, rear_axle: float):
    """`place` is the ego's progress and its offset from the route."""
    ego, outcome = state.bodies[now.ego], Outcome()
    furthest = state.trips[now.world].furthest
    progress, row = place[0], nearest_row(scene.route, place[0])
    state.trips[now.world].furthest = wp.max(furthest, progress)
    outcome.progress = progress
    outcome.offset = place[1]
    outcome.time = now.time
    outcome.gained = wp.where(now.tick > 0, wp.max(wp.min(progress, scene.finish) - furthest, 0.0), 0.0)
    covered = wp.max(furthest, progress) - scene.start[3]
    outcome.completion = wp.clamp(covered / wp.max(scene.finish - scene.start[3], 1.0e-3), 0.0, 1.0)

    point, own_side = tables.route_points[row], tables.route_own_sides[row]
    leg = tables.route_legs[point.leg]
    lane = on_lane(tables, leg.lane, progress - leg.begin)
    outcome.lane_half_width = wp.max(lane.half_width, 0.5)
    outcome.in_junction = float(tables.lanes[leg.lane].in_junction)
    outcome.outside_lanes = wp.where(place[1] > own_side[0] or -place[1] > own_side[1], 1.0, 0.0)
    outcome.speed_limit = tables.route_points[row].bounds[2]
    outcome.clearance = edge_clearance(tables, scene.route, ego, progress)
    outcome.offroad = wp.where(outcome.clearance > 0.0, 0.0, 1.0)

    # Lanes beside the route's are taken to be as wide as it is.
    aside, width = cross(lane.direction, ego.position - lane.position), 2.0 * outcome.lane_half_width
    spans = wp.abs(aside - width * wp.round(aside / width)) + extent(ego, lane.direction)[1] > 0.5 * width
    judge_contacts(state, now, rear_axle, spans or outcome.offroad > 0.0, outcome)
    if outcome.at_fault > 0.0:
        outcome.clearance = wp.min(outcome.clearance, -EDGE_TOLERANCE)

    waited = wp.where(ego.speed < BLOCKED_SPEED and now.tick > 0, state.minds[now.ego].waited + now.period, 0.0)
    state.minds[now.ego].waited = waited
    line = judge_lines(tables, state, now, scene, outcome)
    show_intent(tables, state, now, scene, point.leg, line, outcome.in_junction > 0.0)

    lost = not wp.length(ego.position - point.position) <= LARGEST_DEVIATION
    over = now.time >= scene.duration - INSTANT or waited >= BLOCKED_TIME - 0.5 * now.period
    if now.tick > 0:
        outcome.finished = wp.where(progress >= scene.finish and not lost, 1.0, 0.0)
        outcome.ended = wp.where(lost or over, 1.0, outcome.finished)
    state.outcomes[now.world] = outcome
