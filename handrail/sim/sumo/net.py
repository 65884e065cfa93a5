"""A net that netconvert wrote, and where our map's places lie in it."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.geometry import direction, distances_along, project
from handrail.roads.road_map import RoadMap, StopLine
from handrail.sim.sumo.matching import NOWHERE, LaneIndex, poses_on, stations
from handrail.sim.sumo.package import package

CARS = "passenger"
BEFORE_LINE = 2.0
"""m. A stop line's lane is sought this far before it, since the line itself may be where the next lane starts."""
LONGEST_GAP = 100.0
"""m of a way for which the net may have other lanes than our map."""


class Place(NamedTuple):
    lane: Any
    """sumolib's."""
    position: float
    """m along it as SUMO counts them, which gives all the lanes of an edge one length."""


class Net:
    def __init__(self, path: Path, road_map: RoadMap) -> None:
        self.path, self.road_map = path, road_map
        self.graph = package().sumolib.net.readNet(str(path), withInternal=True)
        self.lanes = [lane for edge in self.graph.getEdges(False) for lane in edge.getLanes() if lane.allows(CARS)]
        """Those outside junctions."""
        if not self.lanes:
            raise UserError(f"{road_map.name}: SUMO's netconvert found no lane for cars")
        self.index = LaneIndex([shape_of(lane) for lane in self.lanes])

    def place(self, pose: Array, ahead: float = 0.0) -> Place | None:
        """On the lane under `pose`, `ahead` m further on or at its end."""
        if (found := self.index.under(pose[None])[0]) == NOWHERE:
            return None
        lane, shape = self.lanes[found], shape_of(self.lanes[found])
        along = project(shape, pose[:2] + ahead * direction(pose[2]))[0]
        return Place(lane, float(along / distances_along(shape)[-1]) * lane.getLength())

    def stop_lines(self) -> list[tuple[StopLine, Place]]:
        found = []
        for line in self.road_map.stop_lines:
            before = max(line.distance - BEFORE_LINE, 0.0)
            pose = poses_on(self.road_map.lanes[line.lane].centre, np.array([before]))[0]
            if place := self.place(pose, line.distance - before):
                found.append((line, place))
        return found

    def way(self, poses: Array) -> list[tuple[Any, int]]:
        """The edges under `poses` (n, 3), each linked to the next, and the row from which each is driven."""
        lanes = self.index.under(poses)
        rows = np.flatnonzero(lanes != NOWHERE).tolist()
        way: list[tuple[Any, int]] = []
        for edge, run in groupby(rows, lambda row: self.lanes[lanes[row]].getEdge()):
            row = next(run)
            if way and edge not in way[-1][0].getAllowedOutgoing(CARS):
                between, _ = self.graph.getShortestPath(way[-1][0], edge, vClass=CARS)
                if between is None or sum(each.getLength() for each in between[1:-1]) > LONGEST_GAP:
                    x, y = poses[row, :2]
                    raise UserError(f"SUMO's net of {self.road_map.name} has no such way to (x={x:.1f}, y={y:.1f})")
                way += [(each, row) for each in between[1:-1]]
            way.append((edge, row))
        return way

    def poses_along(self, lanes: Sequence[int]) -> Array:
        """(n, 3) on those of our `lanes` that lie outside junctions."""
        lines = [self.road_map.lanes[lane].centre for lane in lanes if not self.road_map.lanes[lane].in_junction]
        return np.concatenate([np.zeros((0, 3)), *(poses_on(line, stations(line)) for line in lines)])


def shape_of(lane: Any) -> Array:
    return np.array(lane.getShape())


def onwards(lane: Any, length: float, rng: np.random.Generator) -> list[str]:
    """The edges of `length` m from `lane` on, turning at random. Only a lane that ends asks for a change of lane."""
    edges = [lane.getEdge().getID()]
    while length > 0:
        choices = _after(lane) or [after for beside in lane.getEdge().getLanes() for after in _after(beside)]
        if not choices:
            break
        lane = choices[rng.integers(len(choices))]
        edges.append(lane.getEdge().getID())
        length -= max(lane.getLength(), 1.0)
    return edges


def _after(lane: Any) -> list[Any]:
    return [after for after in lane.getOutgoingLanes() if lane.allows(CARS) and after.allows(CARS)]
