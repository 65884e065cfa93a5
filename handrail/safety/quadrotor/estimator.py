"""The backup's picture of the craft: measured where it can be, dead-reckoned where it cannot.

A craft may lift a quarter more or less than it is told to. Watching that all the time, also while the policy
flies, lets the backup hover without sagging and descend blind at about the speed that it means to.
"""

from typing import NamedTuple

from handrail.formats.arrays import Array, constant, dot, namespace, norm
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.description import GRAVITY
from handrail.robots.quadrotor.robot import STATE, Quadrotor
from handrail.robots.rotations import RotationMatrix, to_body, to_world
from handrail.safety.backup import Memory

BANDWIDTH = 3.0
"""1/s. Faster, and the unknown rotor lag and the velocity's noise leak into the estimates."""
POSITION_BANDWIDTH = 8.0
"""1/s at which the position corrects a velocity that is not measured."""
BLIND_LIFT = 0.02
"""A blind craft is taken to lift this much more than was learned: sinking too fast is better than climbing away."""
OVERDUE_LIFT = 0.2
"""1/s. A blind craft that should have met the ground by now has either done so or lifts more than was thought.
The estimate then rises at this rate, to beyond the strongest craft's, so a blind descent cannot end in a climb."""
JUMP, BLOW, DEVIATIONS = 0.3, 0.5, 7.0
"""m and m/s by which a measurement may miss its prediction, besides so many times its noise."""
UNFORESEEN = 15.0
"""m/s² by which the prediction may be wrong between two measurements."""
DISCORD_TIME = 1.0
"""s over which the position and the velocity are held to each other."""

MEMORY = {
    **dict.fromkeys(("position", "velocity", "sent_rates", "discord"), 3),
    **dict.fromkeys(("tracking", "known", "unplaced", "unseen", "extra_lift", "extra_thrust"), 1),
    **dict.fromkeys(("push", "sample_ages"), 2),
}


class Craft(NamedTuple):
    position: Array
    velocity: Array
    rotation: Array
    rates_b: Array
    age: Array
    """(batch, 1) s since the oldest measurement, up to the time-out."""
    sample_ages: Array
    """(batch, 2) s, of the velocity and the position."""
    located: Array
    """(batch, 1) whether the position was just measured, and is believed."""
    paced: Array
    """(batch, 1) whether the velocity was just measured, or follows from the position."""
    tracked: Array
    """(batch, 1) whether it was so within the time-out."""
    oriented: Array
    """(batch, 1) whether the orientation is recent enough to steer by."""
    jumped: Array
    """(batch, 1) whether the measured position is far from its prediction. It is then left out."""
    discord: Array
    """(batch, 3) m that the position has lately moved, and the measured velocity does not explain."""
    struck: Array
    """(batch, 1) whether the measured velocity is."""
    lift: Array
    """(batch, 1) true acceleration over commanded thrust."""
    learned_lift: Array
    """(batch, 1) the same without the allowance for being blind."""
    push: Array
    """(batch, 2) m/s² of level force that the model does not explain: mostly wind."""
    drag: Array
    """(batch, 3) m/s² in still air."""
    thrust: Array
    """(batch, 1) the commanded thrust as far as the rotors have followed it."""
    sent_rates: Array
    """(batch, 3) the commanded rates, averaged over the time that they take to act."""
    memory: Memory


