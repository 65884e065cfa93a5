"""The server's own map. A town of the same name differs between releases of CARLA, most of all in its signals."""

import tempfile
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.files import MEGABYTE
from handrail.roads.geometry import distances_along
from handrail.roads.opendrive import opendrive_map
from handrail.roads.road_map import RoadMap
from handrail.roads.scene import Route
from handrail.roads.waypoints import route_of, way_through
from handrail.roads.xml_file import inside, read_xml

SIZE_LIMIT = 512 * MEGABYTE
SPACING = 15.0
"""m between the points of a plan that are kept."""


def route_in(carla_map: Any, plan: Array) -> tuple[RoadMap, Route, float]:
    """The lanes of a `carla.Map`, the route on them through (n, 3) x, y and heading, and the m to its finish."""
    road_map = _road_map(carla_map.name.rsplit("/", 1)[-1], carla_map.to_opendrive())
    firsts = np.unique(distances_along(plan[:, :2]) // SPACING, return_index=True)[1]
    return road_map, *route_of(road_map, way_through(road_map, plan[[*firsts, -1]]))


@lru_cache(maxsize=2)
def _road_map(name: str, text: str) -> RoadMap:
    with tempfile.TemporaryDirectory() as folder, inside(f"the server's map {name}"):
        path = Path(folder, "map.xodr")
        path.write_text(text, encoding="utf-8")
        return opendrive_map(read_xml(path, SIZE_LIMIT), name)
