"""Some of a batch's worlds on their own, with the very episodes that they have in the whole batch.

A seed fixes a whole batch, so the task draws for all of it. Only then is it cut down to the worlds that are simulated.
Torch rounds a row of a matrix product alike wherever it stands. Numpy and onnxruntime may not, so the pilot keeps the
whole batch's size.
"""

import copy
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.robots.robot import Controller, Robot
from handrail.tasks.env import Env, _guard_for
from handrail.tasks.small_fleet import LARGE_FLEET
from handrail.tasks.task import Score, Task

GRAIN = 32
"""Worlds. Torch rounds the end of an array otherwise than the part that fills whole vector registers."""


def portions(count: int, most: int) -> list[slice]:
    """About equal ones, which begin at multiples of `GRAIN`. A small batch stays whole: its guard runs in numpy."""
    grains = count // GRAIN if count >= LARGE_FLEET else 1
    number = max(1, min(most, grains))
    edges = [GRAIN * (grains * index // number) for index in range(number)]
    return [slice(*ends) for ends in pairwise([*edges, count])]


def has_a_row_a_world(task: Task, single: Task) -> bool:
    """Whether `Portion` would cut just the buffers that hold the worlds' state. `single` is the task for one world."""
    shapes = {name: state.shape for name, state in single.named_buffers()}
    for name, state in task.named_buffers():
        is_cut = state.shape[:1] == (task.count,) and "." not in name
        if shapes.get(name) != ((1, *state.shape[1:]) if is_cut else state.shape):
            return False
    return True


class Portion(Env):
    """The worlds `rows` of `Env(task, ...)`, for the episode that its first `reset` begins."""

    def __init__(self, task: Task, rows: slice, guard: bool, simulator: str, plant: Robot | None) -> None:
        stand_in = _cut(task, rows)
        vars(stand_in)["furnish"] = task.furnish  # A task makes more tracks or roads for more worlds.
        super().__init__(stand_in, False, simulator, plant)
        if guard:  # The whole batch's, in torch.
            self.guard = _guard_for(task, self._rest)
            self._admitted = self._guard_memory = self.guard.new_memory(stand_in.count)
        self.task = task
        start, draws, seeds = super().draw(torch.ones(task.count, dtype=torch.bool))
        self._drawn = {name: values[rows] for name, values in start.items()}, draws[rows], seeds[rows]
        self.task, self._generator_state = _cut(task, rows), task.generator.get_state()
        self._views = dict(self.task._buffers)

    def draw(self, mask: Tensor) -> tuple[Signals, Tensor, Tensor]:
        return self._drawn

    @property
    def faithful(self) -> bool:
        """False once the task has replaced a buffer, which `score` would miss, or has drawn during the episode."""
        in_place = all(state is self._views.get(name) for name, state in self.task._buffers.items())
        return in_place and torch.equal(self.task.generator.get_state(), self._generator_state)


class InPlace:
    """A controller for all `count` worlds, whose styles, draws and rounding go by place, in charge of only `rows`."""

    memory_size = 0

    def __init__(self, controller: Controller, rows: slice, count: int) -> None:
        self._controller, self._rows, self._nearest = controller, rows, _nearest(rows, count)
        self._memory = np.zeros((count, controller.memory_size), np.float32)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        widened = {name: values[self._nearest] for name, values in signals.items()}
        command, self._memory = self._controller.step(widened, self._memory)
        return command[self._rows], memory


def _cut(task: Task, rows: slice) -> Task:
    """Its buffers are views of `task`'s."""
    part = copy.copy(task)
    part.count = rows.stop - rows.start
    part._buffers = {
        name: state[rows] if state is not None and state.shape[:1] == (task.count,) else state
        for name, state in task._buffers.items()
    }
    everyone = torch.arange(task.count)  # As in `orders[everyone, now]`.
    for name, value in vars(task).items():
        if isinstance(value, Tensor) and value.dtype == everyone.dtype and torch.equal(value, everyone):
            setattr(part, name, everyone[: part.count])
    vars(part)["score"] = partial(_score, task, rows)
    return part


def _score(task: Task, rows: slice, measures: Array) -> Score:
    success, metrics = task.score(measures.take(_nearest(rows, task.count), axis=1))
    return Score(success[rows], {name: each._replace(values=each.values[rows]) for name, each in metrics.items()})


def _nearest(rows: slice, count: int) -> Array:
    """For each world of the batch, the portion's world that stands in for it."""
    return np.arange(count).clip(rows.start, rows.stop - 1) - rows.start
