"""Our map's speed limits, for the lanes of SUMO's net."""

from functools import lru_cache

import numpy as np

from handrail.sim.sumo.matching import NOWHERE, LaneIndex, poses_on, stations
from handrail.sim.sumo.net import Net, shape_of


@lru_cache(maxsize=16)
def speed_limits(net: Net) -> dict[str, float]:
    """m/s by lane: the limit that holds on most of it, or the speed at which netconvert lets cars take that turn."""
    ours = [lane for lane in net.road_map.lanes if lane.use == "driving"]
    index, posted = LaneIndex([lane.centre for lane in ours]), np.array([lane.speed_limit for lane in ours])
    limits = {}
    for lane in (lane for edge in net.graph.getEdges() for lane in edge.getLanes()):
        shape = shape_of(lane)
        under = index.under(poses_on(shape, stations(shape)))
        known = np.sort(posted[under[under != NOWHERE]])
        limit = known[(len(known) - 1) // 2] if len(known) else np.median(posted)
        limits[lane.getID()] = min(float(limit), lane.getSpeed())
    return limits