class Estimator:
    def __init__(self, robot: Quadrotor, like: Array) -> None:
        ranges, noise = robot.randomisation, robot.noise
        self._period, self._rotation = robot.period, RotationMatrix(like)
        self._fresh_age, self._steer_age = 1.5 * robot.period, (robot.timeouts.state_periods - 0.51) * robot.period
        self.jump, self._blow = JUMP + DEVIATIONS * noise.position, BLOW + DEVIATIONS * noise.linear_velocity
        self._lift_range = 0.85 * ranges.lift.low, 1.4 * ranges.lift.high
        self._thrust_blend = robot.period / (robot.period + (sum(ranges.rotor_lag) + sum(ranges.delay)) / 2)
        self._rate_blend = robot.period / robot.envelope.turn_time * 2
        self._drag = constant([drag / robot.body.mass for drag in robot.body.drag], like)
        self._gravity = constant([0, 0, GRAVITY], like)
        self._level = constant([[1, 0, 0], [0, 1, 0]], like)

    def correct(self, memory: Memory, state: Signals, ages: Signals) -> Craft:
        xp, rotation = namespace(memory["position"]), self._rotation(state["orientation"])
        rates_b = xp.where(ages["angular_velocity"] < self._steer_age, state["angular_velocity"], memory["sent_rates"])
        # A late sample is as good as any. But one that has merely grown older since the last period is not new.
        sample_ages = xp.concatenate([ages["linear_velocity"], ages["position"]], -1)
        new = sample_ages < (memory["sample_ages"] + self._period / 2).clip(self._fresh_age, self._steer_age)
        timed, seen = new[:, :1], new[:, 1:]
        velocity = xp.where(timed, state["linear_velocity"], memory["velocity"])

        measured = state["position"] + ages["position"] * velocity
        miss, gap = measured - memory["position"], memory["unplaced"]
        jumped = seen & (memory["known"] > 0) & (norm(miss) > self.jump + gap * (BLOW + UNFORESEEN / 2 * gap))
        located = seen & ~jumped
        followed = located & (memory["known"] > 0) & (gap < self._steer_age)
        position = xp.where(located, measured, memory["position"])
        derived = followed & ~(ages["linear_velocity"] < self._steer_age)
        velocity = velocity + POSITION_BANDWIDTH * miss * derived
        paced = timed | derived
        # Each miss is too small to see, but if the velocity is wrong they all point one way.
        discord = (1 - self._period / DISCORD_TIME) * memory["discord"] + miss * (followed & ~derived)

        # Hard turns saturate the rotors and cost thrust. That passes, so it must not be learned as a weak craft.
        calm = 1 / (1 + 0.25 * dot(rates_b, rates_b))
        slip = memory["tracking"] * (velocity - memory["velocity"])
        struck = timed & (memory["tracking"] == 1) & (norm(slip) > self._blow + UNFORESEEN * memory["unseen"])
        surprise = BANDWIDTH * calm * slip * ~struck
        change = xp.where(~paced & (position[:, 2:] < 0), OVERDUE_LIFT * self._period, surprise[:, 2:] / GRAVITY)
        lift = (1 + memory["extra_lift"] + change).clip(*self._lift_range)
        return Craft(
            position=position,
            velocity=velocity,
            rotation=rotation,
            rates_b=rates_b,
            age=xp.amax(xp.concatenate([ages[signal.name] for signal in STATE], -1), -1)[:, None],
            sample_ages=sample_ages,
            located=located,
            paced=paced,
            tracked=paced | (ages["linear_velocity"] < self._steer_age),
            oriented=ages["orientation"] < self._steer_age,
            jumped=jumped,
            discord=discord,
            struck=struck,
            lift=lift * (1 + BLIND_LIFT * (1 - memory["tracking"]) * ~paced),
            learned_lift=lift,
            push=(memory["push"] + surprise[:, :2] - surprise[:, 2:] * rotation[:, :2, 2]).clip(-3.0, 3.0),
            drag=-to_world(rotation, self._drag * to_body(rotation, velocity)),
            thrust=GRAVITY + memory["extra_thrust"],
            sent_rates=memory["sent_rates"],
            memory=memory,
        )

    def acceleration(self, craft: Craft, thrust: Array, axis_w: Array) -> Array:
        return craft.lift * thrust * axis_w + craft.push @ self._level + craft.drag - self._gravity

    def follow(self, craft: Craft, thrust_and_rates: Array) -> tuple[Array, Array]:
        """`thrust` and `sent_rates` one period after this is sent."""
        return (
            craft.thrust + self._thrust_blend * (thrust_and_rates[:, :1] - craft.thrust),
            craft.sent_rates + self._rate_blend * (thrust_and_rates[:, 1:] - craft.sent_rates),
        )

    def predict(self, craft: Craft, thrust_and_rates: Array) -> Memory:
        """The memory one period after this is sent."""
        xp, memory = namespace(thrust_and_rates), craft.memory
        thrust, sent_rates = self.follow(craft, thrust_and_rates)
        velocity = craft.velocity + self._period * self.acceleration(craft, thrust, craft.rotation[:, :, 2])
        return {
            "position": craft.position + self._period * velocity,
            "velocity": velocity,
            # After a long gap the surprise is the dead reckoning's drift, and says little about the present forces.
            "tracking": xp.where(craft.tracked, 1.0, 0.5 * memory["tracking"]),
            "known": xp.where(craft.located, 1.0, memory["known"]),
            "unplaced": (memory["unplaced"] + self._period * xp.ones_like(thrust) * ~craft.jumped) * ~craft.located,
            "discord": craft.discord,
            "unseen": (memory["unseen"] + self._period) * ~craft.paced,
            "extra_lift": craft.learned_lift - 1,
            "push": craft.push,
            "sample_ages": craft.sample_ages,
            "extra_thrust": thrust - GRAVITY,
            "sent_rates": sent_rates,
        }
