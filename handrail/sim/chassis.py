# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
"""The dynamic bicycle model of any `Vehicle`, as Warp functions for a world's own kernels.

A world owns a `Fleet` (sim/fleet.py), and calls `begin` from its reset kernel and `drive` from its step kernel.
Forces are per unit of mass. tests/driving/chassis_reference.py is the slow float64 model that this is held to.
"""

import warp as wp

from handrail.sim.ranges import within

wp.set_module_options({"enable_backward": False})

UNDERSTEER = wp.constant(0.95)
"""The front's side force may turn the car this share as hard as the rear can resist. That stands in for stability
control: past the limit the car tends to run wide, and a slide dies out."""
LEAST_LOAD = wp.constant(0.05)
"""The share of the weight that stays on an axle however hard the car pitches."""


@wp.struct
class Model:
    """What all cars share. Ranges are (low, high)."""

    gravity: float
    period: float
    substeps: int
    length: float
    width: float
    front_axle: float
    rear_axle: float
    height: float
    agility: float  # 1/m², mass over inertia.
    stiffness: wp.vec2  # m/s² of side force for a rad of slip, front and rear, at a friction of one.
    steering_rate: float
    low: wp.vec2  # The bounds of a command.
    high: wp.vec2
    mass: wp.vec2
    friction: wp.vec2
    steering_lag: wp.vec2
    drive_lag: wp.vec2
    delay: wp.vec2
    position_noise: float
    heading_noise: float
    speed_noise: float
    yaw_rate_noise: float
    steering_noise: float


@wp.struct
class Motion:
    position: wp.vec2  # Of the centre.
    heading: float  # Within ±π at the end of a period.
    speed: float  # Forwards, and never negative.
    lateral_speed: float
    yaw_rate: float
    steering_angle: float


@wp.struct
class Chassis:
    """One car's state and parameters. All floats, so that torch can see it as a row."""

    motion: Motion
    forward_acceleration: float  # What a passenger felt, as a mean over the last period.
    lateral_acceleration: float
    effort: float  # m/s² that the drive or the brakes would now give the nominal mass.
    mass: float
    friction: float
    steering_lag: float
    drive_lag: float
    sensor_delay: float  # Both delays are whole numbers of substeps.
    actuator_delay: float


@wp.struct
class Buffers:
    cars: wp.array(dtype=Chassis)
    sensed: wp.array(dtype=Motion)  # Late, but without noise: where the car's other sensors look from.
    exact: wp.array2d(dtype=float)  # The columns of `STATE`.
    measured: wp.array2d(dtype=float)
    hidden: wp.array2d(dtype=float)
    past_motion: wp.array2d(dtype=Motion)  # Rings with one slot a period.
    past_commands: wp.array2d(dtype=wp.vec2)
    clock: wp.array(dtype=wp.vec2i)  # The episode's seed, and periods since its start.


@wp.func
def normal(seed: int, offset: int) -> float:
    """Noise of unit variance, within ±3.5: the sum of one hash's four bytes. Negative offsets are taken here."""
    bits = wp.rand_init(seed, offset)
    pairs = (bits & wp.uint32(0x00FF00FF)) + ((bits >> wp.uint32(8)) & wp.uint32(0x00FF00FF))
    return (float((pairs & wp.uint32(0xFFFF)) + (pairs >> wp.uint32(16))) - 510.0) / 147.8


@wp.func
def unit(angle: float) -> wp.vec2:
    """The cosine and sine of an angle within about ±π/2, to a millionth."""
    a2 = angle * angle
    a4 = a2 * a2
    cos = (1.0 - 0.5 * a2) + a4 * ((1.0 / 24.0 - a2 * (1.0 / 720.0)) + a4 * (1.0 / 40320.0 - a2 * (1.0 / 3628800.0)))
    sin = (1.0 / 120.0 - a2 * (1.0 / 5040.0)) + a4 * (1.0 / 362880.0 - a2 * (1.0 / 39916800.0))
    return wp.vec2(cos, angle * ((1.0 - a2 * (1.0 / 6.0)) + a4 * sin))


@wp.func
def facing(heading: float) -> wp.vec2:
    """As `unit`, within about ±π."""
    half = unit(0.5 * heading)
    return wp.vec2(half[0] * half[0] - half[1] * half[1], 2.0 * half[0] * half[1])


@wp.func
def wrapped(angle: float) -> float:
    return angle - wp.tau * wp.round(angle / wp.tau)


@wp.func
def accelerations(model: Model, cos: float, sin: float, front: wp.vec2, rear: wp.vec2) -> wp.vec3:
    """Forward, leftward and about z, from each axle's force along and across its own wheels."""
    front_left = front[0] * sin + front[1] * cos
    turning = model.agility * (model.front_axle * front_left - model.rear_axle * rear[1])
    return wp.vec3(front[0] * cos - front[1] * sin + rear[0], front_left + rear[1], turning)


