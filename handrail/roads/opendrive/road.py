"""One <road>, as lane sections whose borders are sampled side by side. Points are complex numbers, x + iy."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.opendrive.elements import Cubics, Notes, speed, whole
from handrail.roads.opendrive.plan_view import SLACK, PlanView, length_of
from handrail.roads.xml_file import attribute, number

STEP, WIDEST_STEP, TOLERANCE = 0.2, 2.0, 0.005
"""m. Borders are computed every `STEP`, and thinned to at most `WIDEST_STEP` while they stay within `TOLERANCE`."""
MOST_LANES, WIDEST = 32, 500.0
"""On one side of a section, and the m that a border may lie from the reference line."""
SIDES = {"left": 1, "right": -1}

Use = Literal["driving", "shoulder"]
_DRIVING = ("driving", "entry", "exit", "onramp", "offramp", "connectingramp", "mwyentry", "mwyexit", "sliplane")
_SHOULDER = ("shoulder", "parking", "stop", "bidirectional", "bus", "taxi", "hov")
USES: dict[str, Use] = {**dict.fromkeys(_DRIVING, "driving"), **dict.fromkeys(_SHOULDER, "shoulder")}


@dataclass(frozen=True, kw_only=True)
class _Record:
    """A <lane>, with its distances counted from the start of the road."""

    id: int
    type: str
    profile: Cubics
    is_border: bool
    """Whether `profile` is the place of its outer border, and not its width."""
    predecessors: tuple[int, ...]
    successors: tuple[int, ...]
    speeds: tuple[tuple[float, float], ...]


class Strip(NamedTuple):
    """A lane of one section that a car may be on."""

    id: int
    use: Use
    forward: bool
    """Whether traffic runs towards greater s."""
    inner: Array
    outer: Array
    across: Array
    """m from the reference line to its centre, positive to the left."""
    predecessors: tuple[int, ...]
    """Lane ids at the section's start, whichever way the traffic runs."""
    successors: tuple[int, ...]
    speeds: tuple[tuple[float, float], ...]
    """(s, m/s) of its own limits."""


class Section(NamedTuple):
    s: Array
    heights: Array
    strips: dict[int, Strip]


class Road(NamedTuple):
    id: str
    junction: str | None
    length: float
    sections: list[Section]
    element: Element


def keeps_left(road: Element) -> bool:
    return road.get("rule", "").strip().upper() == "LHT"


def read_road(element: Element, notes: Notes) -> Road:
    length = length_of(element)
    plan_view, left_hand = PlanView(element, length), keeps_left(element)
    offset = Cubics(element.findall("lanes/laneOffset"))
    elevation = Cubics(element.findall("elevationProfile/elevation"))
    found = sorted(element.findall("lanes/laneSection"), key=lambda section: number(section, "s"))
    if not found:
        raise UserError("has no <lanes> with a <laneSection>")
    starts = [number(section, "s") for section in found]
    if starts[0] < -SLACK or starts[-1] > length + SLACK:
        raise UserError(f"a <laneSection> starts off the road, which is {length:g} m long")

    sections, bounds = [], np.clip([*starts, length], 0.0, length)
    for sides, start, end in zip(_records(found, starts), bounds, bounds[1:], strict=False):
        # The last sample stays short of the end, where the next section's records begin.
        s = np.linspace(start, max(start, end - 1e-5), int((end - start) / STEP) + 2)
        line, headings = plan_view(s)
        normal, strips = 1j * np.exp(1j * headings), {}
        for records in sides.values():
            for record, inner, outer in _borders(records, s, offset(s)):
                if (use := USES.get(record.type.lower())) is None:
                    notes[f"Lanes of type {record.type[:20]} are not drivable"] += 1
                    continue
                notes["Two-way lanes count as shoulders"] += record.type == "bidirectional"
                forward, sampled = (record.id < 0) != left_hand, (line + inner * normal, line + outer * normal)
                links = record.predecessors, record.successors
                strips[record.id] = Strip(record.id, use, forward, *sampled, (inner + outer) / 2, *links, record.speeds)
        sections.append(_thinned(Section(s, elevation(s), strips)))
    junction = element.get("junction", "").strip()
    return Road(attribute(element, "id"), None if junction in ("", "-1") else junction, length, sections, element)


