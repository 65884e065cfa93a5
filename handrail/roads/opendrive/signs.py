"""A road's <signal> and <signalReference> elements: what each means, and which lanes it speaks to."""

import math
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

from handrail.roads.opendrive.elements import Notes, speed, whole
from handrail.roads.opendrive.road import Road, Strip
from handrail.roads.xml_file import attribute, number

Meaning = Literal["light", "stop", "give_way", "holding_line", "speed"]

# OpenDRIVE's own catalogue, which takes its signs' numbers from Germany's, and the United States' MUTCD.
MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys(("1000001", "1000008", "1000009", "1000010", "1000011", "1000012", "1000020"), "light"),
    "205": "give_way",
    "206": "stop",
    "274": "speed",
    "294": "holding_line",
    "R1-1": "stop",
    "R1-2": "give_way",
    "R2-1": "speed",
}


class Sign(NamedTuple):
    id: str
    meaning: Meaning
    s: float
    orientation: str
    lanes: tuple[tuple[int, int], ...] = ()
    """Ranges of lane ids, if it names any."""
    limit: float = math.nan
    across: float | None = None
    """For paint on the road, the m left of the reference line. It speaks to the lane that it lies in."""

    def speaks_to(self, strip: Strip, row: int) -> bool:
        if self.across is not None:
            return abs(strip.across[row] - self.across) <= abs(strip.outer[row] - strip.inner[row]) / 2
        faces = self.orientation != ("-" if strip.forward else "+")
        if not self.lanes:
            return faces
        # RoadRunner, which made CARLA's towns, writes the orientation backwards but names the lanes.
        one_way = all(low >= 0 for low, _ in self.lanes) or all(high <= 0 for _, high in self.lanes)
        return (one_way or faces) and any(low <= strip.id <= high for low, high in self.lanes)


def catalogue(root: Element) -> dict[str, Element]:
    """The signals that a reference may name."""
    return {signal.get("id", "").strip(): signal for signal in root.iterfind("road/signals/signal")}


def read_signs(road: Road, signals: dict[str, Element], referred: set[str], notes: Notes) -> list[Sign]:
    """`referred` holds the ids that some <signalReference> names."""
    signs = []
    for place in (*road.element.iterfind("signals/signal"), *road.element.iterfind("signals/signalReference")):
        id = attribute(place, "id")
        if (signal := place if place.tag == "signal" else signals.get(id)) is None:
            notes["References to absent signals are ignored"] += 1
            continue
        kind = signal.get("type", "").strip()
        if (meaning := MEANINGS.get(kind)) is None:
            notes[f"Signals of type {kind[:20]!r} are ignored"] += place is signal
            continue
        ranges = [sorted((whole(lanes, "fromLane"), whole(lanes, "toLane"))) for lanes in place.iterfind("validity")]
        lanes = tuple((low, high) for low, high in ranges if low or high)
        if ranges and not lanes and id in referred:
            continue  # A post that is valid for the centre line alone; its references say where it holds.
        limit = speed(signal, "value", "mph" if kind == "R2-1" else "km/h") if meaning == "speed" else math.nan
        signs.append(Sign(id, meaning, number(place, "s"), place.get("orientation", "").strip(), lanes, limit))
    for thing in road.element.iterfind("objects/*"):
        # CARLA takes this paint for a stop sign, and its leaderboard scores it.
        if "Stencil_STOP" in (name := thing.get("name", "")):
            signs.append(Sign(thing.get("id", ""), "stop", number(thing, "s"), "", across=number(thing, "t")))
        elif name.lower().startswith("speed_"):
            notes["Objects named Speed_N are ignored; the limit is the road's"] += 1
        else:
            notes["Objects, such as barriers, crosswalks and parking spaces, are ignored"] += 1
    return signs
