"""From a fit's standard errors to a range for each parameter, or to the word that the recording cannot tell."""

import math
from dataclasses import dataclass
from typing import Any

from scipy.stats import t as student

from handrail.evaluation.identification.fit import Fit
from handrail.evaluation.twins.twin import Parameter
from handrail.formats.settings import Range

CONFIDENCE = 0.99
VAGUEST = 0.2
"""A value is determined if its interval reaches no further than this share of it. A delay's may reach a period."""
UNREACHED = 1.25
"""A ceiling this far above the file's range is where the search left it. Chaos can make that look like a valley."""
MARGIN = 0.05
"""The share by which a range is wider than the interval, on each side: no simulator is exact, and a robot differs from
one day to the next. A delay's is wider by half a period."""


@dataclass(frozen=True)
class Estimate:
    parameter: Parameter
    value: float
    interval: Range | None
    """What chance alone could have made of it. None if it is not determined."""
    range: Range
    """For the robot file."""
    note: str = ""

    @property
    def determined(self) -> bool:
        return self.interval is not None

    def as_data(self) -> dict[str, Any]:
        return {
            "unit": self.parameter.unit,
            "meaning": self.parameter.meaning,
            "determined": self.determined,
            "value": self.value if self.determined else None,
            "interval": self.interval and list(self.interval),
            "range": list(self.range),
            "before": list(self.parameter.believed),
            "note": self.note,
        }


def estimate(parameter: Parameter, found: Fit, windows: int, period: float, given: bool) -> Estimate:
    """One that is not determined keeps the file's range, unless the recording narrows it or rules all of it out."""
    value, (least, most), believed = found.values[parameter.name], parameter.bounds, parameter.believed
    if given:
        return Estimate(parameter, value, Range(value, value), Range(value, value), "as given")
    if parameter.name not in found.errors or (parameter.ceiling and value > UNREACHED * believed.high):
        return Estimate(parameter, value, None, believed, f"needs {parameter.shown_by}")
    reach = found.errors[parameter.name] * float(student.ppf((1 + CONFIDENCE) / 2, windows - 1))
    if parameter.grain:
        reach = max(reach, parameter.grain / 2)
        interval, wider = (Range(max(value - by, 0.0), value + by) for by in (reach, reach + period / 2))
        sharp, bounded = reach <= period, reach < most / 4
    else:
        factor = math.exp(min(reach, 10.0))
        interval, wider = (Range(value / by, value * by) for by in (factor, factor * (1 + MARGIN)))
        sharp, bounded = factor <= 1 + VAGUEST, factor < 2
    if value > 0.999 * most or 0 < least > 0.999 * value:
        return Estimate(parameter, value, None, believed, f"the fit ends at its bound, {value:.3g}")
    if sharp:
        return Estimate(parameter, value, interval, wider)
    ruled_out = bounded and (interval.low > believed.high or interval.high < believed.low)
    narrower = bounded and wider.high - wider.low < believed.high - believed.low
    roughly = f"only within {interval.low:.2g} to {interval.high:.2g}; " * bounded
    return Estimate(
        parameter, value, None, wider if ruled_out or narrower else believed, f"{roughly}needs {parameter.shown_by}"
    )
