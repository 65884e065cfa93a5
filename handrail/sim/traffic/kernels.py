# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
"""The traffic world's one kernel. Resetting and stepping share it, so that what follows both is compiled once."""

import warp as wp

from handrail.sim import chassis
from handrail.sim.traffic.drivers import LOOK_SECONDS, decide, enter, look_round, move
from handrail.sim.traffic.judge import judge
from handrail.sim.traffic.perception import Sensors, perceive
from handrail.sim.traffic.refill import refill
from handrail.sim.traffic.routes import locate
from handrail.sim.traffic.state import (
    ANY_LANE,
    DRIVER,
    EGO,
    Body,
    EveryoneRow,
    Mind,
    Moment,
    Outcome,
    Sight,
    State,
    Trip,
)
from handrail.sim.traffic.tables import NONE, Scene, Tables
from handrail.sim.traffic.tracks import replay

wp.set_module_options({"enable_backward": False})


@wp.struct
class Inputs:
    commands: wp.array(dtype=wp.vec2)
    mask: wp.array(dtype=wp.bool)
    scenes: wp.array(dtype=int)
    speeds: wp.array(dtype=float)
    draws: wp.array2d(dtype=float)
    seeds: wp.array(dtype=int)
    # These are empty, unless another simulator has moved the ego or the drivers before the launch.
    sampled: wp.array(dtype=chassis.Motion)
    drivers: wp.array(dtype=Body)


@wp.func
def is_track(tables: Tables, now: Moment, seat: int) -> bool:
    return tables.actors[now.cast + seat].samples[1] > tables.actors[now.cast + seat].samples[0]


@wp.func
def take_seats(tables: Tables, state: State, now: Moment, scene: Scene):
    for seat in range(now.ego, now.ego + state.seats):
        state.bodies[seat] = Body()
        state.minds[seat] = Mind()
        state.everyone[seat] = EveryoneRow()
    state.minds[now.ego].odometer = scene.start[3]
    for seat in range(now.ego + 1, now.end):
        actor = tables.actors[now.cast + seat]
        state.bodies[seat].half_size = actor.half_size
        state.bodies[seat].reaches_into = ANY_LANE
        if is_track(tables, now, seat):
            state.minds[seat].cursor = actor.samples[0]
            state.bodies[seat].position = tables.samples[actor.samples[0]].position
        else:
            state.minds[seat].cursor = actor.script[0]
            state.minds[seat].planned = actor.plan[0] + 1
            enter(tables, state, now, seat, tables.plans[actor.plan[0]], actor.distance, actor.speed)


@wp.func
def move_drivers(tables: Tables, state: State, now: Moment, scene: Scene, sight: float):
    """All decide before any moves. Their looks are spread over the steps, but at the start all look at once."""
    steps_a_look = int(wp.round(LOOK_SECONDS / now.period))
    first = wp.where(now.tick == 0, 0, now.tick % steps_a_look)
    for seat in range(now.ego + 1 + first, now.end, wp.where(now.tick == 0, 1, steps_a_look)):
        if scene.spots[1] > scene.spots[0] and not is_track(tables, now, seat):
            refill(tables, state, now, seat, scene.spots, sight)
        if state.bodies[seat].role == DRIVER:
            look_round(tables, state, now, seat, now.tick > 0 and (now.tick // steps_a_look + seat - now.ego) % 3 == 0)
    for seat in range(now.ego + 1, now.end):
        if state.bodies[seat].role == DRIVER:
            decide(tables, state, now, seat)
    for seat in range(now.ego + 1, now.end):
        if state.bodies[seat].role == DRIVER:
            move(tables, state, now, seat)


@wp.func
def forget_events(outcome: wp.ref[Outcome]):
    outcome.gained = 0.0
    outcome.collided = 0.0
    outcome.at_fault = 0.0
    outcome.ran_red = 0.0
    outcome.ran_stop = 0.0


@wp.kernel
def advance(
    model: chassis.Model,
    fleet: chassis.Buffers,
    sensors: Sensors,
    tables: Tables,
    state: State,
    truth: Sight,
    measured: Sight,
    inputs: Inputs,
    resetting: bool,
):
    world = wp.tid()
    if resetting:
        if not inputs.mask[world]:
            return
        chosen = wp.clamp(inputs.scenes[world], 0, tables.scenes.shape[0] - 1)
        state.trips[world] = Trip(chosen, tables.scenes[chosen].start[3], tables.scenes[chosen].lines[0], NONE, NONE)
    elif state.outcomes[world].ended > 0.0:
        forget_events(state.outcomes[world])
        return

    scene, ego = tables.scenes[state.trips[world].scene], world * state.seats
    end, cast = ego + 1 + scene.actors[1] - scene.actors[0], scene.actors[0] - ego - 1
    now = Moment(world, ego, end, cast, inputs.seeds[world], 0, 0.0, model.period)
    if resetting:
        start = wp.vec3(scene.start[0], scene.start[1], scene.start[2])
        chassis.begin(model, fleet, world, start, inputs.speeds[world], inputs.draws[world], now.seed)
        take_seats(tables, state, now, scene)
    else:
        now.seed = fleet.clock[world][0]
        now.tick = fleet.clock[world][1]
        now.time = float(now.tick) * model.period
        if inputs.drivers.shape[0] == 0:
            move_drivers(tables, state, now, scene, sensors.range)
        if inputs.sampled.shape[0] == 0:
            chassis.drive(model, fleet, world, inputs.commands[world])
        else:
            chassis.adopt(model, fleet, world, inputs.sampled[world])
        now.tick += 1
        now.time = float(now.tick) * model.period

    car = fleet.cars[world]
    motion, half_size = car.motion, 0.5 * wp.vec2(model.length, model.width)
    direction = chassis.facing(motion.heading)
    state.bodies[ego] = Body(
        EGO, ANY_LANE, motion.position, direction, motion.heading, motion.speed, 0.0, half_size, wp.vec2()
    )
    place = locate(tables, scene.route, motion.position, state.minds[ego].odometer + now.period * motion.speed)
    state.minds[ego].odometer = place[0]
    for seat in range(ego + 1, end):
        if is_track(tables, now, seat):
            replay(tables, state, now, seat)
        elif inputs.drivers.shape[0] > 0:
            state.bodies[seat] = inputs.drivers[seat]
    judge(tables, state, now, scene, place, model.rear_axle)
    periods_late = car.sensor_delay / float(model.substeps)
    perceive(tables, state, now, scene, sensors, truth, measured, fleet.sensed[world], periods_late)
