"""Cutting recordings into windows of one length, which a simulator can run side by side."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Stretch


@dataclass(frozen=True)
class Windows:
    signals: Signals
    """Each (windows, steps, size): what was measured after each of the `commands`."""
    commands: Array
    """(windows, steps, size)"""
    start: Signals
    """Each (windows, size): what was measured before the first of them."""
    earlier: Array
    """(windows, lead, size) the commands that may still have been on their way then."""
    times: Array
    """(windows,) s into its recording at which each starts."""

    def __len__(self) -> int:
        return len(self.commands)

    def pick(self, chosen: Array) -> "Windows":
        signals, start = ({name: value[chosen] for name, value in part.items()} for part in (self.signals, self.start))
        return Windows(signals, self.commands[chosen], start, self.earlier[chosen], self.times[chosen])

    def changed(self, name: str, change: Callable[[Array], Array]) -> "Windows":
        """With one signal altered. `change` works along the last axis."""
        signals, start = (part | {name: change(part[name])} for part in (self.signals, self.start))
        return replace(self, signals=signals, start=start)


@dataclass(frozen=True)
class Cut:
    """In periods. The simulator settles during the `warm_up`, so only the `span` is compared. Spans never overlap."""

    lead: int
    warm_up: int
    span: int

    @property
    def steps(self) -> int:
        return self.warm_up + self.span

    def places(self, usable: Array) -> list[int]:
        """Where windows may start, given the steps (steps,) that may be used."""
        edges = np.flatnonzero(np.diff(usable, prepend=False, append=False)).reshape(-1, 2)
        return [at for first, end in edges for at in range(first + self.lead, end - self.steps, self.span)]

    def windows(self, places: Sequence[tuple[Stretch, int]], period: float, most: int) -> Windows:
        """Of more than `most`, it keeps an even spread of those in which the command moves more than usual."""
        if len(places) > most:
            motion = np.array([stretch.commands[at : at + self.steps].std(0) for stretch, at in places])
            liveliness = (motion / (motion.mean(0) + 1e-12)).sum(1)
            lively = np.sort(liveliness.argsort()[-max(most, len(places) // 2) :])
            places = [places[lively[round(at)]] for at in np.linspace(0, len(lively) - 1, most)]
        names = set.intersection(*(set(stretch.signals) for stretch, _ in places))
        whole = {n: np.stack([each.signals[n][at : at + self.steps + 1] for each, at in places]) for n in sorted(names)}
        commands = np.stack([stretch.commands[at - self.lead : at + self.steps] for stretch, at in places])
        return Windows(
            signals={name: value[:, 1:] for name, value in whole.items()},
            commands=commands[:, self.lead :],
            start={name: value[:, 0] for name, value in whole.items()},
            earlier=commands[:, : self.lead],
            times=np.array([stretch.start + at * period for stretch, at in places]),
        )


def rotations(quaternions: Array) -> Any:
    """One for each, in a flat list. A quaternion of zeros is taken for no turn."""
    flat = quaternions.reshape(-1, 4)
    return Rotation.from_quat(np.where(flat.any(1, keepdims=True), flat, (0.0, 0.0, 0.0, 1.0)))
