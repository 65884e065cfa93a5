"""The built-in quadrotor world: torch owns the memory, and the Warp kernels work on it in place."""

import math
from typing import Any

import numpy as np
import torch
import warp as wp
from torch import Tensor, nn

from handrail.formats.signals import Signal, Signals, join, split
from handrail.robots.quadrotor.description import GRAVITY
from handrail.robots.quadrotor.robot import STATE, Quadrotor
from handrail.sim.quadrotor import kernels
from handrail.sim.warp_launch import BoundKernel, rows_as, start_warp
from handrail.sim.world import World

LONGEST_SUBSTEP = 0.002
"""s. A rate loop with a gain of 200/s is unstable when it runs much slower."""

CRAFT = (
    *STATE,
    Signal("rotors", (4,)),
    Signal("touchdown_speed", (1,)),
    Signal("wind", (3,)),
    Signal("gust", (3,)),
    *(Signal(name, (1,)) for name in ("mass", "thrust", "rotor_lag", "rate_gain", "sensor_delay", "actuator_delay")),
)
"""The columns of `kernels.Craft`."""


def substeps(period: float) -> int:
    return math.ceil(period / LONGEST_SUBSTEP - 1e-9)


class QuadrotorWorld(World):
    fusable = True
    draws = 8
    """Mass, thrust, rotor lag, rate gain, delay, the sensors' share of the delay, wind speed, wind bearing."""

    def __init__(self, robot: Quadrotor, count: int, device: torch.device) -> None:
        super().__init__()
        start_warp()
        slots = math.ceil(robot.randomisation.delay.high / robot.period) + 2
        motion_size = sum(signal.size for signal in STATE)

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(count, *shape, dtype=dtype, device=device)

        self.crafts = nn.Buffer(zeros(sum(signal.size for signal in CRAFT)))
        self.measurements = nn.Buffer(zeros(motion_size))
        self.hidden = nn.Buffer(zeros(11))
        self.past_motion = nn.Buffer(zeros(slots, motion_size))
        self.past_commands = nn.Buffer(zeros(slots, 4))
        self.clock = nn.Buffer(zeros(2, dtype=torch.int32))
        self.measured = split(self.measurements, STATE)
        self.truth = {**split(self.crafts, CRAFT), "hidden": self.hidden}

        buffers = kernels.Buffers()
        buffers.crafts = rows_as(self.crafts, kernels.Craft)
        buffers.measured = rows_as(self.measurements, kernels.Motion)
        buffers.hidden = wp.from_torch(self.hidden)
        buffers.past_motion = rows_as(self.past_motion, kernels.Motion)
        buffers.past_commands = rows_as(self.past_commands, wp.vec4)
        buffers.clock = rows_as(self.clock, wp.vec2i)

        self._command, self._mask, self._seeds = zeros(4), zeros(dtype=torch.bool), zeros(dtype=torch.int32)
        self._start, self._draws = zeros(motion_size), zeros(self.draws)
        shared = [_model(robot), buffers]
        self._step = BoundKernel(kernels.step, count, [*shared, rows_as(self._command, wp.vec4)], device)
        episode = [wp.from_torch(self._mask), rows_as(self._start, kernels.Motion)]
        episode += [wp.from_torch(self._draws), wp.from_torch(self._seeds)]
        self._reset = BoundKernel(kernels.reset, count, [*shared, *episode], device)

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        self._mask.copy_(mask)
        self._start.copy_(join(start, STATE))
        self._draws.copy_(draws)
        self._seeds.copy_(seeds)
        self._reset()

    def step(self, command: Tensor) -> None:
        self._command.copy_(command)
        self._step()


def _model(robot: Quadrotor) -> Any:
    body, ranges, noise = robot.body, robot.randomisation, robot.noise
    model = kernels.Model()
    model.gravity, model.period, model.substeps = GRAVITY, robot.period, substeps(robot.period)
    model.motor_control, model.rotor_speed = int(robot.control == "motor_speeds"), body.rotor_speed
    model.attitude_gain = robot.attitude_gain if robot.control == "attitude" else 0.0
    model.effect, model.mixer = wp.mat44(body.effect), wp.mat44(np.linalg.inv(body.effect))
    model.inertia, model.drag = wp.vec3(*body.inertia), wp.vec3(*body.drag) / body.mass
    # The range of body rates comes from the guard's envelope, which a craft past the bounds of a file has none of.
    model.rest_command = wp.vec4(*(robot.command_range.rest if model.motor_control else (GRAVITY, 0.0, 0.0, 0.0)))
    for name in ("mass", "thrust", "rotor_lag", "delay", "rate_gain", "wind"):
        setattr(model, name, wp.vec2(*getattr(ranges, name)))
    model.gusts = ranges.gusts
    model.noise = wp.vec4(noise.position, noise.orientation, noise.linear_velocity, noise.angular_velocity)
    return model
