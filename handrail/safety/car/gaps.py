"""How fast the car may close on each road user in its path.

Two tests. The first is Responsibility-Sensitive Safety (Shalev-Shwartz, Shammah and Shashua, 2017): the car must be
able to stop behind a leader that brakes as hard as any can. People drive closer than that, and others cut in, so a
gap that is too short is only won back gently. The second takes the other to go on as it is, and may brake hard.
"""

from handrail.formats.arrays import Array, namespace
from handrail.robots.car.frenet import Traffic
from handrail.robots.car.robot import Car
from handrail.safety.vehicle.grip import CREEP, Grip, stopping_distance

RECOVERY_TIME = 3.0
"""s; the time constant with which a gap that is too short is won back."""
DEVIATIONS = 2.0
"""So many times its noise is taken off a leader's speed, and is not taken for braking."""
LEAST_SLOWING = 0.3
"""m/s² at which even a steady leader is taken to slow."""
SPARE_TIME = 0.5
"""s for which the car should have stood when oncoming traffic reaches it."""


def safe_gap(
    speed: Array, lead_speed: Array, response: float, acceleration: float, braking: float, lead_braking: float
) -> Array:
    """RSS's least gap in m between two cars that run the same way."""
    return (stopping_distance(speed, response, acceleration, braking) - lead_speed**2 / (2 * lead_braking)).clip(
        0.0, None
    )


class Gaps:
    """Each method takes the car's speed (batch, 1), and gives (batch, actors)."""

    def __init__(self, robot: Car, grip: Grip) -> None:
        self._grip, self._comfortable = grip, robot.limits.comfortable_braking
        self._others_braking, self._noise = robot.caution.others_braking, robot.perception
        self._nose = robot.body.length / 2 + robot.limits.allowance + robot.caution.standing_gap

    def room(self, traffic: Traffic) -> Array:
        """m that the car may come closer."""
        return traffic.along - traffic.half_length - self._nose

    def behind(self, speed: Array, traffic: Traffic, acceleration: Array) -> Array:
        """The most acceleration behind each actor, as if it were in the car's path and did not come towards it."""
        xp, room = namespace(speed), self.room(traffic)
        lead = (traffic.speed_along - DEVIATIONS * self._noise.speed_noise).clip(0.0, None)
        slowing = -acceleration * traffic.alignment
        sure_slowing = (slowing - DEVIATIONS * self._noise.acceleration_noise).clip(0.0, None)
        return xp.minimum(
            self._responsible(speed, room, lead, sure_slowing),
            self._needed(speed, room, lead, (slowing * (sure_slowing > 0)).clip(LEAST_SLOWING, None)),
        )

    def facing(self, speed: Array, traffic: Traffic) -> Array:
        """The most acceleration that has the car standing when an oncoming actor, which does not brake, arrives."""
        xp, grip, oncoming = namespace(speed), self._grip, (-traffic.speed_along).clip(0.0, None)
        room = self.room(traffic) - oncoming * (grip.response_time + SPARE_TIME)
        needed = speed * (speed / 2 + oncoming) / (room - speed * grip.dead_time).clip(CREEP, None)
        comfortable = grip.ceiling(speed, room - oncoming * speed / self._comfortable, self._comfortable)
        return xp.maximum(comfortable, -needed.clip(self._comfortable, None))

    def _responsible(self, speed: Array, room: Array, lead: Array, slowing: Array) -> Array:
        xp, grip, hardest = namespace(speed), self._grip, self._others_braking
        lacking = (safe_gap(speed, lead, grip.response_time, 0.0, grip.sure_braking, hardest) - room).clip(0.0, None)
        # m/s at which the lack must shrink, and s by which each m/s² of braking shrinks it.
        wanted = speed - lead + lead * slowing / hardest + lacking / RECOVERY_TIME
        recovering = (-wanted / (grip.response_time + speed / grip.sure_braking)).clip(-self._comfortable, 0.0)
        return xp.maximum(grip.ceiling(speed, room + lead**2 / (2 * hardest), grip.sure_braking), recovering)

    def _needed(self, speed: Array, room: Array, lead: Array, slowing: Array) -> Array:
        xp, grip, closing = namespace(speed), self._grip, (speed - lead).clip(0.0, None)
        to_rest = grip.ceiling(speed, room + lead**2 / (2 * slowing), self._comfortable)
        to_match = grip.ceiling(closing, room, (self._comfortable - slowing).clip(LEAST_SLOWING, None)) - slowing
        # The two are closest either when their speeds match, or when both stand.
        return xp.where(2 * room.clip(0.0, None) * slowing < closing * lead, xp.minimum(to_rest, to_match), to_rest)
