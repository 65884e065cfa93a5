"""`arm-insert`: put a peg into a hole whose place is known worse than the peg fits. The arm must feel for it."""

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array, shorten
from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.robots.arm.goals import HOLE, HOLE_DEPTH, PEG_LENGTH
from handrail.robots.arm.kinematics import Pose
from handrail.robots.arm.robot import Arm
from handrail.sim.articulated.props import Socket
from handrail.tasks.arm import ENCODERS, TableTask
from handrail.tasks.task import Metric, Score

AREA, HEIGHT = 0.1, 0.1
"""m: the side of the square in which the hole lies, and its mouth's height above the table."""
UNCERTAINTY = 0.008
"""m by which the hole may be off from where the policy is told, along each level axis."""
SEATED, MOST_FORCE = 0.02, 80.0
"""Success: the peg ends so many m deep, and has never pressed harder than so many N."""
FAST, SLOW = 0.25, 0.025
"""m/s at a full action: far from the hole, and at it."""
NEAR, DEFLECTION = 0.004, 0.0015
"""m above the mouth from which the peg may touch, and by which a firm touch holds it back."""


class ArmInsert(TableTask):
    summary = "Put a 16 mm peg into a 17 mm hole, whose place is known to ±8 mm"
    fusable = True
    train_settings = TrainSettings(
        steps=1_000_000,
        policy=PolicySettings(initial_std=0.5),
        ppo=PPOSettings(
            worlds=128,
            epochs=5,
            learning_rate=2e-3,
            gamma=0.97,
            gae_lambda=0.9,
            smoothness=0.001,
            curriculum_steps=500_000,
        ),
    )
    inputs = (*ENCODERS, HOLE.name)
    goals = (HOLE,)
    props = Socket
    seconds = 4.0

    def __init__(self, robot: Arm, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self.believed = nn.Buffer((self.middle + HEIGHT * self.up).repeat(count, 1))

    @property
    def action_size(self) -> int:
        return 3

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        hole = self.middle + HEIGHT * self.up + AREA / 2 * self.level * self.uniform(3)
        believed = hole + difficulty * UNCERTAINTY * self.level * self.uniform(3)
        self.believed.copy_(torch.where(mask[:, None], believed, self.believed))
        return {**self.start(opening=0.2), "hole_position": hole}

    def goal(self, step: Tensor) -> Signals:
        return {HOLE.name: self.believed}

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        return breached | (truth["contact_force"][:, 0] >= MOST_FORCE)

    def error(self, signals: Signals) -> Tensor:
        return signals[HOLE.name]

    def integrate(self, integral: Tensor, signals: Signals) -> Tensor:
        """The memory holds the servo's aim."""
        pose = self.kinematics.pose(signals["joint_positions"])
        return self._aim(integral, pose, signals)

    def _aim(self, before: Tensor, pose: Pose, signals: Signals) -> Tensor:
        near = self._to_mouth(signals[HOLE.name], pose.position)[:, 2:] > -NEAR
        followed = (before - pose.position).norm(dim=-1, keepdim=True) < 10 * NEAR  # Not so just after a reset.
        return self.servo.aim(before, pose, signals["last_joint_rates"], near & followed)

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        pose = self.kinematics.pose(signals["joint_positions"])
        offset, lead = (
            self._to_mouth(signals[HOLE.name], pose.position),
            self._aim(integral, pose, signals) - pose.position,
        )
        velocity = self.tool_velocity(pose, signals["joint_velocities"])[:, :3] / self._speed(offset)
        touch = torch.cat([200 * offset, lead / DEFLECTION], -1).clamp(-2, 2)
        return torch.cat([15 * shorten(offset, 0.1), velocity, touch], -1)

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        positions = signals["joint_positions"]
        pose = self.kinematics.pose(positions)
        velocity = self._speed(self._to_mouth(signals[HOLE.name], pose.position)) * action
        return self.send(self.servo.pointing_down(positions, pose, velocity, 0.0 * action[:, :1]), signals)

    def advice(self, command: Tensor, signals: Signals) -> Tensor:
        pose = self.kinematics.pose(signals["joint_positions"])
        velocity = self.tool_velocity(pose, command[:, : len(self.default)])[:, :3]
        return velocity / self._speed(self._to_mouth(signals[HOLE.name], pose.position))

    def _to_mouth(self, hole: Tensor, tool: Tensor) -> Tensor:
        """From the peg's tip. Its z is the peg's depth."""
        return hole + PEG_LENGTH * self.up - tool

    def _speed(self, offset: Tensor) -> Tensor:
        return (-4 * offset[:, 2:]).clamp(SLOW, FAST)

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        offset = self._to_mouth(truth["hole_position"], truth["position"])
        return torch.cat([(200 * offset[:, :2]).clamp(-2, 2), truth["contact_force"] / MOST_FORCE], -1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        offset = self._to_mouth(truth["hole_position"], truth["position"])
        aside, depth = offset[:, :2].norm(dim=-1), offset[:, 2]
        above = (-depth).clamp(min=0)
        far = (5 * aside + 3 * above + 0.5 * (aside / 0.01).tanh() + 0.5 * (above / 0.01).tanh()).clamp(max=2)
        inside = (aside < 0.01) * (depth / (0.8 * HOLE_DEPTH)).clamp(0, 1)
        # A light touch is free, or the best that chance finds is to hover over the hole.
        pressing = ((truth["contact_force"][:, 0] / MOST_FORCE - 0.25) / 0.75).clamp(0, 1).square()
        return 0.03 * (1 - far + 2 * inside - 1.5 * pressing) - 0.5 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        return self.measure(truth)[:, 0] > SEATED

    def risk(self, truth: Signals) -> Tensor:
        """Pressing with more than a quarter of the force that fails an episode."""
        return ((4 * truth["contact_force"][:, 0] / MOST_FORCE - 1) / 3).clamp(0, 1)

    def measure(self, truth: Signals) -> Tensor:
        """m that the peg is in the hole, and N on it."""
        offset = self._to_mouth(truth["hole_position"], truth["position"])
        return torch.stack([offset[:, 2] * (offset[:, :2].norm(dim=-1) < 0.01), truth["contact_force"][:, 0]], -1)

    def score(self, measures: Array) -> Score:
        seated, force = measures[-1, :, 0] > SEATED, measures[:, :, 1].max(0)
        metrics = {"seated_rate": Metric(seated), "median_peak_force": Metric(force, np.median)}
        return Score(seated & (force < MOST_FORCE), metrics)
