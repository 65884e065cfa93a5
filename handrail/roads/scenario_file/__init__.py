"""Scenarios that users write in YAML: a generator's family with chosen parameters, or a scene of their own."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from difflib import get_close_matches
from functools import cache
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np

from handrail.formats.errors import UserError, unknown
from handrail.formats.files import read_text, require_format
from handrail.formats.settings import parse
from handrail.formats.yaml_file import SIZE_LIMIT, read_yaml
from handrail.roads.commonroad import read_commonroad
from handrail.roads.generators import DEFINITIONS
from handrail.roads.generators.crossroads import Junction, Roundabout
from handrail.roads.generators.network import Layout
from handrail.roads.generators.open_roads import Ramp, Stretch
from handrail.roads.generators.parameters import draw
from handrail.roads.generators.site import Site
from handrail.roads.opendrive import read_opendrive
from handrail.roads.scenario_file.own_scene import own_scene
from handrail.roads.scenario_file.sections import FromFamily, OwnScene
from handrail.roads.scenario_file.sweeps import cases
from handrail.roads.scene import Scene
from handrail.roads.xml_file import inside, root_tag

FORMAT = 1
MOST_POINTS = 4_000_000
"""Along all the lanes of one file's roads. A winding lane has one a metre."""
LAYOUTS: Mapping[str, type[Layout]] = {"stretch": Stretch, "ramp": Ramp, "junction": Junction, "roundabout": Roundabout}
_KEYS = {"format", *(spec.name for section in (FromFamily, OwnScene) for spec in fields(section))}
_KEY = re.compile(r"""(?:^|[{,])[ \t]*["']?(\w{1,12})["']?[ \t]*:""", re.MULTILINE)
_TELLING_KEYS = ("family", "ego", "road")


def is_scenario_file(path: Path) -> bool:
    """By its keys alone, so that a broken or mistyped scenario file is still answered as one."""
    try:
        text = read_text(path, SIZE_LIMIT)
    except UserError:
        return False
    keys = set(_KEY.findall(re.sub("#.*", "", text).lower()))
    return not text.lstrip().startswith("<") and any(get_close_matches(key, keys, 1, 0.82) for key in _TELLING_KEYS)


def read_scenarios(path: Path, maps: Path | None = None) -> list[Scene]:
    """One scene for each combination of the swept values. A map is looked for beside the file, then in `maps`."""
    data, reader, scenes = read_yaml(path, _KEYS), _Reader(path, maps), []
    with inside(path):
        require_format(data.pop("format", FORMAT), FORMAT)
        if wrong := sorted(data.keys() - _KEYS):
            raise unknown("key", wrong[0], _KEYS)
        if ("family" in data) == ("ego" in data):
            raise UserError("give either `family`, to use a generator, or `ego`, for a scene of your own")
        for label, case in cases(data):
            try:
                scenes.append(reader.scene(label, case))
            except UserError as error:
                raise UserError(f"{error} (in the scene {label})" if label else str(error)) from None
    return scenes


class _Reader:
    """Builds each road of a file once, however many of its scenes lie on it."""

    def __init__(self, path: Path, maps: Path | None) -> None:
        self._path, self._maps = path, maps
        self._read, self._points = cache(_read_map), 0
        self._sites: dict[tuple[Layout, int], Site] = {}

    def scene(self, label: str, data: Mapping[str, Any]) -> Scene:
        if "family" in data:
            return self._from_family(label, parse(FromFamily, data))
        file = parse(OwnScene, data)
        return own_scene((file.name or self._path.stem) + label, file, self._site(dict(file.road), file.seed))

    def _from_family(self, label: str, file: FromFamily) -> Scene:
        # Everything is drawn before the file's values replace some, so the scenes of a sweep differ in nothing else.
        definition, rng = DEFINITIONS[file.family], np.random.default_rng([file.seed, 1])
        road = parse(definition.layout, file.road, draw(definition.layout, rng, **definition.roads), "road")
        family = parse(definition, file.parameters, draw(definition, rng), "parameters")
        scene = family.stage(road, self._built(road, file.seed), rng)
        return replace(scene, name=(file.name or self._path.stem) + label, family=file.family)

    def _site(self, road: dict[str, Any], seed: int) -> Site:
        if "map" not in road:
            layout = road.pop("layout", "stretch")
            if not isinstance(layout, str) or layout.strip().lower() not in LAYOUTS:
                raise unknown("road.layout", str(layout), LAYOUTS)
            return self._built(parse(LAYOUTS[layout.strip().lower()], road, path="road"), seed)
        name = road.pop("map")
        if road or not isinstance(name, str) or not name.isprintable():
            raise UserError("road: `map` takes the name of one file, and no other key goes with it")
        folders = [self._path.parent, *([self._maps] if self._maps else [])]
        for folder in folders:
            if isfile(candidate := folder / name.replace("\\", "/")):  # noqa: PTH113 (Path's raises on a long name)
                return self._read(candidate)
        looked = " or ".join(map(str, folders))
        raise UserError(f"road.map: no file {name[:200]!r} in {looked}" + ". --maps names a folder" * (not self._maps))

    def _built(self, layout: Layout, seed: int) -> Site:
        if (layout, seed) not in self._sites:
            site = self._sites[layout, seed] = layout.build(np.random.default_rng([seed, 0]))
            self._points += sum(len(lane.centre) for lane in site.road_map.lanes)
            if self._points > MOST_POINTS:
                raise UserError(f"its roads have more than {MOST_POINTS:,} points in all. Sweep fewer roads or seeds")
        return self._sites[layout, seed]


def _read_map(path: Path) -> Site:
    match (root_tag(path) or "").lower():
        case "opendrive":
            return Site(read_opendrive(path))
        case "commonroad":
            return Site(read_commonroad(path).road_map)
    raise UserError(f"road.map: {path} is neither OpenDRIVE nor CommonRoad")
