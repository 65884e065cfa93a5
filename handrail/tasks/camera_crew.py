"""Filming a task's worlds."""

from collections.abc import Iterable, Iterator, Sequence

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.sim.cameras.renderer import PICTURE_SIZE, rendering
from handrail.sim.cameras.shot import Look, Shot
from handrail.tasks.env import Env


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

    def film(self, states: Iterable[Signals], look: Look) -> Iterator[dict[str, Array]]:
        """The pictures of each state, by camera."""
        with rendering(self.set.model, PICTURE_SIZE) as render:
            for state in states:
                yield render(self.shoot(state, look))
