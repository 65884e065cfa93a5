"""Which lane leads into which. The file joins lanes' ends, whichever way the traffic runs."""

from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

from handrail.roads.opendrive.elements import Notes, whole
from handrail.roads.opendrive.pieces import Piece
from handrail.roads.opendrive.road import Road
from handrail.roads.xml_file import attribute

WIDEST_GAP = 3.0
"""m between two linked centres. A lane that tapers away ends half a width from the one that it joins."""
LINKS = {"predecessor": False, "successor": True}
"""Whether each kind of link is at the end of its road or section, and not at the start."""

Pieces = dict[str, dict[tuple[int, int], list[Piece]]]
"""By road, then by section and lane id."""


class End(NamedTuple):
    road: str
    section: int
    lane: int
    at_end: bool


def link(roads: dict[str, Road], junctions: list[Element], pieces: Pieces, notes: Notes) -> None:
    joints = [joint for road in roads.values() for joint in _along(road, roads, notes)]
    joints += [joint for junction in junctions for joint in _through(junction, roads, notes)]
    for joint in joints:
        one, other = (pieces[end.road].get((end.section, end.lane)) for end in joint)
        if not one or not other or not one[0].strip.use == other[0].strip.use == "driving":
            continue
        leaves = one[0].strip.forward == joint[0].at_end
        if leaves == (other[0].strip.forward == joint[1].at_end):
            notes["Links between lanes that run against each other are ignored"] += 1
            continue
        before, after = (one[-1], other[0]) if leaves else (other[-1], one[0])
        if abs(before.centre[-1] - after.centre[0]) > WIDEST_GAP:
            notes[f"Links between lanes over {WIDEST_GAP:g} m apart are ignored"] += 1
        else:
            before.lead_to(after)


def bypass(piece: Piece) -> None:
    """Take a piece out of the graph. If it has no length, whatever led into it leads on to its successors."""
    before, after = ([p for p in linked if p is not piece] for linked in (piece.predecessors, piece.successors))
    for earlier in before:
        earlier.successors.remove(piece)
    for later in after:
        later.predecessors.remove(piece)
        for earlier in before if piece.length < WIDEST_GAP else ():
            earlier.lead_to(later)


def _end(road: Road, lane: int, at_end: bool) -> End:
    return End(road.id, len(road.sections) - 1 if at_end else 0, lane, at_end)


def _along(road: Road, roads: dict[str, Road], notes: Notes) -> Iterator[tuple[End, End]]:
    for tag, at_end in LINKS.items():
        target, other = road.element.find(f"link/{tag}"), None
        if target is not None and target.get("elementType", "road") == "road":
            other = roads.get(attribute(target, "elementId"))
            notes["Links to absent roads are ignored"] += other is None
        for index, section in enumerate(road.sections):
            beyond = index + (1 if at_end else -1)
            for strip in section.strips.values():
                for lane in strip.successors if at_end else strip.predecessors:
                    here = End(road.id, index, strip.id, at_end)
                    if 0 <= beyond < len(road.sections):
                        yield here, End(road.id, beyond, lane, not at_end)
                    elif other and target is not None:
                        yield here, _end(other, lane, target.get("contactPoint", "start" if at_end else "end") == "end")


def _through(junction: Element, roads: dict[str, Road], notes: Notes) -> Iterator[tuple[End, End]]:
    for connection in junction.iterfind("connection"):
        incoming = roads.get(connection.get("incomingRoad", "").strip())
        connecting = roads.get(connection.get("connectingRoad", connection.get("linkedRoad", "")).strip())
        if not incoming or not connecting:
            notes["Junctions' connections to absent roads are ignored"] += 1
            continue
        for lanes in connection.iterfind("laneLink"):
            lane, onward = whole(lanes, "from"), _end(connecting, whole(lanes, "to"), _at_end(connection))
            # The file does not say which end of the incoming road is meant, and both may touch this junction.
            ends = [_end(incoming, lane, at_end) for at_end in (False, True)]
            yield min(ends, key=lambda end: _gap(roads, end, onward)), onward


def _at_end(connection: Element) -> bool:
    return connection.get("contactPoint", "").strip() == "end"


def _gap(roads: dict[str, Road], *ends: End) -> float:
    points = []
    for end in ends:
        if (strip := roads[end.road].sections[end.section].strips.get(end.lane)) is None:
            return float("inf")
        points.append((strip.inner[-end.at_end] + strip.outer[-end.at_end]) / 2)
    return abs(points[0] - points[1])
