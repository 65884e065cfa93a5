"""A log's curves, in bounded memory. Each keeps the extremes of its spans of time, so that no spike is lost."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals
from handrail.real.events import Measured, Setup
from handrail.real.logs.reader import Record
from handrail.real.logs.story import IDLE, Incident, standing

MOST_SPANS, MOST_CURVES, MOST_PARTS = 900, 100, 12
BEFORE, AFTER = 2.0, 3.0
"""s around the worst incident that its close-up shows."""
MOST_RECENT = 10_000
STANDING = "standing"
"""The chart that holds a curve of ones for each rung and idle phase."""

Sample = tuple[str, str, float]
"""The chart, the curve and the value."""


class Snapshot(NamedTuple):
    seconds: float
    signals: Signals
    """The observation that the guard decided on."""
    trail: list[Array]
    """The positions (3,) that led up to it."""


class Curve:
    def __init__(self, width: float) -> None:
        self.width = width
        self.spans: dict[int, tuple[float, float]] = {}
        """The least and the greatest value, by the span's number. Span k begins k widths after the log's start."""

    def add(self, seconds: float, value: float) -> None:
        if math.isfinite(value):
            self._merge(int(seconds / self.width + 1e-6), value, value)
        while len(self.spans) > MOST_SPANS:
            spans, self.spans, self.width = self.spans, {}, 2 * self.width
            for number, (low, high) in spans.items():
                self._merge(number // 2, low, high)

    def _merge(self, number: int, low: float, high: float) -> None:
        least, most = self.spans.get(number, (low, high))
        self.spans[number] = min(least, low), max(most, high)


class Window:
    """Curves by chart and name, from `start` to `end` in s."""

    def __init__(self, period: float, start: float = 0.0) -> None:
        self.start = self.end = start
        self.charts: dict[str, dict[str, Curve]] = {}
        self._period, self._count = period, 0

    def add(self, seconds: float, samples: Sequence[Sample]) -> None:
        self.end = seconds
        for chart, name, value in samples:
            if name not in self.charts.get(chart, ()):
                if self._count >= MOST_CURVES and chart != STANDING:
                    continue
                self.charts.setdefault(chart, {})[name], self._count = Curve(self._period), self._count + 1
            self.charts[chart][name].add(seconds, value)


class Traces:
    """The whole log, and a close-up of its worst incident."""

    def __init__(self, setup: Setup) -> None:
        robot = self._robot = setup.robot
        self._signals = {signal.name: signal for signal in (*robot.signals, *robot.optional_signals)}
        self._joints = robot.joint_names
        self.whole = Window(robot.period)
        self.close_up: Window | None = None
        self.snapshot = Snapshot(0.0, {}, [])
        """At the first fault; without one, at the worst intervention; without any, at the end."""
        self._observed: Signals = {}
        self._positions: deque[Array] = deque(maxlen=min(MOST_RECENT, round(BEFORE / robot.period)))
        self._focus: Incident | None = None
        self._recent: deque[tuple[float, list[Sample]]] = deque(maxlen=MOST_RECENT)

    def take(self, seconds: float, record: Record, worst: Incident | None) -> None:
        settled = self._focus is not None and (self._focus.is_fault or worst is self._focus)
        if record.output.decision and not settled:
            self.snapshot = Snapshot(seconds, self._observed, list(self._positions))
        if observation := record.output.observation:
            self._observed = observation.signals
            if np.shape(self._observed.get("position", ())) == (1, 3):
                self._positions.append(self._observed["position"][0])
        if worst is not self._focus:
            self._focus, self.close_up = worst, Window(self._robot.period, max(0.0, seconds - BEFORE))
            for earlier, samples in self._recent:
                if earlier >= self.close_up.start:
                    self.close_up.add(earlier, samples)
        if samples := list(self._samples(record)):
            self._recent.append((seconds, samples))
            while self._recent[0][0] < seconds - BEFORE:
                self._recent.popleft()
            self.whole.add(seconds, samples)
            if self.close_up and worst and seconds <= worst.seconds + AFTER:
                self.close_up.add(seconds, samples)

    def _samples(self, record: Record) -> Iterator[Sample]:
        if isinstance(record.event, Measured):
            for name, values in record.event.signals.items():
                if name in self._signals:
                    yield from _parts("", [self._signals[name]], values, self._joints)
        if decision := record.output.decision:
            yield STANDING, standing(decision), 1.0
            if decision.phase not in IDLE:
                yield from _parts("command: ", self._robot.commands, decision.command, self._joints)
                yield from (("margins", name, margin) for name, margin in decision.margins.items())


def part_names(signal: Signal, joints: Sequence[str] = ()) -> Sequence[str]:
    if signal.frame == "joints" and signal.size == len(joints):
        return joints
    if signal.size in (1, 3) or signal.unit.endswith("xyzw"):
        return "xyzw"[: signal.size] if signal.size > 1 else [""]
    words = signal.unit.split()
    return words if len(words) == signal.size else [str(number) for number in range(signal.size)]


def _parts(prefix: str, layout: Sequence[Signal], array: Array, joints: Sequence[str]) -> Iterator[Sample]:
    if array.size == sum(signal.size for signal in layout):
        values = array.ravel().tolist()
        for signal in layout:
            yield from _curves(f"{prefix}{signal.name}", signal, values[: signal.size], joints)
            del values[: signal.size]


def _curves(title: str, signal: Signal, values: list[float], joints: Sequence[str]) -> Iterator[Sample]:
    """A table gets no chart, since its rows change places. Any other long signal gets its least and greatest part."""
    if signal.size <= MOST_PARTS:
        names = part_names(signal, joints)
        chart = title if names == signal.unit.split() else f"{title} ({signal.unit})"
        yield from ((chart, name, value) for name, value in zip(names, values, strict=True))
    elif not signal.unit.startswith("rows of"):
        chart = f"{title} ({signal.unit})"
        yield from ((chart, "least", min(values)), (chart, "greatest", max(values)))
