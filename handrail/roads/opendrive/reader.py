"""From the elements of an OpenDRIVE file to a `RoadMap`."""

import math
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.opendrive.control import control, posts_of
from handrail.roads.opendrive.elements import Notes
from handrail.roads.opendrive.levels import stacked_rows
from handrail.roads.opendrive.links import Pieces, bypass, link
from handrail.roads.opendrive.pieces import Piece, cut_road
from handrail.roads.opendrive.plan_view import length_of
from handrail.roads.opendrive.road import Road, read_road
from handrail.roads.opendrive.signs import Sign, catalogue, read_signs
from handrail.roads.road_map import Lane, RoadMap
from handrail.roads.xml_file import inside, number, read_xml

MOST_LANE_METRES = 1e7
"""Of all lanes together, footways included. A few bytes can describe any length, so the file's size is no bound."""
MOST_PARTS = 1000
"""Of lane sections, and of signals, on one road. Each signal is tried against each section."""
DEFAULT_LIMITS = {"motorway": 120, "rural": 80, "lowSpeed": 30}
TOWN_LIMIT = 50
"""km/h, by the road's type, where neither a lane nor any before it has a limit."""
UNREAD = {
    "road/elevationProfile/elevation": "Elevation records are ignored: the map is flat",
    "road/lateralProfile/*": "Banking and crossfall records are ignored",
    "road/lanes/laneSection/*/lane/roadMark": "Road marks are ignored: lanes may be changed across any",
    "road/lanes/laneSection/*/lane/access": "Lanes' access rules are ignored",
    "road/lanes/laneSection/*/lane/material": "Lanes' friction is ignored",
    "road/surface/*": "Surface descriptions are ignored",
    "road/railroad/*": "Railway switches are ignored",
    "header/geoReference": "The geographic reference is ignored",
    "header/offset": "The header's offset is ignored",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class OpenDriveMap(RoadMap):
    """Lanes are named road/section/lane, with a fourth number if one was cut. Lights bear their signal's id."""

    stacked: frozenset[int] = frozenset()
    """The lanes that pass over or under another road."""
    source: Path | None = None
    """The file, for simulators that read it themselves."""


def read_opendrive(path: Path) -> OpenDriveMap:
    root = read_xml(path)
    with inside(path):
        return replace(opendrive_map(root, path.stem), source=path.absolute())


def opendrive_map(root: Element, name: str) -> OpenDriveMap:
    notes = Notes()
    roads, signs = _read_roads(root, notes)
    pieces = _cut(roads, signs)
    link(roads, root.findall("junction"), pieces, notes)
    by_road: dict[str, list[Piece]] = {id: [] for id in roads}
    for piece in (piece for road in pieces.values() for lane in road.values() for piece in lane):
        if piece.sliver:
            bypass(piece)
        else:
            by_road[piece.road.id].append(piece)
    places = {piece: place for place, piece in enumerate(piece for road in by_road.values() for piece in road)}
    if not any(piece.strip.use == "driving" for piece in places):
        raise UserError("no <road> has a <lane> of type driving")

    _fill_limits(list(places), notes)
    stops = [(sign, id) for id in roads for sign in signs[id] if sign.meaning != "speed"]
    lights, stop_lines = control(
        [post for sign, id in stops for post in posts_of(sign, by_road[id])], places, root, notes
    )
    for priority in root.iterfind("junction/priority"):
        for piece in by_road.get(priority.get("low", "").strip(), ()):
            piece.priority = min(piece.priority, -1)
    for pattern, note in UNREAD.items():
        notes[note] += len(root.findall(pattern))
    stacked = frozenset(place for piece, place in places.items() if piece.stacked and piece.strip.use == "driving")
    notes["Lanes that pass over or under another road lie in one plane with it"] += len(stacked)
    lanes = tuple(_lane(piece, places) for piece in places)
    return OpenDriveMap(
        name=name, lanes=lanes, lights=lights, stop_lines=stop_lines, ignored=notes.sentences(), stacked=stacked
    )


def _read_roads(root: Element, notes: Notes) -> tuple[dict[str, Road], dict[str, list[Sign]]]:
    if root.tag != "OpenDRIVE":
        raise UserError(f"the root element is <{root.tag[:40]}>, not <OpenDRIVE>")
    elements, metres = root.findall("road"), 0.0
    if not elements:
        raise UserError("<OpenDRIVE> has no <road>")
    for element in elements:
        with inside(element):
            for pattern in ("lanes/laneSection", "signals/*"):
                if len(element.findall(pattern)) > MOST_PARTS:
                    raise UserError(f"<{pattern.partition('/')[0]}> holds more than the limit of {MOST_PARTS} elements")
            lanes = max((len(section.findall("*/lane")) for section in element.iterfind("lanes/*")), default=0)
            drawn = sum(abs(number(geometry, "length")) for geometry in element.iterfind("planView/geometry"))
            metres += max(length_of(element) * max(lanes, 1), min(drawn, MOST_LANE_METRES / 2))
    if metres > MOST_LANE_METRES:
        raise UserError(f"{metres / 1000:.0f} km of lanes are over the limit of {MOST_LANE_METRES / 1000:.0f} km")

    roads: dict[str, Road] = {}
    signs, signals = {}, catalogue(root)
    referred = {reference.get("id", "").strip() for reference in root.iterfind("road/signals/signalReference")}
    for element in elements:
        with inside(element):
            if (road := read_road(element, notes)).id in roads:
                raise UserError("this id is given twice")
            roads[road.id], signs[road.id] = road, read_signs(road, signals, referred, notes)
    return roads, signs


def _cut(roads: dict[str, Road], signs: dict[str, list[Sign]]) -> Pieces:
    stacked = iter(stacked_rows([section for road in roads.values() for section in road.sections]))
    pieces = {}
    for id, road in roads.items():
        with inside(road.element):
            pieces[id] = cut_road(road, signs[id], list(islice(stacked, len(road.sections))))
    return pieces


def _fill_limits(pieces: list[Piece], notes: Notes) -> None:
    """A lane without a limit keeps that of the lane before it, as a driver would: the nearest and lowest."""
    known = sorted((piece for piece in pieces if piece.limit > 0), key=lambda piece: piece.limit)
    for piece in known:
        for after in piece.successors:
            if math.isnan(after.limit):
                after.limit = piece.limit
                known.append(after)
                notes["Lanes without a speed limit keep that of the lane before"] += 1
    for piece in pieces:
        if math.isnan(piece.limit):
            kind = piece.road.element.find("type")
            limit = DEFAULT_LIMITS.get("" if kind is None else kind.get("type", ""), TOWN_LIMIT)
            piece.limit = limit / 3.6
            notes[f"Lanes without a speed limit get {limit} km/h"] += piece.strip.use == "driving"


def _lane(piece: Piece, places: dict[Piece, int]) -> Lane:
    moving = np.diff(piece.distances, prepend=-1.0) > 1e-6

    def points(line: Array) -> Array:
        return np.stack([line.real, line.imag], -1)[moving]

    return Lane(
        name=piece.name,
        centre=points(piece.centre),
        left=points(piece.left),
        right=points(piece.right),
        speed_limit=piece.limit,
        use=piece.strip.use,
        successors=tuple(places[after] for after in piece.successors if piece.strip.use == "driving"),
        left_neighbour=places[piece.left_neighbour] if piece.left_neighbour else None,
        right_neighbour=places[piece.right_neighbour] if piece.right_neighbour else None,
        in_junction=piece.road.junction is not None,
        priority=piece.priority,
    )
