"""Traffic signs: speed limits, and who gives way."""

import math
from collections import deque
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

from handrail.formats.errors import UserError
from handrail.roads.commonroad.elements import Notes, referred, words
from handrail.roads.road_map import Lane, Rule
from handrail.roads.xml_file import child, child_number, inside

# Germany (whose signs most other countries' files borrow), the USA, Spain, Russia, Argentina, Belgium, France, Greece
# and Croatia, as the format's own library numbers them.
SPEED_SIGNS = {"274", "274.1", "R2-1", "r301", "3.24", "R15", "C43", "B14", "\N{GREEK CAPITAL LETTER RHO}-32", "B31"}
RULE_SIGNS = dict.fromkeys(("206", "R1-1", "R1-3", "r2"), Rule.STOP) | dict.fromkeys(
    ("205", "R1-2", "r1"), Rule.GIVE_WAY
)
PRIORITY_SIGNS = {"301", "306"}
FAST_ROADS = {"highway", "interstate"}
TOWN_LIMIT, FAST_LIMIT, HIGHEST_LIMIT = 50, 120, 360
"""km/h"""


class Sign(NamedTuple):
    speed_limit: float | None
    rule: Rule | None
    has_priority: bool


def read_sign(element: Element, notes: Notes) -> Sign:
    limits, rule, has_priority = [], None, False
    with inside(element):
        for part in element.iterfind("trafficSignElement"):
            code = (child(part, "trafficSignID").text or "").strip()
            if code in SPEED_SIGNS:
                limits.append(_speed(part, "additionalValue"))
            elif code in RULE_SIGNS:
                rule = RULE_SIGNS[code]
            elif code in PRIORITY_SIGNS:
                has_priority = True
            else:
                notes.add("Kinds of traffic sign that are ignored", code)
    return Sign(min(limits, default=None), rule, has_priority)


def signs_on(lanelet: Element, signs: dict[str, Sign], notes: Notes) -> list[Sign]:
    """Its own, its stop line's, and version 2018b's <speedLimit>."""
    with inside(lanelet):
        found = referred(lanelet, ".//trafficSignRef", signs, notes)
        if (text := lanelet.findtext("speedLimit")) is not None and text.strip().lower() != "inf":
            found.append(Sign(_speed(lanelet, "speedLimit"), None, False))
    return found


def assumed_limit(root: Element, fastest: float) -> float:
    """m/s for lanes without one. It is never below the `fastest` start, which would be speeding by our own choice."""
    kinds = {*root.get("tags", "").split(), *words(root, "lanelet/laneletType")}
    kinds.update(tag.tag for tag in root.iterfind("scenarioTags/*"))
    usual = FAST_LIMIT if kinds & FAST_ROADS else TOWN_LIMIT
    return min(max(usual, 10 * math.ceil(fastest * 0.36 - 1e-6)), HIGHEST_LIMIT) / 3.6


def with_speed_limits(lanes: list[Lane], signs: list[list[Sign]], assumed: float, notes: Notes) -> list[Lane]:
    """A limit holds until the next sign. Lanes that none has reached take it from the lanes beside or after them."""
    limits = {
        place: min(posted)
        for place, own in enumerate(signs)
        if (posted := [sign.speed_limit for sign in own if sign.speed_limit is not None])
    }
    unsigned = [place for place in range(len(lanes)) if place not in limits]
    onward = [list(lane.successors) for lane in lanes]
    around = [[*lane.successors, lane.left_neighbour, lane.right_neighbour] for lane in lanes]
    for place, lane in enumerate(lanes):
        for successor in lane.successors:
            around[successor].append(place)
    for links in (onward, around):
        queue = deque(limits)
        while queue:
            place = queue.popleft()
            for other in links[place]:
                if other is not None and other not in limits:
                    limits[other] = limits[place]
                    queue.append(other)
    for place in unsigned:
        source = "that of the nearest linked one" if place in limits else f"an assumed {assumed * 3.6:.0f} km/h"
        notes.add(f"Lanelets without a speed limit have {source}", lanes[place].name)
    return [replace(lane, speed_limit=limits.get(place, assumed)) for place, lane in enumerate(lanes)]


def with_priorities(lanes: list[Lane], signs: list[list[Sign]]) -> list[Lane]:
    """A sign holds for its lane, and for the ways on from it through a junction."""
    priorities = {}
    for place, own in enumerate(signs):
        priority = -1 if any(sign.rule is not None for sign in own) else int(any(sign.has_priority for sign in own))
        ahead, seen = [place] if priority else [], {place}
        while ahead:
            priorities[current := ahead.pop()] = priority
            following = {other for other in lanes[current].successors if lanes[other].in_junction} - seen
            ahead.extend(other for other in following if other not in priorities)
            seen |= following
    return [replace(lane, priority=priorities.get(place, lane.priority)) for place, lane in enumerate(lanes)]


def _speed(element: Element, tag: str) -> float:
    speed = child_number(element, tag)
    if speed <= 0:
        raise UserError(f"<{tag}>: a speed limit must be above zero, not {speed:g} m/s")
    return speed
