"""What a reader left out or mended: each kind once, with how often and where."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from handrail.formats.arrays import Array

SHOWN = 3


class Problems:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._found: defaultdict[str, dict[str, tuple[int, Array]]] = defaultdict(dict)

    def count(self, kind: str, name: str, times: Array) -> None:
        """`name` had a fault of this `kind` at each of `times`, in s on the file's clock."""
        if len(times):
            count, first = self._found[kind].get(name, (0, []))
            self._found[kind][name] = count + len(times), np.append(first, times[: SHOWN + 1])[: SHOWN + 1]

    def sentences(self, origin: float) -> list[str]:
        """Times count from `origin`."""
        sentences = []
        for kind, found in self._found.items():
            names = defaultdict(list)
            for name, (count, _) in found.items():
                names[count].append(name)
            counts = "; ".join(f"{count:,}{_within(alike)}" for count, alike in names.items())
            times = np.unique(np.concatenate([first for _, first in found.values()]) - origin)
            places = list(dict.fromkeys(f"{time:.2f}" for time in times))
            sentences.append(f"{kind}: {counts}, at {few(places)} s.")
        return [*self.notes, *sentences]


def few(items: Iterable[object]) -> str:
    words = list(map(str, items))
    return ", ".join(words[:SHOWN]) + ", ..." * (len(words) > SHOWN)


def _within(names: list[str]) -> str:
    return f" in {'each of ' * (len(names) > 1)}{', '.join(names)}" if any(names) else ""
