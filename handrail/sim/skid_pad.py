# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined, call-arg"
"""Vehicles on an endless flat pad, with nothing to see or to hit: the chassis alone."""

import torch
import warp as wp
from torch import Tensor

from handrail.formats.signals import Signals, split
from handrail.robots.vehicle.robot import Vehicle
from handrail.sim import chassis
from handrail.sim.fleet import CHASSIS, Fleet
from handrail.sim.warp_launch import BoundKernel, rows_as
from handrail.sim.world import World

wp.set_module_options({"enable_backward": False})


@wp.kernel
def _begin(model: chassis.Model, buffers: chassis.Buffers, draws: wp.array2d(dtype=float)):
    index = wp.tid()
    chassis.begin(model, buffers, index, wp.vec3(), 0.0, draws[index], 0)


@wp.kernel
def _drive(
    model: chassis.Model, buffers: chassis.Buffers, commands: wp.array(dtype=wp.vec2), tyres: wp.array(dtype=wp.vec2)
):
    index = wp.tid()
    own = model
    own.stiffness = wp.cw_mul(model.stiffness, tyres[index])
    chassis.drive(own, buffers, index, commands[index])


class SkidPad(World):
    """All begin together, at the origin. A start holds `speed`, `yaw_rate` and `steering_angle`."""

    draws = Fleet.draws + 2
    """The last two multiply the front and the rear tyres' `cornering`."""

    def __init__(self, robot: Vehicle, count: int, device: torch.device) -> None:
        super().__init__()
        self.fleet = fleet = Fleet(robot, count, device)
        self.measured, self.truth = fleet.measured, fleet.truth
        self.state = split(fleet.cars, CHASSIS)
        """Views that may be written between steps."""
        self._draws, self._command, self._tyres = (
            torch.zeros(count, size, device=device) for size in (Fleet.draws, 2, 2)
        )
        shared = [fleet.model, fleet.arrays]
        self._begin = BoundKernel(_begin, count, [*shared, wp.from_torch(self._draws)], device)
        inputs = [rows_as(self._command, wp.vec2), rows_as(self._tyres, wp.vec2)]
        self._drive = BoundKernel(_drive, count, [*shared, *inputs], device)

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        self._draws.copy_(draws[:, : Fleet.draws])
        self._tyres.copy_(draws[:, Fleet.draws :])
        self._begin()
        for name in ("speed", "yaw_rate", "steering_angle"):
            self.state[name].copy_(start[name])

    def step(self, command: Tensor) -> None:
        self._command.copy_(command)
        self._drive()
