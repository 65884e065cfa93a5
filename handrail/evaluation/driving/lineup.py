"""Which episodes an evaluation drives: the user's files, or generated scenes that no training has seen."""

import re
import zlib
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handrail.formats.errors import UserError, unknown
from handrail.roads.generators import FAMILIES, generate
from handrail.roads.loading import Refused, load_scenes
from handrail.roads.scene import Scene
from handrail.tasks.env import Purpose

EACH_FAMILY = 80
AT_ONCE = 1040
"""Episodes whose scenes are held in memory together."""
MOST_NAMED = 5


class Episode(NamedTuple):
    scene: Scene | Refused
    number: int
    """The scene's place among those that were read or generated."""
    repetition: int = 0

    def rng(self, seed: int) -> np.random.Generator:
        """For the car, its delays and its noise. It does not depend on the policy, nor on the other episodes."""
        name = zlib.crc32(self.scene.name.encode(errors="replace"))
        return np.random.default_rng([Purpose.EVALUATION, seed, name, self.repetition])


class Lineup(NamedTuple):
    size: int
    groups: Iterator[list[Episode]]


def generated(count: int | None, seed: int, only: Sequence[str] = ()) -> Lineup:
    """The families take turns."""
    _require_matches(only, FAMILIES, "family")
    places = [place for place, family in enumerate(FAMILIES) if not only or _matches(only, [family])]
    size = count or EACH_FAMILY * len(places)
    # Training generates from seeds of 32 bits.
    unseen = 2**32 + int(np.random.SeedSequence([Purpose.EVALUATION, seed]).generate_state(1)[0])

    def episode(index: int) -> Episode:
        number = index // len(places) * len(FAMILIES) + places[index % len(places)]
        return Episode(generate(1, unseen, number)[0], number)

    return Lineup(size, ([episode(index) for index in group] for group in _groups(size)))


def from_files(
    paths: Sequence[Path], maps: Path | None, count: int | None, seed: int, only: Sequence[str] = ()
) -> Lineup:
    """Every scene once, and then again in turn if `count` asks for more."""
    found = list(enumerate(load_scenes(paths, maps, seed)))
    if not found:
        raise UserError(f"--scenarios {' '.join(map(str, paths))}: no scenario is there")
    _require_matches(only, [name for _, scene in found for name in _names(scene)], "scene or town", found)
    found = [(number, scene) for number, scene in found if not only or _matches(only, _names(scene))]
    reasons = list(dict.fromkeys(explain(scene) for _, scene in found if isinstance(scene, Refused)))
    if not any(isinstance(scene, Scene) for _, scene in found):
        more = f"; and {len(reasons) - MOST_NAMED} more" if len(reasons) > MOST_NAMED else ""
        raise UserError(f"--scenarios: none can be driven: {'; '.join(reasons[:MOST_NAMED])}{more}")

    def episode(index: int) -> Episode:
        repetition, place = divmod(index, len(found))
        return Episode(found[place][1], found[place][0], repetition)

    size = max(count or 0, len(found))
    return Lineup(size, ([episode(index) for index in group] for group in _groups(size)))


def explain(refused: Refused) -> str:
    return refused.reason if refused.name in refused.reason else f"{refused.name}: {refused.reason}"


def _groups(size: int) -> Iterator[range]:
    return (range(first, min(first + AT_ONCE, size)) for first in range(0, size, AT_ONCE))


def _names(scene: Scene | Refused) -> list[str]:
    """What a pattern may match. A route whose town is missing has that town only in the reason for its refusal."""
    if isinstance(scene, Scene):
        return [scene.name, *_words(scene.name), scene.road_map.name, *_words(scene.road_map.name)]
    return [scene.name, *_words(scene.name), *_words(scene.reason.partition(". ")[0])]


def _words(text: str) -> list[str]:
    return re.findall(r"[\w-]+", text)


def _matches(patterns: Sequence[str], names: Sequence[str]) -> bool:
    return any(fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns for name in names)


def _require_matches(
    patterns: Sequence[str], names: Sequence[str], what: str, scenes: Sequence[tuple[int, Scene | Refused]] = ()
) -> None:
    """A pattern with a slip in it must not quietly make the test smaller."""
    for pattern in patterns:
        if not _matches([pattern], names):
            towns = {scene.road_map.name for _, scene in scenes if isinstance(scene, Scene)}
            shown = list(dict.fromkeys([*sorted(towns), *(scene.name for _, scene in scenes)]))[:20] or names
            raise UserError(f"--only: {unknown(what, pattern, shown)}")
