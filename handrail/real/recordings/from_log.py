"""Reading a Handrail log: at each tick, what the guard had heard, and what it then sent."""

from array import array
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, naming
from handrail.formats.signals import Signal, Signals, split
from handrail.real import events
from handrail.real.events import SECOND
from handrail.real.inbox import LONG_AGO, Measurements, as_row, unusable
from handrail.real.logs.reader import Log, Record
from handrail.real.recordings.contents import recordable, require_room
from handrail.real.recordings.grid import SLOW, cut
from handrail.real.recordings.problems import Problems
from handrail.real.recordings.recording import Recording
from handrail.robots.robot import Robot
from handrail.safety.phases import Order

SKIPPED = 1.75
"""Periods between two ticks, past which one has been skipped."""
EXTRA_LIFETIME = SECOND
"""How long a signal holds that the guard does not need, and so has no time-out for."""
EXTRA_SHARE = 0.8
"""Such a signal is left out unless this share of the periods have it. Otherwise it would cost all the others."""
REPORT_EVERY = 4096


def open_obeyed(path: Path) -> Log:
    """A log whose commands went to the robot."""
    log = Log(path)
    if log.setup.shadow:
        raise UserError(f"{path}: the log of a --shadow run does not hold the commands that the robot obeyed")
    return log


def breaks_time(record: Record) -> bool:
    """Whether what follows is no outcome of what came before: records are lost, or a simulator began a new scene."""
    relocated = isinstance(record.event, events.Measured) and events.RELOCATED in record.event.signals
    return bool(record.missing) or relocated


def read_log(path: Path, robot: Robot | None, advance: Callable[[float], None]) -> Recording:
    log = open_obeyed(path)
    logged, robot = log.setup.robot, robot or log.setup.robot
    with naming(path):
        _require_fit(logged, robot)
        ticks = _Ticks(logged)
        for count, record in enumerate(log.records(_trim)):
            ticks.take(record)
            if count % REPORT_EVERY == 0:
                require_room(ticks.numbers)
                advance(log.share_read)
        ticks.end_period()
        problems = ticks.problems
        problems.notes += log.problems
        if not ticks.times:
            raise UserError("the guard sent the robot no command in it. `handrail replay` says why")

        times, commands = np.frombuffer(ticks.times), _table(ticks.commands, len(ticks.times))
        signals, sound = _usable_signals(ticks, logged, times)
        if robot.joint_names != logged.joint_names:
            order = [logged.joint_names.index(name) for name in robot.joint_names]
            _reorder(signals, recordable(logged), order)
            _reorder(split(commands, logged.commands), logged.commands, order)
        stretches = cut(times, signals, commands, sound, np.array(ticks.firsts))
        if not stretches or not signals:
            raise UserError(" ".join(["no commanded period in it has sound measurements.", *problems.sentences(0)]))
    return Recording(str(path), robot, stretches, ticks.seconds, problems.sentences(0))


def _trim(content: Any) -> None:
    """Most of a log's arrays are goals, and what passed between the guard and the policy."""
    event, output = content["event"], content["output"]
    if content["type"] == "Goal":
        event["signals"] = {}
    event.pop("memory", None)
    for name, part in (("observation", "signals"), ("decision", "margins")):
        if output.get(name):
            output[name][part] = {}


def _as_bytes(values: Array, size: int) -> bytes:
    """As the guard takes them: float32, and NaN if their size is wrong."""
    return (values if values.dtype == np.float32 and values.size == size else as_row(values, size)).tobytes()


