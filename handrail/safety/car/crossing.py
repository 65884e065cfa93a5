"""Road users whose course crosses the car's. It is either past before they come, or waits until they have gone."""

from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.robots.car.frenet import FAR
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, ActorsNear, RouteAhead
from handrail.safety.vehicle.grip import CREEP, Grip

ROWS = 16
"""Of the route, so 62 m. Nobody's course is known for as long as it takes to get further."""
TIME_GAP, SIDE_ROOM = 0.5, 0.5
"""s by which the car should miss another, before or after, and m that it should leave to the other's course."""
VULNERABLE = 1.0
"""A pedestrian or a cyclist gets this much more of both, as a share."""
PULLING_AWAY = 1.5
"""m/s² that a slow car is taken to gain on its way across."""
FORESIGHT = 6.0
"""s. Whoever needs longer to get there is not heeded yet."""
DEVIATIONS = 2.0
"""So many times its noise is not taken for an acceleration."""
SLOWING, GIVING_WAY = 1.3, 2.5
"""Whoever brakes is taken to do so this many times as hard. Whoever could stop at these m/s² may yet."""
ONSET, URGENT, URGENCY = 7.0, 2.0, 2.0
"""Braking builds up at these m/s³. For one who comes within these s, faster by this times the square of the rest."""
MOVING_OVER = 15.0
"""m in which the car gets from where it is to the backup's line."""


class Overlap(NamedTuple):
    """Where the car's way lies on each actor's straight course. Each is (batch, actors), in m."""

    enter: Array
    """That the car has to go until it is within the side room of the course."""
    touch: Array
    """Until it is on the course itself."""
    leave: Array
    near: Array
    """That the actor has to go until it reaches the car's way."""
    far: Array
    """Until it has left that."""


