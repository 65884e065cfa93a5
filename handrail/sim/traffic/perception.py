# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
# ruff: noqa: UP018, RUF046  (Warp takes a bare number for a constant, which no loop may change.)
"""The signals of robots/car/sight.py, true and as sensed. robots/car/lookout.py is the reference."""

import warp as wp

from handrail.roads.scene import ROUTE_SPACING
from handrail.robots.car.sight import DISTANCE_WEIGHT, LOOK_AHEAD, MOST_ACTORS
from handrail.sim.chassis import Motion, facing, normal, wrapped
from handrail.sim.traffic.boxes import cuts, in_frame
from handrail.sim.traffic.paths import GIVE_WAY, STOP, rule_of
from handrail.sim.traffic.routes import direction_at, locate, row_at
from handrail.sim.traffic.state import (
    ABSENT,
    ActorRow,
    EveryoneRow,
    Glimpse,
    Moment,
    RouteRow,
    Sight,
    State,
    StopRow,
    seed_of,
)
from handrail.sim.traffic.tables import FAR, NONE, Scene, Tables

ROWS, SIGHT_DISTANCE = wp.constant(len(LOOK_AHEAD)), wp.constant(float(LOOK_AHEAD[-1]))
BATCH = wp.constant(16)
"""Actors are ranked this many at a time, which a processor does with one instruction for all."""
PerRow, PerActor = wp.types.vector(ROWS, float), wp.types.vector(BATCH, float)
Ranks, Seats = wp.types.vector(MOST_ACTORS, float), wp.types.vector(MOST_ACTORS, int)
DISTANCES = wp.constant(PerRow(*LOOK_AHEAD))


@wp.struct
class Sensors:
    range: float
    noise: wp.vec4  # Position, heading, speed and acceleration.
    dropout: float


@wp.struct
class Viewpoint:
    position: wp.vec2
    direction: wp.vec2
    heading: float
    progress: float
    time: float


@wp.func
def see_route(tables: Tables, sight: Sight, world: int, route: wp.vec2i, view: Viewpoint):
    length, distances, turn = ROUTE_SPACING * float(route[1] - route[0] - 1), DISTANCES, float(0.0)
    for ahead in range(ROWS):
        along = view.progress + distances[ahead]
        row, within = row_at(route, along), wp.clamp(along, 0.0, length)
        a, b = tables.route_points[row], tables.route_points[wp.min(row + 1, route[1] - 1)]
        share = within * (1.0 / ROUTE_SPACING) - float(row - route[0])
        position, heading = wp.lerp(a.position, b.position, share), wp.lerp(a.heading, b.heading, share)
        if along != within:
            position += (along - within) * direction_at(tables, row)
        if ahead == 0:
            turn = wrapped(heading - view.heading) - heading

        worst = a.bounds
        for later in range(row + 1, row_at(route, view.progress + distances[wp.min(ahead + 1, ROWS - 1)]) + 1):
            worst = wp.min(worst, tables.route_points[later].bounds)
        place, bend = in_frame(view.direction, position - view.position), wp.where(along > length, 0.0, -worst[3])
        seen = RouteRow(place[0], place[1], heading + turn, worst[0], worst[1], worst[2], bend)
        sight.route[world * ROWS + ahead] = seen


@wp.func
def see_stop(tables: Tables, state: State, sight: Sight, world: int, lines: wp.vec2i, view: Viewpoint):
    line = int(state.trips[world].line)
    while line > lines[0] and tables.route_lines[line - 1].distance > view.progress:
        line -= 1
    row = StopRow(SIGHT_DISTANCE, 0.0, 0.0, 0.0, 0.0, 0.0)
    if line < lines[1] and tables.route_lines[line].distance - view.progress <= SIGHT_DISTANCE:
        rule = rule_of(tables, tables.route_lines[line], view.time)
        row[0] = tables.route_lines[line].distance - view.progress
        row[1 + wp.where(rule == STOP and state.trips[world].served == line, GIVE_WAY, rule)] = 1.0
    sight.next_stop[world] = row


