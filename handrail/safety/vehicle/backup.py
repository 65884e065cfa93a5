"""What every vehicle's backup does alike: it brakes, keeps the brake on, and never snaps the wheel straight."""

from abc import abstractmethod
from dataclasses import dataclass
from types import MappingProxyType
from typing import Generic, TypeVar

import numpy as np

from handrail.formats.arrays import NUMPY, Array, namespace
from handrail.formats.signals import Signals
from handrail.robots.rotations import RotationMatrix
from handrail.robots.vehicle.robot import Vehicle
from handrail.safety.backup import Backup, Memory
from handrail.safety.ladder import Rung
from handrail.safety.vehicle import estimator, symptoms
from handrail.safety.vehicle.estimator import DEVIATIONS, SPEED_TIME, Estimator, Motion
from handrail.safety.vehicle.grip import Grip
from handrail.safety.vehicle.symptoms import LIFETIMES, Symptoms

View = TypeVar("View")

STILL_SPEED, STILL_TIME = 0.1, 0.5
"""A parking vehicle that is measured to be this slow (m/s) for this long (s) has stopped."""
RECKONED_TIME = 5.0
"""So has one that by dead reckoning stopped this long ago (s). Little is at stake: to be off is to brake."""
START_TIME = 1.0
"""s for which a start holds the brake, while the wheels turn to where the backup would steer."""
BLIND_BRAKING = 0.85
"""The share of the hardest braking at which a blind vehicle stops, since its picture only gets worse."""
LEVEL = 0.5
"""rad of tilt past which a vehicle is not standing on a road."""

WITHOUT = {
    "yaw_rate": Rung.HOLD,
    **dict.fromkeys(("steering_angle", "speed", "orientation", "position"), Rung.BLIND),
}


@dataclass(frozen=True)
class Situation(Generic[View]):
    motion: Motion
    view: View


class VehicleBackup(Backup[Situation[View]]):
    """A subclass adds what it sees: `look`, `keep`, `steer`, `margins`, `limits`, and to `without` and `memory`."""

    lifetimes = MappingProxyType(LIFETIMES)
    essential = ()
    memory = MappingProxyType({**estimator.MEMORY, **symptoms.MEMORY, "still": 1, "holding": 1})
    foresight = ("known", "tracking")
    may_saturate = ("acceleration",)

    def __init__(self, robot: Vehicle, like: Array) -> None:
        self._period, self._limits = robot.period, robot.limits
        self._doubt = DEVIATIONS * robot.noise.position / SPEED_TIME
        self.grip, self.estimator = Grip(robot), Estimator(robot)
        self._symptoms = Symptoms(robot, self.estimator, self.grip)
        self.faults, self.freezable = self._symptoms.faults, self._symptoms.freezable
        self.without = {**WITHOUT, **dict.fromkeys(robot.sensors, Rung.PARK)}

    @abstractmethod
    def look(self, motion: Motion, state: Signals, ages: Signals) -> View:
        """The surroundings now. `estimator.since` carries stale ones forward; `motion.memory` is the whole memory."""

    @abstractmethod
    def keep(self, situation: Situation[View], sent: Array, rung: Array) -> Memory:
        """The subclass's own part of the memory for the next period."""

    @abstractmethod
    def steer(self, situation: Situation[View], rung: Array) -> tuple[Array, Array]:
        """(batch, 1) each: the most acceleration that is safe, and the steering angle to stop with, on any rung."""

    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        return goal, True

    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Situation[View]:
        motion = self.estimator.correct(memory, state, ages)
        return Situation(motion, self.look(motion, state, ages))

    def symptoms(self, estimate: Situation[View], state: Signals, ages: Signals) -> Signals:
        return self._symptoms.find(estimate.motion, state, ages)

    def restlessness(self, estimate: Situation[View]) -> Signals:
        return self._symptoms.restlessness(estimate.motion)

    def limit(self, estimate: Situation[View], command: Array) -> Array:
        return self.grip.within_circle(estimate.motion.speed, command)

    def command(self, estimate: Situation[View], rung: Array, goal: Signals) -> Array:
        xp, limits, (ceiling, steering) = namespace(rung), self._limits, self.steer(estimate, rung)
        braking = ceiling.clip(None, -limits.comfortable_braking)
        braking = xp.where(rung >= Rung.BLIND, braking.clip(None, -BLIND_BRAKING * limits.braking), braking)
        braking = xp.where(rung >= Rung.CUT, -limits.braking, braking)
        return self.limit(estimate, xp.concatenate([braking, steering], -1))

    def parked(self, estimate: Situation[View]) -> Array:
        return estimate.motion.memory["still"] > STILL_TIME - self._period / 2

    def remember(self, estimate: Situation[View], sent: Array, rung: Array) -> Memory:
        xp, motion = namespace(sent), estimate.motion
        gained = self._period * xp.where(motion.timed, 1.0, STILL_TIME / RECKONED_TIME * xp.ones_like(motion.speed))
        return {
            **self.estimator.predict(motion, sent),
            **self._symptoms.remember(motion),
            **self.keep(estimate, sent, rung),
            "holding": (rung == Rung.HOLD) * (motion.memory["holding"] + self._period),
            "still": ((rung >= Rung.PARK) & (motion.speed < STILL_SPEED + self._doubt * ~motion.timed))
            * (motion.memory["still"] + gained),
        }

    def at_rest(self, state: Signals) -> bool:
        return bool(abs(state["speed"]).item() < STILL_SPEED)

    def misplaced(self, state: Signals) -> list[str]:
        problems = []
        if not self.at_rest(state):
            problems.append(f"the vehicle must stand still, and it moves at {state['speed'].item():.2f} m/s")
        if (tilt := np.arccos(RotationMatrix(NUMPY)(state["orientation"])[0, 2, 2].clip(-1.0, 1.0))) > LEVEL:
            problems.append(f"the vehicle must stand level, and its orientation says {np.degrees(tilt):.0f}° of tilt")
        return problems

    def start(self, state: Signals) -> Memory:
        """A policy can begin where the vehicle stands."""
        return {}

    def started(self, memory: Memory) -> bool:
        return bool(memory["holding"] > START_TIME - self._period / 2)
