"""How much room a quadrotor has left, if the backup takes over after the next command.

The model is a point mass that keeps accelerating for a reaction time and then brakes as the weakest craft can.
Its times come from the robot file. The factors on them were fitted to simulated stops from reckless flight within
the default ranges. They are held to closed-loop flight, up to the slowest craft that a robot file may describe, by
tests/test_guard.py and benchmarks/guard.py.
"""

from handrail.formats.arrays import Array, constant, dot, namespace, norm
from handrail.robots.quadrotor.description import GRAVITY
from handrail.robots.quadrotor.robot import Quadrotor
from handrail.robots.rotations import to_world
from handrail.safety.quadrotor.estimator import Craft, Estimator

HAND_BACK = {"spin": 0.6, "speed": 0.1, "tilt": 0.05, "ceiling": 0.03, "floor": 0.03, "fence": 0.03}
"""The limits, and the margin that each must regain: a share of the limit, m/s, rad, and m for the last three."""

SPIN_LIMIT = 2.5
"""Times the rate limit. A craft that turns faster is ringing, and no prediction holds for it."""
OVERSHOOT, WILDEST = 1.4, 4.0
"""Times the rate limit. A policy may ask for no more than the first, so beyond it the rate loop rings or the backup is
recovering hard. No more than the second is remembered, or one wild gyro sample would be for many seconds."""
RINGING_CAUTION, RINGING_MEMORY = 0.6, 8.0
"""The most that ringing adds to the reaction time, as a share, and how many turn times it is remembered for."""
LIFT_DOUBT = 2.5
"""m/s² by which the estimate of the vertical acceleration may be wrong."""
TURNING_SAG = 5.0
"""m/s² of thrust that saturated rotors may lose while the craft turns at the rate limit."""


