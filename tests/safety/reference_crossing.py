"""The ceiling for crossing traffic again, for one car and one actor, with plain floats, loops and branches.

The tuned figures are repeated here. So this shows that the array code computes the model, not that the model is good.
"""

from cmath import exp
from itertools import pairwise
from math import cos, inf, sqrt
from typing import NamedTuple

import numpy as np

FAR = 1e4
ROWS = (0, 1.5, 3, 5, 7, 9.5, 12, 15, 18, 22, 26, 31, 37, 44, 52, 62)


class Piece(NamedTuple):
    """A segment of the car's way that comes within the side room of the actor's course."""

    start: float
    enter: float
    touch: float
    leave: float
    near: float
    far: float


def way(route, offset, line):
    """The car's places, as complex numbers."""
    return [
        complex(x, y) + 1j * exp(1j * heading) * (offset + (line - offset) * min(metres / 15, 1))
        for metres, x, y, heading in zip(ROWS, route.x, route.y, route.heading, strict=False)
    ]


def shares_within(reach, start, end):
    """Where a line from `start` (share 0) to `end` (share 1) comes within `reach` of zero, and leaves again."""
    if start == end:
        return (-inf, inf) if abs(start) < reach else (inf, inf)
    return sorted((side - start) / (end - start) for side in (-reach, reach))


def pieces(body, places, actor, side_room):
    centre, turn = complex(actor.x, actor.y), exp(-1j * actor.heading)
    for (start, end), (a, b) in zip(pairwise(ROWS), pairwise((at - centre) * turn for at in places), strict=True):
        step = end - start
        along, across = abs(b.real - a.real) / step, abs(b.imag - a.imag) / step
        reach = (actor.width + body.length * across + body.width * along) / 2
        first, last = shares_within(reach + side_room, a.imag, b.imag)
        first, last = max(first, 0), min(last, 1)
        if first >= last:
            continue
        ends = [(a + share * (b - a)).real for share in (first, last)]
        overhang = (actor.length + body.length * along + body.width * across) / 2
        if max(ends) + overhang > 0:
            on, off = shares_within(reach, a.imag, b.imag)
            touch = start + max(on, 0) * step if on < 1 and off > 0 else FAR
            near, far = min(ends) - overhang, max(ends) + overhang
            yield Piece(start, start + first * step, touch, start + last * step, near, far)


def seconds_to(distance, speed, acceleration):
    distance = max(distance, 0)
    if speed**2 + 2 * acceleration * distance <= 0:
        return FAR
    return 2 * distance / max(speed + sqrt(speed**2 + 2 * acceleration * distance), 0.05)


def yielding(robot, grip, speed, distance, seconds):
    room = distance - robot.limits.allowance
    stopping = grip.ceiling(np.array([speed]), np.array([room]), robot.limits.comfortable_braking).item()
    if speed * seconds / 2 >= room:
        return max(stopping, -FAR)
    return max(stopping, 2 * (room - speed * seconds) / max(seconds - grip.dead_time, grip.hold_time) ** 2)


def ceiling(robot, grip, speed, places, bends, actor, before):
    margin = 1.0 if actor.vulnerable else 0.5  # Both in m and in s.
    found = list(pieces(robot.body, places, actor, margin))
    if not found:
        return FAR
    enter, touch = found[0].enter, min(piece.touch for piece in found)
    furthest = (touch if touch < FAR else enter) + 2.5 * robot.body.length
    found = [piece for piece in found if piece.start < furthest]
    leave, near = min(found[-1].leave, furthest), min(piece.near for piece in found)

    acceleration = actor.acceleration if abs(actor.acceleration) > 2 * robot.perception.acceleration_noise else 0
    comes = seconds_to(near, actor.speed, 1.3 * acceleration if acceleration < 0 else acceleration)
    gone = seconds_to(max(piece.far for piece in found), actor.speed, min(acceleration, 0))
    if comes >= 6:
        return FAR

    pace = max(speed, speed / 2 + sqrt(0.75 * max(leave, 0.05)))
    for start, bend in zip(ROWS[:-1], bends, strict=False):
        if start < leave and bend * pace**2 > grip.sideways:
            pace = sqrt(grip.sideways / bend)
    last_resort = yielding(robot, grip, speed, touch, gone)
    if last_resort > -grip.sure_braking and touch > 0:
        lead = 2 * margin if before < 0 else margin
    elif actor.x < 0 and cos(actor.heading) > 0:
        return FAR
    else:
        lead = 0
    if leave / pace + lead <= comes:
        return FAR

    gently = -robot.limits.comfortable_braking
    most = min(last_resort, max(yielding(robot, grip, speed, enter, gone + margin * min(2 * gone, 1)), gently))
    if not actor.vulnerable and actor.speed**2 / (2 * 2.5) < near:
        most = max(most, gently)
    jerk = 7 if comes > 2 else 7 + 14 * (2 - comes) ** 2
    return max(most, min(before, 0) - jerk * robot.period)
