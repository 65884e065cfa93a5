"""Which measurements can be believed: those that are finite, fresh, not frozen and not discredited."""

from collections.abc import Mapping
from typing import Any

from handrail.formats.arrays import Array, namespace, norm
from handrail.formats.signals import QUATERNION, Signals
from handrail.robots.robot import Robot
from handrail.safety.backup import Backup, Memory

ABSURD = 1e6
"""No measurement or command is this large, and arithmetic on anything smaller stays finite in float32."""
UNIT_TOLERANCE = 0.05
"""How far a quaternion's length may be from one."""


def sane(values: Array) -> Array:
    return (abs(values) < ABSURD).all(-1)[:, None]


class Screen:
    """For each signal it keeps the last `good` value, and its `credit`: the s until that is stale.

    Time left, not age, so that the zero of a new memory reads as "never seen".
    """

    def __init__(self, robot: Robot, backup: Backup[Any]) -> None:
        self.signals = (*robot.signals, *(signal for signal in robot.optional_signals if signal.name in robot.sensors))
        self._period, self._patience = robot.period, robot.timeouts.state_periods
        # Half a period short, so that timer jitter cannot put off a time-out by a whole tick.
        usual = (robot.timeouts.state_periods - 0.5) * robot.period
        self._lifetimes = {signal.name: backup.lifetimes.get(signal.name, usual) for signal in self.signals}
        sizes = {signal.name: signal.size for signal in self.signals}
        self.memory = {
            **{f"good_{name}": size for name, size in sizes.items()},
            **{f"{part}_{name}": 1 for name in sizes for part in ("credit", "doubted")},
            **{f"before_{name}": sizes[name] for name in backup.freezable},
            **{f"{part}_{name}": 1 for name in backup.freezable for part in ("repeats", "overdue")},
        }

    def admit(self, memory: Memory, signals: Signals, ages: Signals | None) -> Memory:
        changes = {}
        for signal in self.signals:
            name, xp = signal.name, namespace(signals[signal.name])
            age, lifetime = ages[name] if ages else 0.0, self._lifetimes[name]
            good = sane(signals[name]) & (memory[f"doubted_{name}"] == 0) & (age >= 0) & (age < lifetime)
            if signal.unit == QUATERNION:
                good = good & (abs(norm(xp.where(good, signals[name], 0.0)) - 1) < UNIT_TOLERANCE)
            changes[f"good_{name}"] = xp.where(good, signals[name], memory[f"good_{name}"])
            changes[f"credit_{name}"] = xp.where(good, lifetime - age, memory[f"credit_{name}"])
        return changes

    def state(self, memory: Memory) -> Signals:
        return {name: memory[f"good_{name}"] for name in self._lifetimes}

    def ages(self, memory: Memory) -> Signals:
        return {name: lifetime - memory[f"credit_{name}"] for name, lifetime in self._lifetimes.items()}

    def lost(self, memory: Memory) -> Signals:
        return {name: ~(memory[f"credit_{name}"] > 0) for name in self._lifetimes}

    def frozen(self, memory: Memory, restlessness: Signals) -> tuple[Memory, Signals]:
        """A signal is frozen when it stays bit for bit the same past its time-out, and past when it had to change.

        A slow sensor repeats between its samples, and a coarse one at rest; neither meets both conditions.
        """
        changes, frozen, lost = {}, {}, self.lost(memory)
        for name, rate in restlessness.items():
            same = (memory[f"good_{name}"] == memory[f"before_{name}"]).all(-1)[:, None] & ~lost[name]
            repeats = changes[f"repeats_{name}"] = same * (memory[f"repeats_{name}"] + 1)
            overdue = changes[f"overdue_{name}"] = same * (memory[f"overdue_{name}"] + self._period * rate)
            changes[f"before_{name}"] = memory[f"good_{name}"]
            frozen[name] = (repeats > self._patience) & (overdue > 1)
        return changes, frozen

    def age_by_a_period(self, memory: Memory, doubts: Mapping[str, Array]) -> Memory:
        """`doubts` holds a flag (batch, 1) for each signal that a fault may discredit."""
        changes = {
            f"credit_{name}": (memory[f"credit_{name}"] - self._period).clip(0.0, None) for name in self._lifetimes
        }
        for name, doubted in doubts.items():
            changes[f"credit_{name}"] = changes[f"credit_{name}"] * ~doubted
            changes[f"doubted_{name}"] = namespace(doubted).ones_like(memory[f"doubted_{name}"]) * doubted
        return changes
