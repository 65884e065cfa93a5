"""What the quadrotor's tasks share: how a flight starts, and what the network sees and commands."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from handrail.formats.signals import Signals
from handrail.formats.training import SACSettings
from handrail.robots.quadrotor.robot import Quadrotor
from handrail.robots.rotations import RotationMatrix
from handrail.sim.world import World
from handrail.tasks.task import Task

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

OFF_POLICY = SACSettings(horizon=24, n_step=20, gamma=0.99)
"""At 100 Hz, noise must be kept up, and followed, for many steps before its effect shows."""
MOTOR_ANGULAR_ACCELERATION = (40.0, 40.0, 10.0)
"""rad/s² that a full action asks of a craft under motor-level control."""


class DroneTask(Task):
    default_robot = "crazyflie"
    robot: Quadrotor

    def __init__(self, robot: Quadrotor, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        fence = robot.fence
        self.centre, self.half_size = (fence.high + fence.low) / 2, (fence.high - fence.low) / 2
        self._rotation = RotationMatrix(self._rest)
        low, high = robot.thrust_range
        reach = np.array([(high - low) / 2, *MOTOR_ANGULAR_ACCELERATION])
        self._action_to_shares = self.tensor((np.linalg.inv(robot.body.effect) * reach).T)
        self._hover_share = self.tensor((np.array(robot.command_range.rest) / robot.body.rotor_speed) ** 2)

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.sketch import Airspace

        return Airspace(self.robot, "goal_cylinders")

    def start_near(self, position: Tensor, distance: Tensor, tilt: Tensor, speed: Tensor) -> Signals:
        """Starts spread evenly through a ball, at any heading, with tilt, velocity and rates up to these sizes."""
        ball, motion, angles = self.uniform(3), self.uniform(6), self.uniform(3)
        bearing, height, radius = (math.pi * ball[:, :1], ball[:, 1:2], ball[:, 2:].abs() ** (1 / 3))
        ring = (1 - height**2).sqrt()
        offset = distance * radius * torch.cat([ring * bearing.cos(), ring * bearing.sin(), height], -1)

        lean, axis, heading = tilt / 2 * angles[:, 0], math.pi * angles[:, 1], math.pi / 2 * angles[:, 2]
        parts = [
            lean.sin() * axis.cos(),
            lean.sin() * axis.sin(),
            lean.cos() * heading.sin(),
            lean.cos() * heading.cos(),
        ]
        return {
            "position": position + offset,
            "orientation": torch.stack(parts, -1),
            "linear_velocity": speed * motion[:, :3],
            "angular_velocity": speed * motion[:, 3:],
        }

    def body_view(self, signals: Signals, *vectors_w: Tensor) -> Tensor:
        """World vectors, "up" and the body rates as the craft sees them, so that its heading does not matter."""
        rotation = self._rotation(signals["orientation"])
        vectors_b = torch.stack(vectors_w, 1) @ rotation
        return torch.cat([vectors_b.flatten(1), 2 * rotation[:, 2, :2], 0.4 * signals["angular_velocity"]], -1)

    def error(self, signals: Signals) -> Tensor:
        # Cut short, or the approach from afar winds the integral up.
        return (4 * (signals["goal_position"] - signals["position"])).clamp(-1, 1)

    def command(self, action: Tensor) -> Tensor:
        if self.robot.control != "motor_speeds":
            return super().command(action)
        # Through a fixed mixer: noise on single rotors tumbles a small craft before it has learned anything.
        shares = torch.addmm(self._hover_share, action, self._action_to_shares)
        return self.robot.body.rotor_speed * shares.clamp(0.01, 1.0).sqrt()

    def measure(self, truth: Signals) -> Tensor:
        """m from the goal."""
        return (truth["goal_position"] - truth["position"]).norm(dim=-1)
