"""The lines beside the route that the car may steer for: in its lane, on the road, and clear of its neighbours."""

from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.robots.car.frenet import FAR, Frenet, Traffic, offset
from handrail.robots.car.pursuit import LOOK_TIME, NEAREST
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, NextStop, RouteAhead
from handrail.robots.vehicle.description import GRAVITY
from handrail.safety.vehicle.estimator import Motion

EDGE_ROOM, SIDE_ROOM = 0.15, 0.4
"""m kept from the road's edge and from a neighbour, besides the allowance."""
TAPER, TAPER_SPEED = 0.12, 0.6
"""The car can move over for a narrowing at this slope, or if that is less, at this many m/s."""
WIDEST_AIM, WIDEST_EVASION = 1.0, 1.5
"""m from where it is to the line that the car may steer for, and that it can be made to. That bounds how fast it moves
sideways."""
PARALLEL, ROLLING = 0.9, 2.0
"""A neighbour runs the car's way if the cosine between them is over this, and is under way above these m/s."""
DRIFT_TIME, VEERING_TIME = 0.7, 1.5
"""s for which a sideways motion is taken to last: the car's own, and a neighbour's."""
BESIDE, OVERTAKING_TIME = 1.0, 3.0
"""A neighbour within these m lengthways is beside the car. One behind counts if it will be within these s."""
MERGING_TIME, GRADUAL = 3.5, 0.15
"""s ahead within which a merge is heeded. An edge that comes nearer at a steeper slope is a corner, and no merge."""
LANE_SPEED = 2.0
"""m/s over `caution.passing_speed` at which the car is held to its lane entirely."""
TURN, JUNCTION_DISTANCE = 0.025, 15.0
"""A bend of this much (1/m), or a stop line, marks a junction. From so many m before, the car keeps to its lane."""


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
    def __init__(self, robot: Car, like: Array) -> None:
        self._body, self._allowance, self._caution = robot.body, robot.limits.allowance, robot.caution
        self._distances = Frenet(like).distances
        self._gradual = GRADUAL * (self._distances[1:] - self._distances[:-1])
        self._slip = 2 / (robot.body.cornering[1] * GRAVITY * sum(robot.randomisation.friction))

    def stance(self, motion: Motion, route: RouteAhead) -> Stance:
        xp, body, askew, speed = namespace(motion.speed), self._body, -route.heading[:, :1], motion.speed
        # The rear axle rolls the way that the car points, but for the slip of its tyres.
        sideways = speed * xp.sin(askew) + motion.yaw_rate * (body.rear_axle - self._slip * speed**2)
        turning = speed * (motion.yaw_rate - speed * (route.heading[:, 2:3] + askew) / LOOK_AHEAD[2])
        half_width = (body.width * abs(xp.cos(askew)) + body.length * abs(xp.sin(askew))) / 2
        return Stance(offset(route), DRIFT_TIME * sideways + DRIFT_TIME**2 / 4 * turning, half_width)

    def road(self, speed: Array, route: RouteAhead) -> Band:
        """A narrowing moves the car over to the route, which is on the road, and no further."""
        xp, body = namespace(speed), self._body
        # In a bend the nose swings out, and pure pursuit cuts in.
        kept = body.width / 2 + self._allowance + EDGE_ROOM + route.bend * (body.length / 2 + body.rear_axle) ** 2 / 2
        taper = self._taper(speed, self._distances)
        left, right = (
            xp.amin((edge - kept).clip(0.0, None) + taper, -1)[:, None] for edge in (route.left, route.right)
        )
        return Band(-right, left)

    def next_turn(self, route: RouteAhead) -> Array:
        """(batch, 1) m to where the route next turns off: a tight bend where other roads widen the drivable area."""
        xp, width = namespace(route.bend), route.left + route.right
        opens = width > xp.amin(width, -1)[:, None] + self._body.width
        return xp.amin(xp.where((route.bend > TURN) & opens, self._distances, FAR), -1)[:, None]

    def lane(self, speed: Array, route: RouteAhead, turn: Array, stop: NextStop) -> Band:
        """Nothing tells which way the next lane runs, or who will turn into it. So only a slow car may use it."""
        xp, caution = namespace(speed), self._caution
        left, right = (edge > xp.amin(edge, -1)[:, None] + self._body.width for edge in (route.left, route.right))
        crossroads = xp.amin(xp.where(left & right, self._distances, FAR), -1)[:, None]
        junction = (
            xp.minimum(xp.minimum(turn, crossroads), xp.where(sum(stop[1:]) > 0, stop.distance, FAR))
            - JUNCTION_DISTANCE
        )
        slow = ((caution.passing_speed + LANE_SPEED - speed) / LANE_SPEED).clip(0.0, 1.0)
        width = caution.lane_room + xp.minimum(slow * caution.passing_room, self._taper(speed, junction))
        return Band(-width, width)

    def neighbours(self, speed: Array, stance: Stance, traffic: Traffic, present: Array, too_near: Array) -> Band:
        """`too_near` (batch, actors) marks those ahead that the car could not follow, were they in its path."""
        xp, body, aside = namespace(speed), self._body, traffic.across - stance.offset
        apart = abs(traffic.along) - traffic.half_length - body.length / 2
        beside = apart < BESIDE
        catching_up = apart < BESIDE + OVERTAKING_TIME * (traffic.speed_along - speed)
        heeded = present & (beside | xp.where(traffic.along > 0, too_near, catching_up))
        touching = traffic.half_width + body.width / 2
        same_way = (apart < BESIDE + VEERING_TIME * abs(traffic.speed_along - speed) / 2) & (
            traffic.alignment > PARALLEL
        )

        def nearest(side: float) -> Array:
            wall = side * traffic.across - touching - self._allowance - SIDE_ROOM
            # Only one who runs beside the car moves it off the route. The rest just keep it from coming nearer.
            pushing = wall + VEERING_TIME * (side * traffic.speed_across).clip(None, 0.0)
            pushes = same_way & (side * aside > touching - SIDE_ROOM * beside)
            wall = xp.where(pushes, pushing, xp.maximum(wall, (side * stance.offset).clip(None, 0.0)))
            # One who is in the car's way but not on the route sends it back to the route.
            counts = pushes | (side * aside > touching - SIDE_ROOM) | (side * traffic.across > touching)
            return side * xp.amin(xp.where(heeded & counts, wall, FAR), -1)[:, None]

        right, left = nearest(-1.0), nearest(1.0)
        return Band(xp.minimum(right, (right + left) / 2), xp.maximum(left, (right + left) / 2))

    def converging(self, speed: Array, route: RouteAhead, traffic: Traffic) -> Array:
        """(batch, actors) m by which the route will soon have moved towards each, as at the end of a ramp.

        Others keep their distance from the edge on their side, so it is by as much as that edge gradually comes nearer.
        """
        xp, soon = namespace(speed), self._distances[:-1] < MERGING_TIME * speed
        drops = (edge[:, :-1] - edge[:, 1:] for edge in (route.left, route.right))
        left, right = ((drop * (soon & (abs(drop) < self._gradual))).sum(-1)[:, None] for drop in drops)
        return xp.where(traffic.across > 0, left, right).clip(0.0, None) * (traffic.speed_along > ROLLING)

    def squeezing(self, speed: Array, stance: Stance, traffic: Traffic, present: Array, converging: Array) -> Array:
        """(batch, 1) in comfortable brakings: how urgently a neighbour who is coming on to the route must be let by."""
        xp, body = namespace(speed), self._body
        touching, lengths = traffic.half_width + body.width / 2, traffic.half_length + body.length / 2
        beside = (abs(traffic.along) < lengths + BESIDE) & (traffic.speed_along > ROLLING)
        stays = traffic.along + VEERING_TIME * (traffic.speed_along - speed) > -body.length / 2
        # A follower in the car's own lane is no neighbour, however close. Braking would only make that worse.
        neighbour = (abs(traffic.across - stance.offset) > touching - SIDE_ROOM) & (traffic.alignment > PARALLEL)
        closing, room = (
            (-xp.sign(traffic.across) * traffic.speed_across).clip(0.0, None),
            abs(traffic.across) - touching,
        )
        depth = xp.maximum((VEERING_TIME * closing - room).clip(None, 2.0), (converging - room).clip(None, 1.0))
        return xp.amax((present & beside & stays & neighbour) * depth, -1)[:, None]

    def aims(self, stance: Stance, band: Band) -> Band:
        """The lines to steer for, so as not to overshoot the band. A route that is within it is never ruled out."""
        xp, offset = namespace(stance.offset), stance.offset
        right = xp.minimum(band.right - stance.drift.clip(None, 0.0), (4 * band.right).clip(0.0, None))
        left = xp.maximum(band.left - stance.drift.clip(0.0, None), (4 * band.left).clip(None, 0.0))
        middle = (right + left) / 2
        forced = Band(xp.minimum(right, middle), xp.maximum(left, middle))
        forced = forced.within(Band(offset - WIDEST_EVASION, offset + WIDEST_EVASION))
        return Band(offset - WIDEST_AIM, offset + WIDEST_AIM).within(forced)

    def _taper(self, speed: Array, distances: Array) -> Array:
        """m that the car can move over before it has gone so far."""
        aim = NEAREST * self._body.wheelbase + LOOK_TIME * speed + self._body.length
        return TAPER_SPEED / speed.clip(TAPER_SPEED / TAPER, None) * (distances - aim).clip(0.0, None)
