"""The ego as SUMO's drivers know it: a vehicle on its route, which we put in its place at every step."""

import math
from bisect import bisect_right
from typing import Any

import numpy as np

from handrail.formats.errors import UserError
from handrail.roads.scene import ROUTE_SPACING, Scene
from handrail.sim.sumo.net import Net
from handrail.sim.sumo.package import package

EGO = "ego"
TOLD = 300.0
"""m of its route that SUMO is told. Given a whole one that meets itself, it would take the ego for a lap further on."""
ON_ROUTE, UNCHECKED = 1, 0
"""SUMO's `keepRoute` and speed mode."""


class Guest:
    def __init__(self, net: Net, scene: Scene, length: float, width: float) -> None:
        sumo = package().libsumo
        self._vehicle, self._half_length = sumo.vehicle, length / 2
        way = way_of(net, scene)
        self._edges, self._begins = [edge.getID() for edge, _ in way], [ROUTE_SPACING * row for _, row in way]
        self._told = self._window(scene.start.progress)
        sumo.route.add(EGO, self._edges[slice(*self._told)])
        self._vehicle.add(EGO, EGO)
        self._vehicle.setLength(EGO, length)
        self._vehicle.setWidth(EGO, width)
        self._vehicle.setSpeedFactor(EGO, 1.0)
        self._vehicle.setSpeedMode(EGO, UNCHECKED)

    def put(self, x: float, y: float, heading: float) -> None:
        """Where the centre is to be after the next step. SUMO counts from the nose, in degrees clockwise from north."""
        nose = x + self._half_length * math.cos(heading), y + self._half_length * math.sin(heading)
        self._vehicle.moveToXY(EGO, "", -1, *nose, (90 - math.degrees(heading)) % 360, ON_ROUTE)

    def tell(self, speed: float, progress: float) -> None:
        """How it is now. SUMO would make a speed up from two places on its own lanes."""
        self._vehicle.setPreviousSpeed(EGO, speed)
        first, end = self._window(progress + self._half_length)
        # A new route has to start on the edge that the vehicle is on.
        if end > self._told[1] and self._vehicle.getRoadID(EGO) == self._edges[first]:
            self._told = first, end
            self._vehicle.setRoute(EGO, self._edges[first:end])

    def _window(self, progress: float) -> tuple[int, int]:
        return max(bisect_right(self._begins, progress) - 1, 0), bisect_right(self._begins, progress + TOLD) + 1


def way_of(net: Net, scene: Scene) -> list[tuple[Any, int]]:
    """SUMO's routes begin and end outside junctions, so ours may need a lane before it and one after."""
    route, lanes = scene.route, scene.road_map.lanes
    first, last = int(route.lanes[0]), int(route.lanes[-1])
    for _ in lanes:
        if lanes[first].in_junction:
            first = next((place for place, lane in enumerate(lanes) if first in lane.successors), first)
        elif lanes[last].in_junction and lanes[last].successors:
            last = lanes[last].successors[0]
        else:
            break
    before = net.poses_along([first] if first != route.lanes[0] else [])[-2:]
    after = net.poses_along([last] if last != route.lanes[-1] else [])[:2]
    poses = np.column_stack([route.points, route.headings])
    outside = np.flatnonzero([not lanes[lane].in_junction for lane in route.lanes])
    rows = [0] * len(before) + outside.tolist() + [len(poses)] * len(after)
    if not (way := net.way(np.concatenate([before, poses[outside], after]))):
        raise UserError(f"SUMO's net of {scene.road_map.name} has none of the route's lanes")
    return [(edge, rows[row]) for edge, row in way]
