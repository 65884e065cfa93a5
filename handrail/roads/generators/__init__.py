"""Scenes made from a seed: six families of everyday driving, and seven that are critical."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from handrail.roads.generators.critical import BrakingLead, CutIn, CutOut, HiddenPedestrian, StandingCar
from handrail.roads.generators.critical_crossing import RedLightRunner, UnprotectedLeft
from handrail.roads.generators.crossing import Roundabout, SignalledJunction, SignedJunction
from handrail.roads.generators.family import Family
from handrail.roads.generators.flowing import Curve, Highway, Merge
from handrail.roads.generators.network import Layout
from handrail.roads.generators.parameters import draw
from handrail.roads.generators.site import Site
from handrail.roads.scene import Scene

DEFINITIONS: Mapping[str, type[Family]] = {
    "highway": Highway,
    "merge": Merge,
    "curve": Curve,
    "junction": SignedJunction,
    "signalled_junction": SignalledJunction,
    "roundabout": Roundabout,
    "standing_car": StandingCar,
    "braking_lead": BrakingLead,
    "cut_in": CutIn,
    "cut_out": CutOut,
    "hidden_pedestrian": HiddenPedestrian,
    "red_light_runner": RedLightRunner,
    "unprotected_left": UnprotectedLeft,
}
FAMILIES = tuple(DEFINITIONS)
SCENES_ON_A_ROAD = 4
"""Of one family, in a row. A map and its routes cost most of the time and memory, so they are shared."""


def generate(count: int, seed: int, first: int = 0) -> list[Scene]:
    """Scene i is of family `(first + i) % len(FAMILIES)`, and depends only on `seed` and `first + i`."""

    @lru_cache(len(FAMILIES))
    def road(family: int, number: int) -> tuple[Layout, Site]:
        definition, rng = DEFINITIONS[FAMILIES[family]], _stream(seed, 0, family, number)
        layout = draw(definition.layout, rng, **definition.roads)
        return layout, layout.build(rng)

    scenes = []
    for index in range(first, first + count):
        turn, family = divmod(index, len(FAMILIES))
        name, rng = FAMILIES[family], _stream(seed, 1, family, turn)
        scene = draw(DEFINITIONS[name], rng).stage(*road(family, turn // SCENES_ON_A_ROAD), rng)
        scenes.append(replace(scene, name=f"{name}-{seed}-{index}", family=name))
    return scenes


def _stream(seed: int, *key: int) -> np.random.Generator:
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))
