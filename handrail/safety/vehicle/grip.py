"""What the weakest vehicle of a robot file can do: its friction circle, and how far it takes to stop."""

from handrail.formats.arrays import Array, namespace
from handrail.robots.vehicle.description import GRAVITY
from handrail.robots.vehicle.robot import Vehicle

CORNERING = 0.55
"""The share of the grip that a bend may take. That leaves 84% of it for braking."""
SWERVING = 0.85
"""The share that any command may ask for sideways."""
HOLDING = 1.0
"""m/s² of brake once the room is used up, so that the vehicle comes to rest and stays there."""
CREEP = 0.05
"""m/s, and m. Smaller speeds and distances are not divided by."""


class Grip:
    """Speeds are in m/s, never negative; accelerations in m/s², with braking a positive number where it is so named."""

    def __init__(self, robot: Vehicle) -> None:
        ranges, self._body, self._limits = robot.randomisation, robot.body, robot.limits
        self.most = GRAVITY * ranges.friction.low
        """m/s², the radius of the friction circle."""
        self.sideways = CORNERING * self.most
        """m/s² at which bends are taken."""
        self.sure_braking = min(robot.limits.braking / ranges.mass.high, (self.most**2 - self.sideways**2) ** 0.5)
        """m/s² that the heaviest vehicle reaches on the most slippery road, in a bend."""
        self.heaviest = ranges.mass.high
        """A command to brake must be this much larger than the braking that is needed."""
        self.dead_time = ranges.delay.high + ranges.drive_lag.high
        """s for which the speed answers to earlier commands. A first-order lag costs no more than a delay as long."""
        self.hold_time = robot.timeouts.state_periods * robot.period
        """s for which a command may stand on one measurement: until that has timed out."""
        self.response_time = self.dead_time + self.hold_time

    def ceiling(self, speed: Array, room: Array, braking: Array | float) -> Array:
        """The most acceleration that may be held now, if `braking` is then to stop the vehicle within `room` m.

        With too little room it is minus the steady braking that is needed instead, however hard that is.
        """
        xp, hold, room = namespace(speed), self.hold_time, room - speed * self.dead_time
        spare = (braking * hold / 2) ** 2 + 2 * braking * (room - speed * hold / 2)
        reached = spare.clip(0.0, None) ** 0.5 - braking * hold / 2
        steady = -self.needed_braking(speed, room)
        # Where the stop falls within the hold, the formula would count on rolling back.
        most = xp.where(reached < 0, steady, xp.maximum((reached - speed) / hold, steady))
        return xp.where(room < 2 * CREEP, most.clip(None, -HOLDING), most)

    def needed_braking(self, speed: Array, room: Array) -> Array:
        """The steady braking, from this instant, that stops the vehicle after `room` m."""
        return speed**2 / (2 * room.clip(CREEP, None))

    def steering_for(self, speed: Array, sideways: float) -> Array:
        """rad at which the vehicle turns with `sideways` m/s², or its lock."""
        tangent = sideways * (self._body.wheelbase / speed.clip(CREEP, None) ** 2 + self._body.understeer)
        return namespace(speed).arctan(tangent).clip(None, self._body.steering)

    def within_circle(self, speed: Array, command: Array) -> Array:
        """The command (batch, 2) within its range and the friction circle. Steering is served first.

        The tyres cap a straight stop by themselves, so the brakes are only eased in a turn harder than `sideways`.
        """
        xp, limits, lock = namespace(speed), self._limits, self.steering_for(speed, SWERVING * self.most)
        steering = xp.minimum(xp.maximum(command[:, 1:], -lock), lock)
        turning = speed**2 * xp.tan(steering) / (self._body.wheelbase + self._body.understeer * speed**2)
        spare = (self.most**2 - turning**2) ** 0.5
        spare = xp.where(abs(turning) > self.sideways, spare, max(limits.braking, limits.acceleration))
        acceleration = xp.minimum(xp.maximum(command[:, :1], -spare), spare)
        return xp.concatenate([acceleration.clip(-limits.braking, limits.acceleration), steering], -1)


def stopping_distance(speed: Array, response: float, acceleration: Array | float, braking: Array | float) -> Array:
    """m travelled by one who accelerates for `response` s, and then brakes to a stop."""
    return speed * response + acceleration * response**2 / 2 + (speed + acceleration * response) ** 2 / (2 * braking)
