"""The backup's picture of a vehicle's own motion: measured where it can be, and from what was sent where it cannot."""

from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.formats.signals import Signals
from handrail.robots.vehicle.robot import STATE, Vehicle, heading_of
from handrail.safety.backup import Memory

JUMP, DEVIATIONS = 2.5, 7.0
"""A position may miss its prediction by so many allowances, besides so many times its noise."""
JITTER, SLIP = 1.0, 0.15
"""It may also be this many periods of travel early or late, and this share of the travel to one side."""
SPEED_TIME = 0.3
"""s in which the position corrects a speed that is not measured."""
DISCORD_TIME = 1.0
"""s over which the position and the speed are held to each other."""

MEMORY = {
    **dict.fromkeys(("position", "sample"), 2),
    **dict.fromkeys(("heading", "speed", "yaw_rate", "steering", "effort", "discord", "known", "tracking"), 1),
    "unplaced": 1,
    **{f"youth_{signal.name}": 1 for signal in STATE},
}


class Shift(NamedTuple):
    """Where the vehicle is now, in the frame that its body had earlier. Each is (batch, 1)."""

    forward: Array
    left: Array
    turn: Array

    def carry(self, x: Array, y: Array) -> tuple[Array, Array]:
        """Points (batch, points) that were seen from the earlier frame, as seen from the present one."""
        xp, x, y = namespace(x), x - self.forward, y - self.left
        cos, sin = xp.cos(self.turn), xp.sin(self.turn)
        return x * cos + y * sin, y * cos - x * sin

    def then(self, later: "Shift") -> "Shift":
        xp = namespace(self.turn)
        cos, sin = xp.cos(self.turn), xp.sin(self.turn)
        return Shift(
            self.forward + later.forward * cos - later.left * sin,
            self.left + later.forward * sin + later.left * cos,
            self.turn + later.turn,
        )


class Motion(NamedTuple):
    """Each is (batch, 1), but for the positions."""

    position: Array
    """(batch, 2)"""
    sample: Array
    """(batch, 2) the position as it was last measured."""
    heading: Array
    speed: Array
    yaw_rate: Array
    steering: Array
    effort: Array
    """The commanded acceleration, as far as the drive or the brakes have followed it."""
    coming_speed: Array
    """The speed once the acceleration that is already under way has had its effect. Braking is not counted on."""
    located: Array
    """Whether the position was just measured, and is believed."""
    timed: Array
    """Whether the speed was just measured."""
    paced: Array
    """Whether it was, or follows from the position."""
    jumped: Array
    """Whether the measured position is far from its prediction. It is then left out."""
    discord: Array
    """m that the position has lately moved forwards, and the measured speed does not explain."""
    surprise: Array
    """m/s by which the measured speed exceeds its prediction; zero unless there is both."""
    ages: Signals
    memory: Memory


