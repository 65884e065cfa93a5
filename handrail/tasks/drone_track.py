"""`drone-track`: follow a moving goal, along generated paths or a user's timed waypoints."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array, shorten
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals, split
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.robots.quadrotor.robot import GOAL, Quadrotor
from handrail.safety.quadrotor.backup import REST_GAP
from handrail.tasks import paths
from handrail.tasks.drone import OFF_POLICY, DroneTask
from handrail.tasks.task import Metric, Score

PATHS = 1024
PATH_CLEARANCE = 0.7
"""m from any generated path to the fence."""
START_DISTANCE, START_TILT, START_SPEED = 0.2, 0.2, 0.2
AIRBORNE = 0.3
"""m. A user's waypoints before the first above this height are a take-off, which is not the policy's job."""
SUCCESS_RMS = 0.2
PREVIEW = (0.0, 0.3, 0.6, 1.0)
"""s ahead at which the critic sees the path. Without that, a jump of the goal is blamed on the actions before it."""


class DroneTrack(DroneTask):
    summary = "Follow a path with curves, corners and jumps"
    fusable = True
    train_settings = TrainSettings(
        steps=60_000_000,
        policy=PolicySettings(history=1),
        # Exploration noise is itself rough, so a strong smoothness penalty would put an early end to it.
        ppo=PPOSettings(worlds=512, decay_steps=2_000_000, gae_lambda=0.92, smoothness=0.0006, entropy=0.004),
        sac=OFF_POLICY,
    )
    inputs = ("position", "orientation", "linear_velocity", "angular_velocity", *(signal.name for signal in GOAL))
    goals = GOAL
    seconds = 8.0

    def __init__(self, robot: Quadrotor, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        rng, room = np.random.default_rng(generator.initial_seed()), self.half_size - PATH_CLEARANCE
        drawn = [paths.generate(rng, room, robot.period, self.seconds) for _ in range(min(PATHS, 4 * count))]
        self._use(self.centre + np.stack(drawn))
        self._start_spread, self._preview = 1.0, self.tensor(PREVIEW)
        self.path = nn.Buffer(torch.zeros(count, dtype=torch.int64, device=self.device))

    def _use(self, positions: Array) -> None:
        self._paths = self.tensor(paths.with_derivatives(positions, self.robot.period))
        self.seconds = (positions.shape[1] - 1) * self.robot.period

    def follow(self, reference: str, columns: tuple[str, ...]) -> None:
        times, waypoints = paths.read_waypoints(Path(reference), columns)
        positions = paths.resample(times, waypoints, self.robot.period, times[-1])
        airborne = np.flatnonzero(positions[:-1, 2] >= AIRBORNE)
        if not airborne.size:
            raise UserError(f"{reference}: the path never flies above {AIRBORNE} m. {columns[3]} is the height in m")
        positions = positions[airborne[0] :]
        clearance = self.robot.clearance({"position": positions})
        if clearance[0] <= 0:
            raise UserError(f"{reference}: the path starts outside the fence. Give a larger fence with --robot FILE")
        if airborne[0]:
            self.notes.append(
                f"The flight starts {airborne[0] * self.robot.period:.2f} s in, where the path passes {AIRBORNE} m."
            )
        if (outside := np.flatnonzero(clearance <= -self.robot.limits.allowance)).size:
            self.notes.append(
                f"{outside[0] * self.robot.period:.2f} s into the flight the path is outside the fence. The guard "
                "refuses such a goal: it holds, and unless the path returns at once it lands. The rest counts as error."
            )
        elif cramped := (clearance < (gap := self.robot.envelope.allowance + REST_GAP)).sum():
            self.notes.append(
                f"For {cramped * self.robot.period:.2f} s the path is within {gap:g} m of the fence or the floor. "
                "The guard does not follow it there, and the gap counts as error."
            )
        self._use(positions[None])
        self._start_spread = 0.0

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        drawn = torch.randint(len(self._paths), mask.shape, generator=self.generator, device=self.device)
        self.path.copy_(torch.where(mask, drawn, self.path))
        first, spread = split(self._paths[self.path, 0], GOAL), difficulty * self._start_spread
        start = self.start_near(
            first["goal_position"], spread * START_DISTANCE, spread * START_TILT, spread * START_SPEED
        )
        # A user's path starts from a hover; a generated one is already under way.
        return {**start, "linear_velocity": start["linear_velocity"] + spread * first["goal_velocity"]}

    def goal(self, step: Tensor) -> Signals:
        return split(self._along_path(step[:, None])[:, 0], GOAL)

    def _along_path(self, steps: Tensor) -> Tensor:
        """(count, k, 9) each robot's own path at its `steps` (count, k)."""
        length = self._paths.shape[1]
        rows = self.path[:, None] * length + steps.clamp(max=length - 1)
        return self._paths.view(-1, 9).index_select(0, rows.flatten()).view(*steps.shape, 9)

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        error = signals["goal_position"] - signals["position"]
        fine, coarse = 8 * shorten(error, 0.2), 1.5 * shorten(error, 1.5)
        lag = signals["goal_velocity"] - signals["linear_velocity"]
        return self.body_view(
            signals,
            fine,
            coarse,
            1.5 * lag,
            0.5 * signals["goal_velocity"],
            0.4 * signals["goal_acceleration"],
            integral,
        )

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        goals = self._along_path(step[:, None] + (self._preview / self.robot.period).round().long())[..., :3]
        coasting = truth["position"][:, None] + self._preview[:, None] * truth["linear_velocity"][:, None]
        return torch.cat([truth["hidden"], (goals - coasting).norm(dim=-1) * 3 / (1 + 2 * self._preview)], -1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        distance, lag = self.measure(truth), (truth["goal_velocity"] - truth["linear_velocity"]).norm(dim=-1)
        spin = truth["angular_velocity"].square().sum(-1).clamp(max=100)
        # 1 - cos(tilt), past 37°. Leaning further would call the guard, whose backup does not follow the path.
        lean = (2 * truth["orientation"][:, :2].square().sum(-1) - 0.2).clamp(min=0)
        tracking = 0.04 * (distance + distance.clamp(max=1).square()) + 0.004 * lag
        return 0.005 - tracking - 0.0003 * spin - 0.1 * lean - 5.0 * breached

    def succeeding(self, truth: Signals) -> Tensor:
        return self.measure(truth) < SUCCESS_RMS

    def score(self, measures: Array) -> Score:
        rms = _root_mean_square(measures, 0)
        metrics = {"rms_error": Metric(rms, _root_mean_square), "median_peak_error": Metric(measures.max(0), np.median)}
        return Score(rms < SUCCESS_RMS, metrics)


def _root_mean_square(values: Array, axis: int) -> Array:
    return np.sqrt(np.mean(np.square(values), axis))
