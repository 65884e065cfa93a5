# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Quadrotor physics as Warp kernels: one thread a craft, the same source for CPU and CUDA.

Each control period is split into substeps of at most 2 ms, at which the autopilot's loops run and both
delays are resolved. tests/quadrotor_reference.py is the slow float64 model that this is held to.
"""

import warp as wp

from handrail.sim.ranges import within

wp.set_module_options({"enable_backward": False})

GUST_TIME = wp.constant(1.0)
"""s over which a gust forgets itself."""
TURN_RESERVE = wp.constant(0.25)
"""The share of a rotor's thrust that turning may take away from a demand for full thrust."""
YAW_RESERVE = wp.constant(0.15)
"""The share of a rotor's thrust that yaw may always ask for. With none, a saturated craft spins up and tumbles."""


@wp.struct
class Model:
    """What all crafts share. Ranges are (low, high)."""

    gravity: float
    period: float
    substeps: int
    motor_control: int
    attitude_gain: float  # 1/s. Zero unless the command holds roll and pitch.
    rotor_speed: float
    effect: wp.mat44  # Rotor thrusts, as shares of full thrust, to [thrust, angular acceleration].
    mixer: wp.mat44  # Its inverse.
    inertia: wp.vec3
    drag: wp.vec3  # 1/s
    rest_command: wp.vec4
    mass: wp.vec2
    thrust: wp.vec2
    rotor_lag: wp.vec2
    delay: wp.vec2
    rate_gain: wp.vec2
    wind: wp.vec2
    gusts: float
    noise: wp.vec4  # Position, orientation, linear and angular velocity.


@wp.struct
class Motion:
    position: wp.vec3
    orientation: wp.quat
    velocity_w: wp.vec3
    rates_b: wp.vec3


@wp.struct
class Craft:
    """One craft's state and parameters. All floats, so that torch can see it as a row."""

    motion: Motion
    rotors: wp.vec4  # Speeds, as shares of full speed.
    touchdown_speed: float  # The hardest meeting with the ground so far.
    wind_w: wp.vec3
    gust_w: wp.vec3
    mass: float
    thrust: float
    rotor_lag: float
    rate_gain: float
    sensor_delay: float  # Both delays are whole numbers of substeps.
    actuator_delay: float


@wp.struct
class Buffers:
    crafts: wp.array(dtype=Craft)
    measured: wp.array(dtype=Motion)
    hidden: wp.array2d(dtype=float)
    past_motion: wp.array2d(dtype=Motion)  # Rings with one slot a period.
    past_commands: wp.array2d(dtype=wp.vec4)
    clock: wp.array(dtype=wp.vec2i)  # The episode's seed, and periods since its start.


@wp.func
def turn(rotation_vector: wp.vec3) -> wp.quat:
    """The quaternion of a small rotation, to third order."""
    half = 0.5 * rotation_vector
    square = wp.length_sq(half)
    axis = half * (1.0 - square / 6.0)
    return wp.quat(axis[0], axis[1], axis[2], 1.0 - square / 2.0)


@wp.func
def attitude_loop(gain: float, command: wp.vec4, orientation: wp.quat) -> wp.vec4:
    """[thrust, roll, pitch, yaw rate] to [thrust, body rates]: the Crazyflie's loop, without its integral."""
    up_b = wp.quat_rotate_inv(orientation, wp.vec3(0.0, 0.0, 1.0))
    roll = wp.atan2(up_b[1], up_b[2])
    pitch = wp.atan2(-up_b[0], wp.length(wp.vec2(up_b[1], up_b[2])))
    return wp.vec4(command[0], gain * (command[1] - roll), gain * (command[2] - pitch), command[3])