@wp.func
def glimpses_at(state: State, now: Moment, tick: int) -> int:
    """Added to a seat, this gives its glimpse at `tick`. Before the start, all was as at the start."""
    return now.ego * (state.memory - 1) + (wp.max(tick, 0) % state.memory) * state.seats


@wp.func
def note_actors(tables: Tables, state: State, now: Moment, sensors: Sensors) -> int:
    """Record where everybody is. Returns how many are in sight."""
    eye, glimpses, count = state.bodies[now.ego].position, glimpses_at(state, now, now.tick), int(0)
    for seat in range(now.ego + 1, now.end):
        body, row, seen = state.bodies[seat], EveryoneRow(), False
        if body.role != ABSENT:
            row = EveryoneRow(1.0, body.position[0], body.position[1], wrapped(body.heading), body.speed)
            seen = wp.length_sq(body.position - eye) <= sensors.range * sensors.range
            screen = tables.actors[now.cast + seat].hidden_behind
            if seen and screen != NONE and state.bodies[now.ego + 1 + screen].role != ABSENT:
                seen = not cuts(state.bodies[now.ego + 1 + screen], eye, body.position)
        state.everyone[seat] = row
        state.glimpses[glimpses + seat] = Glimpse(int(seen), body.position, body.heading, body.speed, body.acceleration)
        count += int(seen)
    return count


@wp.func
def ranks_from(state: State, sight: Sight, now: Moment, view: Viewpoint, first: int) -> PerActor:
    """Of the `BATCH` seats from `first` on. The lower, the more it matters."""
    x, y = PerActor(), PerActor()
    for seat in range(first, wp.min(first + BATCH, now.end)):
        place = in_frame(view.direction, state.bodies[seat].position - view.position)
        x[seat - first] = place[0]
        y[seat - first] = place[1]
    nearest = PerActor(FAR * FAR)
    for row in range(now.world * ROWS, now.world * ROWS + ROWS - 1):
        start = wp.vec2(sight.route[row][0], sight.route[row][1])
        run = wp.vec2(sight.route[row + 1][0], sight.route[row + 1][1]) - start
        scaled = run / wp.max(wp.length_sq(run), 1.0e-12)
        off_x, off_y = x - PerActor(start[0]), y - PerActor(start[1])
        shares = wp.min(wp.max(scaled[0] * off_x + scaled[1] * off_y, PerActor(0.0)), PerActor(1.0))
        miss_x, miss_y = off_x - run[0] * shares, off_y - run[1] * shares
        nearest = wp.min(nearest, wp.cw_mul(miss_x, miss_x) + wp.cw_mul(miss_y, miss_y))
    for place_in_batch in range(BATCH):
        distance = wp.length(wp.vec2(x[place_in_batch], y[place_in_batch]))
        nearest[place_in_batch] = wp.sqrt(nearest[place_in_batch]) + DISTANCE_WEIGHT * distance
    return nearest


@wp.func
def place_of_worst(ranks: Ranks) -> int:
    """As `wp.argmax`, which on the CPU makes a call for each element to look for NaN."""
    worst, highest = int(0), float(-FAR)
    for place in range(MOST_ACTORS):
        worst = wp.where(ranks[place] > highest, place, worst)
        highest = wp.where(ranks[place] > highest, ranks[place], highest)
    return worst


@wp.func
def select_actors(state: State, sight: Sight, now: Moment, view: Viewpoint, count: int) -> Seats:
    """The seats that matter most of the `count` in sight, and then `NONE`."""
    seats, kept, glimpses = Seats(NONE), int(0), glimpses_at(state, now, now.tick)
    if count <= MOST_ACTORS:
        for seat in range(now.ego + 1, now.end):
            if state.glimpses[glimpses + seat].seen != 0:
                seats[kept] = seat
                kept += 1
        return seats

    ranks, worst = Ranks(FAR), int(0)
    for first in range(now.ego + 1, now.end, BATCH):
        batch = ranks_from(state, sight, now, view, first)
        for seat in range(first, wp.min(first + BATCH, now.end)):
            if state.glimpses[glimpses + seat].seen != 0 and batch[seat - first] < ranks[worst]:
                ranks[worst] = batch[seat - first]
                seats[worst] = seat
                kept += 1
                worst = kept
                if kept >= MOST_ACTORS:
                    worst = place_of_worst(ranks)
    return seats