class _Ticks:
    """Collects a row for each period in which the robot obeyed a command of the guard's."""

    def __init__(self, robot: Robot) -> None:
        self._robot, signals, self.problems = robot, recordable(robot), Problems()
        self._sizes = {signal.name: signal.size for signal in signals}
        self._period, self._width = round(robot.period * SECOND), len(robot.command_range.rest)
        own = robot.timeouts.state_periods * self._period
        self._lifetimes = {s.name: own if s in robot.signals else EXTRA_LIFETIME for s in signals}
        self._nothing = {signal.name: unusable(signal.size).tobytes() for signal in signals}
        self.times, self.commands, self.firsts = array("d"), array("f"), list[int]()
        self.signals: dict[str, array[float]] = {}
        self.fresh = dict.fromkeys(self._lifetimes, 0)
        """For each signal, the rows in which it was new."""
        self.seconds, self._zero, self._now = 0.0, LONG_AGO, LONG_AGO
        self._row: dict[str, bytes] | None = None
        self._new, self._began = list[str](), 0.0
        self._command: Array | None = None
        """It holds through a period in which the next one is late."""
        self._withheld = self._joined = False
        self._forget()

    @property
    def numbers(self) -> int:
        return len(self.commands) + sum(map(len, self.signals.values()))

    def take(self, record: Record) -> None:
        event, (observation, decision, *_) = record.event, record.output
        if self._zero == LONG_AGO:
            self._zero = event.now
        if breaks_time(record):
            if record.missing:  # They may have held this period's command, or the grant of control.
                self._command, self._withheld = None, False
            else:
                self.problems.count("New scenes of the simulator, at which it is split", "", [self.seconds])
            self.end_period()
            self._joined = False
        if isinstance(event, events.Measured):
            if self._stamps.take(event):
                for name in event.signals.keys() & self._sizes.keys():
                    self._heard[name] = event.now, _as_bytes(event.signals[name], self._sizes[name])
        elif isinstance(event, events.Control):
            self._withheld, self._command = not event.granted, self._command if event.granted else None
        elif observation:
            self._tick(event.now)
        # A tick's own decision is late for the period before, but it is sent in the one that begins.
        if decision:
            obeyed = decision.order is Order.SEND and not self._withheld
            self._command = decision.command if obeyed else None
        self.seconds = max(self.seconds, (event.now - self._zero) / SECOND)

    def end_period(self) -> None:
        row, self._row = self._row, None
        if row is None:
            return
        if self._command is None:
            self._joined = False
            return
        if not self._joined:
            self.firsts.append(len(self.times))
        for name, values in row.items():
            if name not in self.signals:
                self.signals[name] = array("f", self._nothing[name] * len(self.times))
            self.signals[name].frombytes(values)
        for name in self._new:
            self.fresh[name] += 1
        self.times.append(self._began)
        self.commands.frombytes(_as_bytes(self._command, self._width))
        self._joined = True

    def _tick(self, now: int) -> None:
        self.end_period()
        if now < self._now:  # A simulation has begun anew, and the guard with it.
            self._zero = now - round(self.seconds * SECOND)
            self._forget()
        if now - self._now > SKIPPED * self._period:
            if self._joined:
                self.problems.count("Skipped periods, at which it is split", "", [self._began])
            self._joined = False
        self._row = {
            name: values if now - heard < self._lifetimes[name] else self._nothing[name]
            for name, (heard, values) in self._heard.items()
        }
        self._new = [name for name, (heard, _) in self._heard.items() if heard > self._now]
        self._now, self._began = now, (now - self._zero) / SECOND

    def _forget(self) -> None:
        self._stamps, self._now = Measurements(self._robot, ()), LONG_AGO
        """The guard's own judge of which measurements are new."""
        self._heard: dict[str, tuple[int, bytes]] = dict.fromkeys(self.signals, (LONG_AGO, b""))


def _table(numbers: "array[float]", rows: int) -> Array:
    return np.frombuffer(numbers, np.float32).reshape(rows, -1)


def _usable_signals(ticks: _Ticks, robot: Robot, times: Array) -> tuple[Signals, Array]:
    """The signals that are worth having, and (rows,) whether a row has them all."""
    signals, slow, problems = {}, [], ticks.problems
    sound = np.isfinite(_table(ticks.commands, len(times))).all(1)
    for signal in recordable(robot):
        if (name := signal.name) not in ticks.signals:
            continue
        finite = np.isfinite(values := _table(ticks.signals[name], len(times))).all(1)
        if not finite.any() or (finite.mean() < EXTRA_SHARE and signal not in robot.signals):
            problems.notes.append(f"{name} is left out: it is sound in only {finite.mean():.0%} of the periods.")
            continue
        problems.count("Periods with a measurement that is lost or not finite, left out", name, times[~finite])
        signals[name], sound = values, sound & finite
        if finite.sum() > SLOW * ticks.fresh[name]:
            slow.append(f"{name} in {ticks.fresh[name] / finite.sum():.0%}")
    if slow:
        problems.notes.append(f"New in only some periods, and held between them: {', '.join(slow)}.")
    return signals, sound


def _require_fit(logged: Robot, given: Robot) -> None:
    def facts(robot: Robot) -> dict[str, str]:
        return {
            "kind": robot.kind,
            "control": robot.control,
            "period": f"{robot.period:g} s",
            "joints": ", ".join(sorted(robot.joint_names)),
            "command": ", ".join(part.name for part in robot.commands),
        }

    for (key, own), other in zip(facts(logged).items(), facts(given).values(), strict=True):
        if own != other:
            raise UserError(
                f"the robot {given.name} does not fit this log: its {key}: {other}; the log's: {own}. "
                "Without a robot, the log's own is used"
            )


def _reorder(arrays: Signals, layout: tuple[Signal, ...], order: list[int]) -> None:
    for signal in layout:
        if signal.frame == "joints" and signal.name in arrays:
            arrays[signal.name][:] = arrays[signal.name][:, order]
