"""Signs that a vehicle, or what it measures, is no longer what its robot file describes."""

from handrail.formats.arrays import Array, namespace, norm
from handrail.formats.signals import Signals
from handrail.robots.vehicle.robot import STATE, Vehicle
from handrail.safety import gauges
from handrail.safety.backup import Memory
from handrail.safety.ladder import Fault, Rung
from handrail.safety.vehicle.estimator import DEVIATIONS, JITTER, Estimator, Motion
from handrail.safety.vehicle.grip import Grip

LIFETIMES = {**gauges.LIFETIMES, "second_position": 0.5}
"""s after which each optional signal is stale."""
MEMORY = {"shortfall": 1, "slide": 1}

BLOW = 3.0
"""The speed has been struck if it misses its prediction by more than this many periods of the hardest braking."""
WEAK_SHARE, SHORTFALL_TIME, WEAK_TIME = 0.3, 0.7, 0.5
"""The brakes are weak if they lack this share of the sure braking, on average (over s), for this long (s)."""
SLIDE_SHARE, SLIDE_TIME = 0.4, 0.5
"""The vehicle skids if its turn differs from the steering's by this share of the grip, on average (over s)."""
ROLLING = 0.5
"""m/s. A slower vehicle may have stopped, so it shows nothing about its brakes."""
SURE_SPEED, SURE_RATE, SURE_ANGLE = 0.2, 0.03, 0.05
"""m/s and rad/s that are more than noise, and rad that any sensor good enough to drive on would show."""

# The whole state nearly always comes in one message, and dead reckoning on a frozen speed or rate steers ever wider.
FROZEN_WITH = {"position": tuple(signal.name for signal in STATE), "orientation": ("orientation",)}


class Symptoms:
    def __init__(self, robot: Vehicle, estimator: Estimator, grip: Grip) -> None:
        self._robot, self._estimator, self._grip = robot, estimator, grip
        self._blow = BLOW * robot.limits.braking * robot.period + 2 * DEVIATIONS * robot.noise.speed
        # Encoders, and models that stand in for sensors, repeat exactly at a steady pace. So only the pose can freeze.
        noise = {"position": robot.noise.position, "orientation": robot.noise.heading}
        self.freezable = {name: FROZEN_WITH[name] for name in noise if noise[name] > 0}

        latch = robot.timeouts.latch
        by_sensor = {
            **gauges.FAULTS,
            "second_position": {"position_drifted": Fault(Rung.BLIND, latch, waits=True, discredits=("position",))},
        }
        self.faults = {
            "brakes_weak": Fault(Rung.HOLD, WEAK_TIME, waits=True),
            "skidding": Fault(Rung.HOLD),
            "contact": Fault(Rung.HOLD),
            "position_jumped": Fault(Rung.BLIND, latch, discredits=("position",)),
            # It could be the position that is wrong. But wheels slip, and their radius is easily set wrong.
            "speed_inconsistent": Fault(Rung.BLIND, discredits=("speed",)),
            **{name: fault for sensor in robot.sensors for name, fault in by_sensor.get(sensor, {}).items()},
        }

    def find(self, motion: Motion, state: Signals, ages: Signals) -> Signals:
        robot, limits, jump = self._robot, self._robot.limits, self._estimator.jump
        found = {
            "brakes_weak": motion.memory["shortfall"] > WEAK_SHARE * self._grip.sure_braking,
            "skidding": abs(motion.memory["slide"]) > SLIDE_SHARE * self._grip.most,
            "contact": abs(motion.surprise) > self._blow,
            "position_jumped": motion.jumped,
            "speed_inconsistent": abs(motion.discord) > jump + (JITTER * robot.period + 0.1) * motion.speed,
            **gauges.symptoms(robot.sensors, limits, state),
        }
        if "second_position" in robot.sensors:
            age, gap = ages["second_position"], norm(state["second_position"][:, :2] - motion.position)
            # A source that is lost stays behind, and must not discredit the one that is left.
            found["position_drifted"] = (age < LIFETIMES["second_position"]) & (gap > jump + age * motion.speed)
        return found

    def restlessness(self, motion: Motion) -> Signals:
        rates = {
            "position": (motion.speed - SURE_SPEED).clip(0.0, None) / self._robot.limits.allowance,
            "orientation": turning_restlessness(motion),
        }
        return {name: rates[name] for name in self.freezable}

    def remember(self, motion: Motion) -> Memory:
        xp, memory, period = namespace(motion.speed), motion.memory, self._robot.period
        # Braking that the weakest vehicle lacks as well is no surprise.
        unsure = (-motion.effort / self._grip.heaviest - self._grip.sure_braking).clip(0.0, None)
        lacking = xp.where((motion.effort < 0) & (motion.speed > ROLLING), motion.surprise / period - unsure, 0.0)
        slide = motion.speed * (motion.yaw_rate - self._estimator.turning(motion.speed, motion.steering))
        return {
            "shortfall": memory["shortfall"] + period / SHORTFALL_TIME * (lacking - memory["shortfall"]),
            "slide": memory["slide"] + period / SLIDE_TIME * (slide - memory["slide"]),
        }


def turning_restlessness(motion: Motion) -> Array:
    """One over the time in which anything that depends on the heading must change."""
    return (abs(motion.yaw_rate) - SURE_RATE).clip(0.0, None) / SURE_ANGLE
