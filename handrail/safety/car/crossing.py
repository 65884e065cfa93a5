"""Road users whose course crosses the car's. The car either is past before they come, or stays short until they have gone."""

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.robots.car.frenet import FAR
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, ActorsNear, RouteAhead
from handrail.safety.vehicle.grip import CREEP, Grip

ROWS = 17
"""Of the route, so 74 m. Nobody's course is known for as long as it takes to get further."""
TIME_GAP = 0.5
"""s by which the car should miss another, before or after."""
SIDE_ROOM = 0.3
"""m that it should leave to the other's course."""
PULLING_AWAY = 1.2
"""m/s² that a slow car is taken to gain on its way across."""
FORESIGHT = 6.0
"""s. Whoever needs longer to get there is not heeded yet."""
DEVIATIONS = 2.0
"""So many times its noise is not taken for an acceleration."""


class Crossing:
    def __init__(self, robot: Car, like: Array, grip: Grip) -> None:
        self._body, self._grip, self._comfortable = robot.body, grip, robot.limits.comfortable_braking
        self._noise, self._allowance = DEVIATIONS * robot.perception.acceleration_noise, robot.limits.allowance
        self._starts, self._steps = constant(LOOK_AHEAD[: ROWS - 1], like), constant(np.diff(LOOK_AHEAD[:ROWS]), like)

    def ceilings(self, speed: Array, route: RouteAhead, line: Array, actors: ActorsNear) -> Array:
        """(batch, actors) the most acceleration, for a car that keeps `line` m to the left of the route."""
        xp, grip = namespace(speed), self._grip
        enter, leave, near, far = self._overlap(route, line, actors)
        acceleration = actors.acceleration * (abs(actors.acceleration) > self._noise)
        comes, goes = (
            _time_to(near, actors.speed, acceleration),
            _time_to(far, actors.speed, acceleration.clip(None, 0.0)),
        )
        passed = leave / xp.maximum(speed, speed / 2 + (PULLING_AWAY * leave.clip(CREEP, None) / 2) ** 0.5 - speed / 4)

        room, wait = enter - self._allowance, (goes + TIME_GAP).clip(None, FAR)
        to_stop = grip.ceiling(speed, room, self._comfortable)
        late = (wait - grip.dead_time).clip(grip.hold_time, None)
        # Arriving late will do only if the car is still moving by then. Otherwise it has to stop anyway.
        to_be_late = xp.where(speed * wait < 2 * room, 2 * (room - speed * wait) / late**2, -FAR)
        ceiling = xp.maximum(to_stop, to_be_late)

        # A car that can no longer keep out of the way does best to clear it, unless that is sure to fail.
        can_yield = (ceiling > -grip.sure_braking) & (room > 0)
        meets = xp.where(can_yield, passed + TIME_GAP > comes, (passed > comes) & (room > -self._body.length / 2))
        return xp.where(meets & (leave > 0) & (comes < FORESIGHT), ceiling, FAR)

    def _overlap(self, route: RouteAhead, line: Array, actors: ActorsNear) -> tuple[Array, Array, Array, Array]:
        """Where the car's body would be on each actor's straight course: from and to m of its way, and of the actor's."""
        xp, body, heading = namespace(line), self._body, route.heading[:, :ROWS]
        own_cos, own_sin = xp.cos(heading), xp.sin(heading)
        x = (route.x[:, :ROWS] - line * own_sin)[:, None] - actors.x[..., None]
        y = (route.y[:, :ROWS] + line * own_cos)[:, None] - actors.y[..., None]
        cos, sin = xp.cos(actors.heading)[..., None], xp.sin(actors.heading)[..., None]
        ahead, aside = x * cos + y * sin, y * cos - x * sin

        run, swerve = ahead[..., 1:] - ahead[..., :-1], aside[..., 1:] - aside[..., :-1]
        along, across = abs(run) / self._steps, abs(swerve) / self._steps
        reach = (actors.width / 2 + SIDE_ROOM)[..., None] + body.length / 2 * across + body.width / 2 * along
        extent = (actors.length / 2)[..., None] + body.length / 2 * along + body.width / 2 * across
        swerve = xp.where(abs(swerve) < 1e-3, 1e-3, swerve)
        middle, half = -aside[..., :-1] / swerve, reach / abs(swerve)
        first, last = (middle - half).clip(0.0, None), (middle + half).clip(None, 1.0)
        place = ahead[..., :-1] + run * (first + last) / 2
        extent = extent + abs(run) * (last - first) / 2
        hit = (first < last) & (place + extent > 0)

        enter = xp.amin(xp.where(hit, self._starts + first * self._steps, FAR), -1)
        # A course that the route joins is never left. Once the car is well on it, it is for the other to follow.
        hit = hit & (self._starts < enter[..., None] + 1.5 * body.length)
        leave = xp.amax(hit * (self._starts + last * self._steps), -1)
        near = xp.amin(xp.where(hit, place - extent, FAR), -1)
        return enter, xp.minimum(leave, enter + 2 * body.length), near, xp.amax(hit * (place + extent), -1)


def _time_to(distance: Array, speed: Array, acceleration: Array) -> Array:
    """s; `FAR` for one who stops short."""
    distance = distance.clip(0.0, None)
    squared = speed**2 + 2 * acceleration * distance
    seconds = 2 * distance / (speed + squared.clip(0.0, None) ** 0.5).clip(CREEP, None)
    return namespace(speed).where(squared > 0, seconds, FAR)
