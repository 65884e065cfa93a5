"""Commands that are wrong as a whole. They drive the simulator to its limits, where no pattern shows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from handrail.evaluation.diagnosis.comparison import Comparison, with_simulator
from handrail.evaluation.diagnosis.finding import Finding, worded
from handrail.evaluation.diagnosis.patterns import BETTER, DEGREE, Pattern
from handrail.evaluation.twins.twin import Twin
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, split
from handrail.real.recordings.recording import Recording
from handrail.robots.robot import Robot

POOR, MENDED = 0.2, 0.4
"""Shares of variance. A repair is tried if a channel is under the first, and kept if it brings one over the second."""
RARELY = 0.05


def _columns(robot: Robot) -> Iterator[tuple[Signal, Array]]:
    columns = split(np.arange(len(robot.command_range.rest))[None], robot.commands)
    return ((part, columns[part.name][0]) for part in robot.commands)


def out_of_range(recording: Recording) -> Iterator[Finding]:
    """Parts that are almost never within what the robot takes. Zeros do not count: a robot that is off gets them."""
    commands = np.concatenate([stretch.commands for stretch in recording.stretches])
    low, _, high = map(np.array, recording.robot.command_range)
    for part, at in _columns(recording.robot):
        rows, slack = commands[commands[:, at].any(1)][:, at], (high[at] - low[at]) / 4
        inside = [((each >= low[at] - slack) & (each <= high[at] + slack)).all(1) for each in (rows, rows / DEGREE)]
        if len(rows) and inside[0].mean() < RARELY:
            if part.unit.startswith("rad") and inside[1].mean() > 0.5:
                yield worded(part.name, Pattern("degrees", (), DEGREE), (), "the robot's range", ())
            else:
                found, due = f"{rows.min():.3g} to {rows.max():.3g}", f"{low[at].min():.3g} to {high[at].max():.3g}"
                text = f"{part.name} runs from {found}, where {due} {part.unit} is due. Check its unit and sign."
                yield Finding(part.name, "out_of_range", (), None, text)


def repaired(twin: Twin, windows: Windows, simulated: Sequence[Comparison], blamed: set[str]) -> Iterator[Finding]:
    """Parts for which the simulator follows the recording once they are negated, or turned into radians."""
    for part, at in _columns(twin.robot):
        heard = [n for n, c in enumerate(simulated) if c.against == part.name and not blamed & {c.signal, *c.through}]
        before = np.array([simulated[n].series.explained for n in heard]).clip(-1.0, None)
        if part.name in blamed or not heard or before.min() > POOR:
            continue
        for pattern in [Pattern("flipped_sign", (), -1.0), Pattern("degrees", (), DEGREE)][: 1 + ("rad" in part.unit)]:
            factors = np.ones(windows.commands.shape[2], np.float32)
            factors[at] = 1 / pattern.amount
            mended = replace(windows, commands=windows.commands * factors, earlier=windows.earlier * factors)
            tried = with_simulator(twin, replace(mended, start=mended.start | twin.neutral_start(mended)))
            after = np.array([tried[n].series.explained for n in heard]).clip(-1.0, 0.9)
            gains = np.log((1 - before.clip(None, 0.9)) / (1 - after))
            if after.max() > MENDED and gains.max() > math.log(BETTER) and gains.min() > -math.log(BETTER):
                shown = simulated[heard[gains.argmax()]]
                yield worded(part.name, pattern, (), f"{shown.name} against the simulator", (shown.signal,))
                break
