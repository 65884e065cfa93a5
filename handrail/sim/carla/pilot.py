"""A policy behind the guard, at the wheel of a CARLA vehicle."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from handrail.formats.errors import UserError
from handrail.formats.signals import Signals, echoes, split
from handrail.roads.scene import Route
from handrail.robots.car.lookout import Lookout
from handrail.robots.car.robot import Car
from handrail.robots.robot import Controller, Robot
from handrail.safety.guard import Guard
from handrail.sim.carla.pedals import Pedals
from handrail.sim.carla.senses import View

STEP = 0.05
"""s of one tick, as on the leaderboard."""


def require_car(robot: Robot) -> Car:
    if not isinstance(robot, Car):
        raise UserError(f"CARLA drives robots of kind car, but {robot.name!r} is a {robot.kind}")
    return robot


def fitted(robot: Car, vehicle: Any) -> Car:
    """The robot in the box of CARLA's vehicle, so that the guard keeps that clear. It has no optional sensors."""
    extent, body = vehicle.bounding_box.extent, robot.body
    length = 2 * max(extent.x, body.front_axle, body.rear_axle)
    return replace(robot, body=replace(body, length=length, width=2 * extent.y), sensors=())


class Pilot:
    """Call `decide` once in each of the robot's periods, and `control` in every tick of `step` s."""

    def __init__(
        self, robot: Car, controller: Controller, guard: bool, route: Route, vehicle: Any, step: float
    ) -> None:
        self._robot, self._controller = robot, controller
        self._memory = np.zeros((1, controller.memory_size), np.float32)
        self._guard = Guard(robot) if guard else None
        self._guard_memory = self._guard.new_memory(1) if self._guard else {}
        self._pedals = Pedals(robot, vehicle.get_physics_control(), step)
        self._sent = np.array([robot.command_range.rest], np.float32)
        self.lookout = Lookout(robot, route, progress=0.0)
        self.rung, self.cause = 0, "none"
        """What the guard did at the last decision."""

    def decide(self, view: View) -> None:
        signals = self._signals(view)
        if self._guard:
            self._guard_memory, signals = self._guard.admit(self._guard_memory, signals)
        self._sent, self._memory = self._controller.step(signals, self._memory)
        if self._guard:
            self._guard_memory, self._sent, report = self._guard.check(self._guard_memory, self._sent)
            self.rung, self.cause = int(report.rung[0]), self._guard.causes[report.cause[0]]

    def control(self, speed: float) -> Any:
        acceleration, steering = self._sent[0].tolist()
        return self._pedals.control(acceleration, steering, speed)

    def _signals(self, view: View) -> Signals:
        ego = view.ego
        state = {
            "position": (ego.x, ego.y, 0.0),
            "orientation": (0.0, 0.0, math.sin(ego.heading / 2), math.cos(ego.heading / 2)),
            "speed": (max(ego.speed, 0.0),),
            "yaw_rate": (ego.yaw_rate,),
            "steering_angle": (self._pedals.steering_angle,),
        }
        return {
            **{name: np.array([values], np.float32) for name, values in state.items()},
            **self.lookout.look(ego[:3], abs(ego.speed), view.others, view.rules),
            **split(self._sent, echoes(self._robot.commands)),
        }
