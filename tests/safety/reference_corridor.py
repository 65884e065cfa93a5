"""The corridor's rules of thumb again, for one car, with plain floats, loops and branches.

The tuned figures are repeated here. So these show that the array code computes the rules; only driving in a
simulator shows that the rules are good ones.
"""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np

from handrail.robots.car.frenet import Traffic
from handrail.robots.car.sight import LOOK_AHEAD

FAR = 1e4


def each(**arrays):
    """For each car of the batch, each of its actors as plain numbers."""
    table = np.stack(list(arrays.values()), -1).tolist()
    return [[SimpleNamespace(**dict(zip(arrays, actor, strict=True))) for actor in actors] for actors in table]


def random_traffic(rng, speed, reach):
    shape = len(speed), 3
    along, across = rng.normal(0, reach, shape), rng.normal(0, 2.5, shape)
    speeds = speed + rng.normal(0, 3, shape), rng.normal(0, 1.2, shape)
    sizes = rng.uniform(1, 3, shape), rng.uniform(0.4, 1.3, shape)
    return Traffic(along, across, *speeds, *sizes, rng.uniform(0.86, 1, shape)), rng.random(shape) < 0.85


def taper(robot, speed, distance):
    aim = 0.9 * robot.body.wheelbase + 0.55 * speed + robot.body.length
    return max(distance - aim, 0) * (0.12 if speed < 5 else 0.6 / speed)


def road(robot, speed, route):
    body, reach = robot.body, []
    for edges in (route.right, route.left):
        rooms = []
        for distance, edge, bend in zip(LOOK_AHEAD, edges, route.bend, strict=True):
            swing = bend * (body.length / 2 + body.rear_axle) ** 2 / 2
            room = edge - body.width / 2 - robot.limits.allowance - 0.15 - swing
            rooms.append(max(room, 0) + taper(robot, speed, distance))
        reach.append(min(rooms))
    return -reach[0], reach[1]


def wall(robot, speed, offset, actor, side):
    """m to this side of the route that the car may go for this actor. `side` is one for the left."""
    apart = abs(actor.along) - actor.half_length - robot.body.length / 2
    beside, gaining = apart < 1, actor.speed_along - speed
    if not (beside or (actor.too_near if actor.along > 0 else apart < 1 + 3 * gaining)):
        return FAR
    across, offset, touching = side * actor.across, side * offset, actor.half_width + robot.body.width / 2
    clear = across - touching - robot.limits.allowance - 0.4
    runs_alongside = actor.alignment > 0.9 and apart < 1 + 0.75 * abs(gaining)
    if runs_alongside and across - offset > touching - (0.4 if beside else 0):
        return clear + 1.5 * min(side * actor.speed_across, 0)
    if across - offset > touching - 0.4 or across > touching:
        return max(clear, min(offset, 0))
    return FAR


def neighbours(robot, speed, offset, actors):
    right, left = (
        side * min((wall(robot, speed, offset, actor, side) for actor in actors if actor.present), default=FAR)
        for side in (-1, 1)
    )
    return (right, left) if right <= left else ((right + left) / 2,) * 2


def converging(speed, route, actor):
    if actor.speed_along <= 2:
        return 0
    edges, total = route.left if actor.across > 0 else route.right, 0
    for (start, wide), (end, narrow) in pairwise(zip(LOOK_AHEAD, edges, strict=True)):
        if start < 3.5 * speed and abs(wide - narrow) / (end - start) < 0.15:
            total += wide - narrow
    return max(total, 0)


def squeezing(robot, speed, offset, actor):
    nose, touching = robot.body.length / 2, actor.half_width + robot.body.width / 2
    if not actor.present or actor.speed_along <= 2 or actor.alignment <= 0.9:
        return 0
    if abs(actor.along) - actor.half_length - nose >= 1 or abs(actor.across - offset) <= touching - 0.4:
        return 0
    if actor.along + 1.5 * (actor.speed_along - speed) <= -nose:
        return 0
    closing, room = (
        max(-actor.speed_across if actor.across > 0 else actor.speed_across, 0),
        abs(actor.across) - touching,
    )
    return max(min(1.5 * closing - room, 2), min(actor.converging - room, 1))