class Crossing:
    def __init__(self, robot: Car, like: Array, grip: Grip) -> None:
        self._body, self._grip, self._comfortable = robot.body, grip, robot.limits.comfortable_braking
        self._noise, self._allowance = DEVIATIONS * robot.perception.acceleration_noise, robot.limits.allowance
        self._onset = ONSET * robot.period
        self._starts, self._steps = constant(LOOK_AHEAD[: ROWS - 1], like), constant(np.diff(LOOK_AHEAD[:ROWS]), like)
        self._moved_over = constant(np.minimum(np.array(LOOK_AHEAD[:ROWS]) / MOVING_OVER, 1), like)

    def ceilings(
        self, speed: Array, route: RouteAhead, lines: tuple[Array, Array], actors: ActorsNear, before: Array
    ) -> Array:
        """(batch, actors) the most acceleration. `before` (batch, 1) is the least of the last period's.

        The car goes from the first of `lines` to the second, each in m to the left of the route.
        """
        offset, line = lines
        xp, grip, care = namespace(speed), self._grip, 1 + VULNERABLE * actors.vulnerable
        way = self._overlap(route, offset + self._moved_over * (line - offset), actors, SIDE_ROOM * care)
        acceleration = actors.acceleration * (abs(actors.acceleration) > self._noise)
        comes = _time_to(way.near, actors.speed, xp.minimum(acceleration, SLOWING * acceleration))
        gone = _time_to(way.far, actors.speed, acceleration.clip(None, 0.0))
        pace = xp.maximum(speed, (PULLING_AWAY * way.leave.clip(CREEP, None) / 2) ** 0.5 + speed / 2)
        bend = xp.amax(route.bend[:, None, : ROWS - 1] * (self._starts < way.leave[..., None]), -1)
        passed = way.leave / xp.minimum(pace, (grip.sideways / bend.clip(1e-5, None)) ** 0.5)

        # Room and time to spare are worth comfortable braking, and no more. So is somebody who may yet give way.
        last_resort = self._yielding(speed, way.touch, gone)
        spare = self._yielding(speed, way.enter, gone + (TIME_GAP * care) * (gone / TIME_GAP).clip(None, 1.0))
        may_stop = actors.speed**2 < 2 * GIVING_WAY * way.near * (1 - actors.vulnerable)
        ceiling = xp.minimum(last_resort, spare.clip(-self._comfortable, None))
        ceiling = xp.where(may_stop, ceiling.clip(-self._comfortable, None), ceiling)

        # A car that can no longer keep out of the way does best to clear it, unless that is sure to fail.
        can_yield = (last_resort > -grip.sure_braking) & (way.touch > 0)
        followed = ~can_yield & (actors.x < 0) & (xp.cos(actors.heading) > 0)
        # One that has begun to yield needs twice the gap to change its mind.
        meets = (passed + can_yield * care * TIME_GAP * (1 + (before < 0)) > comes) & ~followed & (comes < FORESIGHT)
        # Courses that meet in one period's noise are not worth a jolt, so braking builds up while there is time.
        onset = before.clip(None, 0.0) - self._onset * (1 + (URGENT - comes).clip(0.0, None) ** 2 * URGENCY)
        return xp.where(meets, xp.maximum(ceiling, onset), FAR)

    def _yielding(self, speed: Array, distance: Array, seconds: Array) -> Array:
        """The most acceleration that keeps the car short of `distance` for so long."""
        xp, grip, room = namespace(speed), self._grip, distance - self._allowance
        late = 2 * (room - speed * seconds) / (seconds - grip.dead_time).clip(grip.hold_time, None) ** 2
        # Arriving late will do only if the car is still moving by then. Otherwise it has to stop anyway.
        return xp.maximum(
            grip.ceiling(speed, room, self._comfortable), xp.where(speed * seconds < 2 * room, late, -FAR)
        )

    def _overlap(self, route: RouteAhead, lines: Array, actors: ActorsNear, side_room: Array) -> Overlap:
        xp, body, heading = namespace(lines), self._body, route.heading[:, :ROWS]
        x = (route.x[:, :ROWS] - lines * xp.sin(heading))[:, None] - actors.x[..., None]
        y = (route.y[:, :ROWS] + lines * xp.cos(heading))[:, None] - actors.y[..., None]
        cos, sin = xp.cos(actors.heading)[..., None], xp.sin(actors.heading)[..., None]
        ahead, aside = x * cos + y * sin, y * cos - x * sin

        # From here on, each segment of the car's way as each actor sees it, and the shares of it that are in the way.
        run, swerve = ahead[..., 1:] - ahead[..., :-1], aside[..., 1:] - aside[..., :-1]
        along, across = abs(run) / self._steps, abs(swerve) / self._steps
        reach = actors.width[..., None] / 2 + body.length / 2 * across + body.width / 2 * along
        per_metre = 1 / abs(swerve).clip(1e-6, None)
        middle, half = aside[..., :-1] * xp.where(swerve < 0, per_metre, -per_metre), reach * per_metre
        wider = half + side_room[..., None] * per_metre
        first, last = (middle - wider).clip(0.0, None), (middle + wider).clip(None, 1.0)
        place = ahead[..., :-1] + run * (first + last) / 2
        extent = actors.length[..., None] / 2 + (body.length + self._steps * (last - first)) / 2 * along
        extent = extent + body.width / 2 * across
        hit = (first < last) & (place + extent > 0)

        enter = xp.amin(xp.where(hit, self._starts + first * self._steps, FAR), -1)
        touches = hit & (middle - half < 1) & (middle + half > 0)
        touch = xp.amin(xp.where(touches, self._starts + (middle - half).clip(0.0, None) * self._steps, FAR), -1)
        # A course that the route joins is never left. Once the car is well on it, it is for the other to follow.
        furthest = xp.where(touch < FAR, touch, enter) + 2.5 * body.length
        hit = hit & (self._starts < furthest[..., None])
        leave = xp.minimum(xp.amax(hit * (self._starts + last * self._steps), -1), furthest)
        near, far = xp.amin(xp.where(hit, place - extent, FAR), -1), xp.amax(hit * (place + extent), -1)
        return Overlap(enter, touch, leave, near, far)


def _time_to(distance: Array, speed: Array, acceleration: Array) -> Array:
    """s; `FAR` for one who stops short."""
    distance = distance.clip(0.0, None)
    squared = speed**2 + 2 * acceleration * distance
    seconds = 2 * distance / (speed + squared.clip(0.0, None) ** 0.5).clip(CREEP, None)
    return namespace(speed).where(squared > 0, seconds, FAR)
