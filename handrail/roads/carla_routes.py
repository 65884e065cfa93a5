"""Route files of CARLA's leaderboard, versions 1.0 and 2.0, as scenes on the towns' OpenDRIVE maps."""

import math
import zlib
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.opendrive import read_opendrive
from handrail.roads.road_map import RoadMap
from handrail.roads.scene import ROUTE_SPACING, Route, Scene
from handrail.roads.town import in_traffic, time_allowed
from handrail.roads.waypoints import route_of, way_through
from handrail.roads.xml_file import attribute, inside, number, read_xml

MOST_ROUTES, MOST_WAYPOINTS = 2000, 5000
SHORTEST = 5.0
"""m of one route."""
GRACE, CRAWL = 300.0, 0.1
"""Version 2.0 allows this many s, and the time that the route takes at this share of the speed limit."""


def read_routes(path: Path, maps: Path | None, seed: int = 0) -> list[Scene | tuple[str, str]]:
    """A scene for each route, or its name and why it cannot be driven.

    `maps` is the folder with the towns, such as Town01.xodr; without it they are sought beside the file.
    """
    root = read_xml(path)
    if root.tag != "routes":
        raise UserError(f"{path}: the root element is <{root.tag[:40]}>, not <routes>")
    routes = root.findall("route")
    if not 0 < len(routes) <= MOST_ROUTES:
        raise UserError(f"{path}: <routes> must hold from 1 to {MOST_ROUTES} of <route>, not {len(routes)}")
    towns, found = _Towns(maps or path.parent), list[Scene | tuple[str, str]]()
    for place, route in enumerate(routes):
        id = route.get("id", str(place)).strip()
        name, rng = f"{path.stem}/{id}", np.random.default_rng([seed, zlib.crc32(id.encode())])
        try:
            with inside(path), inside(route):
                found.append(_scene(name, route, towns, rng))
        except UserError as error:
            found.append((name, str(error)))
    return found


class _Towns:
    """The maps of one folder, each read once, also if it is broken."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = {path.stem.lower(): path for path in sorted(folder.glob("*.[xX][oO][dD][rR]"))}
        self._read: dict[Path, RoadMap | str] = {}

    def __getitem__(self, town: str) -> RoadMap:
        if (path := self._files.get(town.lower())) is None:
            raise UserError(f"its town is absent: no {town[:40]}.xodr in {self._folder}. Give its folder with --maps")
        if path not in self._read:
            try:
                self._read[path] = replace(read_opendrive(path), name=town)
            except UserError as error:
                self._read[path] = str(error)
        if isinstance(found := self._read[path], str):
            raise UserError(found)
        return found


def _scene(name: str, element: Element, towns: _Towns, rng: np.random.Generator) -> Scene:
    second_version = element.find("waypoints") is not None
    waypoints = _waypoints(element.findall("waypoints/position" if second_version else "waypoint"))
    road_map = towns[attribute(element, "town")]
    route, finish = route_of(road_map, way_through(road_map, waypoints))
    if finish < SHORTEST:
        raise UserError(f"shorter than {SHORTEST:g} m")
    duration = _second_allowance(route, finish) if second_version else time_allowed(finish)
    return replace(in_traffic(name, "carla_route", road_map, route, finish, duration, rng), ignored=_ignored(element))


def _waypoints(elements: list[Element]) -> Array:
    """(n, 3) x, y and heading or NaN. CARLA's frame is left-handed, and its angles are degrees."""
    if not 2 <= len(elements) <= MOST_WAYPOINTS:
        raise UserError(f"needs from 2 to {MOST_WAYPOINTS} waypoints, not {len(elements)}")
    rows = []
    for place, point in enumerate(elements, 1):
        with inside(f"waypoint {place}"):
            rows.append((number(point, "x"), -number(point, "y"), -math.radians(number(point, "yaw", math.nan))))
    return np.array(rows)


def _second_allowance(route: Route, finish: float) -> float:
    limits = route.speed_limits[: int(finish / ROUTE_SPACING)]
    return GRACE + float((ROUTE_SPACING / (CRAWL * limits)).sum())


def _ignored(element: Element) -> tuple[str, ...]:
    notes = []
    if scenarios := element.findall("scenarios/scenario"):
        kinds = sorted({scenario.get("type", "unnamed")[:60] for scenario in scenarios})
        notes.append(f"Scenario triggers are ignored ({len(scenarios)}): {', '.join(kinds[:40])}")
    if weathers := element.findall(".//weather"):
        notes.append(f"Weather is ignored ({len(weathers)})")
    return tuple(notes)
