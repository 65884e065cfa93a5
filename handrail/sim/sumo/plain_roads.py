"""An OpenDRIVE file cut down to its roads, and spelled so that netconvert finds the lanes that our reader does."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from handrail.roads.opendrive.elements import whole
from handrail.roads.opendrive.road import USES, keeps_left
from handrail.roads.xml_file import read_xml

DROPPED = {
    ".": ("controller",),
    "header": ("geoReference", "offset"),
    "road": ("signals", "objects", "type"),
    ".//lane": ("speed",),
}
"""The rules, which come from our map, and what would move the net away from it."""
ENDS = {"predecessor": "start", "successor": "end"}


def plain_roads(path: Path) -> Element:
    """Each lane's type is driving, restricted or none."""
    root = read_xml(path)
    for pattern, tags in DROPPED.items():
        for parent in root.findall(pattern):
            parent[:] = [child for child in parent if child.tag not in tags]
    if is_left_handed(root):
        _swap_sides(root)
    for side in (*root.iterfind(".//laneSection/left"), *root.iterfind(".//laneSection/right")):
        _retype(side)
    _answer_links(root)
    return root


def is_left_handed(root: Element) -> bool:
    return all(map(keeps_left, root.iterfind("road")))


def _swap_sides(root: Element) -> None:
    """With --lefthand, netconvert lays a road's right lanes on its left."""
    for side in (*root.findall(".//laneSection/left"), *root.findall(".//laneSection/right")):
        side.tag = "right" if side.tag == "left" else "left"
    for pattern, names in {".//lane": ["id"], ".//lane/link/*": ["id"], ".//laneLink": ["from", "to"]}.items():
        for element in root.iterfind(pattern):
            element.attrib |= {name: str(-whole(element, name)) for name in names if name in element.attrib}


def _retype(side: Element) -> None:
    """netconvert closes the gap that a dropped lane leaves, so a median stays, as a lane that nobody may use."""
    other = "none"
    for lane in sorted(side.iterfind("lane"), key=lambda lane: -abs(whole(lane, "id"))):
        driven = USES.get(lane.get("type", "").strip().lower()) == "driving"
        lane.set("type", "driving" if driven else other)
        other = "restricted" if driven else other
    side[:] = sorted(side.iterfind("lane"), key=lambda lane: -whole(lane, "id"))


def _answer_links(root: Element) -> None:
    """Where one road alone leads to another, that one must say so too. In Town03's roundabout it names a junction."""
    roads = {road.get("id"): road for road in root.iterfind("road") if road.get("junction", "-1").strip() == "-1"}
    callers: dict[tuple[str | None, str | None], list[tuple[str, str]]] = {}
    for road in root.iterfind("road"):
        for link in road.iterfind("link/*[@elementType='road']"):
            if link.tag in ENDS:
                key = link.get("elementId"), link.get("contactPoint")
                callers.setdefault(key, []).append((road.get("id", ""), ENDS[link.tag]))
    for id, road in roads.items():
        for tag, end in ENDS.items():
            match callers.get((id, end)):
                case [(caller, contact)] if caller in roads:
                    if (links := road.find("link")) is None:
                        road.insert(0, links := Element("link"))
                    links[:] = [link for link in links if link.tag != tag]
                    SubElement(links, tag, elementType="road", elementId=caller, contactPoint=contact)
