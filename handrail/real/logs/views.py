"""The topics for people: what the records hold, under names and in types that a viewer can plot."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import QUATERNION, Signal
from handrail.real.events import SECOND, Answer, Decision, Event, Goal, Manual, Measured, Output, Request
from handrail.real.logs import ros_types
from handrail.real.logs.ros_types import Message

NOTES = "/log/notes"
"""All topics are under /log, so that playing a log back commands no robot."""

Posts = Iterator[tuple[str, Message]]


class Legend(NamedTuple):
    signals: tuple[Signal, ...]
    """Measurements and goals."""
    commands: tuple[Signal, ...]
    frame: str


class Views:
    def __init__(self, legend: Legend) -> None:
        self._legend, self._signals = legend, {signal.name: signal for signal in legend.signals}
        self._latest: dict[str, Sequence[float]] = {}
        self._status: tuple[object, ...] = ()

    def posts(self, time: int, event: Event, output: Output) -> Posts:
        """Topics and messages for one record. An array of the wrong size has no view."""
        if isinstance(event, Measured | Goal):
            yield from self._state(time, event)
        elif isinstance(event, Answer | Manual):
            yield from self._command("policy" if isinstance(event, Answer) else "manual", event.command)
        elif isinstance(event, Request) and output.reply:
            verdict = "accepted" if output.reply.accepted else "refused"
            yield NOTES, ros_types.string(f"{event.name} {verdict}: {output.reply.message}")
        if output.decision:
            yield from self._decision(time, output.decision)

    def _state(self, time: int, event: Measured | Goal) -> Posts:
        for name, array in event.signals.items():
            signal, values = self._signals.get(name), _flat(array)
            if signal and len(values) == signal.size:
                self._latest[name] = values
                yield _topic("signals", name), ros_types.numbers(values, signal.unit == QUATERNION)
        position, orientation = self._latest.get("position", ()), self._latest.get("orientation", ())
        if "position" in event.signals and (len(position), len(orientation)) == (3, 4):
            yield "/log/pose", ros_types.pose(time, self._legend.frame, position, orientation)

    def _command(self, group: str, command: Array) -> Posts:
        values, start = _flat(command), 0
        if len(values) == sum(part.size for part in self._legend.commands):
            for part in self._legend.commands:
                yield _topic(group, part.name), ros_types.numbers(values[start : start + part.size])
                start += part.size

    def _decision(self, time: int, decision: Decision) -> Posts:
        yield from self._command("command", decision.command)
        for name, margin in decision.margins.items():
            yield _topic("margins", name), ros_types.numbers([margin])
        yield "/log/rung", ros_types.byte(decision.rung)
        # Repeated every second, so that a viewer has them soon after a jump or a gap.
        status = (decision.phase, decision.cause, decision.order, time // SECOND)
        if status != self._status:
            self._status = status
            yield "/log/phase", ros_types.string(decision.phase.name)
            yield "/log/cause", ros_types.string(decision.cause)
            yield "/log/order", ros_types.string(decision.order.name if decision.order else "NONE")


def _flat(array: Array) -> Sequence[float]:
    return np.asarray(array).ravel().tolist()


@lru_cache(256)
def _topic(group: str, name: str) -> str:
    """ROS allows letters, digits and underscores in a name, and no digit first."""
    return f"/log/{group}/{re.sub(r'[^A-Za-z0-9]+|^(?=[0-9]|$)', '_', name)}"
