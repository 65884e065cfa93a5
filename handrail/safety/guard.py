"""The guard: predictive Simplex behind a fault ladder. docs/safety.md states what it promises.

`admit` runs before the policy and `check` after it, once a period. Both are pure and batched, work on numpy and
torch, and never branch on data. Every test is written as "pass only if", so that NaN fails it.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from handrail.formats import plugins
from handrail.formats.arrays import NUMPY, Array, constant, indices, namespace, norm
from handrail.formats.signals import QUATERNION, Signal, Signals
from handrail.robots.robot import Robot
from handrail.safety.backup import Backup, Memory
from handrail.safety.ladder import Fault, Ladder, Rung
from handrail.safety.unroll import unroll

DWELL = 0.1
"""s for which all must be well before the policy gets control back. Handing back at once makes the two chatter."""

PARKED = "parked"
"""The one cause for which a cut of power is an orderly end."""

ABSURD = 1e6
"""No measurement or command is this large, and arithmetic on anything smaller stays finite in float32."""

CLIP_TOLERANCE = 1e-4
"""A change under this share of a command's range is rounding, not an intervention."""


class Report(NamedTuple):
    """What the guard did, for each robot."""

    rung: Array
    """(batch,) a `Rung`."""
    cause: Array
    """(batch,) an index into `Guard.causes`."""
    margins: Array
    """(batch, limits) the room that the policy's command left, in the order of `Guard.limits`."""


Admit: TypeAlias = Callable[[Memory, Signals, Signals], tuple[Memory, Signals]]
Check: TypeAlias = Callable[[Memory, Array, Array, Array], tuple[Memory, Array, Report]]


