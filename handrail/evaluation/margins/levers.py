"""The ways to make each world of one batch harsh by its own level. None of them changes a simulator."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.settings import Range, unchecked
from handrail.formats.signals import QUATERNION
from handrail.robots.robot import Robot
from handrail.tasks.env import Env

FIRST_SHOVE, SHOVE_EVERY, SHOVE_TIME = 1.0, 8.0, 0.2
"""s. None falls into the last seconds of a short episode, by which it is judged."""


class Dose(NamedTuple):
    """How much of one hardship each world gets. The batch is copies of `episodes` episodes, one after another."""

    levels: Tensor
    """(count,) NaN where the world is left as the robot file has it."""
    episodes: int
    rng: np.random.Generator

    def level(self, otherwise: float) -> Tensor:
        """(count, 1)"""
        return self.levels.nan_to_num(otherwise)[:, None]

    def both_ways(self) -> Tensor:
        """(count,) the level in every other episode, and its inverse in the rest."""
        even = torch.arange(len(self.levels)) % self.episodes % 2 == 0
        return self.levels.where(even, 1 / self.levels)

    def normal(self, size: int) -> Tensor:
        """(count, size) the same in every copy of an episode."""
        drawn = torch.from_numpy(self.rng.standard_normal((self.episodes, size), np.float32))
        return drawn.repeat(len(self.levels) // self.episodes, 1)


class Lever:
    """Each method is a moment at which a hardship can act."""

    def widen(self, plant: Robot, dose: Dose) -> Robot:
        """The robot to simulate."""
        return plant

    def prepare(self, env: Env, plant: Robot, draws: Tensor, dose: Dose) -> None:
        """Before the reset. `plant` is the robot before `widen`, and `draws` may be changed in place."""

    def actuate(self, env: Env, command: Tensor, dose: Dose) -> Tensor:
        """Before each step: the command that the world gets."""
        return command

    def measure(self, env: Env, dose: Dose) -> None:
        """After each step."""


@dataclass(frozen=True)
class Ranged(Lever):
    """Widens ranges of `randomisation` to hold every level, and aims each world's draw at its own value."""

    columns: Mapping[str, int]
    """Each range's place among the world's draws."""
    both_ways: bool = False

    def widen(self, plant: Any, dose: Dose) -> Robot:
        values = self._values(dose)[dose.levels.isfinite()]
        old = {key: getattr(plant.randomisation, key) for key in self.columns}
        new = {
            key: Range(min(low, values.min().item()), max(high, values.max().item()))
            for key, (low, high) in old.items()
        }
        return unchecked(plant, randomisation=new)

    def prepare(self, env: Env, plant: Any, draws: Tensor, dose: Dose) -> None:
        wider: Any = self.widen(plant, dose)
        for key, column in self.columns.items():
            (low, high), (least, most) = getattr(plant.randomisation, key), getattr(wider.randomisation, key)
            values = self._values(dose).where(dose.levels.isfinite(), low + (high - low) * draws[:, column])
            draws[:, column] = (values - least) / ((most - least) or 1.0)

    def _values(self, dose: Dose) -> Tensor:
        return dose.both_ways() if self.both_ways else dose.levels


@dataclass(frozen=True)
class Scaled(Lever):
    """The actuators answer more or less than they are told. An order to switch off stays one."""

    columns: Sequence[int]
    both_ways: bool = False

    def actuate(self, env: Env, command: Tensor, dose: Dose) -> Tensor:
        robot, factors = env.task.robot, torch.ones_like(command)
        factors[:, self.columns] = (dose.both_ways() if self.both_ways else dose.levels).nan_to_num(1.0)[:, None]
        rest = command.new_tensor(robot.command_range.rest)
        off = (command == command.new_tensor(robot.off_command)).all(-1, keepdim=True)
        return command.where(off | (factors == 1), rest + factors * (command - rest))


@dataclass(frozen=True)
class Shoved(Lever):
    """A level force of the level's N, for a world that has no pushes of its own."""

    strike: Callable[[Any, Tensor], None]
    """Changes the world's motion by an impulse (count, 2) in N s, which points anywhere."""

    def actuate(self, env: Env, command: Tensor, dose: Dose) -> Tensor:
        period = env.task.robot.period
        number, since = divmod(int(env.steps[0]) - round(FIRST_SHOVE / period), round(SHOVE_EVERY / period))
        if number >= 0 and (left := SHOVE_TIME - since * period) > 1e-6:
            # Steps of the golden angle spread the bearings evenly, however few episodes there are.
            bearings = math.pi * (3 - math.sqrt(5)) * (torch.arange(len(command)) % dose.episodes + number)
            way = torch.stack([bearings.cos(), bearings.sin()], -1)
            self.strike(env.world, min(left, period) * dose.level(0.0) * way)
        return command


class Struck(Lever):
    """The pushes that a MuJoCo world has itself, of up to the level's N."""

    def widen(self, plant: Any, dose: Dose) -> Robot:
        return unchecked(plant, randomisation={"push": max(plant.randomisation.push, dose.level(0.0).max().item())})

    def prepare(self, env: Env, plant: Any, draws: Tensor, dose: Dose) -> None:
        world: Any = env.world
        world.hardest_push.copy_(dose.level(plant.randomisation.push))


@dataclass(frozen=True)
class Noisier(Lever):
    """Adds as much noise as makes the total the level times the robot file's. A reading of exactly zero is none."""

    own: Mapping[str, Array]
    """For each signal about the robot itself, each number's standard deviation; for an orientation, about x, y, z."""
    surroundings: Mapping[str, Array] = field(default_factory=dict)
    """The same for what may move while the robot stands."""
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """What a sensor cannot read past."""
    biases: slice | None = None
    """The world's draws that are constant errors."""

    def prepare(self, env: Env, plant: Robot, draws: Tensor, dose: Dose) -> None:
        if self.biases:
            draws[:, self.biases] = 0.5 + dose.level(1.0) * (draws[:, self.biases] - 0.5)

    def measure(self, env: Env, dose: Dose) -> None:
        rows = (dose.levels > 1).nonzero()[:, 0]
        more, copies = (dose.levels[rows, None].square() - 1).sqrt(), dose._replace(levels=dose.levels[rows])
        turns = {signal.name for signal in env.task.robot.signals if signal.unit == QUATERNION}
        for name, spread in {**self.own, **self.surroundings}.items():
            measured = env.world.measured[name]
            read, error = measured[rows], more * measured.new_tensor(spread) * copies.normal(len(spread))
            noisier = _turned(read, error) if name in turns else read + error
            measured[rows] = (noisier.clamp(*self.bounds[name]) if name in self.bounds else noisier).where(
                (read != 0) | (name in turns), read
            )

    def sizes(self) -> dict[str, float]:
        """As `Margins.noise`."""
        return {name: float(np.linalg.norm(spread)) for name, spread in self.own.items()}


def _turned(quaternion: Tensor, angles: Tensor) -> Tensor:
    half, vector, scalar = angles / 2, quaternion[:, :3], quaternion[:, 3:]
    parts = [vector + scalar * half + vector.cross(half, -1), scalar - (vector * half).sum(-1, keepdim=True)]
    return torch.nn.functional.normalize(torch.cat(parts, -1))
