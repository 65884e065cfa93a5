"""What happened in a log, when and why, gathered in one pass and in bounded memory."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from handrail.formats.arrays import Array
from handrail.real.events import (
    SECOND,
    Answer,
    Control,
    Deadman,
    Decision,
    Event,
    Goal,
    Manual,
    Measured,
    PolicyInfo,
    Reply,
    Request,
    Setup,
    Survey,
)
from handrail.real.logs.reader import Record
from handrail.safety.causes import explain
from handrail.safety.ladder import Rung
from handrail.safety.phases import Phase

T = TypeVar("T")

ROUTINE = {"none", "disarmed", "engaging", "starting", "hand_over", "paused", "stop_requested", "parked"}
"""The causes of a flight in which nothing goes wrong."""
IDLE = (Phase.DISARMED, Phase.ENGAGING, Phase.YIELDED)
"""In these phases the guard does not steer, so a rung says nothing."""
RESPONSES = {
    Rung.POLICY: "it only warned",
    Rung.FILTER: "it clipped the command, or steered until there was room again",
    Rung.HOLD: "the backup took over, to stop the robot and hold it",
    Rung.PARK: "the backup took over, to park the robot",
    Rung.BLIND: "the backup took over, to limit the damage without knowing where the robot was",
    Rung.CUT: "it cut the power",
}
MOST_NUMBERS, MOST_CAUSES, MOST_CHARACTERS = 32, 200, 2000
LONGEST = 10**6 * SECOND
"""A larger step of the clock counts as this much."""


class Ends(Generic[T]):
    """The first and the last `size` of any number of items."""

    def __init__(self, size: int) -> None:
        self._size, self._first, self._last, self.count = size, list[T](), deque[T](maxlen=size), 0

    def append(self, item: T) -> None:
        (self._first if self.count < self._size else self._last).append(item)
        self.count += 1

    def __iter__(self) -> Iterator[T]:
        return iter((*self._first, *self._last))

    @property
    def left_out(self) -> int:
        return max(0, self.count - 2 * self._size)


class Entry(NamedTuple):
    seconds: float
    kind: str
    text: str


class Reading(NamedTuple):
    """The newest value of a signal or a command, and when it came."""

    seconds: float
    values: list[float]


@dataclass(eq=False)
class Incident:
    """An unbroken run of decisions with one rung and one cause that is not routine."""

    seconds: float
    time: int
    """ns of the wall clock."""
    decision: Decision
    before: Decision | None
    readings: dict[str, Reading]
    duration: float = 0.0
    then: str | None = None
    """What followed. None if the log ends first."""

    @property
    def severity(self) -> int:
        return max(self.decision.rung, Rung.HOLD) if self.decision.phase in IDLE else self.decision.rung

    @property
    def is_fault(self) -> bool:
        """Whether it took the robot from the policy."""
        return self.severity >= Rung.HOLD

    @property
    def response(self) -> str:
        decision = self.decision
        if decision.phase not in IDLE:
            return RESPONSES[decision.rung]
        return f"its order was {decision.order.name}" if decision.order else "it sent nothing"


class Story:
    def __init__(self, setup: Setup) -> None:
        self.seconds, self.setup = 0.0, setup
        self.timeline = Ends[Entry](200)
        self.faults, self.interventions = Ends[Incident](15), Ends[Incident](3)
        self.first_fault: Incident | None = None
        self.worst: Incident | None = None
        self.spells: Counter[tuple[str, str]] = Counter()
        self.periods: Counter[tuple[str, str]] = Counter()
        """By `standing` and cause."""
        self.last: Decision | None = None
        self.readings: dict[str, Reading] = {}
        self.steered = 0
        size = sum(part.size for part in setup.robot.commands)
        self.low, self.total, self.high = np.full(size, np.inf), np.zeros(size), np.full(size, -np.inf)
        """Of each number in the command, over the `steered` decisions."""
        self._names = {signal.name for signal in (*setup.robot.signals, *setup.robot.optional_signals, *setup.goals)}
        self._now: int | None = None
        self._elapsed = 0
        self._open: Incident | None = None
        self._said: dict[str, str] = {"survey": _survey(Survey(0))}

    def take(self, record: Record) -> None:
        event, output = record.event, record.output
        step = 0 if self._now is None else event.now - self._now
        rewound = step < -self.setup.robot.period * SECOND  # Less is only two events out of order.
        if step >= 0 or rewound:
            self._now, self._elapsed = event.now, self._elapsed + min(max(step, 0), LONGEST)
        self.seconds = self._elapsed / SECOND
        if rewound:
            self._say("clock", f"The guard's clock went back by {min(-step, LONGEST) / SECOND:.3f} s.")
        if record.missing:
            self._say("gap", f"{record.missing:,} records are missing before this point.")
        self._event(event, output.reply)
        if output.decision:
            self._decision(output.decision, record.time)

    @property
    def incidents(self) -> list[Incident]:
        """The first and the last few of each kind, and the worst, in the order of time."""
        kept = [*self.faults, *self.interventions]
        if self.worst and self.worst not in kept:
            kept.append(self.worst)
        return sorted(kept, key=lambda incident: incident.seconds)

    @property
    def ending(self) -> str:
        if self.last is None:
            return "The guard made no decision."
        last, why = self.last, "" if self.last.cause == "none" else f": {explain(self.last.cause)}"
        if last.phase is Phase.DISARMED and not self.steered:
            return "The guard never had the robot."
        if last.phase in IDLE or last.rung is Rung.CUT:
            return f"It ended in {standing(last)}{why}."
        return f"The log ends while the guard still has the robot, in {last.phase.name} on {last.rung.name}{why}."

    def _event(self, event: Event, reply: Reply | None) -> None:
        if isinstance(event, Measured | Goal):
            for name in event.signals.keys() & self._names:
                self._read(name, event.signals[name])
        elif isinstance(event, Answer | Manual):
            self._read("policy's command" if isinstance(event, Answer) else "manual command", event.command)
        elif isinstance(event, Request):
            answer = "not answered." if not reply else "accepted." if reply.accepted else f"refused: {reply.message}"
            self._say("request", f"The request to {event.name} was {answer}".replace("\n", "; "))
        elif isinstance(event, Control):
            self._say_once("control", f"The robot {'obeys' if event.granted else 'does not obey'} the guard.")
        elif isinstance(event, Deadman):
            self._say_once("deadman", f"The dead-man is {'held' if event.held else 'released'}.")
        elif isinstance(event, PolicyInfo):
            self._say_once(
                "policy", f"The policy {event.source} ({event.sha256[:12]}) runs as session {event.session}."
            )
        elif isinstance(event, Survey):
            self._say_once("survey", _survey(event))

    def _decision(self, decision: Decision, time: int) -> None:
        last, key = self.last, (standing(decision), decision.cause)
        changed = last is None or key != (standing(last), last.cause)
        if self._open:
            self._open.duration = self.seconds - self._open.seconds
        if last is None or decision.phase != last.phase:
            self._say("phase", f"{decision.phase.name}: {decision.phase.value}.")
        if changed:
            self._begin(decision, time)
        if key in self.periods or len(self.periods) < MOST_CAUSES:
            self.spells[key] += changed
            self.periods[key] += 1
        command = decision.command.ravel()
        if decision.phase not in IDLE and command.size == self.total.size and (abs(command) < 1e30).all():
            self.low, self.high = np.minimum(self.low, command), np.maximum(self.high, command)
            self.total, self.steered = self.total + command, self.steered + 1
        self.last = decision

    def _begin(self, decision: Decision, time: int) -> None:
        words, ended = f"{standing(decision)}, {decision.cause}: {explain(decision.cause)}", self._open
        if ended:
            ended.then, self._open = words, None
        if decision.cause in ROUTINE:
            if decision.cause in ("stop_requested", "parked") or (ended and ended.is_fault):
                self._say("rung", f"{words}.")
            return
        incident = self._open = Incident(self.seconds, time, decision, self.last, dict(self.readings))
        if self.worst is None or incident.severity > self.worst.severity:
            self.worst = incident
        if incident.is_fault:
            self.first_fault = self.first_fault or incident
            self.faults.append(incident)
            self._say("fault", f"{words}.")
        else:
            self.interventions.append(incident)

    def _read(self, name: str, values: Array) -> None:
        self.readings[name] = Reading(self.seconds, values.ravel()[:MOST_NUMBERS].tolist())

    def _say(self, kind: str, text: str) -> None:
        self.timeline.append(Entry(self.seconds, kind, text[:MOST_CHARACTERS]))

    def _say_once(self, kind: str, text: str) -> None:
        if self._said.get(kind) != text:
            self._said[kind] = text
            self._say(kind, text)


def standing(decision: Decision) -> str:
    """The rung, or the phase where the rung's name would mislead."""
    manual = decision.phase is Phase.MANUAL and decision.rung is Rung.POLICY
    return (
        decision.phase.name if manual or decision.cause == "starting" or decision.phase in IDLE else decision.rung.name
    )


def _survey(survey: Survey) -> str:
    findings = [f"{name}: {text}" for name, text in survey.problems]
    findings += [f"a second publisher on {topic}" for topic in survey.rivals]
    return f"The node found: {'; '.join(findings) or 'nothing wrong'}."
