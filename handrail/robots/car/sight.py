"""What a car knows of the road, in its own frame: the route ahead, the actors near it, and the next stop line.

Each signal is a table, flattened row by row. `route_ahead` and `actors_near` give its columns names.
"""

from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.formats.signals import Signal, Signals

LOOK_AHEAD = (0, 1.5, 3, 5, 7, 9.5, 12, 15, 18, 22, 26, 31, 37, 44, 52, 62, 74, 88, 105, 125)
"""m along the route, from abreast of the car's centre, of each row of `route`. Past its end a route runs straight."""
MOST_ACTORS = 12
DISTANCE_WEIGHT = 0.2
"""The actors kept are those with the least distance from the line through `route` plus this share of their distance
from the car. So a far car in this lane ranks before a near one three lanes away."""


class RouteAhead(NamedTuple):
    """Each is (batch, len(LOOK_AHEAD)). `left` to `bend` are the worst from this row to the next."""

    x: Array
    y: Array
    heading: Array
    """rad from the car's heading, without jumps of 2π from row to row."""
    left: Array
    """m from the route to the edge of the drivable area."""
    right: Array
    speed_limit: Array
    bend: Array
    """1/m, the size of the curvature."""


class ActorsNear(NamedTuple):
    """Each is (batch, MOST_ACTORS), in no order. A row that is not `valid` is all zeros."""

    valid: Array
    x: Array
    y: Array
    heading: Array
    """rad from the car's heading, within ±π."""
    speed: Array
    """m/s over the ground, along its own heading."""
    acceleration: Array
    """m/s² along its own heading."""
    length: Array
    width: Array
    vulnerable: Array
    """One for a pedestrian or a cyclist."""


class NextStop(NamedTuple):
    """Each is (batch, 1). One flag is set for the first stop line that the car's centre has yet to pass, or none
    if that is out of sight. A stop sign turns into `give_way` once the car has stopped at it."""

    distance: Array
    """m along the route from the car's centre."""
    red: Array
    yellow: Array
    green: Array
    stop: Array
    give_way: Array


STOPPED_SPEED, STOP_ZONE = 0.1, 4.0
"""A car has stopped at a sign when it is under this speed (m/s) with its nose within this (m) of the line."""

SIGHT = (
    Signal("route", (len(LOOK_AHEAD) * len(RouteAhead._fields),), "rows of " + " ".join(RouteAhead._fields), "body"),
    Signal("actors", (MOST_ACTORS * len(ActorsNear._fields),), "rows of " + " ".join(ActorsNear._fields), "body"),
    Signal("next_stop", (len(NextStop._fields),), " ".join(NextStop._fields), "body"),
)


def route_ahead(signals: Signals) -> RouteAhead:
    return RouteAhead(*_columns(signals["route"], len(LOOK_AHEAD), len(RouteAhead._fields)))


def actors_near(signals: Signals) -> ActorsNear:
    return ActorsNear(*_columns(signals["actors"], MOST_ACTORS, len(ActorsNear._fields)))


def next_stop(signals: Signals) -> NextStop:
    return NextStop(*_columns(signals["next_stop"], 1, len(NextStop._fields)))


def _columns(flat: Array, rows: int, columns: int) -> list[Array]:
    table = namespace(flat).reshape(flat, (-1, rows, columns))
    return [table[:, :, column] for column in range(columns)]
