"""`arm-pick`: take a cube from the table, by friction alone, and put it down at a goal."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array, shorten
from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.robots.arm.goals import CUBE, GRASP_HEIGHT, OBJECT, TARGET
from handrail.robots.arm.robot import Arm
from handrail.robots.arm.scripts import misalignment
from handrail.sim.articulated.props import Cube
from handrail.tasks.arm import ENCODERS, TableTask, require_gripper
from handrail.tasks.task import Metric, Score

AREA, GOAL_AREA = 0.2, 0.3
"""m along each side of the squares in which the cube and its goal lie."""
SEEN_WITHIN, SEEN_TURNED = 0.001, 0.02
"""m and rad; the tracker's noise, and the most by which it is off for a whole episode, twice over."""
SPEED, TURN_RATE = 0.3, 1.5
"""m/s along each axis, and rad/s, at a full action."""
LIFTED, PLACED, OPEN, SETTLED = 0.02, 0.02, 0.65, 0.4
"""Success: the cube has been so many m off the table, and lies within so many of its goal, between fingers that are
open by this share, for the last so many s."""
CARRY = 0.05
"""m at which the reward would have the cube carried."""


class ArmPick(TableTask):
    summary = "Pick up a cube, at any yaw in 20 × 20 cm, and put it down at a goal"
    fusable = True
    train_settings = TrainSettings(
        steps=1_600_000,
        policy=PolicySettings(hidden=(96, 96), initial_std=0.5),
        ppo=PPOSettings(
            worlds=128,
            epochs=5,
            critic_hidden=(128, 128),
            learning_rate=2e-3,
            gamma=0.97,
            gae_lambda=0.9,
            smoothness=0.0005,
            entropy=0.005,
        ),
    )
    inputs = (*ENCODERS, "gripper_opening", TARGET.name, *(signal.name for signal in OBJECT))
    goals = (TARGET, *OBJECT)
    props = Cube
    seconds = 7.0

    def __init__(self, robot: Arm, count: int, generator: torch.Generator) -> None:
        require_gripper(robot)
        super().__init__(robot, count, generator)
        self._resting = self.middle + CUBE / 2 * self.up
        self.target, self.bias = nn.Buffer(self._resting.repeat(count, 1)), nn.Buffer(0 * self.uniform(4))
        self.lifted = nn.Buffer(torch.zeros(count, dtype=torch.bool, device=self.device))

    @property
    def action_size(self) -> int:
        """The tool's velocity, its yaw rate, and the gripper's rate."""
        return 5

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        target = self._resting + GOAL_AREA / 2 * self.level * self.uniform(3)
        self.target.copy_(torch.where(mask[:, None], target, self.target))
        self.bias.copy_(torch.where(mask[:, None], 2 * self.uniform(4), self.bias))
        self.lifted.masked_fill_(mask, False)
        cube = self._resting + AREA / 2 * self.level * self.uniform(3)
        return {**self.start(opening=1.0), "object_position": cube, "object_yaw": math.pi * self.uniform(1)}

    def goal(self, step: Tensor) -> Signals:
        truth, errors = self.world_truth, self.bias + self.sensor_noise(4)
        return {
            TARGET.name: self.target,
            OBJECT[0].name: truth["object_position"] + SEEN_WITHIN * errors[:, :3],
            OBJECT[1].name: truth["object_yaw"] + SEEN_TURNED * errors[:, 3:],
        }

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        pose, cube = self.kinematics.pose(signals["joint_positions"]), signals[OBJECT[0].name]
        to_cube, to_goal = cube + GRASP_HEIGHT * self.up - pose.position, signals[TARGET.name] - cube
        velocity = self.tool_velocity(pose, signals["joint_velocities"])
        parts = [
            8 * shorten(to_cube, 0.2),
            40 * shorten(to_cube * self.level, 0.03)[:, :2],
            40 * to_cube[:, 2:].clamp(-0.03, 0.03),
            8 * shorten(to_goal * self.level, 0.15)[:, :2],
            30 * shorten(to_goal * self.level, 0.03)[:, :2],
            25 * to_goal[:, 2:],
            _closeness(to_cube, 0.015),
            _closeness(to_goal * self.level, 0.03),
            _closeness(to_goal, 0.015),
            *misalignment(pose, signals[OBJECT[1].name]),
            4 * signals["gripper_opening"] - 3,
            velocity[:, :3] / SPEED,
            velocity[:, 5:] / TURN_RATE,
        ]
        return torch.cat(parts, -1)

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        """The tool slows as it nears the height of a grasp, and goes no lower."""
        positions = signals["joint_positions"]
        pose = self.kinematics.pose(positions)
        lowest = 4 * (self._resting[2] + GRASP_HEIGHT - 0.004 - pose.position[:, 2:])
        velocity = torch.cat([SPEED * action[:, :2], torch.maximum(SPEED * action[:, 2:3], lowest)], -1)
        return self.send(
            self.servo.pointing_down(positions, pose, velocity, TURN_RATE * action[:, 3:4]), signals, action[:, 4:]
        )

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        return torch.cat([self.lifted[:, None], self._squeeze(truth)[:, None]], -1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        """A ladder: come near, close, lift, carry, lower, let go. No rung pays less than the one before."""
        cube, opening = truth["object_position"], truth["gripper_opening"][:, 0]
        to_cube, to_goal = cube + GRASP_HEIGHT * self.up - truth["position"], truth[TARGET.name] - cube
        gap, aside, height = to_cube.norm(dim=-1), to_goal[:, :2].norm(dim=-1), -to_goal[:, 2]
        self.lifted.logical_or_(height > 1.25 * LIFTED)
        pose = self.kinematics.pose(truth["joint_positions"])
        square = 0.5 + 0.5 * misalignment(pose, truth["object_yaw"])[1][:, 0]

        # The best opening and height lie inside their ranges. At an end, an action would saturate and stop exploring.
        near, at_it = 1 - (gap / 0.15).tanh(), _closeness(to_cube, 0.02)[:, 0]
        ready = 1 - 2 * (opening - 0.9 + 0.45 * at_it).abs()
        fetching = 0.5 * near + 0.25 * square + 0.6 * at_it + 0.4 * ready - 30 * to_cube[:, 2].clamp(0, 0.005)
        held = self._squeeze(truth) * (gap < 0.75 * CUBE)
        wanted = torch.where(self.lifted, (1.5 * (aside - 0.01)).clamp(0, CARRY), CARRY)
        carrying = 1 - ((height - wanted).abs() / CARRY).clamp(max=1)
        arriving = 1 - (aside / 0.15).tanh() + 0.5 * _closeness(to_goal, 0.025)[:, 0]
        placed = self.lifted & (aside < 0.8 * PLACED) & (height < 0.004)
        holding = 1.75 + carrying + self.lifted * (0.5 + arriving)
        done = 6.5 - (truth["joint_torques"][:, -1] / self.robot.gripper.force).abs() + (4 * opening - 2).clamp(0, 1)
        return 0.02 * torch.where(placed, done - 30 * aside, torch.lerp(fetching, holding, held)) - 1.0 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        distance, height, opening = self.measure(truth).unbind(-1)
        self.lifted.logical_or_(height > LIFTED)
        return self.lifted & (distance < PLACED) & (height < 0.002) & (opening > OPEN)

    def _squeeze(self, truth: Signals) -> Tensor:
        """0 to 1: how surely the fingers press on something. Empty ones close all the way."""
        force = truth["joint_torques"][:, -1].abs() / self.robot.gripper.force
        return (10 * force - 0.5).clamp(0, 1) * ((truth["gripper_opening"][:, 0] - 0.5).abs() < 0.06)

    def measure(self, truth: Signals) -> Tensor:
        """m from the cube to its goal, m that it is off the table, and the gripper's opening."""
        to_goal = truth[TARGET.name] - truth["object_position"]
        return torch.stack([to_goal.norm(dim=-1), -to_goal[:, 2], truth["gripper_opening"][:, 0]], -1)

    def score(self, measures: Array) -> Score:
        distance, height, opening = np.moveaxis(measures, -1, 0)
        lifted, last = (height > LIFTED).any(0), round(SETTLED / self.robot.period)
        placed = ((distance < PLACED) & (height < 0.002) & (opening > OPEN))[-last:].all(0)
        metrics = {"lift_rate": Metric(lifted), "median_final_error": Metric(distance[-1], np.median)}
        return Score(lifted & placed, metrics)


def _closeness(vector: Tensor, scale: float) -> Tensor:
    """(batch, 1) 1 at zero length, and about a third at `scale`."""
    return (-(vector / scale).square().sum(-1, keepdim=True)).exp()
