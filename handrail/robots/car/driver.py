"""The classical `base` policy: the intelligent driver model (Treiber, Hennecke and Helbing, 2000) and pure pursuit.

It slows for bends and lower limits before it reaches them, obeys lights and signs, and waits short of any place
that another road user, keeping its course, would reach at about the same time.
"""

from typing import TYPE_CHECKING

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.car.frenet import FAR, Frenet, Traffic, offset
from handrail.robots.car.pursuit import Pursuit
from handrail.robots.car.sight import RouteAhead, actors_near, next_stop, route_ahead

if TYPE_CHECKING:
    from handrail.robots.car.robot import Car

ACCELERATION, BRAKING, HEADWAY, LEAST_GAP = 1.8, 2.5, 1.2, 2.0
"""The model's parameters, in m/s², m/s², s and m."""
SIDEWAYS, SLOWING = 2.5, 1.5
"""m/s² in a bend, and on the way to one."""
SIDE_ROOM = 0.4
"""m. Whoever comes closer than this to the car's path is in it."""
FORESIGHT = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0)
"""s ahead at which others are placed."""
TIME_GAP = 1.2
"""s by which the car must miss a crossing road user, before or after."""
YELLOW_BRAKING = 3.5
"""m/s². It stops for a yellow light if this is enough."""


class IdmDriver:
    memory_size = 0

    def __init__(self, robot: "Car", like: Array) -> None:
        self._body, self._limits = robot.body, robot.limits
        self._frenet, self._pursuit = Frenet(like), Pursuit(robot.body, like)
        self._times = constant(FORESIGHT, like)

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        xp, route, actors = namespace(memory), route_ahead(signals), actors_near(signals)
        speed, traffic = signals["speed"].clip(0.0, None), self._frenet.traffic(route, actors)
        crowding = xp.concatenate(
            [
                actors.valid * self._following(speed, offset(route), traffic),
                actors.valid * self._crossing(speed, traffic),
                self._stop_line(speed, signals),
            ],
            -1,
        )
        free = (1 - (speed / self._wanted_speed(route)) ** 4).clip(-BRAKING / ACCELERATION, None)
        # The lesser of the two terms, not their sum (IDM+, Schakel et al., 2010): the sum lags far behind a leader.
        acceleration = ACCELERATION * xp.minimum(free, 1 - xp.amax(crowding, -1)[:, None] ** 2)
        limited = acceleration.clip(-self._limits.braking, self._limits.acceleration)
        return xp.concatenate([limited, self._pursuit(route, speed)], -1), memory

    def _wanted_speed(self, route: RouteAhead) -> Array:
        return approach_speed(route, self._frenet.distances, SIDEWAYS, SLOWING).clip(0.5, self._limits.speed)

    def _following(self, speed: Array, own_offset: Array, traffic: Traffic) -> Array:
        xp, reach = namespace(speed), traffic.half_width + self._body.width / 2 + SIDE_ROOM
        # The car's path leads from where it is back to the route.
        aside = xp.minimum(abs(traffic.across), abs(traffic.across - own_offset * (traffic.along < 10)))
        gap = traffic.along - traffic.half_length - self._body.length / 2
        return ((aside < reach) & (traffic.along > 0)) * _crowding(speed, gap, traffic.speed_along)

    def _crossing(self, speed: Array, traffic: Traffic) -> Array:
        xp, times = namespace(speed), self._times
        along = traffic.along[..., None] + traffic.speed_along[..., None] * times
        across = traffic.across[..., None] + traffic.speed_across[..., None] * times
        reach, extent = traffic.half_width + self._body.width / 2, traffic.half_length + self._body.length / 2
        sweep = abs(traffic.speed_across) * FORESIGHT[0] / 2
        going = speed.clip(2.0, None)[..., None]
        soonest = going * (times + TIME_GAP) + 0.5 * times**2 + extent[..., None]
        latest = speed[..., None] * (times - TIME_GAP) - extent[..., None]
        meets = (abs(across) < (reach + sweep)[..., None]) & (along < soonest) & (along > latest)
        # Traffic that runs the same way is followed as if it were in this lane already; the rest is waited for.
        merging = traffic.alignment > 0.7
        place = xp.where(merging, traffic.along, xp.amin(xp.where(meets, along, FAR), -1))
        heeded = meets.any(-1) & (abs(traffic.speed_across) > 0.3) & (place > extent) & (abs(traffic.across) > reach)
        return heeded * _crowding(speed, place - extent, merging * traffic.speed_along)

    def _stop_line(self, speed: Array, signals: Signals) -> Array:
        line = next_stop(signals)
        gap = line.distance - self._body.length / 2
        room = 2 * line.distance.clip(0.0, None) / (speed**2 + 1e-3)
        stops = line.stop + line.red * (room * self._limits.braking > 1) + line.yellow * (room * YELLOW_BRAKING > 1)
        return stops * _crowding(speed, gap + LEAST_GAP / 2, 0.0)


def approach_speed(route: RouteAhead, distances: Array, sideways: float, slowing: float) -> Array:
    """(batch, 1) the most speed from which every limit and bend ahead can be met, slowing at `slowing` m/s²."""
    xp = namespace(route.bend)
    squared = xp.minimum(route.speed_limit**2, sideways / route.bend.clip(1e-5, None))
    return xp.amin(squared + 2 * slowing * distances, -1)[:, None] ** 0.5


def _crowding(speed: Array, gap: Array, lead_speed: Array | float) -> Array:
    """The gap that the model wants, over the gap that there is."""
    closing = speed * (speed - lead_speed) / (2 * (ACCELERATION * BRAKING) ** 0.5)
    return (LEAST_GAP + (speed * HEADWAY + closing).clip(0.0, None)) / gap.clip(0.1, None)
