"""A road's reference line, from its five kinds of geometry. Points are complex numbers, x + iy."""

from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from numpy.polynomial.polynomial import polyder, polyval

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.xml_file import number

LONGEST = 50_000.0
"""m of one road."""
SLACK = 1.0
"""m by which a road may outrun its geometry, through rounding in the program that wrote it."""
TABLE_STEP = 0.1
"""m between the points at which a polynomial's arc length is tabulated."""

Shape = Callable[[Array], tuple[Array, Array]]
"""From rising distances along a geometry to points and headings, in the frame of its start."""


class Geometry(NamedTuple):
    s: float
    length: float
    origin: complex
    heading: float
    shape: Shape


class PlanView:
    def __init__(self, road: Element, length: float) -> None:
        records = road.findall("planView/geometry")
        if not records:
            raise UserError("has no <planView> with a <geometry>")
        if sum(length_of(record) for record in records) > LONGEST + SLACK:
            raise UserError(f"<planView> is longer than the limit of {LONGEST / 1000:g} km")
        self._geometries = sorted(map(_geometry, records), key=lambda geometry: (geometry.s, geometry.length))
        self._starts = np.array([geometry.s for geometry in self._geometries])
        reached = 0.0
        for start, extent in [*((geometry.s, geometry.length) for geometry in self._geometries), (length, 0.0)]:
            if min(start, length) > reached + SLACK:
                raise UserError(f"<planView> has no <geometry> from s = {reached:g} to {min(start, length):g}")
            reached = start + extent

    def __call__(self, s: Array) -> tuple[Array, Array]:
        """Points and headings at rising `s`, which are well under a metre apart."""
        owners = (np.searchsorted(self._starts, s, side="right") - 1).clip(0, None)
        points, headings = np.zeros(len(s), complex), np.zeros(len(s))
        used, firsts, counts = np.unique(owners, return_index=True, return_counts=True)
        for owner, first, count in zip(used, firsts, counts, strict=True):
            geometry, rows = self._geometries[owner], slice(first, first + count)
            local, turn = geometry.shape(s[rows] - geometry.s)
            points[rows] = geometry.origin + local * np.exp(1j * geometry.heading)
            headings[rows] = geometry.heading + turn
        return points, headings


def length_of(element: Element) -> float:
    if not 0 <= (length := number(element, "length")) <= LONGEST:
        raise UserError(f"<{element.tag}> length: {length:g} m is not between 0 and the limit of {LONGEST / 1000:g} km")
    return length


def _geometry(record: Element) -> Geometry:
    length, s = length_of(record), number(record, "s")
    kind = next((child for child in record if child.tag in _SHAPES), None)
    if kind is None:
        raise UserError(f"<geometry> at s = {s:g} holds none of: {', '.join(_SHAPES)}")
    origin = complex(number(record, "x"), number(record, "y"))
    return Geometry(s, length, origin, number(record, "hdg"), _SHAPES[kind.tag](kind, max(length, 1e-6)))


def _arc(curvature: float) -> Shape:
    def shape(along: Array) -> tuple[Array, Array]:
        turn = curvature * along
        return along * np.sinc(turn / (2 * np.pi)) * np.exp(0.5j * turn), turn

    return shape


def _spiral(record: Element, length: float) -> Shape:
    first, last = number(record, "curvStart"), number(record, "curvEnd")

    def turn(along: Array) -> Array:
        return along * (first + 0.5 * (last - first) * along.clip(0.0, length) / length)

    def shape(along: Array) -> tuple[Array, Array]:
        # Simpson's rule from the spiral's start, since numpy has no Fresnel integrals.
        stations = np.concatenate([np.arange(0.0, along[0], 0.5), along])
        before = np.concatenate([[0.0], stations[:-1]])
        start, middle, end = (np.exp(1j * turn(at)) for at in (before, (before + stations) / 2, stations))
        return ((stations - before) * (start + 4 * middle + end) / 6).cumsum()[-len(along) :], turn(along)

    return shape


def _polynomial(coefficients: Array, end: float, length: float, stretch: bool) -> Shape:
    """The curve u(p) + iv(p) for p up to `end`. With `stretch`, the whole of it counts as `length` m."""
    table = np.linspace(0.0, end, int(length / TABLE_STEP) + 17)
    distances = np.concatenate([[0.0], abs(np.diff(polyval(table, coefficients))).cumsum()])
    if stretch and distances[-1] > 2 * length + SLACK:
        raise UserError(f"<paramPoly3> is {distances[-1]:g} m long, but its <geometry> says {length:g}. Check pRange")
    scale = distances[-1] / length if stretch else 1.0

    def shape(along: Array) -> tuple[Array, Array]:
        # A curve whose speed is zero at an end still has a heading just inside it.
        p = np.interp(along * scale, distances, table)
        return polyval(p, coefficients), np.angle(polyval(p.clip(1e-6 * end, (1 - 1e-6) * end), polyder(coefficients)))

    return shape


def _poly3(record: Element, length: float) -> Shape:
    coefficients = np.array([0, 1, 0, 0]) + 1j * np.array([number(record, name) for name in "abcd"])
    return _polynomial(coefficients, length, length, stretch=False)


def _param_poly3(record: Element, length: float) -> Shape:
    ends = {"normalized": 1.0, "arcLength": length}
    if (scale := record.get("pRange", "normalized")) not in ends:
        raise UserError(f"<paramPoly3> pRange: {scale[:20]!r} is unknown. Valid: {', '.join(ends)}")
    coefficients = np.array([complex(number(record, f"{name}U"), number(record, f"{name}V")) for name in "abcd"])
    return _polynomial(coefficients, ends[scale], length, stretch=True)


_SHAPES: dict[str, Callable[[Element, float], Shape]] = {
    "line": lambda record, length: _arc(0.0),
    "arc": lambda record, length: _arc(number(record, "curvature")),
    "spiral": _spiral,
    "poly3": _poly3,
    "paramPoly3": _param_poly3,
}
