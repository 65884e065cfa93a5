"""The arm's backup: it brakes along its path, and then sends rates of zero, which hold the arm and keep its grip."""

from types import MappingProxyType

import numpy as np

from handrail.formats.arrays import NUMPY, Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.arm.robot import REST_SPEED, Arm
from handrail.safety import gauges
from handrail.safety.arm.placement import Workspace, far_from_default, obstructions
from handrail.safety.arm.rates import Rates, excess
from handrail.safety.arm.sweep import Sweep
from handrail.safety.arm.tracking import Motion, Tracker
from handrail.safety.backup import Backup, Memory
from handrail.safety.ladder import Fault, Rung

SHARES = (0.15, 0.5)
"""Of the way from the backup's rates to a command that was refused. The largest that leaves a margin is sent."""
STRAY = 0.002
"""s. A joint may be out of step with the others by what it travels in this time."""
SETTLING = 0.5
"""s of zero rates after which a parking arm has come to rest."""
SURE_ANGLE, SURE_SPEED = 0.02, 0.15
"""rad and rad/s that even a hobby servo's encoder would show."""
START_SPEED, START_RAMP, START_GAIN, ARRIVED = 0.15, 1.0, 3.0, 0.02
"""The way to the default pose: the share of each joint's speed, s to reach it, 1/s, and the rad at which it ends."""


class ArmBackup(Backup[Motion]):
    # `trims` stays off although `correct` trims. It would excuse a policy that keeps a resting arm against a limit.
    lifetimes = MappingProxyType({"temperature": gauges.LIFETIMES["temperature"]})
    essential = ()
    foresight = ("known",)
    may_saturate = ("gripper_rate",)
    dwells = False

    def __init__(self, robot: Arm, like: Array) -> None:
        self._robot, self._joints, self._period = robot, len(robot.joints), robot.period
        self._rates, self._tracker = Rates(robot, like), Tracker(robot, like)
        self._sweep, self._workspace = Sweep(robot, like), Workspace(robot, like)
        self._default, self._shares = constant(robot.per_joint("default"), like), constant(SHARES, like)[:, None]
        self._no_grip = constant(robot.command_range.rest[self._joints :], like)

        # Unlike other robots', these two depend on the robot file.
        limits = ("joint_range", "table", *["keep_out"] * bool(robot.site.keep_out))
        self.limits = dict.fromkeys(limits, 0.0)  # type: ignore[misc]
        self.memory = {**self._tracker.memory, "homing": 1, "still": 1}  # type: ignore[misc]
        self.without = {
            **dict.fromkeys((signal.name for signal in robot.signals), Rung.HOLD),
            **dict.fromkeys(robot.sensors, Rung.PARK),
            "joint_positions": Rung.BLIND,
        }
        self.freezable = {name: (name,) for name in ("joint_velocities", "joint_positions")}
        self.faults = {
            "not_following": Fault(Rung.HOLD),
            "encoder_jumped": Fault(Rung.BLIND, robot.timeouts.latch, discredits=("joint_positions",)),
            **(gauges.FAULTS["temperature"] if "temperature" in robot.sensors else {}),
        }

    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        return self._workspace.admit(goal)

    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Motion:
        return self._tracker.estimate(memory, state, ages)

    def symptoms(self, estimate: Motion, state: Signals, ages: Signals) -> Signals:
        return {
            "not_following": (abs(estimate.lead) > estimate.tolerance).any(-1)[:, None],
            "encoder_jumped": estimate.jumped,
            **gauges.symptoms(state.keys() & self.lifetimes.keys(), self._robot.limits, state),
        }

    def restlessness(self, estimate: Motion) -> Signals:
        """Only a reading that is at odds with the commands has to change, however long an arm may stand or dither."""
        return {
            "joint_positions": (excess(estimate.unseen, SURE_ANGLE) - 1) / self._period,
            "joint_velocities": (excess(estimate.slip, SURE_SPEED) - 1) / self._period,
        }

    def limit(self, estimate: Motion, command: Array) -> Array:
        speed, rates = self._robot.gripper.speed, self._rates.limit(command[:, : self._joints], estimate.rates)
        return namespace(command).concatenate([rates, command[:, self._joints :].clip(-speed, speed)], -1)

    def margins(self, estimate: Motion, command: Array) -> Array:
        return self._margins(estimate, command[:, None, : self._joints])[:, 0]

    def command(self, estimate: Motion, rung: Array, goal: Signals) -> Array:
        xp, homing = namespace(rung), estimate.memory["homing"]
        # Preflight has checked this line, and scaling the rates as a vector keeps the arm on it.
        home = START_GAIN * (self._default - estimate.committed)
        home = (homing / START_RAMP).clip(None, 1.0) * home / excess(home, START_SPEED * self._rates.speeds)
        home, brake = self._rates.limit(home, estimate.rates), self._rates.brake(estimate.rates)
        rates = xp.where((homing > 0) & (rung == Rung.HOLD), home, brake)
        return xp.concatenate([rates, xp.zeros_like(homing) * self._no_grip], -1)

    def correct(self, estimate: Motion, command: Array, own: Array) -> Array:
        """The gripper is left to the policy."""
        xp, rates = namespace(command), own[:, : self._joints]
        candidates = self._shares * command[:, None, : self._joints] + (1 - self._shares) * rates[:, None]
        safe = (self._margins(estimate, candidates) > 0).all(-1)
        for at in range(len(SHARES)):
            rates = xp.where(safe[:, at, None], candidates[:, at], rates)
        return xp.concatenate([rates, command[:, self._joints :]], -1)

    def parked(self, estimate: Motion) -> Array:
        """This needs no encoders: a parked arm is only told no more, and its drives go on holding it."""
        return estimate.memory["still"] >= SETTLING

    def remember(self, estimate: Motion, sent: Array, rung: Array) -> Memory:
        rates, homing, still = sent[:, : self._joints], estimate.memory["homing"], estimate.memory["still"]
        away = (abs(self._default - estimate.committed) > ARRIVED).any(-1)[:, None]
        return {
            **self._tracker.remember(estimate, rates),
            "homing": (homing + self._period) * ((homing > 0) & away),
            "still": (still + self._period) * ((rung >= Rung.PARK) & (rates == 0).all(-1)[:, None]),
        }

    def places(self, state: Signals) -> Signals:
        return {"position": self._robot.kinematics(NUMPY).pose(state["joint_positions"]).position}

    def at_rest(self, state: Signals) -> bool:
        return bool(abs(state["joint_velocities"]).max() < REST_SPEED)

    def misplaced(self, state: Signals) -> list[str]:
        speeds = abs(state["joint_velocities"][0])
        moving = f"the arm must be at rest, and {self._robot.joint_names[speeds.argmax()]} moves at {speeds.max():.2f}"
        return [f"{moving} rad/s"] * (not self.at_rest(state)) + obstructions(self._robot, state["joint_positions"][0])

    def start(self, state: Signals) -> Memory:
        far = far_from_default(self._robot, state["joint_positions"])
        return {"homing": np.full((1, 1), far * self._period, np.float32)}

    def started(self, memory: Memory) -> bool:
        return not memory["homing"].any()

    def _margins(self, motion: Motion, rates: Array) -> Array:
        """(batch, moves, limits) for rates (batch, moves, joints)."""
        return self._sweep.margins(motion.committed, motion.blurs, STRAY * abs(rates), self._rates.travel(rates))
