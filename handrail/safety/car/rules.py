"""What the road itself asks of the car's speed: its limits, edges, bends and stop lines."""

from handrail.formats.arrays import Array, namespace
from handrail.robots.car.frenet import FAR, Frenet
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, NextStop, RouteAhead
from handrail.safety.car.corridor import Stance
from handrail.safety.vehicle.grip import Grip

EASING = 1.5
"""m/s² at which the car is slowed when it is merely over a speed limit."""
RUNNING_OFF, CREEPING = 0.2, 2.0
"""The car is slowed if it is about to drift more than these m over the edge, but not to under these m/s."""
OVERHANG = 6.0
"""m by which a lorry's tail is nearer than its centre, which is what comes into sight."""


class Rules:
    """Each method gives (batch, 1) the most acceleration."""

    def __init__(self, robot: Car, like: Array, grip: Grip) -> None:
        self._robot, self._grip, self._distances = robot, grip, Frenet(like).distances
        sight = min(robot.perception.range, LOOK_AHEAD[-1])
        room = max(sight - robot.body.length / 2 - robot.limits.allowance - OVERHANG, sight / 2)
        reaction = grip.sure_braking * grip.response_time
        self._top_speed = min(robot.limits.speed, (reaction**2 + 2 * grip.sure_braking * room) ** 0.5 - reaction)
        """m/s from which it can stop for something that stands where its sight ends."""

    def speed_limit(self, speed: Array, route: RouteAhead, offset: Array) -> Array:
        xp, caution = namespace(speed), self._robot.caution
        limit = (route.speed_limit + caution.speeding).clip(0.0, self._top_speed)
        ceiling = self._to_meet(speed, limit, EASING).clip(-EASING, None)
        # Out of its lane it may not gain on the passing speed. But it is not braked for that: it is steered back.
        passing = ((caution.passing_speed - speed) / self._grip.hold_time).clip(0.0, None)
        return xp.where(abs(offset) > 2 * caution.lane_room, xp.minimum(ceiling, passing), ceiling)

    def edges(self, speed: Array, route: RouteAhead, stance: Stance) -> Array:
        """Steering keeps the car on the road. Where that is too late, it is slowed too, but may creep back."""
        xp, soon = namespace(speed), stance.offset + stance.drift
        past = (
            xp.where(stance.drift > 0, soon - route.left[:, :1], -soon - route.right[:, :1])
            + self._robot.body.width / 2
        )
        braking = (
            (xp.minimum(past, abs(stance.drift)) - RUNNING_OFF) / RUNNING_OFF * self._robot.limits.comfortable_braking
        )
        ceiling = xp.maximum(-braking, (CREEPING - speed) / self._grip.response_time)
        return ceiling.clip(-self._robot.limits.comfortable_braking, None)

    def bends(self, speed: Array, route: RouteAhead) -> Array:
        cornering = (self._grip.sideways / route.bend.clip(1e-5, None)) ** 0.5
        braking = self._robot.limits.comfortable_braking / self._grip.heaviest
        return self._to_meet(speed, cornering, braking).clip(-self._grip.sure_braking, None)

    def stop_line(self, speed: Array, stop: NextStop) -> Array:
        """A car that can no longer stop with its centre before the line does best to clear the junction."""
        xp, grip, robot = namespace(speed), self._grip, self._robot
        able = grip.needed_braking(speed, stop.distance - speed * grip.dead_time) < grip.sure_braking
        ceiling = grip.ceiling(speed, stop.distance - robot.body.length / 2, robot.limits.comfortable_braking)
        return xp.where(able & (stop.red + stop.stop > 0) & robot.caution.stop_lines, ceiling, FAR)

    def _to_meet(self, speed: Array, speeds: Array, slowing: float) -> Array:
        """`speeds` holds one for each row of the route."""
        room = (self._distances - speed * self._grip.response_time).clip(0.0, None)
        allowed = namespace(speed).amin(speeds**2 + 2 * slowing * room, -1)[:, None] ** 0.5
        return (allowed - speed) / self._grip.response_time
