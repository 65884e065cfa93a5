"""Running a world through windows, with each robot's parameters put there by its draws."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.settings import Range, unchecked
from handrail.formats.signals import Signals
from handrail.sim.world import World

CPU = torch.device("cpu")


def quiet(robot: Any, **ranges: Any) -> Any:
    """The robot without noise, and with these `randomisation` keys. A range of 0 to 1 makes a draw the value itself."""
    return unchecked(robot, randomisation=ranges, noise=dict.fromkeys(vars(robot.noise), 0.0))


def as_drawn(*names: str) -> dict[str, Range]:
    return dict.fromkeys(names, Range(0.0, 1.0))


def tensor(values: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32))


def begin(world: World, start: Signals, draws: Sequence[Array | float]) -> None:
    """Draws that are not given are in the middle of their range."""
    count = len(next(iter(start.values())))
    table = np.full((count, world.draws), 0.5, np.float32)
    for column, values in enumerate(draws):
        table[:, column] = values
    states = {name: tensor(value) for name, value in start.items()}
    world.reset(torch.ones(count, dtype=torch.bool), states, tensor(table), torch.zeros(count, dtype=torch.int64))


@torch.inference_mode()
def follow(world: World, commands: Array, read: Callable[[Signals], Mapping[str, Tensor]]) -> Signals:
    """What `read` takes from the truth after each of the `commands` (count, steps, size), as (count, steps, size)."""
    rows = []
    for command in tensor(commands).unbind(1):
        world.step(command)
        rows.append({name: value.clone() for name, value in read(world.truth).items()})
    return {name: torch.stack([row[name] for row in rows], 1).numpy() for name in rows[0]}
