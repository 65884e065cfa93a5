"""`drone-avoid`: cross a thicket of upright cylinders. Touching one fails, and closeness to them is the cost."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array, shorten
from handrail.formats.errors import UserError
from handrail.formats.signals import Signal, Signals
from handrail.formats.training import PPOSettings, TrainSettings
from handrail.robots.quadrotor.robot import GOAL, Quadrotor
from handrail.tasks.drone import OFF_POLICY, DroneTask
from handrail.tasks.task import Metric, Score

CYLINDERS = Signal("goal_cylinders", (6 * 3,), "m", "world")
"""The x, y and radius of each. One with a radius of zero is absent."""
COUNT = CYLINDERS.size // 3
WAY, THICKET, RADII = 2.2, (1.2, 1.4), (0.08, 0.2)
"""m: from the fence's centre to the start and to the goal; the thicket's half length and width; a cylinder's radius."""
SIGHT, SUCCESS_RADIUS = 0.6, 0.2
"""m to a cylinder beyond which the network ignores it, and to the goal within which the last half second must pass."""
FORESIGHT = (0.5, 1.0)
"""s of coasting over which the network is shown the nearest approach."""
FAN, FAN_REACH, ROOM = np.linspace(-1.2, 1.2, 9), 1.5, 0.35
"""rad from the goal's bearing of the ways that are tried for room; their m; and the m of room that is plenty."""
CRUISE = 1.5
"""m/s past which haste costs. A craft that is much faster cannot swerve in time."""


