"""A task from outside the package: fly at a commanded velocity. Your pyproject.toml registers it:

    [project.entry-points."handrail.tasks"]
    drone-cruise = "drone_cruise:DroneCruise"

docs/adding-a-task.md explains it.
"""

import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals
from handrail.formats.training import TrainSettings
from handrail.tasks.drone import DroneTask
from handrail.tasks.task import Metric, Score


class DroneCruise(DroneTask):
    summary = "Fly level at a commanded velocity of up to 0.5 m/s along x and y"
    fusable = True
    train_settings = TrainSettings(steps=1_500_000)
    inputs = ("orientation", "linear_velocity", "angular_velocity", "goal_velocity")
    goals = (Signal("goal_velocity", (3,), "m/s", "world"),)
    seconds = 3.0

    def __init__(self, robot, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self._start, self._fastest = self.tensor(self.centre), self.tensor([0.5, 0.5, 0.0])
        self.velocity = nn.Buffer(torch.zeros(count, 3, device=self.device))

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        self.velocity.copy_(torch.where(mask[:, None], self._fastest * self.uniform(3), self.velocity))
        return self.start_near(self._start, distance=0.2 * difficulty, tilt=0.3 * difficulty, speed=0.2 * difficulty)

    def goal(self, step: Tensor) -> Signals:
        return {"goal_velocity": self.velocity}

    def error(self, signals: Signals) -> Tensor:
        return signals["goal_velocity"] - signals["linear_velocity"]

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        return self.body_view(signals, 2 * self.error(signals), integral)

    def measure(self, truth: Signals) -> Tensor:
        return self.error(truth).norm(dim=-1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        return 0.01 - 0.03 * self.measure(truth) - 0.002 * truth["angular_velocity"].norm(dim=-1) - 5.0 * breached

    def score(self, measures: Array) -> Score:
        settled = measures[len(measures) // 2 :].mean(0)
        return Score(success=settled < 0.15, metrics={"velocity_error": Metric(settled)})
