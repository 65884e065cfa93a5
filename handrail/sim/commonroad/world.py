"""Our traffic, sensors and actuators round someone else's car, to check that a policy has not learned our tyres."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from handrail.formats.errors import UserError
from handrail.formats.signals import Signals, join
from handrail.roads.scene import Scene
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.robot import Car
from handrail.sim import chassis
from handrail.sim.commonroad.multi_body import LATERAL_SPEED, SPEED, STEERING, YAW_RATE, MultiBody, Spun, package
from handrail.sim.fleet import MOTION, substeps
from handrail.sim.traffic.world import TrafficWorld
from handrail.sim.warp_launch import rows_as

FELT = ("forward_acceleration", "lateral_acceleration", "effort")


class Plant:
    """A multi-body car behind the delay, lags and steering rate of `chassis.drive`. `drawn` is its row of `CHASSIS`."""

    def __init__(self, robot: Car, drawn: dict[str, list[float]]) -> None:
        own = {name: values[0] for name, values in drawn.items()}
        x, y = drawn["place"]
        self.body = MultiBody(own["mass"], own["friction"], x, y, own["heading"], own["speed"])
        self._robot, self._substeps = robot, substeps(robot.period)
        self._dt, self._drive_lag = robot.period / self._substeps, own["drive_lag"]
        self._steering_share = 1 - math.exp(-self._dt / own["steering_lag"])
        self._sample = self._substeps - 1 - int(own["sensor_delay"]) % self._substeps
        self._on_the_way = deque([(0.0, 0.0)] * int(own["actuator_delay"]))
        self.sampled = self.body.motion
        """What the sensors will report of the last period."""
        self.felt = (0.0, 0.0, 0.0)

    def drive(self, acceleration: float, steering: float) -> None:
        body, dt, most = self.body, self._dt, self._robot.body.steering_rate
        self._on_the_way.extend([(acceleration, steering)] * self._substeps)
        left, effort = math.exp(-dt / self._drive_lag), self.felt[2]
        forward, sideways = -body.state[SPEED], -body.state[LATERAL_SPEED]
        for substep in range(self._substeps):
            acceleration, steering = self._on_the_way.popleft()
            forward -= dt * body.state[YAW_RATE] * body.state[LATERAL_SPEED]
            sideways += dt * body.state[YAW_RATE] * body.state[SPEED]
            swing = min(max(self._steering_share * (steering - body.state[STEERING]) / dt, -most), most)
            body.advance(swing, acceleration + (effort - acceleration) * (1 - left) * self._drive_lag / dt, dt)
            effort = acceleration + (effort - acceleration) * left
            if substep == self._sample:
                self.sampled = body.motion
        period = self._robot.period
        self.felt = (forward + body.state[SPEED]) / period, (sideways + body.state[LATERAL_SPEED]) / period, effort


class MultiBodyWorld(TrafficWorld):
    """One car after another, on the CPU. The cars' inner states are no part of `state_dict`."""

    usual_episodes = most_worlds = 130

    @classmethod
    def require(cls, robot: Car, scenes: Sequence[Scene]) -> None:
        package()
        if robot.body != SEDAN.body:
            raise UserError(
                f"--sim commonroad drives a BMW 320i, and {robot.name!r} has another body. Give --robot sedan"
            )

    def __init__(self, robot: Car, count: int, device: torch.device) -> None:
        self.require(robot, ())
        super().__init__(robot, count, device)
        self._plants: dict[int, Plant] = {}
        self._sampled = join(self.fleet.truth, MOTION)

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        super().reset(mask, start, draws, seeds)
        for world in mask.nonzero()[:, 0].tolist():
            drawn = {name: values[world].tolist() for name, values in self.fleet.truth.items()}
            self._plants[world] = Plant(self._robot, drawn)
            self.failures.pop(world, None)

    def step(self, command: Tensor) -> None:
        low, _, high = self._robot.command_range
        sent = command.numpy().clip(low, high)
        sent[np.isnan(sent).any(-1)] = low[0], 0.0
        cars, sampled, ended = self.fleet.cars.numpy(), self._sampled.numpy(), self.truth["ended"].numpy()[:, 0]
        felt = [self.fleet.truth[name].numpy() for name in FELT]
        for world in np.flatnonzero(ended == 0).tolist():
            plant = self._plants[world]
            try:
                plant.drive(*sent[world].tolist())
            except Spun:
                time = self.truth["time"][world].item()
                self.failures[world] = f"the car spun after {time:.1f} s, which the multi-body model cannot follow"
                ended[world] = 1.0
                continue
            cars[world, : sampled.shape[1]], sampled[world] = plant.body.motion, plant.sampled
            for column, value in zip(felt, plant.felt, strict=True):
                column[world] = value
        super().step(command)

    def _inputs(self, seats: int) -> Any:
        inputs = super()._inputs(seats)
        inputs.sampled = rows_as(self._sampled, chassis.Motion)
        return inputs
