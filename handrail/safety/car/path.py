"""Which road users are in the car's way, or about to be."""

from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.robots.car.frenet import FAR, Traffic
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import ActorsNear
from handrail.safety.car.corridor import Stance
from handrail.safety.vehicle.estimator import Motion
from handrail.safety.vehicle.grip import Grip

SAME_WAY, OPPOSITE, MOVING = 0.9, -0.985, 0.4
"""An actor that is faster than these m/s crosses the route, if the cosine between the two lies between these."""
CUT_IN_TIME, IMMINENT = 1.5, 0.8
"""s before it enters the car's path at which an actor is followed, and at which it may cause hard braking."""
WALKING = 2.0
"""m/s along the route under which a vulnerable road user may turn any way at once."""
SWERVING, WARINESS = 0.6, 1.5
"""A leader that leaves the path at these m/s may be swerving round something, so the car slows at these m/s²."""
MOVING_OVER = 2.0
"""s within which the car cannot count on having reached the backup's line."""
COMMITTED_TIME, COMMITTED = 0.6, 1.0
"""For so many s, and so many m more, the car keeps to its present arc whatever is steered."""


class Roles(NamedTuple):
    """Each is (batch, actors)."""

    present: Array
    oncoming: Array
    crossing: Array
    walking: Array


def roles(actors: ActorsNear, traffic: Traffic, turn: Array) -> Roles:
    """`turn` (batch, 1) is the m to the route's next turn. Whoever comes from beyond it may well go straight on."""
    present, oncoming = actors.valid > 0, traffic.alignment < OPPOSITE
    astray = (~oncoming | (traffic.along > turn)) & (traffic.alignment < SAME_WAY)
    walking = (actors.vulnerable > 0) & (abs(traffic.speed_along) < WALKING)
    return Roles(present, oncoming, present & astray & (actors.speed > MOVING), walking)


class Path:
    def __init__(self, robot: Car, grip: Grip) -> None:
        self._body, self._limits, self._grip = robot.body, robot.limits, grip

    def along_the_route(
        self,
        speed: Array,
        stance: Stance,
        line: Array,
        traffic: Traffic,
        who: Roles,
        following: Array,
        converging: Array,
    ) -> Array:
        """(batch, actors) the ceilings in `following` that apply to a car on its way to `line`, and else none."""
        xp, body = namespace(speed), self._body
        room = traffic.along - traffic.half_length - body.length / 2
        meeting = room.clip(0.0, None) / (speed - traffic.speed_along).clip(0.1, None)
        soon = xp.where(meeting < MOVING_OVER, stance.offset + stance.drift, line)
        reach = traffic.half_width + xp.where(room < body.length, stance.half_width, body.width / 2)
        reach = reach + self._limits.allowance
        right, left = xp.minimum(soon, line) - reach, xp.maximum(soon, line) + reach

        def enters(seconds: Array | float, since: Array | float = 0.0) -> Array:
            first, last = (traffic.across + time * traffic.speed_across for time in (since, seconds))
            return (xp.minimum(first, last) < left) & (xp.maximum(first, last) > right)

        # Whoever runs the same way stays in the car's way. The rest may have gone well before it is there.
        passing, halfway = who.crossing | who.oncoming, (meeting / 2).clip(None, CUT_IN_TIME)
        there = enters(0.0) & (~passing | enters(halfway, halfway))
        # Nobody who stands on the route is driven round: they may step either way.
        there = there | (who.walking & ~who.crossing & (abs(traffic.across) < reach))
        merges = ~passing & (enters(CUT_IN_TIME) | (abs(traffic.across) - converging < reach) & (converging > 0))
        gently = xp.where(merges, following.clip(-self._limits.comfortable_braking, None), FAR)
        swerves = there & ~passing & (xp.sign(traffic.across) * traffic.speed_across > SWERVING)
        wary = self._grip.ceiling(speed, room, self._grip.sure_braking).clip(-WARINESS, None)
        following = xp.where(swerves, xp.minimum(following, wary), following)
        ceiling = xp.where(there | (~passing & enters(IMMINENT) & (room > 0)), following, gently)
        return xp.where(who.present & (traffic.along > 0), ceiling, FAR)

    def along_the_arc(self, motion: Motion, actors: ActorsNear) -> Array:
        """(batch, actors) the ceilings for what is just before the bumper, measured without the route."""
        xp, body, speed = namespace(motion.speed), self._body, motion.coming_speed
        cos, sin = xp.cos(actors.heading), xp.sin(actors.heading)
        reach, bend = COMMITTED + COMMITTED_TIME * speed, xp.tan(motion.steering) / body.wheelbase
        # The ground that the bumper sweeps is taken for a box, which points the way that the bumper's middle moves.
        slant = xp.arctan(bend * (body.rear_axle + body.length / 2)) + (bend * reach / 2).clip(-0.5, 0.5)
        own_cos, own_sin, x = xp.cos(slant), xp.sin(slant), actors.x - body.length / 2
        ahead, aside = x * own_cos + actors.y * own_sin, actors.y * own_cos - x * own_sin
        cos, sin = cos * own_cos + sin * own_sin, sin * own_cos - cos * own_sin
        half_length, half_width, own_half = (
            actors.length / 2,
            actors.width / 2,
            body.width / 2 + self._limits.allowance / 2,
        )

        # It can first touch when it has passed each of the actor's two pairs of sides, and its nearest corner.
        room = ahead - half_length * abs(cos) - half_width * abs(sin)
        gone = ahead + half_length * abs(cos) + half_width * abs(sin)
        for along, across, half in ((cos, sin, half_length), (-sin, cos, half_width)):
            pace = xp.where(abs(along) < 1e-3, 1e-3, along)
            middle, spread = (ahead * along + aside * across) / pace, (half + own_half * abs(across)) / abs(pace)
            room, gone = xp.maximum(room, middle - spread), xp.minimum(gone, middle + spread)
        abreast = abs(aside) < own_half + half_length * abs(sin) + half_width * abs(cos)
        struck = (actors.valid > 0) & abreast & (room < gone) & (gone > 0) & (room < reach)
        closing = (speed - (actors.speed * cos).clip(0.0, None)).clip(0.0, None)
        ceiling = self._grip.ceiling(closing, room - self._limits.allowance, self._limits.comfortable_braking)
        return xp.where(struck, ceiling, FAR)
