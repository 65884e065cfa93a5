"""A recorded signal, beside what the simulator or another signal says that it should be."""

from typing import NamedTuple

import numpy as np

from handrail.evaluation.identification.check import Agreement, as_judged
from handrail.evaluation.identification.weights import errors_of
from handrail.evaluation.twins.twin import Twin
from handrail.evaluation.twins.windows import Windows

DRAWS = 16


class Comparison(NamedTuple):
    name: str
    signal: str
    against: str
    """The signal or the part of the command from which the expected values come."""
    parts: tuple[str, ...]
    series: Agreement
    through: tuple[str, ...] = ()
    """Further signals that the expected values rely on."""


def with_simulator(twin: Twin, windows: Windows) -> list[Comparison]:
    """Each channel beside the nearest of several robots from the file's ranges. Offsets are left to a fit."""
    count = len(twin.parameters)
    shares = np.random.default_rng(0).permuted(np.tile(np.linspace(0, 1, DRAWS), (count, 1)), axis=1).T
    spans = {each.name: each.believed for each in twin.parameters}
    robots = [{name: np.interp(at, (0, 1), spans[name]) for name, at in zip(spans, row, strict=True)} for row in shares]
    recorded = {name: value[:, twin.cut.warm_up :].astype(float) for name, value in twin.recorded(windows).items()}
    errors, found = errors_of(recorded, twin.trials(robots, windows)), []
    for channel in twin.channels:
        ours = as_judged(channel, recorded[channel.name], twin.robot.period)
        off = as_judged(channel, errors[channel.name], twin.robot.period)
        either_way = np.minimum(off.var((1, 2)), (2 * ours - off).var((1, 2)))  # Or a flip picks the most sluggish.
        nearest = np.log(either_way + 1e-12).sum(1).argmin()
        series = Agreement(ours, ours - off[nearest] + off[nearest].mean((0, 1)))
        found.append(Comparison(channel.name, channel.signal, channel.cause, channel.parts, series, channel.through))
    return found
