"""`quadruped-walk`: follow velocity commands, with nothing but an IMU and encoders."""

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.robots.quadruped.robot import JOINTS, VELOCITY, Quadruped
from handrail.robots.quadruped.trot import PHASES, Stride, walking
from handrail.robots.rotations import RotationMatrix, to_body
from handrail.sim.articulated.terrain import start_line
from handrail.sim.world import World
from handrail.tasks.task import Metric, Score, Task

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

ORDER_TIME, ORDERS, STANDING_SHARE = 5.0, 4, 0.1
"""s for which each command holds, how many an episode has, and the share of them that say "stand"."""
REACH = (0.35, 0.55, 0.6)
"""rad from the plain trot that a full action sends the hip, the thigh and the calf."""
TOLERANCE, TURN_TOLERANCE = 0.25, 0.35
"""m/s and rad/s; an episode succeeds if its mean errors are smaller, and the robot does not fall."""
EASE_TIME, STOP_TIME = 0.15, 1.0
"""s: the time constant with which a new command is taken up, and how long it goes on stepping when told to stand.
Legs that stopped at once would trip it."""
STUMBLE = 0.5
"""rad of tilt that end a training episode. Real falls are too rare to learn from."""
TOUCHING = 0.01
"""m; a foot that is lower bears on the ground."""


