"""Where a fit puts the robot outside the ranges of its robot file."""

from collections.abc import Iterator

import numpy as np

from handrail.evaluation.diagnosis.finding import Finding
from handrail.evaluation.identification.check import agreements
from handrail.evaluation.identification.identify import Identified
from handrail.evaluation.twins.windows import Windows


def outside_ranges(found: Identified, windows: Windows) -> Iterator[Finding]:
    """Each names the channel that suffers most when the parameter is moved back into its range."""
    twin = found.twin
    masses = (1.0, 1.0) if twin.fits_mass else twin.robot.randomisation.mass
    for name, each in found.estimates.items():
        believed, timed = each.parameter.believed, each.parameter.unit == "s"
        low, high = believed if timed else (believed.low / masses[1], believed.high / masses[0])
        if name not in vars(twin.robot.randomisation) or (each.range.low <= high and each.range.high >= low):
            continue
        nearest = float(np.clip(each.value, low, high))
        now, then = (agreements(twin, found.values | {name: value}, windows) for value in (each.value, nearest))
        channel = max(twin.channels, key=lambda c: (1 - then[c.name].explained) / (1.001 - now[c.name].explained))
        unit = f" {each.parameter.unit}".rstrip()
        text = (
            f"{channel.name} shows a {name} of {each.value:.3g}{unit}, where the robot file allows {low:.3g} to "
            f"{high:.3g}{unit}. `handrail identify` fits the ranges."
        )
        cause = "delay" if name == "delay" else "lag" if timed else "gain"
        amount = each.value - nearest if timed else each.value / nearest
        own = [part.name for part in twin.robot.commands if part.name.endswith(name)]  # As joint_stiffness is.
        yield Finding(
            own[0] if own else channel.cause or channel.signal, cause, (name,), amount, text, (channel.signal,), True
        )
