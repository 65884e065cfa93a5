"""The guard: predictive Simplex behind a fault ladder. docs/safety.md states what it promises.

`admit` runs before the policy and `check` after it, once a period. Both are pure and batched, work on numpy and
torch, and never branch on data. Every test is written as "pass only if", so that NaN fails it.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from handrail.formats import plugins
from handrail.formats.arrays import NUMPY, Array, constant, indices, namespace
from handrail.formats.signals import Signal, Signals
from handrail.robots.robot import Robot
from handrail.safety import wind_down
from handrail.safety.backup import Backup, Memory
from handrail.safety.faults import ALARMS, PARKED, fault_table
from handrail.safety.ladder import Ladder, Rung
from handrail.safety.screen import Screen, sane
from handrail.safety.unroll import unroll

DWELL = 0.1
"""s for which all must be well before the policy gets control back. Handing back at once makes the two chatter."""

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
    present: Array
    """(batch, faults) whether each of `Guard.faults` is there now, latched or not."""


Admit: TypeAlias = Callable[[Memory, Signals, Signals], tuple[Memory, Signals]]
Check: TypeAlias = Callable[[Memory, Array, Array, Array], tuple[Memory, Array, Report]]


class Guard:
    """`rules` names one more alarm for each rule that a monitor watches."""

    def __init__(
        self, robot: Robot, goals: Sequence[Signal] = (), like: Array = NUMPY, rules: Sequence[str] = ()
    ) -> None:
        self.backup: Backup[Any] = plugins.load("backups", robot.kind)(robot, like)
        self.screen = Screen(robot, self.backup)
        self._goals, self._like, self.alarms = tuple(goals), like, (*ALARMS, *rules)
        timeouts, period = robot.timeouts, robot.period
        self._command_timeout = (timeouts.command_periods - 0.5) * period
        self._dwell_periods = round(DWELL / period) if self.backup.dwells else 1
        self._park_periods = round(timeouts.park / period)
        self._blend_periods = max(1, round(timeouts.hand_over / period))

        table = fault_table(robot, self.backup, rules)
        self._ladder = Ladder(table, period, like)
        self.faults = {name: table[name] for name in self._ladder.names}
        self._wind_down = (
            wind_down.WindDown(self.backup, self._ladder.names, period, like) if self.backup.wind_down else None
        )
        self._doubters = {
            signal.name: columns
            for signal in self.screen.signals
            if (columns := [at for at, fault in enumerate(self.faults.values()) if signal.name in fault.discredits])
        }
        self.limits = tuple(self.backup.limits)
        self.causes = ("none", *self.faults, *self.limits, "command_limit", "hand_over")
        self._limit_causes = constant([self.causes.index(name) for name in self.limits], like)
        self._command_limit, self._hand_over = constant([len(self.causes) - 2, len(self.causes) - 1], like)
        self._hand_back = constant(list(self.backup.limits.values()), like)
        low, rest, high = (constant(values, like) for values in robot.command_range)
        self._rest, self._tolerance = rest, CLIP_TOLERANCE * (high - low)

    def new_memory(self, count: int) -> Memory:
        sizes = {
            **self.screen.memory,
            **{f"good_{signal.name}": signal.size for signal in self._goals},
            **dict.fromkeys(("goal_invalid", "backup_failed", "held", "dwell", "blend", "cause"), 1),
            "counters": len(self.faults),
            **(wind_down.MEMORY if self._wind_down else {}),
            **self.backup.memory,
        }
        return {name: constant(np.zeros((count, size)), self._like) for name, size in sizes.items()}

    def admit(self, memory: Memory, signals: Signals, ages: Signals | None = None) -> tuple[Memory, Signals]:
        """Screen the measurements and the goal. Returns the memory and the signals that the policy may see.

        A bad value gives way to the last good one. `ages` holds each measurement's age (batch, 1) in s; without
        it, all are fresh.
        """
        xp, memory = namespace(self._like), {**memory, **self.screen.admit(memory, signals, ages)}
        if self._goals:
            names = [signal.name for signal in self._goals]
            good = sane(xp.concatenate([signals[name] for name in names], -1))
            goal, acceptable = self.backup.admit({name: xp.where(good, signals[name], 0.0) for name in names})
            good = good & acceptable
            for name in names:
                memory[f"good_{name}"] = xp.where(good, goal[name], memory[f"good_{name}"])
            memory["goal_invalid"] = xp.ones_like(memory["goal_invalid"]) * ~good
        state, goal = self.screen.state(memory), self._goal(memory)
        if self._wind_down:
            changes, goal = self.backup.govern(memory, state, self.screen.ages(memory), goal)
            memory |= changes
        return memory, {**signals, **state, **goal}

    def check(
        self, memory: Memory, command: Array, age: Array | None = None, alarms: Array | None = None
    ) -> tuple[Memory, Array, Report]:
        """Decide what goes to the robot. Returns the memory, the command to send, and a report.

        `age` (batch, 1) is that of the observation behind `command`, in s. `alarms` flags each of `self.alarms`.
        """
        xp, backup, screen = namespace(self._like), self.backup, self.screen
        state, ages, lost = screen.state(memory), screen.ages(memory), screen.lost(memory)
        estimate = backup.estimate(memory, state, ages)
        repeats, frozen = screen.frozen(memory, backup.restlessness(estimate))

        valid = sane(command)
        never = xp.zeros_like(valid)
        flags = {
            **{name: never if alarms is None else alarms[:, at : at + 1] for at, name in enumerate(self.alarms)},
            "goal_invalid": memory["goal_invalid"] > 0,
            "command_invalid": ~valid,
            "command_stale": never if age is None else ~((age >= 0) & (age < self._command_timeout)),
            "held_too_long": memory["held"] >= self._park_periods,
            **{f"{name}_lost": lost[name] for name in backup.without},
            **{f"{name}_frozen": frozen[name] for name in backup.freezable},
            **backup.symptoms(estimate, state, ages),
            "backup_failed": memory["backup_failed"] > 0,
            **{f"{name}_gone": lost[name] for name in backup.essential},
            PARKED: backup.parked(estimate),
        }
        present = xp.concatenate([flags[name] for name in self.faults], -1)
        counters, rung, cause = self._ladder.step(memory["counters"], present)
        due, due_cause = rung, cause
        if self._wind_down:
            grace, waits = self._wind_down.step(memory, rung, present | self._ladder.latched(counters))
            memory, rung = {**memory, **grace}, rung * ~waits
        own, holding = backup.command(estimate, rung, self._goal(memory)), rung > 0

        # Limit and blend first, so that the command that is checked is the command that is sent.
        proposed = xp.where(valid, command, self._rest)
        limited = backup.limit(estimate, proposed)
        clipped, blending = (abs(limited - proposed) > self._tolerance).any(-1)[:, None], memory["blend"] > 0
        candidate = xp.where(clipped, limited, proposed)
        candidate = xp.where(blending, candidate + memory["blend"] / self._blend_periods * (own - candidate), candidate)
        margins = backup.margins(estimate, candidate)

        was_engaged = memory["dwell"] > 0
        short = ~(margins > was_engaged * self._hand_back)
        any_short = short.any(-1)[:, None]
        dwell = xp.where(holding | any_short, self._dwell_periods, (memory["dwell"] - 1).clip(0.0, None))
        engaged = dwell > 0
        same_cause = was_engaged & ~any_short if backup.trims else was_engaged
        limit_cause = xp.where(same_cause, memory["cause"], xp.amax(short * self._limit_causes, -1)[:, None])
        mild_cause = xp.where(blending, self._hand_over, self._command_limit * clipped)
        cause = xp.where(holding, cause, xp.where(engaged, limit_cause, mild_cause))
        rung = xp.where(~holding & (engaged | clipped | blending), float(Rung.FILTER), rung)

        sent = xp.where(holding, own, xp.where(engaged, backup.correct(estimate, candidate, own), candidate))
        sound = sane(sent) & sane(own) if self._wind_down else sane(sent)
        sent, faded = xp.where(sound, sent, self._rest), (memory["blend"] - 1).clip(0.0, None)
        memory = {
            **memory,
            **repeats,
            **screen.age_by_a_period(memory, self._doubts(counters)),
            **backup.remember(estimate, sent, rung),
            "counters": counters,
            "backup_failed": xp.where(sound, memory["backup_failed"], 1.0),
            "held": (memory["held"] + 1) * ((due > 0) & ~flags["starting"]),
            "dwell": dwell,
            "blend": xp.where(holding, self._blend_periods, xp.where(engaged, memory["blend"], faded)),
            "cause": xp.where(holding, self._hand_over, cause),
        }
        if self._wind_down:
            rung, cause = xp.where(waits, due, rung), xp.where(waits, due_cause, cause)
        return memory, sent, Report(indices(rung[:, 0]), indices(cause[:, 0]), margins, present)

    def _goal(self, memory: Memory) -> Signals:
        return {signal.name: memory[f"good_{signal.name}"] for signal in self._goals}

    def _doubts(self, counters: Array) -> Signals:
        xp, latched = namespace(counters), self._ladder.latched(counters)
        return {
            name: xp.stack([latched[:, at] for at in columns], -1).any(-1)[:, None]
            for name, columns in self._doubters.items()
        }

    # The rest serves the loop beside one real robot, in numpy.

    def for_one_robot(self) -> tuple[Admit, Check]:
        """`admit` and `check` at their fastest. They need every argument, by position."""
        if not self.backup.unrollable:
            return self.admit, self.check
        memory, age, alarms = self.new_memory(1), np.zeros((1, 1), np.float32), np.zeros((1, len(self.alarms)), bool)
        signals, ages = {**self.screen.state(memory), **self._goal(memory)}, self.screen.ages(memory)
        return unroll(self.admit, memory, signals, ages), unroll(self.check, memory, self._rest[None], age, alarms)

    def named(self, flags: Array) -> tuple[str, ...]:
        """The faults whose flag (1, faults) is set."""
        return tuple(name for name, flag in zip(self.faults, flags[0].tolist(), strict=True) if flag)

    def latched(self, memory: Memory) -> tuple[str, ...]:
        return self.named(self._ladder.latched(memory["counters"]))

    def forgive(self, memory: Memory, faults: Collection[str]) -> Memory:
        """Clear these faults' latches. If no other is left, the wait for parking starts anew."""
        counters = memory["counters"] * np.array([name not in faults for name in self.faults])
        return {**memory, "counters": counters, "held": memory["held"] * self._ladder.latched(counters).any()}