class DroneAvoid(DroneTask):
    summary = "Reach a goal through six random cylinders"
    fusable = True
    train_settings = TrainSettings(
        steps=20_000_000,
        ppo=PPOSettings(worlds=512, decay_steps=3_000_000, gamma=0.993, entropy=0.002),
        sac=OFF_POLICY,
    )
    inputs = ("position", "orientation", "linear_velocity", "angular_velocity", "goal_position", CYLINDERS.name)
    goals = (GOAL[0], CYLINDERS)
    berth, seconds = 0.3, 6.0

    def __init__(self, robot: Quadrotor, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        if self.half_size[:2].min() < WAY + 0.7:
            raise UserError(f"drone-avoid needs a fence of at least {2 * (WAY + 0.7):g} m along x and y")
        self._centre, self._thicket = self.tensor(self.centre), self.tensor(THICKET)
        self._span = 2 * math.hypot(*robot.body.arm)  # The rotors reach about twice as far as their hubs.
        self._fan = self.tensor(np.stack([np.cos(FAN), np.sin(FAN)]))
        self.target = nn.Buffer(self._centre.repeat(count, 1))
        self.cylinders = nn.Buffer(torch.zeros(count, CYLINDERS.size, device=self.device))

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        bearing, drawn = math.pi * self.uniform(1), self.uniform(COUNT, 3)
        along, across = torch.cat([bearing.cos(), bearing.sin()], -1), torch.cat([-bearing.sin(), bearing.cos()], -1)
        places = self._centre[:2] + (self._thicket * drawn[..., :2]) @ torch.stack([along, across], 1)
        radii = RADII[0] + (RADII[1] - RADII[0]) * drawn[..., 2:].abs()
        self.cylinders.copy_(torch.where(mask[:, None], torch.cat([places, radii], -1).flatten(1), self.cylinders))
        way = WAY * nn.functional.pad(along, (0, 1))
        self.target.copy_(torch.where(mask[:, None], self._centre + way, self.target))
        return self.start_near(self._centre - way, 0.2 * difficulty, 0.2 * difficulty, 0.2 * difficulty)

    def goal(self, step: Tensor) -> Signals:
        return {"goal_position": self.target, CYLINDERS.name: self.cylinders}

    def scenery(self, world: int) -> Array:
        turns, heights = np.linspace(0, 2 * np.pi, 9), self.centre[2] + np.array([-1.0, 1.0])
        ring, lines = np.stack([np.cos(turns), np.sin(turns)], -1), list(self.robot.boundary())
        for x, y, radius in self.cylinders[world].view(-1, 3).tolist():
            low, high = (np.column_stack([(x, y) + radius * ring, np.full(9, height)]) for height in heights)
            lines += [
                *np.stack([low, high], 1),
                *(edge for end in (low, high) for edge in np.stack([end[:-1], end[1:]], 1)),
            ]
        return np.array(lines)

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        """The cylinders are summed into vectors towards the danger: here, and where it coasts to."""
        error, warnings, levels = signals["goal_position"] - signals["position"], [], []
        coasting = [seconds * signals["linear_velocity"] for seconds in FORESIGHT]
        for way in (None, *coasting):
            towards, gaps = self._around(signals, way)
            nearness = 2 * (1 - gaps / SIGHT).clamp(0.0, 1.5).square()
            warnings.append(nn.functional.pad((nearness[..., None] * towards).sum(1), (0, 1)))
            levels.append(nearness.amax(1, keepdim=True))
        goal = 1.5 * shorten(error, 1.0), 4 * shorten(error, SUCCESS_RADIUS)
        view = self.body_view(signals, *goal, signals["linear_velocity"], self._open_way(signals), *warnings)
        return torch.cat([view, *levels, error.norm(dim=-1, keepdim=True) / WAY - 1], -1)

    def error(self, signals: Signals) -> Tensor:
        return signals["position"][:, :0]

    def failed(self, truth: Signals, breached: Tensor) -> Tensor:
        return breached | (self._gap(truth) <= 0)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        """Speed towards the goal is paid for on the way, and more than that for being there."""
        error, spin = truth["goal_position"] - truth["position"], truth["angular_velocity"].norm(dim=-1)
        distance = error.norm(dim=-1).clamp(min=1e-6)
        pace = ((truth["linear_velocity"] * error).sum(-1) / distance / CRUISE).clamp(-1, 1)
        haste = (truth["linear_velocity"].norm(dim=-1) - CRUISE).clamp(0, 2)
        away = (distance / 0.5).tanh()
        # A touch alone comes too late to learn from. Passing by a hair is free: that is what the cost is for.
        headlong = (-self._around(truth, FORESIGHT[0] * truth["linear_velocity"])[1].amin(-1) / RADII[0]).clamp(0, 1)
        # Nothing else keeps it from turning about its axis for ever, which the guard takes for a lost rotor.
        restless = 0.001 * spin + 0.004 * truth["angular_velocity"][:, 2].abs()
        return 0.035 * away * pace + 0.06 * (1 - away) - 0.05 * headlong - restless - 0.02 * haste - 2.0 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        return super().measure(truth) < SUCCESS_RADIUS

    def risk(self, truth: Signals) -> Tensor:
        return (1 - self._gap(truth) / self.berth).clamp(0, 1)

    def measure(self, truth: Signals) -> Tensor:
        """m from the goal, and from the nearest cylinder."""
        return torch.stack([super().measure(truth), self._gap(truth)], -1)

    def score(self, measures: Array) -> Score:
        arrived = (measures[-round(0.5 / self.robot.period) :, :, 0] < SUCCESS_RADIUS).all(0)
        least = measures[:, :, 1].min(0)
        metrics = {"collision_rate": Metric(least <= 0), "median_least_gap": Metric(least, np.median)}
        return Score(arrived & (least > 0), metrics)

    def _around(self, signals: Signals, way: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The level direction (batch, COUNT, 2) to each cylinder, and the m (batch, COUNT) from it to the rotors.

        Both are taken where the drone would come nearest to it, if it went the `way` (batch, 3).
        """
        cylinders = signals[CYLINDERS.name].reshape(-1, COUNT, 3)
        offsets, radii = cylinders[..., :2] - signals["position"][:, None, :2], cylinders[..., 2]
        if way is not None:
            way = way[:, None, :2]
            share = (offsets * way).sum(-1, keepdim=True) / (way.square().sum(-1, keepdim=True) + 1e-6)
            offsets = offsets - share.clamp(0, 1) * way
        distances = offsets.norm(dim=-1).clamp(min=1e-6)
        return offsets / distances[..., None], torch.where(radii > 0, distances - radii - self._span, SIGHT)

    def _open_way(self, signals: Signals) -> Tensor:
        """(batch, 3) the level direction that best joins room with nearness to the goal's. Near the goal it fades."""
        error = (signals["goal_position"] - signals["position"])[:, :2]
        length = error.norm(dim=-1, keepdim=True).clamp(min=1e-6)
        frame = torch.stack([error, torch.stack([-error[:, 1], error[:, 0]], -1)], 1) / length[..., None]
        cylinders = signals[CYLINDERS.name].reshape(-1, COUNT, 3)
        offsets, radii = (cylinders[..., :2] - signals["position"][:, None, :2]) @ frame.mT, cylinders[..., 2:]
        along = offsets @ self._fan
        passed = torch.minimum(along.clamp(0.15, FAN_REACH), length[..., None])
        squares = offsets.square().sum(-1, keepdim=True) + passed * (passed - 2 * along)
        room = torch.where(radii > 0, squares.clamp(min=1e-6).sqrt() - radii - self._span, ROOM).amin(1)
        merit = (40 * room.clamp(max=ROOM) + 10 * self._fan[0]).softmax(-1)
        way = ((merit @ self._fan.T)[:, None] @ frame)[:, 0]
        return nn.functional.pad(2 * length.clamp(max=1.0) * way, (0, 1))

    def _gap(self, truth: Signals) -> Tensor:
        return self._around(truth)[1].amin(-1)
