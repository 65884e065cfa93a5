"""The built-in world of a racer: torch owns the memory, and the Warp kernels work on it in place."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import warp as wp
from torch import Tensor, nn

from handrail.formats.signals import Signal, Signals, join, split
from handrail.roads.track import Track
from handrail.robots.racer.robot import Racer
from handrail.sim.fleet import Fleet
from handrail.sim.racer import kernels
from handrail.sim.warp_launch import BoundKernel, rows_as
from handrail.sim.world import World

LAP = tuple(Signal(name, (1,)) for name in ("track", "place_on_track", "progress", "gained", "laps", "clearance"))
"""The columns of `kernels.Lap`."""
START = (Signal("track", (1,)), Signal("place_on_track", (1,)), Signal("pose", (3,)), Signal("speed", (1,)))
"""What `reset` needs: a track's index, that of a point of its centre line near the car, x, y and heading, and m/s."""


class RacerWorld(World):
    """Call `load` before the first reset. The truth's `scan` is the measured one: no second scan is cast."""

    fusable = True
    draws = Fleet.draws

    def __init__(self, robot: Racer, count: int, device: torch.device) -> None:
        super().__init__()
        self._robot, self._count, self._device = robot, count, device

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(count, *shape, dtype=dtype, device=device)

        self.fleet = Fleet(robot, count, device)
        self.laps, self.scans = nn.Buffer(zeros(len(LAP))), nn.Buffer(zeros(robot.lidar.beams))
        self.measured = {**self.fleet.measured, "scan": self.scans}
        self.truth = {**self.fleet.truth, **split(self.laps, LAP), "scan": self.scans}
        self._command, self._mask, self._seeds = zeros(2), zeros(dtype=torch.bool), zeros(dtype=torch.int32)
        self._start, self._draws = zeros(sum(signal.size for signal in START)), zeros(self.draws)

    def load(self, tracks: Sequence[Track]) -> None:
        race, count, device = kernels.Race(), self._count, self._device
        race.laps, race.scans = rows_as(self.laps, kernels.Lap), wp.from_torch(self.scans)
        # Kept, because a launch holds only pointers to their arrays.
        self._shared = [self.fleet.model, self.fleet.arrays, self._lidar(), self._tracks(tracks), race]
        self._step = BoundKernel(kernels.step, count, [*self._shared, rows_as(self._command, wp.vec2)], device)
        episode = [wp.from_torch(tensor) for tensor in (self._mask, self._start, self._draws, self._seeds)]
        self._reset = BoundKernel(kernels.reset, count, [*self._shared, *episode], device)

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        self._mask.copy_(mask)
        self._start.copy_(join(start, START))
        self._draws.copy_(draws)
        self._seeds.copy_(seeds)
        self._reset()

    def step(self, command: Tensor) -> None:
        self._command.copy_(command)
        self._step()

    def _array(self, values: Any, dtype: Any) -> Any:
        return wp.array(values, dtype=dtype, device=wp.device_from_torch(self._device))

    def _lidar(self) -> Any:
        settings, lidar = self._robot.lidar, kernels.Lidar()
        lidar.directions = self._array(np.stack([np.cos(settings.angles), np.sin(settings.angles)], -1), wp.vec2)
        lidar.first_angle = float(settings.angles[0])
        for name in ("spacing", "range", "offset", "noise", "dropout"):
            setattr(lidar, name, getattr(settings, name))
        return lidar

    def _tracks(self, tracks: Sequence[Track]) -> Any:
        lines = [np.concatenate([line, line[:1]]) for track in tracks for line in (track.centre, *track.walls)]
        starts, packed = np.cumsum([0, *map(len, lines)]), kernels.Tracks()
        packed.points = self._array(np.concatenate(lines), wp.vec2)
        packed.starts = self._array([starts[3 * index : 3 * index + 4] for index in range(len(tracks))], wp.vec4i)
        packed.lengths = self._array([track.length for track in tracks], float)
        return packed
