"""How much room a path has within what one scan shows to be free. All that the scan does not show is occupied.

Outside the field of view the outermost beam stands in, since a lidar on the bumper has the car's own sides behind it.
"""

import math

import numpy as np

from handrail.formats.arrays import Array, constant, indices, namespace
from handrail.robots.racer.robot import Racer
from handrail.safety.racer.stops import Path

DRIFT = 0.03
"""m of further allowance for each m from the start of a path. An error in the heading grows with the distance."""
STRETCH = 0.75
"""Each sample of a path covers this share of its step, both ways, besides the car's own radius."""


class FreeSpace:
    """The car counts as a disc round its front corners, so wide that the rest of it follows within the disc's track."""

    def __init__(self, robot: Racer, like: Array) -> None:
        body, self._lidar = robot.body, robot.lidar
        self._nose = body.rear_axle + (body.length - body.width) / 2
        # At full lock the rear axle runs on a smaller circle than the disc does.
        tightest = body.wheelbase / math.tan(body.steering)
        flank = body.width / 2 + math.hypot(tightest, self._nose) - tightest
        self._radius = max(body.width / math.sqrt(2), flank) + robot.limits.allowance
        self._cos, self._sin = (constant(part(robot.lidar.angles), like) for part in (np.cos, np.sin))

    def room(self, scan: Array, path: Path) -> Array:
        """(batch, stops) m to spare. `scan` is (batch, beams), and `path` is in the lidar's frame."""
        xp = namespace(scan)
        cos, sin = xp.cos(path.heading), xp.sin(path.heading)
        x, y = path.x + self._nose * cos, path.y + self._nose * sin
        radius = self._radius + DRIFT * ((x - x[..., :1]) ** 2 + (y - y[..., :1]) ** 2) ** 0.5
        # Returns alone would not do: they are metres apart on a wall seen at a graze, and there are none in a shadow.
        left, right = (self._in_sight(scan, x - side * sin, y + side * cos) for side in (radius, -radius))
        return xp.minimum(xp.amin(xp.minimum(left, right), -1), self._clear_of_returns(scan, x, y, radius[..., 1:]))

    def _in_sight(self, scan: Array, x: Array, y: Array) -> Array:
        """m by which each point lies short of the line between the returns on either side of it."""
        xp, lidar = namespace(scan), self._lidar
        beam = ((xp.arctan2(y, x) + lidar.field_of_view / 2) / lidar.spacing).clip(None, lidar.beams - 1.001)
        # A NaN must not become an index. The distance below keeps it.
        beam = xp.where(beam > 0, beam, 0.0)
        rows = indices(xp.ones_like(scan[:, :1]).cumsum(0) - 1)[..., None]
        nearness, first = 1 / scan.clip(1e-3, None), indices(beam)
        right, left = nearness[rows, first], nearness[rows, first + 1]
        return 1 / (right + (beam - xp.floor(beam)) * (left - right)) - (x * x + y * y) ** 0.5

    def _clear_of_returns(self, scan: Array, x: Array, y: Array, radius: Array) -> Array:
        """(batch, stops) m between the returns and a chain of ellipses along each path, which misses no thin pole.

        A squared distance from an ellipse is a quadratic form, so one product of matrices gives them all.
        """
        xp = namespace(scan)
        run_x, run_y = x[..., 1:] - x[..., :-1], y[..., 1:] - y[..., :-1]
        x, y = x[..., 1:] - run_x / 2, y[..., 1:] - run_y / 2
        squared = run_x * run_x + run_y * run_y + 1e-9
        squeeze = (radius / (radius + STRETCH * squared**0.5)) ** 2
        along = (squeeze - 1) / squared
        xx, xy, yy = 1 + along * run_x * run_x, along * run_x * run_y, 1 + along * run_y * run_y
        pull_x, pull_y = xx * x + xy * y, xy * x + yy * y
        forms = xp.stack([xx, 2 * xy, yy, -2 * pull_x, -2 * pull_y], -1).reshape(len(scan), -1, 5)

        seen_x, seen_y = scan * self._cos, scan * self._sin
        terms = xp.stack([seen_x * seen_x, seen_x * seen_y, seen_y * seen_y, seen_x, seen_y], 1)
        nearest = xp.amin(forms @ terms, -1).reshape(x.shape) + pull_x * x + pull_y * y
        return xp.amin(nearest.clip(0.0, None) ** 0.5 - (radius**2 + squeeze * squared / 4) ** 0.5, -1)