def _records(sections: list[Element], starts: list[float]) -> list[dict[int, list[_Record]]]:
    """Each section's lanes on each side, from the centre outwards."""
    result: list[dict[int, list[_Record]]] = []
    for section, start in zip(sections, starts, strict=True):
        sides = {}
        for name, sign in SIDES.items():
            records = sorted((_record(lane, start) for lane in section.findall(f"{name}/lane")), key=_outwards)
            if len(records) > MOST_LANES:
                raise UserError(f"<laneSection> at s = {start:g} has over {MOST_LANES} lanes on its {name}")
            if len({record.id for record in records if record.id * sign > 0}) < len(records):
                wanted = "positive" if sign > 0 else "negative"
                raise UserError(f"<laneSection> at s = {start:g}: the ids in <{name}> must be {wanted} and distinct")
            if not records and result and section.get("singleSide") == "true":
                carried = result[-1][sign]
                records = [replace(record, predecessors=(record.id,)) for record in carried]
                result[-1][sign] = [replace(record, successors=(record.id,)) for record in carried]
            sides[sign] = records
        result.append(sides)
    return result


def _outwards(record: _Record) -> int:
    return abs(record.id)


def _record(lane: Element, start: float) -> _Record:
    widths, borders = lane.findall("width"), lane.findall("border")
    if not widths and not borders:
        raise UserError(f"<lane> {whole(lane, 'id')} at s = {start:g} has no <width> or <border>")
    speeds = [(start + number(limit, "sOffset", 0.0), speed(limit, "max", "m/s")) for limit in lane.findall("speed")]
    return _Record(
        id=whole(lane, "id"),
        type=lane.get("type", "none").strip(),
        profile=Cubics(widths or borders, "sOffset", start),
        is_border=not widths,
        predecessors=tuple(whole(link, "id") for link in lane.findall("link/predecessor")),
        successors=tuple(whole(link, "id") for link in lane.findall("link/successor")),
        speeds=tuple(sorted(speeds)),
    )


def _borders(records: list[_Record], s: Array, centre: Array) -> list[tuple[_Record, Array, Array]]:
    """Each lane with the m from the reference line to its inner and its outer border."""
    result, inner = [], centre
    for record in records:
        sign, profile = np.sign(record.id), record.profile(s, before=record.profile.first)
        width = sign * (profile - inner) if record.is_border else profile
        outer = inner + sign * width.clip(0.0, None)
        if max(abs(inner).max(), abs(outer).max()) > WIDEST:
            raise UserError(f"<lane> {record.id} at s = {s[0]:g} lies over {WIDEST:g} m from the reference line")
        result.append((record, inner, outer))
        inner = outer
    return result


def _thinned(section: Section) -> Section:
    """Without the samples that a straight line between their neighbours would give nearly as well."""
    if len(section.s) < 3 or not section.strips:
        return section
    borders = np.array([border for strip in section.strips.values() for border in (strip.inner, strip.outer)])
    if abs(np.diff(borders)).max() > WIDEST:
        jump = section.s[abs(np.diff(borders)).max(0).argmax()]
        raise UserError(f"<planView> jumps by over {WIDEST:g} m at s = {jump:g}")
    # A chord over n steps misses the curve by n² / 8 second differences.
    density = np.sqrt(abs(np.diff(borders, 2)).max(0) / (8 * TOLERANCE)).clip(STEP / WIDEST_STEP, 1.0)
    keep = np.concatenate([[True], np.diff(np.floor(density.cumsum() + 1e-9), prepend=0.0) > 0, [True]])
    strips = {
        id: strip._replace(inner=strip.inner[keep], outer=strip.outer[keep], across=strip.across[keep])
        for id, strip in section.strips.items()
    }
    return Section(section.s[keep], section.heights[keep], strips)
