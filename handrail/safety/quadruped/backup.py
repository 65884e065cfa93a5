"""The quadruped's backup. It filters the velocity before the policy, and the torque after it."""

import math
from types import MappingProxyType

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.quadruped.robot import VELOCITY, Quadruped
from handrail.safety.backup import Backup, Memory
from handrail.safety.ladder import Rung
from handrail.safety.quadruped import governor, stance, symptoms
from handrail.safety.quadruped.legs import Joints, Legs

REFUSING = ("height", "support", "effort")
"""The limits at which the backup stands in the policy's place. At the others it only trims."""
STEADY_TIME, RISEN = 0.3, 0.4
"""It has stood up once its targets have been at the top for this long (s), with its legs folded less than this."""
LYING, STILL_RATE, STILL_SPIN, LEVEL = 0.7, 2.0, 0.5, 0.35
"""At rest its legs are folded more than this, and its joints and trunk turn slower (rad/s). To arm: less tilt (rad)."""


class QuadrupedBackup(Backup[Legs]):
    limits = MappingProxyType(dict.fromkeys(("fence", "torque", *REFUSING), 0.0))
    lifetimes = MappingProxyType(symptoms.LIFETIMES)
    essential = ()
    memory = MappingProxyType({**governor.MEMORY, **stance.MEMORY, **symptoms.MEMORY, "folded": 1})
    foresight = ("placed",)
    trims = True
    dwells = False
    may_saturate = ("joint_stiffness", "joint_damping")
    urgent = ("command_repeated", "sagging", "fence_crossed")
    about_the_policy = ("repeated",)
    failsafe_parks = False
    unrollable = True

    def __init__(self, robot: Quadruped, like: Array) -> None:
        self._joints, self._stance = Joints(robot, like), stance.Stance(robot, like)
        self._governor = governor.Governor(robot, like)
        self._symptoms = symptoms.Symptoms(robot, self._governor, like)
        self._low, _, self._high = (constant(values, like) for values in robot.command_range)
        self.wind_down, self.faults = robot.limits.stop_time, self._symptoms.faults
        self.freezable = self._symptoms.freezable
        self.without = {**dict.fromkeys(symptoms.SURE, Rung.BLIND), **dict.fromkeys(robot.sensors, Rung.PARK)}

    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        if VELOCITY.name not in goal:
            return goal, True
        return {**goal, VELOCITY.name: self._governor.clip(goal[VELOCITY.name])}, True

    def govern(self, memory: Memory, state: Signals, ages: Signals, goal: Signals) -> tuple[Memory, Signals]:
        if VELOCITY.name not in goal:
            return {}, goal
        changes = self._governor.govern(memory, state, ages, goal[VELOCITY.name])
        return changes, {**goal, VELOCITY.name: changes["telling"]}

    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Legs:
        return Legs(state, ages, self._joints.folded(state["joint_positions"]), memory)

    def symptoms(self, estimate: Legs, state: Signals, ages: Signals) -> Signals:
        return self._symptoms.find(estimate)

    def restlessness(self, estimate: Legs) -> Signals:
        return self._symptoms.restlessness(estimate)

    def limit(self, estimate: Legs, command: Array) -> Array:
        return command.clip(self._low, self._high)

    def margins(self, estimate: Legs, command: Array) -> Array:
        found = self._joints.margins(estimate, command)
        found["fence"] = self._governor.margin(estimate.memory, estimate.state, estimate.ages)
        return namespace(command).concatenate([found[name] for name in self.limits], -1)

    def command(self, estimate: Legs, rung: Array, goal: Signals) -> Array:
        """Damping is never softened: it must not depend on a measurement, and only ever takes energy out."""
        own = self._stance.command(estimate, rung)
        return namespace(own).where(self._stance.limp(estimate, rung), own, self._joints.soften(estimate, own))

    def correct(self, estimate: Legs, command: Array, own: Array) -> Array:
        xp, margins = namespace(command), self._joints.margins(estimate, command)
        sound = xp.concatenate([margins[name] > 0 for name in REFUSING], -1).all(-1)[:, None]
        return xp.where(sound, self._joints.soften(estimate, command), own)

    def parked(self, estimate: Legs) -> Array:
        return estimate.memory["limp"] >= 1

    def remember(self, estimate: Legs, sent: Array, rung: Array) -> Memory:
        return {
            **self._stance.remember(estimate, sent, rung),
            **self._symptoms.remember(estimate, sent, rung),
            "told": estimate.memory["telling"],
            "folded": estimate.folded,
        }

    def at_rest(self, state: Signals) -> bool:
        still = abs(state["joint_velocities"]).max() < STILL_RATE and abs(state["angular_velocity"]).max() < STILL_SPIN
        return bool(still and self._joints.folded(state["joint_positions"]) > LYING)

    def misplaced(self, state: Signals) -> list[str]:
        problems, positions = [], state["joint_positions"]
        if not self.at_rest(state):
            problems.append(
                f"the robot must lie still on its belly; its legs are {self._joints.folded(positions).item():.0%} of "
                f"the way to body.crouch, and a joint turns at {abs(state['joint_velocities']).max():.1f} rad/s"
            )
        if (tilt := np.arccos(symptoms.uprightness(state["orientation"]).clip(-1.0, 1.0)).item()) > LEVEL:
            problems.append(f"the robot must lie level, and its orientation says {math.degrees(tilt):.0f}° of tilt")
        if self._governor.fenced and self._governor.inside(state["position"]).min() < 0:
            problems.append("x = {:.2f}, y = {:.2f} m is outside the fence".format(*state["position"][0]))
        return problems

    def start(self, state: Signals) -> Memory:
        return {"rising": np.full((1, 1), stance.TUCKING, np.float32)}

    def started(self, memory: Memory) -> bool:
        return bool(memory["stood"] >= STEADY_TIME and memory["folded"] < RISEN)
