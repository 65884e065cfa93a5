"""`car-race`: lap a track that the car has never seen, as fast as it can, by its lidar alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.formats.training import PolicySettings, PPOSettings, TrainSettings
from handrail.roads.track import Track
from handrail.roads.track_file import read_tracks
from handrail.roads.track_generator import generate_tracks
from handrail.robots.racer.lidar import mended
from handrail.robots.racer.robot import Racer
from handrail.sim.racer.world import RacerWorld
from handrail.sim.world import World
from handrail.tasks.task import Metric, Score, Task

if TYPE_CHECKING:
    from handrail.sim.cameras.film_set import FilmSet

MOST_TRACKS = 2000
SLOWEST = 2.5
"""m/s at which a user's track can be lapped within an episode."""
START_OFFSET, START_HEADING = 0.3, 0.2
"""A start lies within this share of the room beside the car, and this many rad, of the middle of the track."""
RAYS = 37
"""How many of the beams the network sees. They crowd towards the front, where the walls are far."""
PAY, CRASH = 0.05, 3.0
"""For each m along the track, and for touching a wall."""
BERTH, CROWDING = 0.3, 0.03
"""m from a wall within which a step costs up to this much."""


class CarRace(Task):
    summary = "Lap an unseen track with a 1:10 car and a lidar"
    default_robot = "f1tenth"
    fusable = True
    train_settings = TrainSettings(
        steps=8_000_000,
        policy=PolicySettings(initial_std=0.5),
        ppo=PPOSettings(worlds=512, minibatches=8, gamma=0.98, learning_rate=2e-3, decay_steps=1_500_000),
    )
    inputs = ("scan", "speed", "yaw_rate", "steering_angle")
    berth, seconds = BERTH, 30.0
    robot: Racer

    def __init__(self, robot: Racer, count: int, generator: torch.Generator) -> None:
        super().__init__(robot, count, generator)
        self.tracks: Sequence[Track] = ()
        spread = np.linspace(-1, 1, RAYS)
        bearings = 0.9 * spread + (robot.lidar.field_of_view / 2 - 0.9) * spread**3
        self._rays = torch.tensor(abs(bearings[:, None] - robot.lidar.angles).argmin(-1), device=self.device)
        self._readable = np.ones(count, bool)

    def use(self, tracks: Sequence[Track]) -> None:
        """Race on these in place of generated tracks. Call it before `Env`."""
        self.tracks, self.seconds = tracks, max(self.seconds, *(track.length / SLOWEST for track in tracks))

    def load_scenarios(self, paths: Sequence[Path]) -> None:
        """A file that is refused keeps its share of the episodes, and fails them."""
        tracks, refused = read_tracks(paths)
        if not tracks:
            raise UserError("\n".join(refused))
        self.use(tracks + tracks[:1] * len(refused))
        self._readable = np.arange(self.count) % len(self.tracks) < len(tracks)
        self.notes += [f"Counted as failed: {reason}" for reason in refused]

    def furnish(self, world: World) -> None:
        """World i races on track i, for as many as there are."""
        assert isinstance(world, RacerWorld)
        self.tracks = self.tracks or generate_tracks(min(self.count, MOST_TRACKS), self.generator.initial_seed())
        world.load(self.tracks)
        sizes = torch.tensor([len(track.centre) for track in self.tracks], device=self.device)
        self._track = torch.arange(self.count, device=self.device) % len(self.tracks)
        self._first, self._size = (sizes.cumsum(0) - sizes)[self._track], sizes[self._track]
        rows = [np.column_stack([track.centre, track.headings, track.right, track.left]) for track in self.tracks]
        self._stations = self._rest.new_tensor(np.concatenate(rows))

    def scenery(self, world: int) -> Array:
        return np.pad(self.tracks[world % len(self.tracks)].segments, ((0, 0), (0, 0), (0, 1)))

    def film_set(self, world: World) -> "FilmSet":
        from handrail.sim.cameras.circuit import Circuit

        return Circuit(self.robot, self.tracks)

    def reset(self, mask: Tensor, difficulty: Tensor) -> Signals:
        """From a standstill, anywhere on the lap."""
        along, across, turned = self.uniform(3).unbind(-1)
        place = ((along + 1) / 2 * self._size).long() % self._size
        x, y, heading, right, left = self._stations[self._first + place].unbind(-1)
        shift = (left - right + difficulty * START_OFFSET * across * (left + right - self.robot.body.width)) / 2
        pose = [x - shift * heading.sin(), y + shift * heading.cos(), heading + difficulty * START_HEADING * turned]
        return {
            "track": self._track[:, None].float(),
            "place_on_track": place[:, None].float(),
            "pose": torch.stack(pose, -1),
            "speed": torch.zeros_like(x[:, None]),
        }

    def observe(self, signals: Signals, integral: Tensor) -> Tensor:
        # The logarithm gives the near wall's centimetres as much room as the far wall's metres.
        ranges = mended(signals["scan"]).index_select(1, self._rays).clamp(0.1, self.robot.lidar.range).log() - 0.6
        speed, yaw_rate = signals["speed"], signals["yaw_rate"]
        steering = signals["steering_angle"] / self.robot.body.steering
        return torch.cat([ranges, speed / 2 - 2, yaw_rate / 2, 2 * steering], -1)

    def act(self, action: Tensor, signals: Signals) -> Tensor:
        """A full action steers as far as the tyres can use at this speed, and accelerates up to the speed limit."""
        robot, speed = self.robot, signals["speed"]
        acceleration, steering = self.command(action).split(1, -1)
        acceleration = torch.minimum(acceleration, robot.most_acceleration(speed))
        return torch.cat([acceleration, steering / robot.body.steering * robot.useful_lock(speed)], -1)

    def privileged(self, truth: Signals, step: Tensor) -> Tensor:
        return torch.cat([truth["hidden"], 4 * truth["clearance"] - 1, truth["gained"] / (4 * self.robot.period)], -1)

    def reward(self, truth: Signals, breached: Tensor) -> Tensor:
        crowding = (1 - truth["clearance"][:, 0] / BERTH).clamp(min=0)
        return PAY * truth["gained"][:, 0] - CROWDING * crowding - CRASH * breached

    def succeeding(self, truth: Signals) -> Tensor:
        return truth["laps"][:, 0] >= 1

    def measure(self, truth: Signals) -> Tensor:
        return torch.cat([truth["laps"], truth["clearance"]], -1)

    def score(self, measures: Array) -> Score:
        """A car that has not finished its lap is given the whole episode for its lap time."""
        laps, clear, period = measures[..., 0] * self._readable, measures[..., 1] > 0, self.robot.period
        done = (laps >= 1) & clear
        finished, last, each = done.any(0), done.argmax(0), np.arange(laps.shape[1])
        past = (laps[last, each] - 1) / (laps[last, each] - laps[last - 1, each]).clip(1e-9, None)
        lap_time = np.where(finished, (last + 1 - past) * period, len(laps) * period)
        metrics = {"lap_time": Metric(lap_time), "median_lap_time": Metric(lap_time, np.median)}
        return Score(finished, {**metrics, "lap_completion": Metric(laps.max(0).clip(0, 1))})
