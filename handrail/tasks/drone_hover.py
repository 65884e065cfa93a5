"""`drone-hover`: fly to a point and stay there."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array, shorten
from handrail.formats.signals import Signals
from handrail.formats.training import TrainSettings
from handrail.robots.quadrotor.robot import GOAL, Quadrotor
from handrail.tasks.drone import OFF_POLICY, DroneTask
from handrail.tasks.task import Metric, Score

START_DISTANCE, START_TILT, START_SPEED = 1.0, math.radians(30), 0.3
START_CLEARANCE = 0.75
"""m from any start to the fence. In a small fence the starts draw nearer to the goal."""
SUCCESS_RADIUS = 0.15


class DroneHover(DroneTask):
    summary = "Hold a point, from up to 1 m away and 30° of tilt"
    fusable = True
    train_settings = TrainSettings(steps=2_000_000, sac=OFF_POLICY)
    inputs = ("position", "orientation", "linear_velocity", "angular_velocity", "goal_position")
    goals = GOAL[:1]
    seconds = 5.0

    def __init__(self, robot: Quadrotor, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self._distance = min(START_DISTANCE, self.half_size.min() - START_CLEARANCE)
        if self._distance < START_DISTANCE:
            self.notes.append(f"In this small fence, starts lie within {self._distance:.2f} m of the goal, not 1 m.")
        self._centre, self._room = (
            self.tensor(self.centre),
            self.tensor(self.half_size - START_CLEARANCE - self._distance),
        )
        self.target = nn.Buffer(self._centre.repeat(count, 1))

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        self.target.copy_(torch.where(mask[:, None], self._centre + self._room * self.uniform(3), self.target))
        return self.start_near(
            self.target, difficulty * self._distance, difficulty * START_TILT, difficulty * START_SPEED
        )

    def goal(self, step: Tensor) -> Signals:
        return {"goal_position": self.target}

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        # A far goal looks like a near one in the same direction, which keeps the network on known ground.
        # The last centimetres get a scale of their own, or only large weights could tell them apart.
        error = signals["goal_position"] - signals["position"]
        coarse, fine = 2 * shorten(error, 1.0), 6 * shorten(error, SUCCESS_RADIUS)
        return self.body_view(signals, coarse, fine, signals["linear_velocity"], integral)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        speed, spin = truth["linear_velocity"].norm(dim=-1), truth["angular_velocity"].norm(dim=-1)
        # Capped, or a crash would cost less than flying on far from the goal, and early learning would stall.
        distance = self.measure(truth).clamp(max=1.5)
        # Near zero for a good hover, so that the critic need not learn a large constant first.
        return 0.005 - 0.04 * distance - 0.0025 * speed - 0.0015 * spin - 5.0 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        return self.measure(truth) < SUCCESS_RADIUS

    def score(self, measures: Array) -> Score:
        last_second = measures[-round(1 / self.robot.period) :]
        return Score((last_second < SUCCESS_RADIUS).all(0), {"median_final_error": Metric(measures[-1], np.median)})
