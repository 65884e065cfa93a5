"""From thrust in m/s² to an autopilot's own scale, by straight lines between measured points."""

from itertools import pairwise
from typing import TypeAlias

import numpy as np

from handrail.formats.errors import UserError
from handrail.formats.settings import Range

Points: TypeAlias = tuple[tuple[float, float], ...]


def check_points(points: Points, scale: Range) -> None:
    """`scale` spans the values, other than 0, to which the autopilot responds."""
    if len(points) == 1:
        raise UserError("thrust_map needs at least two pairs of [m/s², the autopilot's thrust]")
    for thrust, value in points:
        if (thrust, value) != (0, 0) and not (thrust > 0 and value > 0 and scale.low <= value <= scale.high):
            raise UserError(
                f"thrust_map: [{thrust:g}, {value:g}] must be m/s² above 0, then the autopilot's thrust, "
                f"from {scale.low:g} to {scale.high:g}"
            )
    for before, after in pairwise(points):
        if not (after[0] > before[0] and after[1] > before[1]):
            raise UserError(f"thrust_map must rise in both numbers, but {list(after)} follows {list(before)}")


class ThrustMap:
    def __init__(self, points: Points) -> None:
        self._points = points
        self._thrusts, self._values = np.array(sorted({(0.0, 0.0), *points})).T

    def __call__(self, thrust: float) -> float:
        """No thrust is always 0. Past the last point nothing is known, so the map stays there."""
        return float(np.interp(thrust, self._thrusts, self._values))

    def shortfall(self, low: float, high: float) -> str | None:
        """Why the map cannot carry every thrust from `low` to `high` m/s², if it cannot."""
        needed = f"{low:.4g} to {high:.4g} m/s²"
        if not self._points:
            return f"the driver's section of the robot file has no thrust_map. Measure one that covers {needed}"
        first, last = self._points[0][0], self._points[-1][0]
        if first > low or last < high:
            return (
                f"thrust_map covers {first:g} to {last:g} m/s², but commands span {needed}. "
                "Measure more points, or narrow limits.thrust"
            )
        return None
