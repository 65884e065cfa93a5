"""Places measured along and across the route that a car sees, for numpy, torch and ONNX alike."""

from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace, take
from handrail.robots.car.sight import LOOK_AHEAD, ActorsNear, RouteAhead

FAR = 1e4


class Place(NamedTuple):
    """Each is (batch, points)."""

    along: Array
    """m from abreast of the car's centre. Before its start and past its end, the route runs straight."""
    across: Array
    """m to the left of the route."""
    heading: Array
    """rad of the route there, from the car's heading."""


class Traffic(NamedTuple):
    """The actors as seen from the route. Each is (batch, actors)."""

    along: Array
    across: Array
    speed_along: Array
    speed_across: Array
    half_length: Array
    """m that its box reaches along the route, from its centre."""
    half_width: Array
    alignment: Array
    """The cosine of its heading from the route's: one for the same way, minus one for oncoming."""


class Frenet:
    def __init__(self, like: Array) -> None:
        steps = np.diff(LOOK_AHEAD)
        self.distances = constant(LOOK_AHEAD, like)
        self._starts, self._steps = constant(LOOK_AHEAD[:-1], like), constant(steps, like)
        self._least = constant([-FAR] + [0.0] * (len(steps) - 1), like)
        self._most = constant([1.0] * (len(steps) - 1) + [FAR], like)

    def place(self, route: RouteAhead, x: Array, y: Array) -> Place:
        """Points (batch, points) in the car's frame, each against the nearest part of the route."""
        xp = namespace(x)
        run_x, run_y = _steps(route.x), _steps(route.y)
        segments = route.x[:, :-1], route.y[:, :-1], run_x, run_y, 1 / (run_x**2 + run_y**2).clip(1e-6, None)
        _, miss_x, miss_y = _drop(x[..., None], y[..., None], [part[:, None] for part in segments], 0.0, 1.0)
        nearest = (miss_x * miss_x + miss_y * miss_y).argmin(-1)

        chosen, length = [take(part, nearest) for part in segments], self._steps[nearest]
        share, miss_x, miss_y = _drop(x, y, chosen, self._least[nearest], self._most[nearest])
        across = xp.sign(miss_y * chosen[2] - miss_x * chosen[3]) * (miss_x * miss_x + miss_y * miss_y) ** 0.5
        inside, turn = share.clip(0.0, 1.0), take(_steps(route.heading), nearest)
        # A chord cuts the corner of a bend, by an eighth of its length times its turn at the middle.
        sag = 0.5 * inside * (1 - inside) * turn * length
        return Place(self._starts[nearest] + share * length, across + sag, take(route.heading, nearest) + inside * turn)

    def traffic(self, route: RouteAhead, actors: ActorsNear) -> Traffic:
        xp, place = namespace(actors.x), self.place(route, actors.x, actors.y)
        cos, sin = xp.cos(actors.heading - place.heading), xp.sin(actors.heading - place.heading)
        half_length = 0.5 * (actors.length * abs(cos) + actors.width * abs(sin))
        half_width = 0.5 * (actors.length * abs(sin) + actors.width * abs(cos))
        return Traffic(place.along, place.across, actors.speed * cos, actors.speed * sin, half_length, half_width, cos)

    def at(self, column: Array, along: Array) -> Array:
        """A column of the route (batch, rows) at the distances `along` (batch, points), in straight lines between."""
        shares = ((along[..., None] - self._starts) / self._steps).clip(0.0, 1.0)
        return column[:, :1] + (shares * _steps(column)[:, None]).sum(-1)


def offset(route: RouteAhead) -> Array:
    """(batch, 1) m that the car's centre is to the left of the route."""
    xp, heading = namespace(route.x), route.heading[:, :1]
    return route.x[:, :1] * xp.sin(heading) - route.y[:, :1] * xp.cos(heading)


def _drop(x: Array, y: Array, segment: list[Array], least: Array, most: Array) -> tuple[Array, Array, Array]:
    """The share of a segment at which it comes nearest to a point, and the way from there to the point."""
    start_x, start_y, run_x, run_y, per_square = segment
    x, y = x - start_x, y - start_y
    share = (x * (run_x * per_square) + y * (run_y * per_square)).clip(least, most)
    return share, x - share * run_x, y - share * run_y


def _steps(column: Array) -> Array:
    return column[:, 1:] - column[:, :-1]