@wp.func
def tyres(model: Model, car: Chassis, coasting: wp.vec3, dt: float) -> wp.vec3:
    """The tyres' `accelerations` over a substep, after which the velocities would be `coasting` without them.

    Side forces answer to the slip at the end of the substep. That is stable at any speed, and towards a standstill
    it becomes the kinematic model by itself.
    """
    wheel = unit(car.motion.steering_angle)
    cos, sin = wheel[0], wheel[1]
    grip = car.friction * model.gravity
    push = wp.clamp(car.effort / car.mass, -grip, grip)
    load = (model.rear_axle - push * model.height / model.gravity) / (model.front_axle + model.rear_axle)
    load = wp.clamp(load, LEAST_LOAD, 1.0 - LEAST_LOAD)
    front_grip, rear_grip = grip * load, grip * (1.0 - load)

    free = coasting + dt * accelerations(model, cos, sin, wp.vec2(push * load, 0.0), wp.vec2(push - push * load, 0.0))
    front_left = free[1] + model.front_axle * free[2]
    front_slip, rear_slip = front_left * cos - free[0] * sin, free[1] - model.rear_axle * free[2]
    # How much slip each unit of side force takes away: through the tyre's own give, and by moving the body.
    arm = model.front_axle * cos
    front_give = wp.abs(free[0] * cos + front_left * sin) / (car.friction * model.stiffness[0])
    front_give += dt * (1.0 + model.agility * arm * arm)
    rear_give = wp.abs(free[0]) / (car.friction * model.stiffness[1])
    rear_give += dt * (1.0 + model.agility * model.rear_axle * model.rear_axle)
    shared = dt * (cos - model.agility * arm * model.rear_axle)

    front_side = (shared * rear_slip - rear_give * front_slip) / (front_give * rear_give - shared * shared)
    # The bound is on the force across the body, to which a steered wheel's push adds.
    most, pushed = wp.min(front_grip, UNDERSTEER * rear_grip * model.rear_axle / model.front_axle), push * load * sin
    front_side = wp.clamp(front_side, (-most - pushed) / cos, (most - pushed) / cos)
    rear_side = wp.clamp(-(rear_slip + shared * front_side) / rear_give, -rear_grip, rear_grip)

    # The rear holds its line first, and hands the front what it cannot push. There both shrink to fit the circle.
    spare = wp.sqrt(wp.max(rear_grip * rear_grip - rear_side * rear_side, 0.0))
    rear_push = wp.clamp(push - push * load, -spare, spare)
    front = wp.vec2(push - rear_push, front_side)
    if wp.length_sq(front) > front_grip * front_grip:
        front *= front_grip / wp.length(front)
    return accelerations(model, cos, sin, front, wp.vec2(rear_push, rear_side))


@wp.func
def advance(model: Model, car: Chassis, dt: float) -> Motion:
    """The body one substep later."""
    now = car.motion
    turn = dt * now.yaw_rate
    coasting = wp.vec3(now.speed + turn * now.lateral_speed, now.lateral_speed - turn * now.speed, now.yaw_rate)
    velocity = coasting + dt * tyres(model, car, coasting, dt)
    moving = dt
    if velocity[0] <= 0.0:  # Brakes stop the car within the substep, and then hold it.
        moving = dt * now.speed / (now.speed - velocity[0] + 1.0e-9)
        velocity = wp.vec3()

    mean = 0.5 * moving * (wp.vec3(now.speed, now.lateral_speed, now.yaw_rate) + velocity)
    ahead = facing(now.heading + 0.5 * mean[2])
    position = now.position + mean[0] * ahead + mean[1] * wp.vec2(-ahead[1], ahead[0])
    return Motion(position, now.heading + mean[2], velocity[0], velocity[1], velocity[2], now.steering_angle)


@wp.func
def write_state(row: wp.array(dtype=float), motion: Motion):
    row[0] = motion.position[0]
    row[1] = motion.position[1]
    half = unit(0.5 * motion.heading)
    row[5] = half[1]
    row[6] = half[0]
    row[7] = motion.speed
    row[8] = motion.yaw_rate
    row[9] = motion.steering_angle


@wp.func
def publish(model: Model, buffers: Buffers, index: int, car: Chassis, sensed: Motion):
    """Store the car, its noisy measurement of `sensed`, and what the critic may know."""
    seed = buffers.clock[index][0]
    offset = -8 * (buffers.clock[index][1] + 1)
    noisy = Motion()
    noisy.position = sensed.position + model.position_noise * wp.vec2(normal(seed, offset), normal(seed, offset + 1))
    noisy.heading = sensed.heading + model.heading_noise * normal(seed, offset + 2)
    if sensed.speed != 0.0:  # A wheel that stands still counts no pulses.
        noisy.speed = wp.abs(sensed.speed + model.speed_noise * normal(seed, offset + 3))
    noisy.yaw_rate = sensed.yaw_rate + model.yaw_rate_noise * normal(seed, offset + 4)
    noisy.steering_angle = sensed.steering_angle + model.steering_noise * normal(seed, offset + 5)
    buffers.cars[index] = car
    buffers.sensed[index] = sensed
    write_state(buffers.exact[index], car.motion)
    write_state(buffers.measured[index], noisy)
    buffers.hidden[index, 5] = car.effort / model.low[0]
    buffers.hidden[index, 6] = car.motion.lateral_speed


