"""The memory and the constants that the functions of sim/chassis.py work on."""

import math
from typing import Any

import torch
import warp as wp
from torch import Tensor, nn

from handrail.formats.signals import Signal, split
from handrail.robots.vehicle.description import GRAVITY
from handrail.robots.vehicle.robot import STATE, Vehicle
from handrail.sim import chassis
from handrail.sim.warp_launch import rows_as, start_warp

LONGEST_SUBSTEP, FEWEST_SUBSTEPS = 0.025, 4
"""Delays are whole numbers of substeps, so a short period is split too."""

MOTION = (
    Signal("place", (2,)),
    *(Signal(name, (1,)) for name in ("heading", "speed", "lateral_speed", "yaw_rate", "steering_angle")),
)
CHASSIS = (
    *MOTION,
    *(Signal(name, (1,)) for name in ("forward_acceleration", "lateral_acceleration", "effort", "mass", "friction")),
    *(Signal(name, (1,)) for name in ("steering_lag", "drive_lag", "sensor_delay", "actuator_delay")),
)
"""The columns of `chassis.Motion` and `chassis.Chassis`."""


def substeps(period: float) -> int:
    return max(FEWEST_SUBSTEPS, math.ceil(period / LONGEST_SUBSTEP - 1e-9))


class Fleet(nn.Module):
    """`count` cars. A world keeps one as a submodule, and passes `model` and `arrays` to its kernels."""

    draws = 6
    """Mass, friction, steering lag, drive lag, delay, and the sensors' share of the delay."""

    def __init__(self, robot: Vehicle, count: int, device: torch.device) -> None:
        super().__init__()
        start_warp()
        slots = math.ceil(robot.randomisation.delay.high / robot.period) + 2

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return nn.Buffer(torch.zeros(count, *shape, dtype=dtype, device=device))

        car, motion, state = (sum(signal.size for signal in layout) for layout in (CHASSIS, MOTION, STATE))
        self.cars, self.sensed, self.exact, self.measurements = zeros(car), zeros(motion), zeros(state), zeros(state)
        self.hidden = zeros(7)
        self.past_motion, self.past_commands = zeros(slots, motion), zeros(slots, 2)
        self.clock = zeros(2, dtype=torch.int32)
        self.measured = split(self.measurements, STATE)
        self.truth = {**split(self.cars, CHASSIS), **split(self.exact, STATE), "hidden": self.hidden}

        self.model, self.arrays = _model(robot), chassis.Buffers()
        self.arrays.cars = rows_as(self.cars, chassis.Chassis)
        self.arrays.sensed = rows_as(self.sensed, chassis.Motion)
        self.arrays.exact = wp.from_torch(self.exact)
        self.arrays.measured = wp.from_torch(self.measurements)
        self.arrays.hidden = wp.from_torch(self.hidden)
        self.arrays.past_motion = rows_as(self.past_motion, chassis.Motion)
        self.arrays.past_commands = rows_as(self.past_commands, wp.vec2)
        self.arrays.clock = rows_as(self.clock, wp.vec2i)


def _model(robot: Vehicle) -> Any:
    body, noise, model = robot.body, robot.noise, chassis.Model()
    model.gravity, model.period, model.substeps = GRAVITY, robot.period, substeps(robot.period)
    for name in ("length", "width", "front_axle", "rear_axle", "height", "steering_rate"):
        setattr(model, name, getattr(body, name))
    model.agility = body.mass / body.inertia
    # At the load of a standing car. Load transfer moves a tyre's grip far more than its stiffness.
    front, rear = body.cornering
    model.stiffness = wp.vec2(front * body.rear_axle, rear * body.front_axle) * (GRAVITY / body.wheelbase)
    model.low, model.high = wp.vec2(*robot.command_range.low), wp.vec2(*robot.command_range.high)
    for name in ("mass", "friction", "steering_lag", "drive_lag", "delay"):
        setattr(model, name, wp.vec2(*getattr(robot.randomisation, name)))
    model.position_noise, model.heading_noise, model.speed_noise = noise.position, noise.heading, noise.speed
    model.yaw_rate_noise, model.steering_noise = noise.yaw_rate, noise.steering_angle
    return model
