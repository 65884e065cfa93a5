"""`arm-reach`: bring the tool to a point and keep it there. It works for any arm."""

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import NUMPY, Array, shorten
from handrail.formats.signals import Signals
from handrail.formats.training import PPOSettings, TrainSettings
from handrail.robots.arm.goals import TARGET
from handrail.robots.arm.robot import Arm
from handrail.tasks.arm import ENCODERS, ArmTask
from handrail.tasks.task import Metric, Score

START_SPREAD, GOAL_SPREAD = 0.4, 0.8
"""rad from the default pose, for each joint. A goal is where the tool is in such a pose."""
ROOM = 0.05
"""The share of the arm's reach by which those poses clear the table and the boxes."""
SUCCESS_RADIUS, SETTLED = 0.02, 0.5
"""m within which the tool must stay, and for how many s at the end."""


class ArmReach(ArmTask):
    summary = "Bring the tool within 2 cm of a point"
    fusable = True
    train_settings = TrainSettings(
        steps=300_000, ppo=PPOSettings(worlds=256, horizon=16, epochs=4, gamma=0.95, decay_steps=100_000)
    )
    inputs = (*ENCODERS, TARGET.name)
    goals = (TARGET,)
    seconds = 4.0

    def __init__(self, robot: Arm, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self._starts = self.tensor(self.free_poses(START_SPREAD, ROOM * robot.reach))
        self._goals = self.tensor(
            robot.kinematics(NUMPY).pose(self.free_poses(GOAL_SPREAD, ROOM * robot.reach)).position
        )
        # Half the speed, or what the joint reaches in a quarter of a second: a goal is never far.
        self._speeds = self.tensor(np.minimum(robot.per_joint("speed") / 2, robot.per_joint("acceleration") / 4))
        self.target = nn.Buffer(self._goals[:1].repeat(count, 1))

    @property
    def action_size(self) -> int:
        return len(self.robot.joints)

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        self.target.copy_(torch.where(mask[:, None], self.pick(self._goals), self.target))
        return self.resting(self.pick(self._starts))

    def goal(self, step: Tensor) -> Signals:
        return {TARGET.name: self.target}

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        """It includes the joint rates that lead straight to the goal, so the network need not learn kinematics."""
        positions, reach = signals["joint_positions"], self.robot.reach
        pose = self.kinematics.pose(positions)
        error = (signals[TARGET.name] - pose.position) / reach
        towards = self.servo.moving(positions, self.kinematics.jacobian(pose), 6 * reach * shorten(error, 0.12))
        nearest = self.kinematics.gaps(pose).amin(-1).amin(-1, keepdim=True) / reach
        motion = torch.cat([towards, signals["joint_velocities"]], -1) / self._speeds.repeat(2)
        return torch.cat([motion.clamp(-2, 2), positions - self.default, 3 * error, (8 * nearest).clamp(max=1)], -1)

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        return self.send(self._speeds * action, signals)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        distance = self.measure(truth)
        return 0.02 - 0.3 * distance / self.robot.reach - 0.05 * (distance / SUCCESS_RADIUS / 2).tanh() - 4.0 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        return self.measure(truth) < SUCCESS_RADIUS

    def measure(self, truth: Signals) -> Tensor:
        """m from the goal."""
        return (truth[TARGET.name] - truth["position"]).norm(dim=-1)

    def score(self, measures: Array) -> Score:
        settled = measures[-round(SETTLED / self.robot.period) :]
        return Score((settled < SUCCESS_RADIUS).all(0), {"median_final_error": Metric(measures[-1], np.median)})
