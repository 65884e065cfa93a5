# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Places along and across the ego's route. Before its start and past its end, a route runs straight."""

import warp as wp

from handrail.roads.scene import ROUTE_SPACING
from handrail.sim.chassis import facing, wrapped
from handrail.sim.traffic.boxes import cross
from handrail.sim.traffic.tables import Tables


@wp.func
def row_at(route: wp.vec2i, progress: float) -> int:
    """The route's point at or before `progress`."""
    return route[0] + wp.clamp(int(progress * (1.0 / ROUTE_SPACING)), 0, route[1] - route[0] - 1)


@wp.func
def nearest_row(route: wp.vec2i, progress: float) -> int:
    return row_at(route, progress + 0.5 * ROUTE_SPACING)


@wp.func
def direction_at(tables: Tables, row: int) -> wp.vec2:
    return facing(wrapped(tables.route_points[row].heading))


@wp.func
def locate(tables: Tables, route: wp.vec2i, position: wp.vec2, guess: float) -> wp.vec2:
    """Progress, and m to the left. It walks downhill from `guess`, since a route may come back past itself."""
    row = int(nearest_row(route, guess))
    step = wp.where(wp.dot(position - tables.route_points[row].position, direction_at(tables, row)) > 0.0, 1, -1)
    nearest = float(wp.length_sq(position - tables.route_points[row].position))
    while row + step >= route[0] and row + step < route[1]:
        squared = wp.length_sq(position - tables.route_points[row + step].position)
        if not squared < nearest:
            break
        row, nearest = row + step, squared

    if wp.dot(position - tables.route_points[row].position, direction_at(tables, row)) < 0.0:
        row -= 1
    row = wp.clamp(row, route[0], route[1] - 2)
    apart = position - tables.route_points[row].position
    run = tables.route_points[row + 1].position - tables.route_points[row].position
    squared_run = wp.max(wp.length_sq(run), 1.0e-12)
    share = wp.dot(apart, run) / squared_run
    share = wp.clamp(share, wp.where(row == route[0], share, 0.0), wp.where(row == route[1] - 2, share, 1.0))
    return wp.vec2(ROUTE_SPACING * (float(row - route[0]) + share), cross(run, apart) / wp.sqrt(squared_run))
