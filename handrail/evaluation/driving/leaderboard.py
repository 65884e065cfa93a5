"""The driving score of CARLA's leaderboard: the share of the route that was driven, times a penalty."""

import math
from collections.abc import Sequence

from handrail.evaluation.driving import nuplan
from handrail.evaluation.driving.verdict import Ending, Event, Verdict

VERSIONS = ("2.0", "2.1")
PRICES = {
    "collisions_pedestrian": (0.50, 1.00),
    "collisions_vehicle": (0.60, 0.70),
    "collisions_layout": (0.65, 0.60),
    "red_light": (0.70, 0.40),
    "stop_infraction": (0.80, 0.25),
    "min_speed_infractions": (0.70, 0.40),
}
"""Each kind's factor in 2.0 and its cost in 2.1. Slow driving pays them in full at a standstill."""


def penalty(infractions: Sequence[Event], version: str) -> float:
    """0 to 1, where 1 is a clean drive."""
    inside = math.prod(1 - event.amount / 100 for event in infractions if event.kind == "outside_route_lanes")
    priced = [(*PRICES[event.kind], 1 - event.amount / 100) for event in infractions if event.kind in PRICES]
    if version == "2.0":
        return inside * math.prod(1 - (1 - factor) * share for factor, _, share in priced)
    return inside / (1 + sum(cost * share for _, cost, share in priced))


def completion(verdict: Verdict, reference: float) -> float:
    """0 to 1. A recording may be over before anybody could finish, so there `base`'s m are the whole route."""
    if verdict.void:
        return 0.0
    if verdict.ending == Ending.FINISHED:
        return 1.0
    if verdict.ending == Ending.RECORDING_OVER:
        return nuplan.progress(verdict, reference)
    return verdict.furthest / verdict.way