@wp.func
def rotor_targets(model: Model, command: wp.vec4, rates_b: wp.vec3, rate_gain: float) -> wp.vec4:
    """The speeds that the rotors are told to reach, as shares of full speed."""
    targets = wp.vec4()
    if model.motor_control != 0:
        for i in range(4):
            targets[i] = wp.clamp(command[i] / model.rotor_speed, 0.0, 1.0)
        return targets
    if command[0] <= 0.0:  # Disarmed: the rate loop is off too.
        return targets

    wanted = rate_gain * (wp.vec3(command[1], command[2], command[3]) - rates_b)
    collective = wp.min(model.mixer[0, 0] * command[0], 1.0)
    turning = model.mixer * wp.vec4(0.0, wanted[0], wanted[1], 0.0)
    # The priorities of real autopilots. Yaw gets the room that roll and pitch have left, or a small reserve.
    room = wp.max(wp.min(collective, 1.0 - collective) - wp.max(turning), YAW_RESERVE)
    for i in range(4):
        turning[i] += wp.clamp(model.mixer[i, 3] * wanted[2], -room, room)
    # High thrust gives way to turning, but low thrust is never raised. What still does not fit is scaled down.
    collective = wp.min(collective, 1.0 - wp.min(wp.max(turning), TURN_RESERVE))
    excess = wp.max(1.0, wp.max(-wp.min(turning) / collective, wp.max(turning) / (1.000001 - collective)))
    for i in range(4):
        targets[i] = wp.sqrt(wp.clamp(collective + turning[i] / excess, 0.0, 1.0))
    return targets


@wp.func
def advance(model: Model, craft: Craft, rotors: wp.vec4, dt: float) -> Motion:
    """The rigid body one substep later, under the rotors' mean speeds over that substep."""
    now = craft.motion
    effect = model.effect * wp.cw_mul(rotors, rotors) * (craft.thrust / craft.mass)
    gyroscopic = wp.cw_div(wp.cross(now.rates_b, wp.cw_mul(model.inertia, now.rates_b)), model.inertia)

    later = Motion()
    later.rates_b = now.rates_b + dt * (wp.vec3(effect[1], effect[2], effect[3]) - gyroscopic)
    half_turn = turn(0.25 * dt * (now.rates_b + later.rates_b))
    midway = now.orientation * half_turn
    later.orientation = wp.normalize(midway * half_turn)

    airspeed_b = wp.quat_rotate_inv(midway, now.velocity_w - craft.wind_w - craft.gust_w)
    force_b = wp.vec3(0.0, 0.0, effect[0]) - wp.cw_mul(model.drag, airspeed_b) / craft.mass
    later.velocity_w = now.velocity_w + dt * (wp.quat_rotate(midway, force_b) - wp.vec3(0.0, 0.0, model.gravity))
    later.position = now.position + 0.5 * dt * (now.velocity_w + later.velocity_w)
    return later


@wp.func
def rest_on_ground(motion: Motion) -> Motion:
    """The ground neither bounces nor slides: the craft stands level on it, keeping its heading."""
    resting = Motion()
    resting.position = wp.vec3(motion.position[0], motion.position[1], 0.0)
    resting.orientation = wp.normalize(wp.quat(0.0, 0.0, motion.orientation[2], motion.orientation[3] + 1.0e-9))
    return resting


@wp.func
def normal3(seed: int, offset: int) -> wp.vec3:
    rng = wp.rand_init(seed, offset)
    x = wp.randn(rng)
    y = wp.randn(rng)
    z = wp.randn(rng)
    return wp.vec3(x, y, z)


@wp.func
def publish(model: Model, buffers: Buffers, index: int, craft: Craft, seen: Motion):
    """Store the craft, its noisy measurement of `seen`, and what the critic may know."""
    seed = buffers.clock[index][0]
    offset = 8 * buffers.clock[index][1]
    noisy = Motion()
    noisy.position = seen.position + model.noise[0] * normal3(seed, offset)
    noisy.orientation = wp.normalize(seen.orientation * turn(model.noise[1] * normal3(seed, offset + 1)))
    noisy.velocity_w = seen.velocity_w + model.noise[2] * normal3(seed, offset + 2)
    noisy.rates_b = seen.rates_b + model.noise[3] * normal3(seed, offset + 3)
    buffers.measured[index] = noisy
    buffers.crafts[index] = craft

    wind_b = wp.quat_rotate_inv(craft.motion.orientation, craft.wind_w + craft.gust_w)
    effect = model.effect * wp.cw_mul(craft.rotors, craft.rotors) * (craft.thrust / craft.mass)
    delay = (craft.sensor_delay + craft.actuator_delay) * model.period / float(model.substeps)
    hidden = buffers.hidden[index]
    hidden[0] = 4.0 * (craft.thrust / craft.mass - 1.0)
    hidden[1] = 30.0 * craft.rotor_lag - 1.5
    hidden[2] = 60.0 * delay - 1.0
    hidden[3] = 20.0 / craft.rate_gain - 1.0
    hidden[4] = 0.3 * (effect[0] - model.gravity)
    for axis in range(3):
        hidden[5 + axis] = wp.clamp(effect[1 + axis] / 50.0, -3.0, 3.0)
        hidden[8 + axis] = 0.5 * wind_b[axis]


