"""All checks of a recording, from those that trust the least to a whole fit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from handrail.evaluation.diagnosis.commands import out_of_range, repaired
from handrail.evaluation.diagnosis.comparison import Comparison, with_simulator
from handrail.evaluation.diagnosis.finding import Finding
from handrail.evaluation.diagnosis.kinematics import RELATIONS, REORDERINGS, pieces, with_each_other
from handrail.evaluation.diagnosis.parameters import outside_ranges
from handrail.evaluation.diagnosis.patterns import CLEAR
from handrail.evaluation.diagnosis.witnesses import Witnesses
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

    @property
    def verdict(self) -> str:
        return "faulty" if self.findings else "inconclusive" if self.notes else "clean"

    def as_data(self) -> dict[str, Any]:
        channels = [
            {"channel": each.name, "against": each.against or "commands", "explained": each.series.explained}
            for each in self.comparisons
            if each.series.moves
        ]
        findings = [each.as_data() for each in self.findings]
        return {"verdict": self.verdict, "findings": findings, "channels": channels, "notes": self.notes}


def diagnose(recording: Recording, fitting: bool = True) -> Diagnosis:
    """Without `fitting` it is quicker, and misses a small delay or gain error."""
    twin, signals, notes = twin_for([recording]), pieces(recording), list[str]()
    windows, period = _windows(twin, recording, notes), recording.robot.period
    kinematic, simulated = list(with_each_other(recording, signals)), with_simulator(twin, windows) if windows else []
    witnesses, findings = Witnesses(kinematic, simulated, period), [*_reordered(recording, signals)]

    def blamed() -> set[str]:
        return {each.channel for each in findings}

    findings += out_of_range(recording)
    findings += witnesses.between_signals(blamed())
    if windows:
        findings += repaired(twin, windows, simulated, blamed())
        findings += witnesses.against_commands(blamed())
        if fitting and all(each.fittable for each in findings):
            findings = _by_fit(twin, recording, notes) or findings
    return Diagnosis(findings, [*simulated, *kinematic], notes)


def _windows(twin: Twin, recording: Recording, notes: list[str]) -> Windows | None:
    """The guard ends a run with a bad fault at once. So for want of more, the first moments are compared too."""
    with suppress(UserError):
        if len(windows := twin.windows([recording], WINDOWS, trusting=False)) >= FEW:
            return windows
    first, rows = recording.stretches[0], twin.cut.lead + twin.cut.warm_up
    signals = {name: np.pad(value, ((rows, 0), (0, 0)), "edge") for name, value in first.signals.items()}
    commands = np.vstack([np.tile(np.float32(twin.robot.command_range.rest), (rows, 1)), first.commands])
    longer = replace(recording, stretches=[Stretch(first.start, signals, commands), *recording.stretches[1:]])
    try:
        windows = twin.windows([longer], WINDOWS, trusting=False)
    except UserError as error:
        notes.append(f"The signals were only held against each other, not against the simulator. {error}.")
        return None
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
        worst = min(found.check, key=lambda name: found.check[name].explained)
        notes.append(f"No fit makes the simulator follow {worst}.")
        return []
    notes.append("There is too little motion for a fit, so a small delay or gain error would go unseen.")
    return []
