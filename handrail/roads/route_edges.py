"""How far the road reaches to either side of a route."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.area import SEAM, DrivableArea
from handrail.roads.scene import WIDEST_EDGE

ALIGNED = 0.7
"""The cosine of the angle up to which a lane runs the route's way, about 45 degrees."""


def edges_beside(area: DrivableArea, points: Array, headings: Array, lanes: Array, own: Array) -> tuple[Array, Array]:
    """`Route.edges` and `Route.own_side`. `own` is (n, 2), the same for the route's lane, and the least they are."""
    row, lane, heading, spans = area.across(points, headings, WIDEST_EDGE)
    alignment = np.cos(heading - headings[row])
    # The map has no heights. Outside a junction, a lane that crosses the route passes over or under it.
    level = (abs(alignment) > ALIGNED) | area.in_junction[lane] | area.in_junction[lanes[row]]
    same_way = (alignment > ALIGNED) & ~area.is_shoulder[lane]
    return _reach(row[level], spans[level], own), _reach(row[same_way], spans[same_way], own)


def _reach(rows: Array, spans: Array, own: Array) -> Array:
    """(n, 2) m to the left and right that are covered without a break, by `own` and by each row's `spans`."""
    # Each side of each row gets its own stretch of one number line, so that a single sweep joins all the spans.
    origins = 4 * WIDEST_EDGE * np.arange(own.size)
    shifts = np.concatenate([origins[2 * rows], origins[2 * rows + 1]])
    begins = np.concatenate([origins, shifts + np.concatenate([spans[:, 0], -spans[:, 1]]).clip(0.0)])
    ends = np.concatenate([own.ravel(), spans[:, 1], -spans[:, 0]]).clip(0.0, WIDEST_EDGE)
    ends += np.concatenate([origins, shifts])
    order = begins.argsort()
    begins, covered = begins[order], np.maximum.accumulate(ends[order])
    breaks = covered[np.append(begins[1:] > covered[:-1] + SEAM, True)]
    reach = (breaks[breaks.searchsorted(origins)] - origins).reshape(-1, 2)
    # A single cut may fall through the seam between a lane and its successor, or just off the end of a lane.
    padded = np.concatenate([reach[1:2], reach, reach[-2:-1]])
    return np.maximum(reach, np.minimum(padded[:-2], padded[2:]))
