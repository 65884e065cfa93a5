"""From the channels that disagree to the one that is at fault.

A rate has two witnesses: the simulator, which goes by the command, and the pose that it is the rate of. If both speak
against it, it is wrong. If only the pose does, the pose is. If only the simulator does, the command is.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from handrail.evaluation.diagnosis.comparison import Comparison, with_simulator
from handrail.evaluation.diagnosis.finding import Finding, worded
from handrail.evaluation.diagnosis.kinematics import RELATIONS, REORDERINGS, pieces, with_each_other
from handrail.evaluation.diagnosis.parameters import outside_ranges
from handrail.evaluation.diagnosis.patterns import CLEAR, Pattern, agreeing, patterns
from handrail.evaluation.identification.identify import identify
from handrail.evaluation.twins.twin import Twin, twin_for
from handrail.evaluation.twins.windows import Windows
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.real.recordings.recording import Recording, Stretch

WINDOWS, FEW = 32, 3


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    """The likeliest first."""
    comparisons: list[Comparison]
    notes: list[str]
    """What could not be checked."""

    def as_data(self) -> dict[str, Any]:
        channels = [
            {"channel": each.name, "against": each.against or "commands", "explained": each.series.explained}
            for each in self.comparisons
        ]
        return {"findings": [each.as_data() for each in self.findings], "channels": channels, "notes": self.notes}


def diagnose(recording: Recording, fitting: bool = True) -> Diagnosis:
    """Without `fitting` it is quicker, and misses a small delay or gain error."""
    twin, signals, notes = twin_for([recording]), pieces(recording), list[str]()
    kinematic, simulated = list(with_each_other(recording, signals)), list[Comparison]()
    try:
        simulated = with_simulator(twin, _windows(twin, recording, notes))
    except UserError as error:
        if not kinematic:
            raise
        notes.append(f"The signals were only held against each other, not against the simulator. {error}")
    findings = list(_reordered(recording, signals))
    findings += _Witnesses(kinematic, simulated, recording.robot.period).findings({each.channel for each in findings})
    commands = {part.name for part in recording.robot.commands}
    if fitting and simulated and all(each.channel in commands and each.cause in ("delay", "gain") for each in findings):
        findings = _by_fit(twin, recording, notes) or findings
    return Diagnosis(findings, [*simulated, *kinematic], notes)


def _windows(twin: Twin, recording: Recording, notes: list[str]) -> Windows:
    """The guard ends a run with a bad fault at once. So for want of more, the first moments are compared too."""
    with suppress(UserError):
        if len(windows := twin.windows([recording], WINDOWS, trusting=False)) >= FEW:
            return windows
    first, rows = recording.stretches[0], twin.cut.lead + twin.cut.warm_up
    signals = {name: np.pad(value, ((rows, 0), (0, 0)), "edge") for name, value in first.signals.items()}
    commands = np.vstack([np.tile(np.float32(twin.robot.command_range.rest), (rows, 1)), first.commands])
    longer = replace(recording, stretches=[Stretch(first.start, signals, commands), *recording.stretches[1:]])
    windows = twin.windows([longer], WINDOWS, trusting=False)
    notes.append("The robot moved only briefly. It is taken to have been at rest before.")
    return windows


def _reordered(recording: Recording, signals: Signals) -> Iterator[Finding]:
    relations = [each for each in RELATIONS if each.of == "orientation"]
    for as_recorded in with_each_other(recording, signals, relations):
        for story, undo in REORDERINGS.items():
            (mended,) = with_each_other(recording, signals | {"orientation": undo(signals["orientation"])}, relations)
            if mended.series.explained > CLEAR**2 > 2 * as_recorded.series.explained:
                text = f"orientation is {story}, judged by {mended.signal}."
                yield Finding("orientation", "quaternion_order", (), None, text)
                return


def _by_fit(twin: Twin, recording: Recording, notes: list[str]) -> list[Finding]:
    with suppress(UserError):
        found = identify([recording])
        if found.sound:
            return list(outside_ranges(found, twin.windows([recording], WINDOWS)))
        worst = min(twin.channels, key=lambda each: found.check[each.name].explained)
        notes.append(f"No fit makes the simulator follow {worst.name}. The robot may have moved too little.")
        return []
    notes.append("There is too little motion for a fit, so a small delay or gain error would go unseen.")
    return []


class _Witnesses:
    def __init__(self, kinematic: list[Comparison], simulated: list[Comparison], period: float) -> None:
        self._kinematic, self._simulated = kinematic, simulated
        self._patterns = {id(each): patterns(*each.series, period) for each in (*kinematic, *simulated)}

    def _says(
        self, comparisons: list[Comparison], signal: str, pattern: Pattern, names: tuple[str, ...]
    ) -> bool | None:
        """Whether they find fault with those parts of the signal. None if they cannot tell."""
        wanted, cleared = {names[part] for part in pattern.parts}, set[str]()
        for each in (each for each in comparisons if signal in (each.signal, each.against)):
            if any(wanted & {each.parts[part] for part in found.parts} for found in self._patterns[id(each)]):
                return True
            cleared |= {name for name, good in zip(each.parts, agreeing(*each.series), strict=True) if good}
        return False if wanted & cleared else None

    def findings(self, blamed: set[str]) -> list[Finding]:
        """What relies on a signal that is already `blamed` is not heard."""
        found: list[Finding] = []
        for comparisons, blame in ((self._kinematic, self._between_signals), (self._simulated, self._against_command)):
            for each in comparisons:
                if not blamed & {each.signal, each.against, *each.through}:
                    new = [blame(each, pattern) for pattern in self._patterns[id(each)]]
                    found, blamed = found + new, blamed | {finding.channel for finding in new}
        return found

    def _between_signals(self, each: Comparison, pattern: Pattern) -> Finding:
        rate, pose = (self._says(self._simulated, name, pattern, each.parts) for name in (each.signal, each.against))
        if pattern.cause == "delay":  # No signal comes before its time.
            poses_fault, sure = pattern.amount < 0, True
        else:
            poses_fault, sure = not rate and (pose or rate is False), rate is not None or pose is not None
        if not poses_fault:
            return worded(each.signal, pattern, each.parts, each.against, (each.against,) * (not sure))
        amount = -pattern.amount if pattern.cause == "delay" else 1 / (pattern.amount or 1.0)
        return worded(each.against, pattern._replace(amount=amount), each.parts, each.signal, ())

    def _against_command(self, each: Comparison, pattern: Pattern) -> Finding:
        """A driver that mixes up a joint does so in its measurements too, so those stay suspects."""
        others = [other for other in self._simulated if other.against == each.against and other.signal != each.signal]
        shared = any(found.cause == pattern.cause for other in others for found in self._patterns[id(other)])
        confirmed = shared or self._says(self._kinematic, each.signal, pattern, each.parts) is False
        channel, suspect = (each.against, each.signal) if confirmed and each.against else (each.signal, each.against)
        evidence = f"{each.name} against the simulator"
        return worded(channel, pattern, each.parts, evidence, (suspect,) * bool(suspect))
