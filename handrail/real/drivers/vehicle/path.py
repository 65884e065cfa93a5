"""A route from the points of a nav_msgs/Path, however far apart they lie."""

import struct
from types import SimpleNamespace
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.settings import Range
from handrail.real.drivers.vehicle.settings import Road
from handrail.roads.geometry import cross, direction, distances_along, headings_along
from handrail.roads.scene import ROUTE_SPACING, WIDEST_EDGE, Route

LONGEST = 50_000.0
"""m. Building a route holds the guard's loop up, for longer the longer it is."""
MOST_POSES = 20_000
STEP = ROUTE_SPACING / 2
SMOOTHING = Range(1.0, 3.0)
"""m; the least and most standard deviation of the filter that rounds corners. Between them it follows the spacing."""
SHARPEST = 1.0
"""1/m. A path that bends more after smoothing has a cusp, as where a planner reverses."""


def unpacked(data: bytes) -> Any:
    """`header.frame_id` and `points` (n, 2) of a path in CDR. rclpy would take 30 ms for each thousand poses."""
    if data[:2] not in (b"\0\0", b"\0\1"):
        raise UserError("it is not in plain CDR")
    body, order = memoryview(data)[4:], "<" if data[1] else ">"
    size, place = struct.Struct(f"{order}I").unpack_from, struct.Struct(f"{order}2d").unpack_from
    try:
        at = 12 + size(body, 8)[0]
        header = SimpleNamespace(frame_id=bytes(body[12 : at - 1]).decode(errors="replace"))
        at += -at % 4
        if (count := size(body, at)[0]) > MOST_POSES:
            raise UserError(f"it has {count:,} poses; the limit is {MOST_POSES:,}. Send fewer, or the part ahead")
        at, points = at + 4, []
        for _ in range(count):
            at += 12 + size(body, at + 8)[0]  # The pose's own stamp and frame.
            at += -at % 8
            points.append(place(body, at))
            at += 7 * 8
    except struct.error:
        raise UserError("it is cut off") from None
    return SimpleNamespace(header=header, points=np.array(points).reshape(-1, 2))


def route_through(points: Array, road: Road) -> Route:
    """`points` is (n, 2). The lane follows the straight lines between them; the route rounds their corners.

    A spline through the points would be smooth too, but between sparse ones it can swing far off the road.
    """
    if not (abs(points) < 1e8).all():
        raise UserError("one of its positions is no finite number")
    gaps = np.hypot(*np.diff(points, axis=0).T)
    if not ROUTE_SPACING < gaps.sum() <= LONGEST:
        raise UserError(f"it is {gaps.sum():.1f} m long, and must be between {ROUTE_SPACING:g} and {LONGEST:,.0f} m")
    given = _spaced(points, points, STEP)
    smooth = _smoothed(given, float(np.clip(0.6 * np.median(gaps[gaps > 0]), *SMOOTHING)) / STEP)
    line, lane = np.hsplit(_spaced(smooth, np.hstack([smooth, given]), ROUTE_SPACING), 2)
    if len(line) < 2:
        raise UserError("it goes nowhere")

    headings = headings_along(line)
    curvatures = np.gradient(headings, ROUTE_SPACING)
    if abs(curvatures).max() > SHARPEST:
        raise UserError(f"it turns back on itself after {ROUTE_SPACING * abs(curvatures).argmax():.0f} m")
    lane_to_the_left = cross(direction(headings), lane - line)
    own_side = road.lane_width / 2 + np.outer(lane_to_the_left, [1, -1])
    return Route(
        points=line,
        headings=headings,
        curvatures=curvatures,
        edges=np.minimum(own_side + road.beyond_lane, WIDEST_EDGE),
        own_side=own_side,
        speed_limits=np.full(len(line), road.speed_limit),
        lanes=np.zeros(len(line), int),
    )


def _spaced(line: Array, columns: Array, spacing: float) -> Array:
    """`columns`, which have a row for each point of `line`, at every `spacing` m along it."""
    along = distances_along(line)
    wanted = spacing * np.arange(int(along[-1] / spacing + 1e-6) + 1)
    return np.column_stack([np.interp(wanted, along, column) for column in columns.T])


def _smoothed(line: Array, deviation: float) -> Array:
    """A Gaussian filter, `deviation` rows wide. The odd reflection keeps both ends in place."""
    reach = round(4 * deviation)
    weights = np.exp(-0.5 * (np.arange(-reach, reach + 1) / deviation) ** 2)
    padded = np.pad(line, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return np.column_stack([np.convolve(column, weights / weights.sum(), "valid") for column in padded.T])