class StoppingModel:
    def __init__(self, robot: Quadrotor, like: Array, estimator: Estimator) -> None:
        envelope, fence = robot.envelope, robot.fence
        self._limits, self._estimator, self._envelope = robot.limits, estimator, envelope
        self._most_thrust, self._rate_limit = robot.thrust_and_rates_range.high[:2]
        spin_up = self._rate_limit / robot.body.agility

        self._likely_turn_time = envelope.turn_time + 6 * spin_up
        self._worst_turn_time = 1.6 * envelope.turn_time + 10 * spin_up
        level_time = 1.1 * (envelope.dead_time + 1 / envelope.attitude_gain) + 7 * spin_up
        vertical_time = 1.2 * envelope.thrust_time + 3 * spin_up
        self._reaction = envelope.caution * constant([level_time, level_time, vertical_time], like)
        self._ringing_fade = 1 - robot.period / (RINGING_MEMORY * envelope.turn_time)
        # The backup eases off as the craft slows, which adds a little distance for each m/s.
        self._easing = 0.25 / constant(envelope.velocity_gains, like)

        # Arrays (2, 3) hold the upper and the lower face of the fence on each axis.
        level = envelope.sideways - envelope.wind_push
        self._braking = constant([[level, level, envelope.downward], [level, level, envelope.upward]], like)
        self._outwards, self._faces = constant([[1], [-1]], like), constant([fence.high, fence.low], like)
        self._doubt = constant([0, 0, LIFT_DOUBT], like)
        self._sag = constant([[0, 0, 0], [0, 0, TURNING_SAG]], like)
        self._level = constant([1, 1, 0], like)
        self._rates_to_swing = constant([[0, -1, 0], [1, 0, 0], [0, 0, 0]], like)

    def margins(self, craft: Craft, thrust_and_rates: Array) -> Array:
        """(batch, 6) in the order of `HAND_BACK`."""
        xp, limits = namespace(thrust_and_rates), self._limits
        thrust, sent_rates = self._estimator.follow(craft, thrust_and_rates)
        likely_axis = self._swung_axis(craft, sent_rates, self._likely_turn_time)
        acceleration = self._estimator.acceleration(craft, thrust, likely_axis)
        travel = self._travel(craft, thrust, sent_rates)
        room = self._outwards * (self._faces - craft.position[:, None]) - travel - self._envelope.allowance
        upper, lower = room[:, 0], room[:, 1]
        columns = [
            1 - norm(craft.rates_b[:, :2]) / (SPIN_LIMIT * self._rate_limit),
            limits.speed - norm(craft.velocity + self._envelope.turn_time * acceleration),
            limits.tilt - xp.arccos(likely_axis[:, 2:].clip(-1.0, 1.0)),
            upper[:, 2:],
            lower[:, 2:],
            xp.amin(xp.minimum(upper, lower)[:, :2], -1)[:, None],
        ]
        return xp.concatenate(columns, -1)

    def room_to(self, craft: Craft, point: Array) -> Array:
        """(batch, 1) m between `point` and the box in which the craft can stop, less twice the allowance.

        Twice, because the backup holds clear of the fence by itself, but knows no way round a point.
        """
        beyond = self._towards(point - craft.position) - self._travel(craft, craft.thrust, craft.sent_rates)
        return norm(namespace(point).amax(beyond, 1).clip(0.0, None)) - 2 * self._envelope.allowance

    def ringing(self, craft: Craft, intervening: Array) -> Array:
        """(batch, 1) the fading peak of the spin during interventions, in rate limits.

        A craft that rings passes through calm states twice a cycle. Judged by those alone, it would be handed back
        to a policy that then pumps the swing up.
        """
        spin = intervening * (norm(craft.rates_b[:, :2]) / self._rate_limit).clip(None, WILDEST)
        return namespace(spin).maximum(spin, self._ringing_fade * craft.memory["ringing"])

    def _swung_axis(self, craft: Craft, sent_rates: Array, seconds: float) -> Array:
        """The thrust axis goes on swinging after the backup has taken over."""
        swing_w = to_world(craft.rotation, (craft.rates_b + sent_rates) / 2 @ self._rates_to_swing)
        return _unit(craft.rotation[:, :, 2] + (seconds + craft.age) * swing_w)

    def _travel(self, craft: Craft, thrust: Array, sent_rates: Array) -> Array:
        """(batch, 2, 3) m that the craft may still move towards each face."""
        xp, towards = namespace(thrust), self._towards
        axis_w = self._swung_axis(craft, sent_rates, self._worst_turn_time)
        spin, sent_spin = craft.rates_b[:, :2] / self._rate_limit, sent_rates[:, :2] / self._rate_limit
        agitation = (dot(spin, spin) + dot(sent_spin, sent_spin)) / 2
        overshoot = (craft.memory["ringing"] - OVERSHOOT).clip(0.0, 1.0)
        reaction = self._reaction * (1 + RINGING_CAUTION * overshoot) + craft.age
        peak = craft.velocity + reaction * self._estimator.acceleration(craft, thrust, axis_w)
        force = craft.lift * thrust

        # The backup's thrust acts before its turn does, and more thrust while still leaning out pushes out.
        upward = GRAVITY - self._envelope.velocity_gains[2] * peak[:, 2:].clip(None, 0.0)
        backup_force = xp.minimum(upward / axis_w[:, 2:].clip(0.5, None), craft.lift * self._most_thrust)
        boost = 1.5 * (backup_force - force).clip(0.0, None) * axis_w * self._level
        # A turn away from a face is not counted on until it has happened.
        unturned = force * (craft.rotation[:, :, 2] - axis_w)
        worse = towards(boost).clip(0.0, None) + towards(unturned).clip(0.0, None)
        approach = towards(peak) + reaction[:, None] * (worse + self._doubt + self._sag * agitation[:, None])

        # Level braking is shared between x and y, so the whole level speed sets how long it takes.
        level_speed = norm((peak + reaction * boost)[:, :2])
        speed = xp.concatenate([level_speed, level_speed, abs(peak[:, 2:])], -1)
        braking = approach.clip(0.0, None) * (speed[:, None] / (2 * self._braking) + self._easing)
        return ((towards(craft.velocity) + approach) / 2 * reaction[:, None] + braking).clip(0.0, None)

    def _towards(self, vector_w: Array) -> Array:
        """(batch, 2, 3) its part towards each face."""
        return self._outwards * vector_w[:, None]


def _unit(vector: Array) -> Array:
    return vector / norm(vector).clip(1e-6, None)