@wp.kernel
def reset(
    model: Model,
    buffers: Buffers,
    mask: wp.array(dtype=wp.bool),
    starts: wp.array(dtype=Motion),
    draws: wp.array2d(dtype=float),
    seeds: wp.array(dtype=int),
):
    index = wp.tid()
    if not mask[index]:
        return
    draw = draws[index]
    craft = Craft()
    craft.motion = starts[index]
    craft.rotors = wp.vec4(wp.sqrt(model.mixer[0, 0] * model.gravity))
    craft.mass = within(model.mass, draw[0])
    craft.thrust = within(model.thrust, draw[1])
    craft.rotor_lag = within(model.rotor_lag, draw[2])
    craft.rate_gain = model.rate_gain[0] * wp.pow(model.rate_gain[1] / model.rate_gain[0], draw[3])
    delay = wp.round(within(model.delay, draw[4]) / model.period * float(model.substeps))
    craft.sensor_delay = wp.round(delay * draw[5])
    craft.actuator_delay = delay - craft.sensor_delay
    bearing = 2.0 * wp.pi * draw[7]
    craft.wind_w = within(model.wind, draw[6]) * wp.vec3(wp.cos(bearing), wp.sin(bearing), 0.0)
    craft.gust_w = model.gusts * wp.length(craft.wind_w) * normal3(seeds[index], 4)

    buffers.clock[index] = wp.vec2i(seeds[index], 0)
    for slot in range(buffers.past_motion.shape[1]):
        buffers.past_motion[index, slot] = craft.motion
        buffers.past_commands[index, slot] = model.rest_command
    publish(model, buffers, index, craft, craft.motion)


@wp.kernel
def step(model: Model, buffers: Buffers, commands: wp.array(dtype=wp.vec4)):
    index = wp.tid()
    craft = buffers.crafts[index]
    seed = buffers.clock[index][0]
    tick = buffers.clock[index][1] + 1
    buffers.clock[index] = wp.vec2i(seed, tick)
    slots = buffers.past_motion.shape[1]
    buffers.past_commands[index, tick % slots] = commands[index]

    kept = wp.exp(-model.period / GUST_TIME)
    spread = model.gusts * wp.length(craft.wind_w) * wp.sqrt(1.0 - kept * kept)
    craft.gust_w = kept * craft.gust_w + spread * normal3(seed, 8 * tick + 4)

    dt = model.period / float(model.substeps)
    lag_left = wp.exp(-dt / craft.rotor_lag)
    lag_mean = (1.0 - lag_left) * craft.rotor_lag / dt
    sensor_delay = int(craft.sensor_delay)
    for substep in range(model.substeps):
        periods_ago = (int(craft.actuator_delay) - substep + model.substeps - 1) // model.substeps
        command = buffers.past_commands[index, (tick - periods_ago + slots) % slots]
        if model.attitude_gain > 0.0:
            command = attitude_loop(model.attitude_gain, command, craft.motion.orientation)
        targets = rotor_targets(model, command, craft.motion.rates_b, craft.rate_gain)
        motion = advance(model, craft, targets + lag_mean * (craft.rotors - targets), dt)
        craft.rotors = targets + lag_left * (craft.rotors - targets)
        if motion.position[2] < 0.0:
            craft.touchdown_speed = wp.max(craft.touchdown_speed, wp.length(motion.velocity_w))
            motion = rest_on_ground(motion)
        craft.motion = motion
        # The ring supplies the whole periods of the sensor delay; sampling early supplies the rest.
        if substep == model.substeps - 1 - sensor_delay % model.substeps:
            buffers.past_motion[index, tick % slots] = motion

    seen = buffers.past_motion[index, (tick - sensor_delay // model.substeps + slots) % slots]
    publish(model, buffers, index, craft, seen)
