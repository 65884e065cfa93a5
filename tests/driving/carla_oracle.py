"""Our OpenDRIVE reader beside CARLA's, which crashes the process on a broken road. So ours reads each file first."""

import math
from collections import defaultdict

import carla
import numpy as np

from handrail.roads.geometry import project
from handrail.roads.opendrive import read_opendrive


def both_maps(path):
    return read_opendrive(path), carla.Map(path.stem, path.read_text())


def key_of(waypoint):
    return waypoint.road_id, waypoint.section_id, waypoint.lane_id


def lanes_by_key(road_map):
    lanes = defaultdict(list)
    for lane in road_map.lanes:
        lanes[tuple(map(int, lane.name.split("/")[:3]))].append(lane)
    return dict(lanes)


def centre_error(ours, theirs, spacing=1.0):
    """The most m from one of CARLA's waypoints to the centre of our lane of that name; infinite if we lack it."""
    lanes, points = lanes_by_key(ours), defaultdict(list)
    for point in theirs.generate_waypoints(spacing):
        location, further = (
            point.transform.location,
            theirs.get_waypoint_xodr(point.road_id, point.lane_id, point.s + 0.03),
        )
        if key_of(point) not in lanes:
            if further and further.section_id == point.section_id:  # We leave out sections of a few millimetres.
                return math.inf
        elif math.isfinite(location.x):  # CARLA gives NaN on a spiral whose curvature does not change.
            points[key_of(point)].append((location.x, -location.y))
    return max(
        float(np.min([abs(project(lane.centre, found)[1]) for lane in lanes[key]], 0).max())
        for key, found in points.items()
    )
