"""Where one road passes over another. The scene model is flat, so there the two seem to cross."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.opendrive.road import Section

HEADROOM, CELL, MARGIN = 3.0, 3.0, 8.0
"""m. Lanes in one square `CELL` whose heights differ by over `HEADROOM` are stacked, and so for `MARGIN` each way."""


def stacked_rows(sections: list[Section]) -> list[Array]:
    """For each section, whether each of its samples lies over or under another road."""
    firsts = np.cumsum([0, *(len(section.s) for section in sections)])
    lanes = [
        (np.arange(first, first + len(section.s)), (strip.inner + strip.outer) / 2, section.heights)
        for first, section in zip(firsts, sections, strict=False)
        for strip in section.strips.values()
        if strip.use == "driving"
    ]
    stacked = np.zeros(firsts[-1], bool)
    if lanes:
        rows, points, heights = (np.concatenate(column) for column in zip(*lanes, strict=True))
        # Four grids, half a cell apart, so that no pair of near points is split in all of them.
        for shift in (0, 0.5, 0.5j, 0.5 + 0.5j) if np.ptp(heights) > HEADROOM else ():
            scaled = points / CELL + shift
            cells, cell = np.unique(np.floor(scaled.real) + 1j * np.floor(scaled.imag), return_inverse=True)
            low, high = np.full(len(cells), np.inf), np.full(len(cells), -np.inf)
            np.minimum.at(low, cell, heights)
            np.maximum.at(high, cell, heights)
            stacked[rows[(high - low)[cell] > HEADROOM]] = True
    parts = zip(sections, np.split(stacked, firsts[1:-1]), strict=True)
    return [_near(section.s, section.s[found]) for section, found in parts]


def _near(s: Array, marks: Array) -> Array:
    return np.searchsorted(marks, s + MARGIN) > np.searchsorted(marks, s - MARGIN)