class Estimator:
    def __init__(self, robot: Vehicle) -> None:
        ranges, period = robot.randomisation, robot.period
        self._period, self._body, self._heaviest = period, robot.body, ranges.mass.high
        self._usable_age = (robot.timeouts.state_periods - 0.51) * period
        self.jump = JUMP * robot.limits.allowance + DEVIATIONS * robot.noise.position
        self._unforeseen, self._dead_time = robot.limits.braking, ranges.delay.high + ranges.drive_lag.high
        self._effort_blend = period / (period + (sum(ranges.drive_lag) + sum(ranges.delay)) / 2)
        self._steering_blend = period / (period + (sum(ranges.steering_lag) + sum(ranges.delay)) / 2)

    def youth(self, age: Array) -> Array:
        """s until a sample is too old to use. Unlike its age, this can start from the zero of a new memory."""
        return self._usable_age - age

    def is_new(self, age: Array, youth_before: Array) -> Array:
        """A late sample is as good as any. But one that has merely grown older since the last period is not new."""
        return self.youth(age) > (youth_before - self._period / 2).clip(0.0, None)

    def correct(self, memory: Memory, state: Signals, ages: Signals) -> Motion:
        xp, known = namespace(memory["speed"]), memory["known"] > 0
        new = {signal.name: self.is_new(ages[signal.name], memory[f"youth_{signal.name}"]) for signal in STATE}
        sample, timed = state["position"][:, :2], new["speed"]
        # In motion, a position that merely repeats tells nothing. If it goes on repeating, it is frozen, and no jump.
        seen = new["position"] & ~(known & (sample == memory["sample"]).all(-1)[:, None] & (memory["speed"] > 0))
        speed = xp.where(timed, state["speed"].clip(0.0, None), memory["speed"])
        steering = xp.where(new["steering_angle"], state["steering_angle"], memory["steering"])
        yaw_rate = xp.where(ages["yaw_rate"] < self._usable_age, state["yaw_rate"], self.turning(speed, steering))
        measured_heading = heading_of(state["orientation"]) + ages["orientation"] * yaw_rate
        heading = xp.where(new["orientation"], measured_heading, memory["heading"])

        cos, sin, gap = xp.cos(heading), xp.sin(heading), memory["unplaced"]
        measured = sample + ages["position"] * speed * xp.concatenate([cos, sin], -1)
        miss = measured - memory["position"]
        ahead, aside = miss[:, :1] * cos + miss[:, 1:] * sin, miss[:, 1:] * cos - miss[:, :1] * sin
        slack = self.jump + self._unforeseen / 2 * gap**2 + SLIP * speed * (self._period + gap)
        jumped = seen & known & ~((abs(ahead) < slack + JITTER * self._period * speed) & (abs(aside) < slack))
        located = seen & ~jumped
        followed = located & known & (gap < self._usable_age)
        derived = followed & ~(ages["speed"] < self._usable_age)
        speed = (speed + derived * ahead / max(SPEED_TIME, self._period)).clip(0.0, None)
        return Motion(
            position=xp.where(located, measured, memory["position"]),
            sample=sample,
            heading=heading,
            speed=speed,
            yaw_rate=yaw_rate,
            steering=steering,
            effort=memory["effort"],
            coming_speed=speed + memory["effort"].clip(0.0, None) * self._dead_time,
            located=located,
            timed=timed,
            paced=timed | derived,
            jumped=jumped,
            # Each miss is too small to see, but if the speed is wrong they all point one way.
            discord=(1 - self._period / DISCORD_TIME) * memory["discord"] + ahead * (followed & ~derived),
            surprise=memory["tracking"] * timed * (speed - memory["speed"]),
            ages=ages,
            memory=memory,
        )

    def turning(self, speed: Array, steering: Array) -> Array:
        """rad/s, in a steady turn within the grip."""
        return speed * namespace(speed).tan(steering) / (self._body.wheelbase + self._body.understeer * speed**2)

    def shift(self, speed: Array, yaw_rate: Array, seconds: Array | float) -> Shift:
        """The odometry of so many s along an arc. It is the rear axle that rolls the way that the vehicle points."""
        xp, turn = namespace(speed), yaw_rate * seconds
        travel, swing = speed * seconds, self._body.rear_axle * turn
        cos, sin = xp.cos(turn / 2), xp.sin(turn / 2)
        return Shift(travel * cos - swing * sin, travel * sin + swing * cos, turn)

    def since(self, motion: Motion, new: Array, age: Array) -> Shift:
        """The odometry since a sample was taken where it is `new`, and elsewhere since the last period."""
        xp, speed = namespace(age), motion.speed
        seconds = xp.where(new, age, self._period)
        mean_speed = xp.where(speed > 0, speed - seconds / 2 * motion.effort, speed).clip(0.0, None)
        return self.shift(
            mean_speed, (motion.yaw_rate + xp.where(new, motion.yaw_rate, motion.memory["yaw_rate"])) / 2, seconds
        )

    def predict(self, motion: Motion, sent: Array) -> Memory:
        """The memory one period after this is sent."""
        xp, memory, period, most_swing = namespace(sent), motion.memory, self._period, self._body.steering_rate
        effort = motion.effort + self._effort_blend * (sent[:, :1] - motion.effort)
        swing = (self._steering_blend * (sent[:, 1:] - motion.steering)).clip(-most_swing * period, most_swing * period)
        # Dead reckoning must not believe in a stop before the heaviest vehicle has made it.
        speed = (motion.speed + period * xp.maximum(effort, effort / self._heaviest)).clip(0.0, None)
        pose = Shift(motion.position[:, :1], motion.position[:, 1:], motion.heading)
        x, y, heading = pose.then(self.shift((motion.speed + speed) / 2, motion.yaw_rate, period))
        return {
            "position": xp.concatenate([x, y], -1),
            "sample": motion.sample,
            "heading": heading,
            "speed": speed,
            "yaw_rate": motion.yaw_rate,
            "steering": motion.steering + swing,
            "effort": effort,
            "discord": motion.discord,
            "known": xp.where(motion.located, 1.0, memory["known"]),
            "tracking": xp.ones_like(speed) * motion.timed,
            "unplaced": (memory["unplaced"] + period * xp.ones_like(speed) * ~motion.jumped) * ~motion.located,
            **{f"youth_{signal.name}": self.youth(motion.ages[signal.name]) for signal in STATE},
        }
