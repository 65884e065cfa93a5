"""Filming a task's worlds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.sim.cameras.renderer import PICTURE_SIZE, rendering
from handrail.sim.cameras.shot import Look, Shot
from handrail.tasks.env import Env

Watch: TypeAlias = Callable[[Sequence[int], Sequence[Look]], dict[str, Array]]
"""From some worlds, and every world's look, to their pictures now: (worlds, size, size, 3) by camera."""


class CameraCrew:
    def __init__(self, env: Env, cameras: Sequence[str]) -> None:
        self._env, self._cameras, self.set = env, cameras, env.task.film_set(env.world)
        self.set.require(cameras)

    def states(self, worlds: Iterable[int]) -> list[Signals]:
        """Copies, in numpy, of all that a picture of each of these worlds needs as it is now."""
        known, rows = self._env.truth() | self._env.world.snapshot(), list(worlds)
        kept = {name: known[name][rows].cpu().numpy() for name in self.set.needs if name in known}
        return [{name: values[row] for name, values in kept.items()} for row in range(len(rows))]

    def shoot(self, state: Signals, look: Look) -> Shot:
        return self.set.shoot(state, self._cameras, look)

    @contextmanager
    def rolling(self) -> Iterator[Watch]:
        with rendering(self.set.model, PICTURE_SIZE) as render:

            def watch(worlds: Sequence[int], looks: Sequence[Look]) -> dict[str, Array]:
                shots = [self.shoot(state, looks[at]) for at, state in zip(worlds, self.states(worlds), strict=True)]
                pictures = [render(shot) for shot in shots]
                return {camera: np.stack([each[camera] for each in pictures]) for camera in self._cameras}

            yield watch

    def film(self, states: Iterable[Signals], look: Look) -> Iterator[dict[str, Array]]:
        """The pictures of each state, by camera."""
        with rendering(self.set.model, PICTURE_SIZE) as render:
            for state in states:
                yield render(self.shoot(state, look))
