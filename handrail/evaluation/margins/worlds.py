"""The same episodes under many conditions, side by side in one batch, since a step's cost is mostly per call."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from handrail.evaluation.margins.hardship import Hardship, Hardships, hardships
from handrail.evaluation.margins.levers import Dose, Lever
from handrail.evaluation.subject import Subject
from handrail.formats.signals import Signals
from handrail.tasks.env import Env
from handrail.tasks.task import Task

Conditions = Mapping[str, float]
"""A level for some hardships, by name. In every other respect the world is drawn from the robot file."""


class HarshEnv(Env):
    """The task and the guard believe the robot file throughout."""

    def __init__(self, subject: Subject, task: Task, guard: bool, doses: Sequence[tuple[Lever, Dose]]) -> None:
        wider = plant = subject.plant or subject.robot
        for lever, dose in doses:
            wider = lever.widen(wider, dose)
        super().__init__(task, guard, plant=wider)
        self._plant, self._doses = plant, doses

    def begin(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        for lever, dose in self._doses:
            lever.prepare(self, self._plant, draws, dose)
        super().begin(mask, start, draws, seeds)

    def move(self, command: Tensor) -> None:
        obeyed = command
        for lever, dose in self._doses:
            obeyed = lever.actuate(self, obeyed, dose)
        super().move(obeyed)
        self.sent.copy_(command)
        for lever, dose in self._doses:
            lever.measure(self, dose)


class Worlds:
    """`episodes` starts, goals, robots and streams of noise, which every set of conditions gets a copy of."""

    def __init__(self, subject: Subject, hardships: Hardships, episodes: int, *seed: int) -> None:
        self.subject, self.hardships, self.episodes, self.seed = subject, hardships, episodes, seed

    def __reduce__(self) -> tuple[Any, ...]:
        """Hardships hold functions, so a worker looks them up again by name."""
        return _by_name, (self.subject, [each.name for each in self.hardships.each], self.episodes, self.seed)

    @cached_property
    def _original(self) -> tuple[Env, tuple[Signals, Tensor, Tensor]]:
        env = Env(self.subject.make_task(self.episodes, *self.seed), plant=self.subject.plant)
        return env, env.draw(torch.ones(self.episodes, dtype=torch.bool))

    @property
    def task(self) -> Task:
        return self._original[0].task

    def between(self, hardship: Hardship, mild: float, harsh: float, share: float) -> float:
        """A round level, this share of the way, that the world can tell from its neighbours."""
        level, step = mild + share * (harsh - mild), hardship.step and hardship.step(self._original[0].world)
        return round(round(level / step) * step, 6) if step else float(f"{level:.3g}")

    def build(self, conditions: Sequence[Conditions], guard: bool) -> HarshEnv:
        """World `i * episodes + j` is episode j under `conditions[i]`. Then call `begin`."""
        doses = []
        for hardship in self.hardships.each:
            levels = torch.tensor([each.get(hardship.name, math.nan) for each in conditions])
            if levels.isfinite().any():
                rng = np.random.default_rng([*self.seed, *hardship.name.encode()])
                doses.append((hardship.lever, Dose(levels.repeat_interleave(self.episodes), self.episodes, rng)))
        task = self.subject.make_task(len(conditions) * self.episodes, *self.seed)
        if len(conditions) > 1:
            _share_surroundings(self.task, task)
        return HarshEnv(self.subject, task, guard, doses)

    def begin(self, env: HarshEnv) -> None:
        copies = env.task.count // self.episodes
        if copies == 1:
            env.reset()
            return

        def copied(values: Tensor) -> Tensor:
            return torch.cat([values] * copies)

        start, draws, seeds = self._original[1]
        for name, state in self.task.named_buffers():
            own = env.task.get_buffer(name)
            own.copy_(state if own.shape == state.shape else copied(state))
        starts = {name: copied(value) for name, value in start.items()}
        env.begin(torch.ones(env.task.count, dtype=torch.bool), starts, copied(draws), copied(seeds))


def _by_name(subject: Subject, names: Sequence[str], episodes: int, seed: Sequence[int]) -> Worlds:
    kind = hardships(subject.robot)
    return Worlds(subject, kind._replace(each=[each for each in kind.each if each.name in names]), episodes, *seed)


def _share_surroundings(original: Task, larger: Task) -> None:
    """A task draws more paths, roads or tracks for more worlds. The copies must choose among the original's."""
    for name, own in list(vars(larger).items()):
        sizes = _size(theirs := getattr(original, name, None)), _size(own)
        if sizes[0] != sizes[1] and sizes != (original.count, larger.count):
            setattr(larger, name, theirs)


def _size(value: object) -> int:
    return len(value) if isinstance(value, list | tuple) or (isinstance(value, Tensor) and value.dim()) else 0