class Guard:
    def __init__(self, robot: Robot, goals: Sequence[Signal] = (), like: Array = NUMPY) -> None:
        self.backup: Backup[Any] = plugins.load("backups", robot.kind)(robot, like)
        self._robot, self._goals, self._like = robot, tuple(goals), like
        timeouts, period = robot.timeouts, robot.period
        # Half a period short, so that timer jitter cannot put off a time-out by a whole tick.
        self._command_timeout = (timeouts.command_periods - 0.5) * period
        self._state_timeout = (timeouts.state_periods - 0.5) * period
        self._dwell_periods, self._park_periods = round(DWELL / period), round(timeouts.park / period)

        patience = max(1, round(timeouts.latch / period))
        faults = {
            "goal_invalid": Fault(Rung.HOLD, patience),
            "command_invalid": Fault(Rung.HOLD, patience),
            "command_stale": Fault(Rung.HOLD, patience),
            "held_too_long": Fault(Rung.PARK, 1),
            "stop_requested": Fault(Rung.PARK, 1),
            **{f"{name}_lost": Fault(rung, patience) for name, rung in self.backup.without.items()},
            "backup_failed": Fault(Rung.BLIND, 1),
            **{f"{name}_gone": Fault(Rung.CUT, round(timeouts.cut / period)) for name in self.backup.essential},
            PARKED: Fault(Rung.CUT, 1),
        }
        self._ladder = Ladder(faults, like)
        self.limits = tuple(self.backup.limits)
        self.causes = ("none", *self._ladder.names, *self.limits, "command_limit")
        self._limit_causes = constant([self.causes.index(name) for name in self.limits], like)
        self._hand_back = constant(list(self.backup.limits.values()), like)
        low, rest, high = (constant(values, like) for values in robot.command_range)
        self._rest, self._tolerance = rest, CLIP_TOLERANCE * (high - low)

    def new_memory(self, count: int) -> Memory:
        sizes = {
            **{f"good_{signal.name}": signal.size for signal in (*self._robot.signals, *self._goals)},
            **{f"credit_{signal.name}": 1 for signal in self._robot.signals},
            **dict.fromkeys(("goal_invalid", "backup_failed", "held", "dwell", "cause"), 1),
            "counters": len(self._ladder.names),
            **self.backup.memory,
        }
        return {name: constant(np.zeros((count, size)), self._like) for name, size in sizes.items()}

    def admit(self, memory: Memory, signals: Signals, ages: Signals | None = None) -> tuple[Memory, Signals]:
        """Screen the measurements and the goal. Returns the memory and the signals that the policy may see.

        A bad value gives way to the last good one. `ages` holds each measurement's age (batch, 1) in s; without
        it, all are fresh.
        """
        xp, memory, admitted = namespace(self._like), dict(memory), dict(signals)
        for signal in self._robot.signals:
            name, age = signal.name, ages[signal.name] if ages else 0.0
            good = _sane(signals[name])
            if signal.unit == QUATERNION:
                good = good & (abs(norm(signals[name].clip(-2.0, 2.0)) - 1) < 0.05)
            if ages:
                good = good & (age >= 0) & (age < self._state_timeout)
            admitted[name] = memory[f"good_{name}"] = xp.where(good, signals[name], memory[f"good_{name}"])
            # Time left, not age, so that the zero of a new memory reads as "never seen".
            memory[f"credit_{name}"] = xp.where(good, self._state_timeout - age, memory[f"credit_{name}"])

        if self._goals:
            names = [signal.name for signal in self._goals]
            good = _sane(xp.concatenate([signals[name] for name in names], -1))
            goal, acceptable = self.backup.admit({name: xp.where(good, signals[name], 0.0) for name in names})
            good = good & acceptable
            for name in names:
                admitted[name] = memory[f"good_{name}"] = xp.where(good, goal[name], memory[f"good_{name}"])
            memory["goal_invalid"] = xp.where(good, 0.0, xp.ones_like(memory["goal_invalid"]))
        return memory, admitted

    def check(
        self, memory: Memory, command: Array, age: Array | None = None, stop: Array | None = None
    ) -> tuple[Memory, Array, Report]:
        """Decide what goes to the robot. Returns the memory, the command to send, and a report.

        `age` (batch, 1) is that of the observation behind `command`, in s. `stop` (batch, 1) asks to park.
        """
        xp, backup = namespace(self._like), self.backup
        credits = {signal.name: memory[f"credit_{signal.name}"] for signal in self._robot.signals}
        state = {name: memory[f"good_{name}"] for name in credits}
        estimate = backup.estimate(memory, state, {name: self._state_timeout - left for name, left in credits.items()})

        valid = _sane(command)
        never, lost = xp.zeros_like(valid), {name: ~(left > 0) for name, left in credits.items()}
        present = {
            "goal_invalid": memory["goal_invalid"] > 0,
            "command_invalid": ~valid,
            "command_stale": never if age is None else ~((age >= 0) & (age < self._command_timeout)),
            "held_too_long": memory["held"] >= self._park_periods,
            "stop_requested": never if stop is None else stop,
            **{f"{name}_lost": lost[name] for name in backup.without},
            "backup_failed": memory["backup_failed"] > 0,
            **{f"{name}_gone": lost[name] for name in backup.essential},
            PARKED: backup.parked(estimate),
        }
        counters, rung, cause = self._ladder.step(memory["counters"], present)

        # Limit first, so that the command that is checked is the command that is sent.
        proposed = xp.where(valid, command, self._rest)
        limited = backup.limit(estimate, proposed)
        clipped = (abs(limited - proposed) > self._tolerance).any(-1)[:, None]
        margins = backup.margins(estimate, limited)

        was_engaged = memory["dwell"] > 0
        short = ~(margins > was_engaged * self._hand_back)
        dwell = xp.where(
            (rung > 0) | short.any(-1)[:, None], self._dwell_periods, (memory["dwell"] - 1).clip(0.0, None)
        )
        engaged = dwell > 0
        limit_cause = xp.where(was_engaged, memory["cause"], xp.amax(short * self._limit_causes, -1)[:, None])
        cause = xp.where(rung > 0, cause, xp.where(engaged, limit_cause, 0.0))
        cause = xp.where(clipped & ~engaged, float(len(self.causes) - 1), cause)
        rung = xp.where((rung == 0) & (engaged | clipped), float(Rung.FILTER), rung)

        goal = {signal.name: memory[f"good_{signal.name}"] for signal in self._goals}
        sent = xp.where(engaged, backup.command(estimate, rung, goal), xp.where(clipped, limited, proposed))
        sound = _sane(sent)
        sent = xp.where(sound, sent, self._rest)
        memory = {
            **memory,
            **backup.remember(estimate, sent, rung),
            **{f"credit_{name}": (left - self._robot.period).clip(0.0, None) for name, left in credits.items()},
            "counters": counters,
            "backup_failed": xp.where(sound, memory["backup_failed"], 1.0),
            "held": xp.where(rung >= Rung.HOLD, memory["held"] + 1, 0.0),
            "dwell": dwell,
            "cause": cause,
        }
        return memory, sent, Report(indices(rung[:, 0]), indices(cause[:, 0]), margins)

    def for_one_robot(self) -> tuple[Admit, Check]:
        """`admit` and `check` at their fastest, for a batch of one in numpy. They need every argument, by position."""
        if not self.backup.unrollable:
            return self.admit, self.check
        memory, age = self.new_memory(1), np.zeros((1, 1), np.float32)
        signals = {signal.name: memory[f"good_{signal.name}"] for signal in (*self._robot.signals, *self._goals)}
        ages = {signal.name: age for signal in self._robot.signals}
        return unroll(self.admit, memory, signals, ages), unroll(self.check, memory, self._rest[None], age, age > 0)


def _sane(values: Array) -> Array:
    return (abs(values) < ABSURD).all(-1)[:, None]
