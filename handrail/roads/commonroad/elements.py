"""The pieces that all parts of a CommonRoad file share: ids, values, points and shapes."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import NamedTuple, TypeVar
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.geometry import box_corners, direction
from handrail.roads.xml_file import attribute, child, child_number, inside, named_in_errors, number

Named = TypeVar("Named")
NAMES_SHOWN, ANGLES_TRIED = 5, 64


class Box(NamedTuple):
    x: float
    y: float
    heading: float
    length: float
    width: float


class Notes:
    """What was ignored or assumed: one sentence for each kind of thing, followed by the ids that it concerns."""

    def __init__(self) -> None:
        self._names: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, *names: str) -> None:
        self._names.setdefault(sentence, {}).update(dict.fromkeys(name[:40] for name in names))

    def copy(self) -> "Notes":
        return deepcopy(self)

    def sentences(self) -> tuple[str, ...]:
        found = []
        for sentence, names in self._names.items():
            shown = ", ".join(list(names)[:NAMES_SHOWN]) + ", ..." * (len(names) > NAMES_SHOWN)
            found.append(f"{sentence} ({len(names)}): {shown}" if names else sentence)
        return tuple(found)


def by_id(elements: Iterable[Element], limit: int) -> dict[str, Element]:
    found: dict[str, Element] = {}
    for element in elements:
        if found.setdefault(attribute(element, "id"), element) is not element:
            raise UserError(f"{named_in_errors(element)}: this id is given twice")
        if len(found) > limit:
            raise UserError(f"more of <{element.tag}> than the limit of {limit:,}")
    return found


def referred(element: Element, path: str, known: Mapping[str, Named], notes: Notes) -> list[Named]:
    """What the elements at `path` refer to. Maps are often cut from larger ones, so a loose end is no error."""
    found = {}
    for reference in element.iterfind(path):
        if (name := attribute(reference, "ref")) in known:
            found[name] = known[name]
        else:
            notes.add(f"<{reference.tag}> is ignored where it names something absent or left out", name)
    return list(found.values())


def words(element: Element, path: str) -> list[str]:
    return [(found.text or "").strip() for found in element.iterfind(path)]


def interval(element: Element) -> tuple[float, float]:
    """The least and the most of a value that is exact, or an interval."""
    with inside(element):
        if (exact := element.find("exact")) is not None:
            return (value := number(exact)), value
        if element.find("intervalStart") is None:
            raise UserError("needs <exact>, or <intervalStart> and <intervalEnd>")
        return child_number(element, "intervalStart"), child_number(element, "intervalEnd")


def middle(state: Element, tag: str, default: float | None = None) -> float:
    return default if default is not None and state.find(tag) is None else sum(interval(child(state, tag))) / 2


def point(element: Element) -> tuple[float, float]:
    return child_number(element, "x"), child_number(element, "y")


def points(element: Element, least: int) -> Array:
    """(n, 2) of its <point> children."""
    with inside(element):
        found = [point(row) for row in element.iterfind("point")]
        if len(found) < least:
            raise UserError(f"needs at least {least} of <point>, not {len(found)}")
    return np.array(found)


def boxes(element: Element) -> list[Box]:
    """A box round each rectangle, circle and polygon in `element`."""
    found = []
    for shape in element.iter():
        if shape.tag == "polygon":
            found.append(_smallest_box(points(shape, 3)))
        elif shape.tag in ("rectangle", "circle"):
            with inside(shape):
                found.append(_plain_box(shape))
    return found


def box_round(element: Element) -> Box:
    """One box round all the shapes in `element`."""
    found = boxes(element)
    if not found:
        raise UserError(f"<{element.tag}> has no <rectangle>, <circle> or <polygon>")
    if len(found) == 1:
        return found[0]
    rows = np.array(found)
    return _smallest_box(box_corners(rows[:, :3], rows[:, 3:]).reshape(-1, 2))


def position(state: Element) -> tuple[float, float]:
    """A point, or the middle of a region."""
    element = child(state, "position")
    return point(exact) if (exact := element.find("point")) is not None else box_round(element)[:2]


def _plain_box(shape: Element) -> Box:
    x, y = (0.0, 0.0) if (centre := shape.find("center")) is None else point(centre)
    if shape.tag == "circle":
        length = width = 2 * child_number(shape, "radius")
    else:
        length, width = child_number(shape, "length"), child_number(shape, "width")
    if min(length, width) <= 0:
        raise UserError(f"its size must be above zero, not {length:g} by {width:g} m")
    return Box(x - child_number(shape, "originXShift", 0.0), y, child_number(shape, "orientation", 0.0), length, width)


def _smallest_box(corners: Array) -> Box:
    """Of those that lie along one of the outline's longest sides, turned by at most 45 degrees."""
    sides = np.roll(corners, -1, 0) - corners
    sides = sides[np.hypot(*sides.T).argsort()[-ANGLES_TRIED:]]
    found = []
    for heading in (np.arctan2(sides[:, 1], sides[:, 0]) + np.pi / 4) % (np.pi / 2) - np.pi / 4:
        axes = direction(heading + np.array([0.0, np.pi / 2]))
        reach = corners @ axes.T
        (x, y), (length, width) = (reach.min(0) + reach.max(0)) / 2 @ axes, np.ptp(reach, axis=0)
        found.append(Box(float(x), float(y), float(heading), float(length), float(width)))
    return min(found, key=lambda box: box.length * box.width)
