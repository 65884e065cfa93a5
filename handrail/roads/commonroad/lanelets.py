"""Lanelets as lanes: their shape and links, and which of them lie in junctions."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.area import DrivableArea
from handrail.roads.commonroad.elements import Notes, points, referred, words
from handrail.roads.geometry import direction, distances_along, distinct, heading_at, headings_along, points_at
from handrail.roads.road_map import Lane
from handrail.roads.xml_file import child, inside, named_in_errors

FOOTWAYS = {"sidewalk", "crosswalk"}
SHOULDERS = {"shoulder", "border", "parking", "restricted", "restricted_area", "bicycleLane", "busStop"}
LONGEST_CROSSING, CROSSING_SINE = 60.0, 0.5
"""Lanes of up to this many m that cross at more than 30 degrees are a junction. Longer ones may be a bridge."""
APRON, WIDEST_JOINT = 4.0, 5.0
"""m of lane that the ego needs behind its centre, and m between the ends of two lanes that are truly linked."""
SUCCESSOR_LIMIT = 32


def without_footways(lanelets: dict[str, Element], notes: Notes) -> dict[str, Element]:
    footways = {name: None for name, lanelet in lanelets.items() if FOOTWAYS & {*words(lanelet, "laneletType")}}
    if footways:
        notes.add("Lanelets for pedestrians are left out", *footways)
    return {name: lanelet for name, lanelet in lanelets.items() if name not in footways}


def read_lanes(lanelets: dict[str, Element], places: dict[str, int], notes: Notes) -> list[Lane]:
    """In the file's order, and as yet without speed limits."""
    lanes, successors = [], [dict[int, None]() for _ in lanelets]
    for place, (name, lanelet) in enumerate(lanelets.items()):
        with inside(lanelet):
            lanes.append(_lane(name, lanelet, places, notes))
            successors[place].update(dict.fromkeys(referred(lanelet, "successor", places, notes)))
            for predecessor in referred(lanelet, "predecessor", places, notes):
                successors[predecessor][place] = None
    for place, (lane, named) in enumerate(zip(lanes, successors, strict=True)):
        joined = tuple(
            other for other in named if np.hypot(*(lanes[other].centre[0] - lane.centre[-1])) <= WIDEST_JOINT
        )
        if len(joined) < len(named):
            notes.add(f"Successors that begin more than {WIDEST_JOINT:g} m from a lanelet's end are ignored", lane.name)
        if len(joined) > SUCCESSOR_LIMIT:
            raise UserError(
                f"{named_in_errors(lanelets[lane.name])}: more successors than the limit of {SUCCESSOR_LIMIT}"
            )
        lanes[place] = replace(lane, successors=joined)
    return lanes


def with_aprons(lanes: list[Lane], starts: list[tuple[float, float]], notes: Notes) -> list[Lane]:
    """Some problems start on the very rim of the map, where half of the car would be off the road."""
    followers, found = {successor for lane in lanes for successor in lane.successors}, list(lanes)
    for place, lane in enumerate(lanes):
        if place not in followers and starts and np.hypot(*(lane.centre[0] - starts).T).min() < APRON:
            back = APRON * direction(headings_along(lane.centre)[0])
            centre, left, right = (np.vstack([line[0] - back, line]) for line in (lane.centre, lane.left, lane.right))
            found[place] = replace(lane, centre=centre, left=left, right=right)
            notes.add(f"Lanelets that begin under the ego are lengthened backwards by {APRON:g} m", lane.name)
    return found


def with_junctions(lanes: list[Lane], root: Element, places: dict[str, int], notes: Notes) -> list[Lane]:
    """Version 2018b has no <intersection>, and later files often leave it out, so crossing lanes count too."""
    marked = _crossing(lanes)
    for lane in lanes:
        if marked.intersection(lane.successors):
            marked.update(other for other in lane.successors if lanes[other].length <= LONGEST_CROSSING)
    for intersection in root.iterfind("intersection"):
        with inside(intersection):
            for turn in ("Left", "Straight", "Right"):
                for prefix in ("successors", "outgoing"):
                    marked.update(referred(intersection, f"incoming/{prefix}{turn}", places, notes))
    if root.find("intersection/incoming/isLeftOf") is not None:
        notes.add("Priority to the right is ignored: where no sign says otherwise, whoever turns more gives way")
    return [replace(lane, in_junction=True) if place in marked else lane for place, lane in enumerate(lanes)]


def _lane(name: str, lanelet: Element, places: dict[str, int], notes: Notes) -> Lane:
    left, right = points(child(lanelet, "leftBound"), 2), points(child(lanelet, "rightBound"), 2)
    if len(left) != len(right):
        notes.add("Bounds with unequal numbers of points are resampled", name)
        shares = np.union1d(_shares(left), _shares(right))
        left, right = (points_at(bound, shares * distances_along(bound)[-1]) for bound in (left, right))
    kept = distinct((left + right) / 2)
    kept[-1] |= kept.sum() < 2
    neighbours = [
        next(iter(referred(lanelet, f"adjacent{side}[@drivingDir='same']", places, notes)), None)
        for side in ("Left", "Right")
    ]
    kinds = {*words(lanelet, "laneletType")}
    if lanelet.find("userBidirectional") is not None:
        notes.add("Two-way lanelets are driven one way only", name)
    return Lane(
        name=name,
        centre=((left + right) / 2)[kept],
        left=left[kept],
        right=right[kept],
        speed_limit=np.nan,
        use="shoulder" if kinds & SHOULDERS else "driving",
        left_neighbour=neighbours[0],
        right_neighbour=neighbours[1],
        in_junction="intersection" in kinds,
        priority=-1 if "accessRamp" in kinds else 0,
    )


def _shares(bound: Array) -> Array:
    distances = distances_along(bound)
    return np.append(distances[:-1] / max(distances[-1], 1e-9), 1.0)


def _crossing(lanes: list[Lane]) -> set[int]:
    short = [place for place, lane in enumerate(lanes) if lane.length <= LONGEST_CROSSING and lane.use == "driving"]
    area, found = DrivableArea([lanes[place] for place in short]), set()
    for own, place in enumerate(short):
        lane = lanes[place]
        along = np.arange(1.0, lane.length - 1.0, 2.0)
        row, other, heading = area.lanes_at(points_at(lane.centre, along))
        if ((other != own) & (abs(np.sin(heading - heading_at(lane.centre, along)[row])) > CROSSING_SINE)).any():
            found.add(place)
    return found
