"""The bicycle model as plain differential equations in float64, and a rig that runs the kernels on open ground."""

import numpy as np
import torch
import warp as wp

from handrail.sim import chassis
from handrail.sim.fleet import Fleet

GRAVITY = 9.81
STEP = 0.001


def slopes(body, state, effort, steering, friction):
    """`state` is [x, y, heading, speed, lateral speed, yaw rate]. It must be moving: slip angles need a speed."""
    _, _, heading, forward, left, yaw_rate = state
    grip, cos, sin = friction * GRAVITY, np.cos(steering), np.sin(steering)
    push = np.clip(effort, -grip, grip)
    standing = np.array([body.rear_axle, body.front_axle]) / body.wheelbase
    loads = standing + np.array([-1, 1]) * push * body.height / (GRAVITY * body.wheelbase)
    slips = np.array(
        [
            np.tan(steering - np.arctan2(left + body.front_axle * yaw_rate, forward)),
            (body.rear_axle * yaw_rate - left) / forward,
        ]
    )
    limits = grip * loads
    front_side, rear_side = grip * standing * body.cornering * slips
    most, pushed = min(limits[0], 0.95 * limits[1] * body.rear_axle / body.front_axle), push * loads[0] * sin
    front_side = (min(max(front_side * cos + pushed, -most), most) - pushed) / cos
    rear_side = min(max(rear_side, -limits[1]), limits[1])
    rear_push = np.sign(push) * min(abs(push) * loads[1], np.sqrt(limits[1] ** 2 - rear_side**2))
    front = complex(push - rear_push, front_side)
    front *= min(1, limits[0] / (abs(front) + 1e-12)) * complex(cos, sin)
    velocity = complex(forward, left) * np.exp(1j * heading)
    return np.array(
        [
            velocity.real,
            velocity.imag,
            yaw_rate,
            front.real + rear_push + left * yaw_rate,
            front.imag + rear_side - forward * yaw_rate,
            body.mass / body.inertia * (body.front_axle * front.imag - body.rear_axle * rear_side),
        ]
    )


def reference(robot, speed, commands):
    """(periods, 6) states of a car at the low end of every range in its robot file, which must have no delay."""
    body, ranges = robot.body, robot.randomisation
    state, effort, steering, states = np.array([0, 0, 0, speed, 0, 0.0]), 0.0, 0.0, []
    for acceleration, angle in commands:
        for _ in range(round(robot.period / STEP)):
            effort += STEP * (acceleration - effort) / ranges.drive_lag.low
            rate = (angle - steering) / ranges.steering_lag.low
            steering += STEP * min(max(rate, -body.steering_rate), body.steering_rate)
            state = state + STEP * slopes(body, state, effort / ranges.mass.low, steering, ranges.friction.low)
        states.append(state)
    return np.array(states)


@wp.kernel
def _begin(model: chassis.Model, fleet: chassis.Buffers, speeds: wp.array(dtype=float), draws: wp.array2d(dtype=float)):
    chassis.begin(model, fleet, wp.tid(), wp.vec3(), speeds[wp.tid()], draws[wp.tid()], wp.tid())


@wp.kernel
def _drive(model: chassis.Model, fleet: chassis.Buffers, commands: wp.array(dtype=wp.vec2)):
    chassis.drive(model, fleet, wp.tid(), commands[wp.tid()])


def simulate(robot, speeds, commands, draws=0.0):
    """The truth, and the measurements as `seen_NAME`, each (periods, cars, size), for `commands` (periods, cars, 2)."""
    count, commands = len(speeds), np.array(commands, np.float32)
    fleet = Fleet(robot, count, torch.device("cpu"))
    draws = np.broadcast_to(np.float32(draws), (count, Fleet.draws)).copy()
    wp.launch(_begin, count, [fleet.model, fleet.arrays, np.array(speeds, np.float32), draws], device="cpu")
    views, rows = {**fleet.truth, **{f"seen_{name}": value for name, value in fleet.measured.items()}}, []
    for command in commands.reshape(len(commands), count, 2):
        wp.launch(_drive, count, [fleet.model, fleet.arrays, command], device="cpu")
        rows.append({name: value.numpy().copy() for name, value in views.items()})
    return {name: np.stack([row[name] for row in rows]) for name in views}
