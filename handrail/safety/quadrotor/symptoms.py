"""Signs that a quadrotor, or what it measures, is no longer what its robot file describes."""

from handrail.formats.arrays import Array, namespace, norm
from handrail.formats.signals import Signals
from handrail.robots.quadrotor.robot import Quadrotor
from handrail.safety import gauges
from handrail.safety.ladder import Fault, Rung
from handrail.safety.quadrotor.estimator import Craft, Estimator
from handrail.safety.quadrotor.stopping import StoppingModel

GROUND_BAND = 0.2
"""m from z = 0 within which the craft may be on the ground."""
OVERTURNED, CRASH_TIME = 0.3, 0.1
"""A craft that low, with less than this of its thrust axis pointing up (73°) for this long (s), has crashed."""
WEAK_SHARE, EXTRA_PUSH, LASTING = 0.93, 1.0, 1.0
"""The share of the weakest craft's lift, the m/s² beyond the strongest gust, and the s for which they must last."""
CALM_RATE, CALM_RINGING = 1.0, 0.5
"""rad/s, and a share of the rate limit. Hard turns waste thrust, so only a calmer craft can be called weak."""
DRIFT = 0.3
"""m by which two sources of position may differ, besides what the craft has moved since the older one."""
SURE_DISTANCE, SURE_SPEED, SURE_ANGLE = 0.05, 0.1, 0.05
"""m, m/s and rad: changes that any sensor good enough to fly on would show. A smaller speed may be noise."""
LIFETIMES = {**gauges.LIFETIMES, "second_position": 0.5, "obstacle": 0.25}
"""s after which each optional signal is stale."""

FROZEN_WITH = {
    "angular_velocity": ("angular_velocity",),
    "orientation": ("orientation",),
    # They nearly always come from one estimator, and a craft that trusted the other would think itself parked.
    **dict.fromkeys(("position", "linear_velocity"), ("position", "linear_velocity")),
}


class Symptoms:
    def __init__(self, robot: Quadrotor, estimator: Estimator, stopping: StoppingModel) -> None:
        self._limits, self._sensors, self._estimator, self._stopping = robot.limits, robot.sensors, estimator, stopping
        self._least_lift = WEAK_SHARE * robot.randomisation.lift.low
        self._most_push = robot.envelope.wind_push + EXTRA_PUSH
        # Where the robot file says that a signal has no noise, a repeated value proves nothing.
        self.freezable = {name: kin for name, kin in FROZEN_WITH.items() if getattr(robot.noise, name) > 0}

        latch, lasting = robot.timeouts.latch, Fault(Rung.PARK, LASTING, waits=True)
        by_sensor = {
            **gauges.FAULTS,
            "second_position": {"position_drifted": Fault(Rung.BLIND, latch, waits=True, discredits=("position",))},
            "obstacle": {"obstacle_near": Fault(Rung.HOLD, latch)},
        }
        self.faults = {
            "pushed": lasting,
            "thrust_weak": lasting,
            "contact": Fault(Rung.PARK),
            "position_jumped": Fault(Rung.BLIND, latch, discredits=("position",)),
            # It could be the position that is wrong. But a velocity in the wrong frame is by far the likelier mistake.
            "velocity_inconsistent": Fault(Rung.BLIND, discredits=("linear_velocity",)),
            "crashed": Fault(Rung.CUT, CRASH_TIME),
            **{name: fault for sensor in robot.sensors for name, fault in by_sensor[sensor].items()},
        }

    def find(self, craft: Craft, state: Signals, ages: Signals) -> Signals:
        low, limits = craft.position[:, 2:] < GROUND_BAND, self._limits
        calm = (norm(craft.rates_b) < CALM_RATE) & (craft.memory["ringing"] < CALM_RINGING)
        found = {
            "pushed": (norm(craft.push) > self._most_push) & ~low,
            "thrust_weak": (craft.learned_lift < self._least_lift) & calm,
            "contact": craft.struck & ~low,
            "position_jumped": craft.jumped,
            "velocity_inconsistent": norm(craft.discord) > self._estimator.jump,
            "crashed": low
            & (craft.memory["unplaced"] < CRASH_TIME)
            & craft.oriented
            & (craft.rotation[:, 2:, 2] < OVERTURNED),
            **gauges.symptoms(self._sensors, limits, state),
        }
        if "second_position" in self._sensors:
            age, gap = ages["second_position"], norm(state["second_position"] - craft.position)
            # A source that is lost stays behind as the craft lands, and must not discredit the one that is left.
            heard = age < LIFETIMES["second_position"]
            found["position_drifted"] = heard & (gap > DRIFT + age * norm(craft.velocity))
        if "obstacle" in self._sensors:
            found["obstacle_near"] = ~(self._stopping.room_to(craft, state["obstacle"]) > 0)
        return found

    def restlessness(self, craft: Craft) -> Signals:
        rates = {
            "position": (norm(craft.velocity) - SURE_SPEED).clip(0.0, None) / SURE_DISTANCE + self._jostle(craft),
            "linear_velocity": self._jostle(craft),
            "orientation": (norm(craft.rates_b) + norm(craft.sent_rates)) / 2 / SURE_ANGLE,
            "angular_velocity": norm(craft.sent_rates - craft.rates_b) / SURE_ANGLE,
        }
        return {name: rates[name] for name in self.freezable}

    def _jostle(self, craft: Craft) -> Array:
        acceleration = self._estimator.acceleration(craft, craft.thrust, craft.rotation[:, :, 2])
        # The ground bears any force but one that lifts the craft.
        borne = acceleration[:, 2:].clip(0.0, None)
        return namespace(borne).where(craft.position[:, 2:] < GROUND_BAND, borne, norm(acceleration)) / SURE_SPEED
