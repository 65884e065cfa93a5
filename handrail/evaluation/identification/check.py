"""How much of what was recorded a simulation explains."""

from typing import NamedTuple

import numpy as np

from handrail.evaluation.identification.weights import errors_of, without_trend
from handrail.evaluation.twins.twin import Channel, Twin
from handrail.evaluation.twins.windows import Windows
from handrail.formats.arrays import Array

SMOOTHING = 0.1
"""s over which the rate of change of a summed channel is taken. Over one period it would be mostly noise."""


class Agreement(NamedTuple):
    recorded: Array
    simulated: Array
    """Both (windows, steps, parts)."""

    @property
    def moves(self) -> bool:
        """If neither does, there is nothing to explain."""
        return bool(max(self.recorded.std((0, 1)).max(), self.simulated.std((0, 1)).max()) > 1e-6)

    @property
    def explained(self) -> float:
        """The share of the recorded variance. It is negative for a simulation that is worse than a constant."""
        variance = self.recorded.var((0, 1)).sum()
        return float(1 - np.square(self.recorded - self.simulated).mean((0, 1)).sum() / max(variance, 1e-12))


def as_judged(channel: Channel, values: Array, period: float) -> Array:
    """(..., steps, parts) a summed channel's rate of change, and any channel less what it is free to be off by."""
    if channel.summed:
        apart = max(1, round(SMOOTHING / period))
        values = (values[..., apart:, :] - values[..., :-apart, :]) / (apart * period)
    return without_trend(values, channel.free - channel.summed)


def agreements(twin: Twin, values: dict[str, float], windows: Windows) -> dict[str, Agreement]:
    recorded = {name: value[:, twin.cut.warm_up :].astype(float) for name, value in twin.recorded(windows).items()}
    errors, period = errors_of(recorded, twin.trials([values], windows)), twin.robot.period
    return {
        each.name: Agreement(*(as_judged(each, recorded[each.name] - off, period) for off in (0, errors[each.name][0])))
        for each in twin.channels
    }
