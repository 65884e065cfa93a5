"""The one MuJoCo world: randomisation, delay, pushes and noisy encoders, for any robot of named joints."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import shorten
from handrail.formats.errors import UserError
from handrail.formats.signals import Signal, Signals, join, split
from handrail.robots.articulated.robot import Articulated
from handrail.sim.articulated.dice import Dice
from handrail.sim.articulated.physics import VARIED, Physics, ThreadedPhysics
from handrail.sim.articulated.scene import Motor, compiled
from handrail.sim.world import World

RANGES = ("mass", "friction", "stiffness", "damping", "strength", "delay")
"""The first draws. Then come the centre of mass (3), the time of the pushes, and each encoder's bias."""
COMMON_DRAWS = len(RANGES) + 4
PUSH_EVERY, PUSH_TIME, FIRST_PUSH = 4.0, 0.2, 1.0
"""s. The first push comes no sooner than the last figure."""
LARGEST_COMMAND = 1e4


class ArticulatedWorld(World, ABC):
    """A kind of robot prepares a scene and calls `build`. It says what its motors are told, and what is sensed."""

    capturable = False  # MuJoCo Warp's solver loops on the device, in a graph of its own.
    warp: ClassVar[bool] = False
    """Whether to use MuJoCo Warp even on the CPU."""
    grip = 1.0
    """The share of the robot file's friction that this scene has."""
    model: Any
    """The nominal `MjModel`."""

    def __init__(self, robot: Articulated, count: int, device: torch.device) -> None:
        super().__init__()
        self.robot, self.count, self.device = robot, count, device
        self.motors = [Motor(joint.name, joint.torque, joint.stiffness, joint.damping) for joint in robot.joints]
        self.draws = COMMON_DRAWS + len(robot.joints)

    def build(self, spec: Any, longest_step: float, extras: Sequence[Signal]) -> None:
        """`extras` are what `truth` holds besides the robot's signals."""
        robot = self.robot
        self.substeps = math.ceil(robot.period / longest_step - 1e-9)
        self.substep = spec.option.timestep = robot.period / self.substeps
        self.model = self.shown_model = model = compiled(spec, robot)
        joints = [model.joint(motor.joint) for motor in self.motors]
        self._joints, self._places, self._dofs = (
            torch.tensor([int(np.ravel(getattr(joint, key))[0]) for joint in joints], device=self.device)
            for key in ("id", "qposadr", "dofadr")
        )
        links = model.body_rootid == model.body_rootid[joints[0].bodyid[0]]
        self._links, self._heaviest = (
            self.tensor(links),
            int((model.body_mass * links * (model.body_weldid > 0)).argmax()),
        )
        model.body_sameframe[self._heaviest] = 0  # Or MuJoCo would take its centre of mass to be where it was.
        self.physics = self._physics(model)
        self._nominal = {name: self.physics.fields[name][:1].clone() for name in VARIED}
        self._reference = self.tensor(model.qpos0)
        self._make_buffers(extras)

    def _physics(self, model: Any) -> Physics:
        if self.device.type == "cpu" and not self.warp:
            return ThreadedPhysics(model, self.count, self.device)
        try:
            from handrail.sim.articulated.warp_physics import WarpPhysics
        except ModuleNotFoundError:
            raise UserError("this needs MuJoCo Warp: pip install '.[gpu]', or train with --device cpu") from None
        try:
            return WarpPhysics(model, self.count, self.device)
        except NotImplementedError as error:
            raise UserError(f"{self.robot.model}: MuJoCo Warp cannot simulate it ({error}). Use the CPU") from None

    def _make_buffers(self, extras: Sequence[Signal]) -> None:
        robot, spread = self.robot, self.robot.randomisation
        self._ranges = self.tensor([getattr(spread, name) for name in RANGES]).T
        self._backlog, self._rest = round(spread.delay.high / self.substep), self.tensor(robot.command_range.rest)
        self._ahead = torch.arange(self.substeps, device=self.device) + self._backlog
        self.dice = Dice(self.count, self.device)
        self.drawn, self.parameters_now = self.zeros(self.draws), self.zeros(len(RANGES))
        """Each draw between -1 and 1, and the value of each of `RANGES`."""
        self.command, self.under_way = self.zeros(len(self._rest)), self.zeros(self._backlog, len(self._rest))
        self.push = self.zeros(2)
        self.hardest_push = torch.full((self.count, 1), spread.push, device=self.device)
        """N. A stress test gives each world its own."""
        self._layout = (*robot.signals, *extras, Signal("joint_torques", (len(self.motors),)), Signal("time", (1,)))
        self.exact = self.zeros(sum(signal.size for signal in self._layout))
        self.measurements = self.zeros(sum(signal.size for signal in robot.signals))
        self.measured = split(self.measurements, robot.signals)
        self.truth = {**split(self.exact, self._layout), "hidden": self.drawn[:, : COMMON_DRAWS - 1]}

    def tensor(self, values: Any) -> Tensor:
        return torch.tensor(np.array(values), dtype=torch.float32, device=self.device)

    def zeros(self, *shape: int) -> Tensor:
        return nn.Buffer(torch.zeros(self.count, *shape, device=self.device))

    def varied(self, name: str) -> Tensor:
        """(count, 1) one of `RANGES`."""
        return self.parameters_now[:, RANGES.index(name), None]

    # What a kind of robot says.

    pushed: int
    """The body that pushes strike."""

    @abstractmethod
    def place(self, mask: Tensor, start: Signals, positions: Tensor, velocities: Tensor) -> None:
        """Write into MuJoCo's `positions` and `velocities` what `start` holds besides the encoders."""

    def spread(self, before: Tensor, command: Tensor) -> Tensor:
        """(count, substeps, size) the command over the course of its period."""
        return command[:, None].expand(-1, self.substeps, -1)

    @abstractmethod
    def drive(self, commands: Tensor) -> Tensor:
        """The motors' targets (count, substeps, motors) for the commands that arrive in each time step."""

    @abstractmethod
    def observe(self) -> Signals:
        """The exact signals other than the encoders', and the `extras`."""

    @abstractmethod
    def disturb(self, exact: Signals) -> Signals:
        """The measurements other than the encoders'."""

    # The episode.

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        fields, joints = self.physics.fields, len(self.robot.joints)
        low, high = self._ranges
        assign(self.drawn, mask, 2 * draws - 1)
        assign(self.parameters_now, mask, low + (high - low) * draws[:, : len(RANGES)])
        self._vary_model(mask)

        positions, velocities = self._reference.repeat(self.count, 1), torch.zeros_like(fields["qvel"]).float()
        positions[:, self._places[:joints]] = start["joint_positions"]
        velocities[:, self._dofs[:joints]] = start["joint_velocities"]
        assign(self.command, mask, self._rest)
        self.place(mask, start, positions, velocities)
        assign(fields["qpos"], mask, positions)
        assign(fields["qvel"], mask, velocities)
        assign(self.under_way, mask, self.command[:, None])
        for state in (fields["qacc_warmstart"], fields["xfrc_applied"], self.push, self.exact):
            assign(state, mask, 0.0)
        self.dice.seed(mask, seeds)
        self.physics.refresh(mask)
        exact, measurements = self._sense(torch.zeros_like(self.truth["joint_torques"]), self.truth["time"])
        assign(self.exact, mask, exact)
        assign(self.measurements, mask, measurements)

    def _vary_model(self, mask: Tensor) -> None:
        fields, nominal = self.physics.fields, self._nominal
        heavier = 1 + self._links * (self.varied("mass") - 1)
        assign(fields["body_mass"], mask, nominal["body_mass"] * heavier)
        assign(fields["body_subtreemass"], mask, nominal["body_subtreemass"] * heavier)
        assign(fields["body_inertia"], mask, nominal["body_inertia"] * heavier[:, :, None])
        assign(fields["body_gravcomp"], mask, nominal["body_gravcomp"] / heavier)  # It knows only the nominal mass.
        shift = self.robot.randomisation.centre_of_mass * self.drawn[:, len(RANGES) : len(RANGES) + 3]
        assign(fields["body_ipos"][:, self._heaviest], mask, nominal["body_ipos"][:, self._heaviest] + shift)
        assign(fields["geom_friction"][:, :, 0], mask, self.grip * self.varied("friction"))
        assign(fields["jnt_actfrcrange"], mask, nominal["jnt_actfrcrange"] * self.varied("strength")[:, :, None])
        self.set_gains(nominal["actuator_gainprm"][:, :, 0], -nominal["actuator_biasprm"][:, :, 2], mask)

    def set_gains(self, stiffness: Tensor, damping: Tensor, mask: Tensor | None = None) -> None:
        """What the motors are told. Each world's are off by its own factors."""
        gains, biases = self.physics.fields["actuator_gainprm"], self.physics.fields["actuator_biasprm"]
        stiffness, damping = stiffness * self.varied("stiffness"), damping * self.varied("damping")
        for field, value in ((gains[:, :, 0], stiffness), (biases[:, :, 1], -stiffness), (biases[:, :, 2], -damping)):
            assign(field, mask, value)

    def step(self, command: Tensor) -> None:
        """A command that is not finite is dropped, as ros2_control does, so that the last one stays in force."""
        command = torch.where(command.isfinite().all(-1, keepdim=True), command, self.command)
        command = command.clamp(-LARGEST_COMMAND, LARGEST_COMMAND)
        queue = torch.cat([self.under_way, self.spread(self.command, command)], 1)
        arrivals = self._ahead - (self.varied("delay") / self.substep).round().long().clamp(max=self._backlog)
        targets = self.drive(queue.gather(1, arrivals[:, :, None].expand(-1, -1, queue.shape[2])))
        self.under_way.copy_(queue[:, self.substeps :])
        self.command.copy_(command)

        self.dice.roll()
        if self.robot.randomisation.push:
            self._strike()
        self.physics.advance(targets)
        exact, measurements = self._sense(self._torques(targets[:, -1]), self.truth["time"] + self.robot.period)
        self.exact.copy_(exact)
        self.measurements.copy_(measurements)

    def _strike(self) -> None:
        first = FIRST_PUSH + (PUSH_EVERY - FIRST_PUSH) * (self.drawn[:, COMMON_DRAWS - 1, None] + 1) / 2
        since = self.truth["time"] - first
        striking = (since >= 0) & (since % PUSH_EVERY < PUSH_TIME)
        fresh = self.hardest_push * shorten(self.dice.normal(2, first=126), 1.0)
        self.push.copy_(torch.where(striking, self.push, fresh))
        self.physics.fields["xfrc_applied"][:, self.pushed, :2] = striking * self.push

    def snapshot(self) -> Signals:
        fields = self.physics.fields
        return {"model_positions": fields["qpos"], "model_fixtures": fields["mocap_pos"].flatten(1)}

    def motor_states(self) -> tuple[Tensor, Tensor]:
        """(count, motors) the true positions and velocities."""
        fields = self.physics.fields
        return fields["qpos"].index_select(1, self._places).float(), fields["qvel"].index_select(1, self._dofs).float()

    def _torques(self, targets: Tensor) -> Tensor:
        """What the position loops give, without any compensation of gravity."""
        (positions, velocities), biases = self.motor_states(), self.physics.fields["actuator_biasprm"]
        most = self.physics.fields["jnt_actfrcrange"][:, :, 1].index_select(1, self._joints).float()
        return (biases[:, :, 1].float() * (positions - targets) + biases[:, :, 2].float() * velocities).clamp(
            -most, most
        )

    def _sense(self, torques: Tensor, time: Tensor) -> tuple[Tensor, Tensor]:
        noise, joints = self.robot.noise, len(self.robot.joints)
        positions, velocities = (state[:, :joints] for state in self.motor_states())
        exact = {"joint_positions": positions, "joint_velocities": velocities, "joint_torques": torques, "time": time}
        exact |= self.observe()
        errors, biases = self.dice.normal(2 * joints), self.drawn[:, COMMON_DRAWS : COMMON_DRAWS + joints]
        measured = self.disturb(exact) | {
            "joint_positions": positions + noise.joint_positions * errors[:, :joints] + noise.joint_bias * biases,
            "joint_velocities": velocities + noise.joint_velocities * errors[:, joints:],
        }
        return join(exact, self._layout), join(measured, self.robot.signals)


def assign(target: Tensor, mask: Tensor | None, values: Tensor | float) -> None:
    """Write `values` into the rows of `target` where `mask` (count,) is set, or into all."""
    if mask is not None:
        values = torch.where(mask.reshape(-1, *[1] * (target.dim() - 1)), values, target)
    target[:] = values
