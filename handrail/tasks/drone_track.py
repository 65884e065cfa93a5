"""`drone-track`: follow a moving goal, along generated paths or a user's timed waypoints."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals, split
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.robots.quadrotor.robot import GOAL, Quadrotor
from handrail.safety.quadrotor.backup import REST_GAP
from handrail.tasks import paths
from handrail.tasks.drone import DroneTask
from handrail.tasks.task import Metric, Score

PATHS = 1024
PATH_CLEARANCE = 0.7
"""m from any generated path to the fence."""
START_DISTANCE, START_TILT, START_SPEED = 0.2, 0.2, 0.2
AIRBORNE = 0.3
"""m. A user's waypoints before the first above this height are a take-off, which is not the policy's job."""
SUCCESS_RMS = 0.2


class DroneTrack(DroneTask):
    summary = "Follow a path at up to 2 m/s, with corners and jumps"
    train_settings = TrainSettings(
        steps=20_000_000,
        policy=PolicySettings(history=0),
        ppo=PPOSettings(worlds=512, decay_steps=1_500_000),
    )
    inputs = ("position", "orientation", "linear_velocity", "angular_velocity", *(signal.name for signal in GOAL))
    goals = GOAL
    seconds = 8.0

    def __init__(self, robot: Quadrotor, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        rng, room = np.random.default_rng(generator.initial_seed()), self.half_size - PATH_CLEARANCE
        drawn = [paths.generate(rng, room, robot.period, self.seconds) for _ in range(min(PATHS, 4 * count))]
        self._use(self.centre + np.stack(drawn))
        self._start_spread = 1.0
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
        elif cramped := (clearance < (gap := self.robot.limits.allowance + REST_GAP)).sum():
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
        length = self._paths.shape[1]
        return split(self._paths.view(-1, 9).index_select(0, self.path * length + step.clamp(max=length - 1)), GOAL)

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        error = signals["goal_position"] - signals["position"]
        near = 4 * error / (2 * error.norm(dim=-1, keepdim=True)).clamp(min=1.0)
        lag = signals["goal_velocity"] - signals["linear_velocity"]
        return self.body_view(
            signals, near, 1.5 * lag, 0.5 * signals["goal_velocity"], 0.4 * signals["goal_acceleration"], integral
        )

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        return 0.005 - 0.05 * self.measure(truth) - 0.001 * truth["angular_velocity"].norm(dim=-1) - 5.0 * breached

    def score(self, measures: Array) -> Score:
        rms = _root_mean_square(measures, 0)
        metrics = {"rms_error": Metric(rms, _root_mean_square), "median_peak_error": Metric(measures.max(0), np.median)}
        return Score(rms < SUCCESS_RMS, metrics)


def _root_mean_square(values: Array, axis: int) -> Array:
    return np.sqrt(np.mean(np.square(values), axis))