@wp.func
def actor_row(tables: Tables, row: int, view: Viewpoint, glimpse: Glimpse) -> ActorRow:
    place, heading = in_frame(view.direction, glimpse.position - view.position), wrapped(glimpse.heading - view.heading)
    size, vulnerable = 2.0 * tables.actors[row].half_size, float(tables.actors[row].vulnerable)
    return ActorRow(1.0, place[0], place[1], heading, glimpse.speed, glimpse.acceleration, size[0], size[1], vulnerable)


@wp.func
def sensed_glimpse(
    state: State, now: Moment, seat: int, sensors: Sensors, newer: int, older: int, share: float
) -> Glimpse:
    """An actor `share` of the way back from one glimpse to the one before, with noise. It may have been missed."""
    glimpse = state.glimpses[newer + seat]
    before = state.glimpses[older + seat]
    seed, offset = seed_of(now, seat), 8 * now.tick
    chance = float(wp.rand_init(seed, offset) >> wp.uint32(8)) * (1.0 / 16777216.0)
    glimpse.seen = wp.where(chance < sensors.dropout, 0, glimpse.seen & before.seen)
    jitter = sensors.noise[0] * wp.vec2(normal(seed, offset + 1), normal(seed, offset + 2))
    glimpse.position = wp.lerp(glimpse.position, before.position, share) + jitter
    glimpse.heading += share * wrapped(before.heading - glimpse.heading) + sensors.noise[1] * normal(seed, offset + 3)
    glimpse.speed = wp.lerp(glimpse.speed, before.speed, share) + sensors.noise[2] * normal(seed, offset + 4)
    glimpse.acceleration += sensors.noise[3] * normal(seed, offset + 5)
    return glimpse


@wp.func
def perceive(
    tables: Tables,
    state: State,
    now: Moment,
    scene: Scene,
    sensors: Sensors,
    truth: Sight,
    measured: Sight,
    sensed: Motion,
    periods_late: float,
):
    """`sensed` is the ego as it was `periods_late` ago, which is the moment that all its sensors report."""
    ego, progress = state.bodies[now.ego], state.minds[now.ego].odometer
    view = Viewpoint(ego.position, ego.direction, ego.heading, progress, now.time)
    late = Viewpoint(sensed.position, facing(sensed.heading), sensed.heading, 0.0, 0.0)
    late.progress = locate(tables, scene.route, sensed.position, progress - periods_late * now.period * ego.speed)[0]
    late.time = wp.max(now.time - periods_late * now.period, 0.0)
    see_route(tables, truth, now.world, scene.route, view)
    see_route(tables, measured, now.world, scene.route, late)
    see_stop(tables, state, truth, now.world, scene.lines, view)
    see_stop(tables, state, measured, now.world, scene.lines, late)

    seats = select_actors(state, truth, now, view, note_actors(tables, state, now, sensors))
    present, newer = glimpses_at(state, now, now.tick), glimpses_at(state, now, now.tick - int(periods_late))
    older, share = glimpses_at(state, now, now.tick - int(wp.ceil(periods_late))), wp.frac(periods_late)
    for row in range(now.world * MOST_ACTORS, now.world * MOST_ACTORS + MOST_ACTORS):
        seat, true_row, measured_row = seats[row - now.world * MOST_ACTORS], ActorRow(), ActorRow()
        if seat != NONE:
            true_row = actor_row(tables, now.cast + seat, view, state.glimpses[present + seat])
            glimpse = sensed_glimpse(state, now, seat, sensors, newer, older, share)
            if glimpse.seen != 0:
                measured_row = actor_row(tables, now.cast + seat, late, glimpse)
        truth.actors[row] = true_row
        measured.actors[row] = measured_row
