"""The values that OpenDRIVE's elements hold: numbers, speeds and piecewise cubics."""

import math
from collections import Counter
from collections.abc import Iterable
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.xml_file import number

SPEED_UNITS = {"m/s": 1.0, "km/h": 1 / 3.6, "mph": 0.44704}


class Notes(Counter[str]):
    """What was ignored or assumed, and how often."""

    def sentences(self) -> tuple[str, ...]:
        return tuple(f"{note} ({count})" for note, count in self.items() if count)


def whole(element: Element, name: str) -> int:
    if not (value := number(element, name)).is_integer():
        raise UserError(f"<{element.tag}> {name}: {value:g} is not a whole number")
    return int(value)


def speed(element: Element, name: str, default_unit: str) -> float:
    """m/s, or NaN where the element sets no limit."""
    if element.get(name, "").strip() in ("", "no limit", "undefined"):
        return math.nan
    unit = element.get("unit", "").strip() or default_unit
    if unit not in SPEED_UNITS:
        raise UserError(f"<{element.tag}> unit: {unit[:20]!r} is unknown. Valid: {', '.join(SPEED_UNITS)}")
    value = number(element, name) * SPEED_UNITS[unit]
    return value if value > 0 else math.nan


class Cubics:
    """A function of the road's s. Each record holds from its start to the next one's; without records it is zero."""

    def __init__(self, records: Iterable[Element], start: str = "s", origin: float = 0.0) -> None:
        rows = [[origin + number(record, start), *(number(record, name) for name in "abcd")] for record in records]
        self._rows = np.array(sorted(rows, key=lambda row: row[0]) or [[0.0] * 5])

    def __call__(self, s: Array, before: float = 0.0) -> Array:
        """Where `s` lies ahead of the first record, the value is `before`."""
        record = np.searchsorted(self._rows[:, 0], s + 1e-6) - 1
        start, a, b, c, d = self._rows[record].T
        run = s - start
        return np.where(record < 0, before, a + run * (b + run * (c + run * d)))

    @property
    def first(self) -> float:
        return float(self._rows[0, 1])
