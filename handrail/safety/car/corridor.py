"""The lines beside the route that the car may steer for: between the road's edges, and clear of its neighbours."""

from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.robots.car.frenet import FAR, Frenet, Traffic, offset
from handrail.robots.car.pursuit import LOOK_TIME, NEAREST
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import RouteAhead
from handrail.safety.vehicle.estimator import Motion
from handrail.safety.vehicle.grip import Grip

EDGE_ROOM, SIDE_ROOM = 0.15, 0.3
"""m kept from the road's edge and from a neighbour, besides the allowance."""
TAPER, TAPER_SPEED = 0.12, 0.6
"""The car can move over for a narrowing at this slope, or if that is less, at this many m/s."""
WIDEST_AIM = 1.0
"""m from where it is to the line that the car steers for, at most. That bounds how fast it can move sideways."""
DRIFT_TIME = 0.6
"""s for which a sideways motion is taken to last."""
BESIDE, OVERTAKING_TIME = 1.0, 3.0
"""A neighbour within these m lengthways is beside the car. One behind counts if it will be within these s."""


class Stance(NamedTuple):
    """How the car stands on the road. Each is (batch, 1)."""

    offset: Array
    """m to the left of the route."""
    drift: Array
    """m by which that will have grown before the backup can stop it."""
    half_width: Array
    """m that its box reaches across the route."""


class Band(NamedTuple):
    """m to the left of the route. Each is (batch, 1)."""

    right: Array
    left: Array

    def hold(self, line: Array) -> Array:
        xp = namespace(line)
        return xp.minimum(xp.maximum(line, self.right), self.left)

    def within(self, outer: "Band") -> "Band":
        return Band(outer.hold(self.right), outer.hold(self.left))


class Corridor:
    def __init__(self, robot: Car, like: Array, grip: Grip) -> None:
        self._body, self._allowance, self._grip = robot.body, robot.limits.allowance, grip
        self._distances = Frenet(like).distances

    def stance(self, motion: Motion, route: RouteAhead) -> Stance:
        xp, body, askew = namespace(motion.speed), self._body, -route.heading[:, :1]
        sideways = motion.speed * xp.sin(askew) + body.rear_axle * motion.yaw_rate
        half_width = (body.width * abs(xp.cos(askew)) + body.length * abs(xp.sin(askew))) / 2
        return Stance(offset(route), DRIFT_TIME * sideways, half_width)

    def road(self, speed: Array, route: RouteAhead) -> Band:
        """Where the road is too narrow for the margins, its middle."""
        xp, body = namespace(speed), self._body
        aim = NEAREST * body.wheelbase + LOOK_TIME * speed + body.length
        slope = TAPER_SPEED / speed.clip(TAPER_SPEED / TAPER, None)
        # In a bend the nose swings out, and pure pursuit cuts in.
        kept = body.width / 2 + self._allowance + EDGE_ROOM + route.bend * (body.length / 2 + body.rear_axle) ** 2 / 2
        # A narrowing moves the car over to the route, which is on the road, and no further.
        left, right = (
            xp.amin((edge - kept).clip(0.0, None) + slope * (self._distances - aim).clip(0.0, None), -1)[:, None]
            for edge in (route.left, route.right)
        )
        return Band(-right, left)

    def neighbours(self, speed: Array, stance: Stance, traffic: Traffic, heeded: Array, too_near: Array) -> Band:
        """`too_near` (batch, actors) marks those ahead that the car could not follow, were they in its path."""
        xp, body, aside = namespace(speed), self._body, traffic.across - stance.offset
        apart = abs(traffic.along) - traffic.half_length - body.length / 2
        beside = apart < BESIDE
        catching_up = apart < BESIDE + OVERTAKING_TIME * (traffic.speed_along - speed)
        heeded = heeded & (beside | xp.where(traffic.along > 0, too_near, catching_up))
        heeded = heeded & (abs(aside) > traffic.half_width + body.width / 2 - SIDE_ROOM * beside)
        clear = traffic.half_width + body.width / 2 + self._allowance + SIDE_ROOM

        def nearest(side: float) -> Array:
            wall = side * traffic.across - clear + beside * DRIFT_TIME * (side * traffic.speed_across).clip(None, 0.0)
            # Only one who is beside the car moves it off its line. The rest just keep it from coming nearer.
            wall = xp.where(beside, wall, xp.maximum(wall, (side * stance.offset).clip(None, 0.0)))
            return side * xp.amin(xp.where(heeded & (side * aside > 0), wall, FAR), -1)[:, None]

        right, left = nearest(-1.0), nearest(1.0)
        return Band(xp.minimum(right, (right + left) / 2), xp.maximum(left, (right + left) / 2))

    def reach(self, stance: Stance) -> Band:
        return Band(stance.offset - WIDEST_AIM, stance.offset + WIDEST_AIM)