class QuadrupedWalk(Task):
    summary = "Walk at a commanded velocity, from an IMU and encoders"
    default_robot = "go2"
    fusable = True
    train_settings = TrainSettings(
        steps=3_600_000,
        policy=PolicySettings(hidden=(128, 128), history=1, initial_std=0.3),
        ppo=PPOSettings(
            worlds=256,
            horizon=24,
            epochs=4,
            critic_hidden=(128, 128),
            learning_rate=1e-3,
            decay_steps=1_000_000,
            gamma=0.97,
            gae_lambda=0.9,
            smoothness=0.001,
        ),
    )
    inputs = ("joint_positions", "joint_velocities", "orientation", "angular_velocity", VELOCITY.name)
    goals = (VELOCITY,)
    seconds = ORDERS * ORDER_TIME
    robot: Quadruped

    def __init__(self, robot: Quadruped, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        gait = robot.gait
        ranges = np.array([gait.forward, (-gait.sideways, gait.sideways), (-gait.turning, gait.turning)])
        self._middle, self._half = self.tensor(ranges.mean(1)), self.tensor(np.ptp(ranges, axis=1) / 2)
        self._rotation, self._phases = RotationMatrix(self._rest), self.tensor(PHASES)
        self._default, self._gains, self._reach = self._rest[:JOINTS], self._rest[JOINTS:], self.tensor(REACH * 4)
        self._torques, self._worlds = self.tensor(robot.per_joint("torque")), torch.arange(count, device=self.device)
        self._stride = Stride(robot, self._rest)
        self.orders = nn.Buffer(torch.zeros(count, ORDERS, 3, device=self.device))

    @property
    def action_size(self) -> int:
        return JOINTS

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.sets import Yard

        return Yard(world.shown_model, 1.6 * self.robot.body.length)

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        moving = self.uniform(ORDERS, 1).abs() > STANDING_SHARE
        orders = moving * (self._middle + self._half * self.uniform(ORDERS, 3))
        self.orders.copy_(torch.where(mask[:, None, None], orders, self.orders))

        place, half_turn, height = 5 * self.uniform(2), math.pi / 2 * self.uniform(1), self.robot.body.height
        zero, y = torch.zeros_like(half_turn), place[:, 1:] + start_line(difficulty) * bool(self.robot.ground.roughness)
        return {
            "position": torch.cat([place[:, :1], y, zero + 1.02 * height], -1),
            "orientation": torch.cat([zero, zero, half_turn.sin(), half_turn.cos()], -1),
            "linear_velocity": 0.2 * difficulty * self.uniform(3),
            "angular_velocity": 0.3 * difficulty * self.uniform(3),
            "joint_positions": self._default + 0.1 * difficulty * self.uniform(JOINTS),
            "joint_velocities": zero.repeat(1, JOINTS),
        }

    def goal(self, step: Tensor) -> Signals:
        return {VELOCITY.name: self.orders[self._worlds, step // round(ORDER_TIME / self.robot.period) % ORDERS]}

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        return breached | (truth["orientation"][:, :2].norm(dim=-1) > math.sin(STUMBLE / 2))

    def error(self, signals: Signals) -> Tensor:
        """Only its width matters. The memory holds the stride's phase, the s left to step, and the eased command."""
        return signals[VELOCITY.name].repeat(1, 2)[:, :5]

    def integrate(self, integral: Tensor, signals: Signals) -> Tensor:
        period, wanted, eased = self.robot.period, signals[VELOCITY.name], integral[:, 2:]
        phase = integral[:, :1] + period * self.robot.gait.frequency
        left = torch.maximum(STOP_TIME * walking(wanted), integral[:, 1:2] - period)
        return torch.cat([phase - phase.floor(), left, eased + min(1, period / EASE_TIME) * (wanted - eased)], -1)

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        angle = 2 * math.pi * integral[:, :1]
        parts = [
            2 * (signals["joint_positions"] - self._default),
            0.1 * signals["joint_velocities"],
            4 * self._rotation(signals["orientation"])[:, 2, :2],
            0.5 * signals["angular_velocity"],
            2 * integral[:, 2:],
            _stepping(integral) * torch.cat([angle.sin(), angle.cos(), torch.ones_like(angle)], -1),
        ]
        return torch.cat(parts, -1)

    def prior(self, signals: Signals, integral: Tensor) -> Tensor:
        """A plain trot. Without it, most of the training goes into finding out that feet can be lifted."""
        return self._stride(integral[:, :1], integral[:, 2:], _stepping(integral)) / self._reach

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        return torch.cat([self._default + self._reach * action, self._gains + 0.0 * action[:, :1]], -1)

    def advice(self, command: Tensor, signals: Signals) -> Tensor:
        return (command[:, :JOINTS] - self._default) / self._reach

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        height = 10 * (truth["height"] - self.robot.body.height)
        return torch.cat([truth["hidden"], 2 * self._velocity(truth), height, 20 * truth["foot_heights"]], -1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        robot, velocity, feet = self.robot, self._velocity(truth), truth["foot_heights"]
        error = velocity - truth[VELOCITY.name]
        # The policy's phase and the world's time both begin at zero, so the two keep step.
        swing = walking(truth[VELOCITY.name]) * (
            2 * math.pi * robot.gait.frequency * truth["time"] + self._phases
        ).sin().clamp(min=0)
        stopping = (1 - walking(truth[VELOCITY.name])) * (truth["time"] % ORDER_TIME < STOP_TIME)
        costs = (
            1.0 * (1 - (-error[:, :2].square().sum(-1) / 0.1).exp())
            + 0.5 * error[:, :2].norm(dim=-1)
            + 0.5 * (1 - (-error[:, 2].square() / 0.2).exp())
            + 1.0 * ((1 - stopping) * (feet.clamp(min=0) / robot.gait.lift - swing)).abs().mean(-1)
            + 0.1 * ((feet < TOUCHING) * truth["foot_speeds"]).sum(-1)
            + 10.0 * truth["orientation"][:, :2].square().sum(-1)
            + 0.02 * truth["angular_velocity"][:, :2].square().sum(-1)
            + 0.5 * truth["linear_velocity"][:, 2].square()
            + 5.0 * (truth["height"][:, 0] / robot.body.height - 0.9).square()
            + 0.3 * (truth["joint_positions"] - self._default - self._stride.splay)[:, ::3].square().sum(-1)
            + 0.1 * (truth["joint_torques"] / self._torques).square().sum(-1)
        )
        return 0.05 * (1 - costs.clamp(max=3.5)) - 5.0 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        errors = self.measure(truth)
        return (errors[:, 0] < TOLERANCE) & (errors[:, 1] < TURN_TOLERANCE)

    def risk(self, truth: Signals) -> Tensor:
        """The hardest-worked motor's torque, from half of its limit on."""
        return (2 * (truth["joint_torques"] / self._torques).abs().amax(-1) - 1).clamp(0, 1)

    def measure(self, truth: Signals) -> Tensor:
        """The errors in m/s and rad/s, whether it should be walking, and the height of each foot."""
        error = self._velocity(truth) - truth[VELOCITY.name]
        feet = truth["foot_heights"]
        return torch.cat(
            [error[:, :2].norm(dim=-1, keepdim=True), error[:, 2:].abs(), walking(truth[VELOCITY.name]), feet], -1
        )

    def score(self, measures: Array) -> Score:
        speed, turn = measures[:, :, 0].mean(0), measures[:, :, 1].mean(0)
        # Each foot's highest point in each stride, averaged over the strides in which it was told to walk.
        stride = round(1 / (self.robot.gait.frequency * self.robot.period))
        strides = measures[: len(measures) // stride * stride].reshape(-1, stride, *measures.shape[1:])
        moving = strides[..., 2].min(1)
        lifts = (strides[..., 3:].max(1) * moving[..., None]).sum(0).min(-1) / moving.sum(0).clip(1)
        metrics = {
            "velocity_error": Metric(speed),
            "turn_rate_error": Metric(turn),
            "foot_lift": Metric(lifts, np.median),
        }
        return Score((speed < TOLERANCE) & (turn < TURN_TOLERANCE), metrics)

    def _velocity(self, truth: Signals) -> Tensor:
        """As `goal_velocity` has it."""
        linear_b = to_body(self._rotation(truth["orientation"]), truth["linear_velocity"])
        return torch.cat([linear_b[:, :2], truth["angular_velocity"][:, 2:]], -1)


def _stepping(memory: Tensor) -> Tensor:
    """1 while it walks. It falls to 0 over the last third of a stop."""
    return (3 / STOP_TIME * memory[:, 1:2]).clamp(0.0, 1.0)