@wp.func
def begin(
    model: Model, buffers: Buffers, index: int, pose: wp.vec3, speed: float, draws: wp.array(dtype=float), seed: int
) -> Chassis:
    """Start car `index` at `pose` (x, y, heading), rolling straight. `draws` begins with `Fleet.draws` numbers."""
    car = Chassis()
    car.motion = Motion(wp.vec2(pose[0], pose[1]), wrapped(pose[2]), speed, 0.0, 0.0, 0.0)
    car.mass = within(model.mass, draws[0])
    car.friction = within(model.friction, draws[1])
    car.steering_lag = within(model.steering_lag, draws[2])
    car.drive_lag = within(model.drive_lag, draws[3])
    delay = wp.round(within(model.delay, draws[4]) / model.period * float(model.substeps))
    car.sensor_delay = wp.round(delay * draws[5])
    car.actuator_delay = delay - car.sensor_delay
    for draw in range(5):
        buffers.hidden[index, draw] = 2.0 * draws[draw] - 1.0

    buffers.clock[index] = wp.vec2i(seed, 0)
    for slot in range(buffers.past_motion.shape[1]):
        buffers.past_motion[index, slot] = car.motion
        buffers.past_commands[index, slot] = wp.vec2()
    publish(model, buffers, index, car, car.motion)
    return car


@wp.func
def end_period(model: Model, buffers: Buffers, index: int, car: Chassis, sampled: Motion):
    """`sampled` is the car as it was within this period, the sensors' odd substeps before its end."""
    tick, slots = buffers.clock[index][1], buffers.past_motion.shape[1]
    buffers.past_motion[index, tick % slots] = sampled
    sensed = buffers.past_motion[index, (tick - int(car.sensor_delay) // model.substeps + slots) % slots]
    publish(model, buffers, index, car, sensed)


@wp.func
def adopt(model: Model, buffers: Buffers, index: int, sampled: Motion):
    """In place of `drive`, for a car that other physics has advanced one period in `buffers.cars`."""
    buffers.clock[index] = buffers.clock[index] + wp.vec2i(0, 1)
    end_period(model, buffers, index, buffers.cars[index], sampled)


@wp.func
def drive(model: Model, buffers: Buffers, index: int, command: wp.vec2) -> Chassis:
    """Send `command` (acceleration, steering) to car `index` and advance one period. NaN is a full, straight stop."""
    car = buffers.cars[index]
    tick = buffers.clock[index][1] + 1
    buffers.clock[index] = wp.vec2i(buffers.clock[index][0], tick)
    slots = buffers.past_motion.shape[1]
    sent = wp.min(wp.max(command, model.low), model.high)
    if wp.isnan(command[0]) or wp.isnan(command[1]):
        sent = wp.vec2(model.low[0], 0.0)
    buffers.past_commands[index, tick % slots] = sent

    # The rings supply the whole periods of each delay; switching or sampling within a period supplies the rest.
    periods_ago, switch = int(car.actuator_delay) // model.substeps, int(car.actuator_delay) % model.substeps
    older = buffers.past_commands[index, (tick - periods_ago - 1 + slots) % slots]
    newer = buffers.past_commands[index, (tick - periods_ago + slots) % slots]
    sample = model.substeps - 1 - int(car.sensor_delay) % model.substeps

    dt = model.period / float(model.substeps)
    steering_share, effort_left = 1.0 - wp.exp(-dt / car.steering_lag), wp.exp(-dt / car.drive_lag)
    effort_mean = (1.0 - effort_left) * car.drive_lag / dt
    before = wp.vec2(car.motion.speed, car.motion.lateral_speed)
    sampled = Motion()
    swept = wp.vec2()
    for substep in range(model.substeps):
        target = wp.where(substep < switch, older, newer)
        angle = car.motion.steering_angle
        effort = car.effort - target[0]
        swing = wp.clamp(steering_share * (target[1] - angle), -dt * model.steering_rate, dt * model.steering_rate)
        car.motion.steering_angle = angle + swing
        car.effort = target[0] + effort_mean * effort
        swept += dt * car.motion.yaw_rate * wp.vec2(-car.motion.lateral_speed, car.motion.speed)
        car.motion = advance(model, car, dt)
        car.effort = target[0] + effort_left * effort
        if substep == sample:
            sampled = car.motion

    car.forward_acceleration = (car.motion.speed - before[0] + swept[0]) / model.period
    car.lateral_acceleration = (car.motion.lateral_speed - before[1] + swept[1]) / model.period
    car.motion.heading = wrapped(car.motion.heading)
    end_period(model, buffers, index, car, sampled)
    return car
