# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Oriented boxes in the plane, by separating axes."""

import warp as wp

from handrail.sim.traffic.state import Body
from handrail.sim.traffic.tables import FAR


@wp.func
def cross(a: wp.vec2, b: wp.vec2) -> float:
    return a[0] * b[1] - a[1] * b[0]


@wp.func
def left_of(direction: wp.vec2) -> wp.vec2:
    return wp.vec2(-direction[1], direction[0])


@wp.func
def in_frame(direction: wp.vec2, vector: wp.vec2) -> wp.vec2:
    """Along `direction`, and to its left."""
    return wp.vec2(wp.dot(direction, vector), cross(direction, vector))


@wp.func
def extent(body: Body, direction: wp.vec2) -> wp.vec2:
    """How far the box reaches from its centre, along `direction` and across it."""
    turned, half = wp.abs(in_frame(direction, body.direction)), body.half_size
    return wp.vec2(half[0] * turned[0] + half[1] * turned[1], half[0] * turned[1] + half[1] * turned[0])


@wp.func
def on_axes(a: Body, b: Body, vector: wp.vec2) -> wp.vec4:
    first, second = in_frame(a.direction, vector), in_frame(b.direction, vector)
    return wp.vec4(first[0], first[1], second[0], second[1])


@wp.func
def reaches(a: Body, b: Body) -> wp.vec4:
    """On each of the four axes, the distance between the centres at which the boxes' shadows touch."""
    first, second = a.half_size + extent(b, a.direction), b.half_size + extent(a, b.direction)
    return wp.vec4(first[0], first[1], second[0], second[1])


@wp.func
def separation(a: Body, b: Body) -> float:
    """m between two boxes on the axis that parts them best. They overlap if it is not positive."""
    return wp.max(wp.abs(on_axes(a, b, b.position - a.position)) - reaches(a, b))


@wp.func
def overlap_times(a: Body, b: Body) -> wp.vec2:
    """s from now at which two boxes that keep their velocities begin and cease to overlap. Never, if reversed."""
    apart, reach = on_axes(a, b, b.position - a.position), reaches(a, b)
    rates = on_axes(a, b, b.speed * b.direction - a.speed * a.direction)
    begin, end = float(-FAR), float(FAR)
    for axis in range(4):
        slowness = 1.0 / wp.where(wp.abs(rates[axis]) < 1.0e-6, 1.0e-6, rates[axis])
        middle, half = -apart[axis] * slowness, reach[axis] * wp.abs(slowness)
        begin, end = wp.max(begin, middle - half), wp.min(end, middle + half)
    return wp.vec2(begin, end)


@wp.func
def cuts(body: Body, start: wp.vec2, end: wp.vec2) -> bool:
    """Whether a straight line from `start` to `end` meets the box."""
    middle = in_frame(body.direction, 0.5 * (start + end) - body.position)
    run, half = in_frame(body.direction, 0.5 * (end - start)), body.half_size
    beside = wp.max(wp.abs(middle) - wp.abs(run) - half) > 0.0
    return not beside and wp.abs(cross(middle, run)) <= half[0] * wp.abs(run[1]) + half[1] * wp.abs(run[0])
