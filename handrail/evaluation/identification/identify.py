"""Fitting a robot to its recordings, and checking the result on windows that the fit has not seen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from handrail.evaluation.identification.check import Agreement, agreements
from handrail.evaluation.identification.estimates import Estimate, estimate
from handrail.evaluation.identification.fit import Fit, fit
from handrail.evaluation.identification.revision import revised
from handrail.evaluation.twins.twin import Twin, middle, twin_for
from handrail.formats.errors import UserError
from handrail.formats.settings import Range
from handrail.real.recordings.recording import Recording
from handrail.robots.robot import Robot

FEWEST_WINDOWS, MOST_WINDOWS = 8, 160
HELD_OUT = 4
"""Without recordings to check on, one window in so many is kept from the fit."""
SOUND = 0.5
"""A fit is trusted if it explains this share of some channel, and is no worse than a constant on any."""


@dataclass(frozen=True)
class Identified:
    twin: Twin
    values: dict[str, float]
    estimates: dict[str, Estimate]
    check: dict[str, Agreement]
    before: dict[str, Agreement]
    """The same check, in the middle of the robot file's ranges."""
    strangers: list[str]
    """Recordings for which a range had to be widened."""
    fitted_seconds: float
    checked_seconds: float

    @property
    def sound(self) -> bool:
        shares = [each.explained for each in self.check.values() if each.moves]
        return bool(shares) and max(shares) >= SOUND and min(shares) > 0

    def revised(self) -> Robot:
        """The robot with the fitted ranges. It does without their margins if only those make the guard refuse it."""
        known = {name: each for name, each in self.estimates.items() if each.range != each.parameter.believed}
        try:
            return revised(
                self.twin.robot, self.twin.changes({n: each.range for n, each in known.items()}, self.values)
            )
        except UserError:
            tight = {
                name: each.range if self.strangers else each.interval or each.range for name, each in known.items()
            }
            return revised(self.twin.robot, self.twin.changes(tight, self.values))

    def as_data(self) -> dict[str, Any]:
        return {
            "parameters": {name: each.as_data() for name, each in self.estimates.items()},
            "undetermined": [name for name, each in self.estimates.items() if not each.determined],
            "check": {
                name: {"explained": each.explained, "explained_before": self.before[name].explained}
                for name, each in self.check.items()
            },
            "sound": self.sound,
            "fitted_seconds": self.fitted_seconds,
            "checked_seconds": self.checked_seconds,
        }


def identify(
    recordings: Sequence[Recording],
    checks: Sequence[Recording] = (),
    mass: float | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> Identified:
    """`mass` is in kg, if the robot was weighed."""
    twin = twin_for([*recordings, *checks])
    windows, span = twin.windows(recordings, MOST_WINDOWS), twin.cut.span * twin.robot.period
    if len(windows) < FEWEST_WINDOWS:
        sources = ", ".join(each.source for each in recordings)
        raise UserError(
            f"{sources}: only {len(windows) * span:.1f} s can be compared, and a fit needs {FEWEST_WINDOWS * span:g}. "
            "`handrail excite` makes a good log"
        )
    if mass is not None and not twin.weighable:
        raise UserError(f"--mass does not apply to a {twin.robot.kind}: its `mass` also holds its drive's gain")
    given = {} if mass is None else {"mass": mass / twin.nominal_mass}
    if not 0.25 <= given.get("mass", 1.0) <= 4:
        raise UserError(f"--mass {mass:g} is far from the robot file's {twin.nominal_mass:g} kg. Give it in kg")
    if checks:
        unseen = twin.windows(checks, MOST_WINDOWS)
    else:
        kept = np.arange(len(windows)) % HELD_OUT == HELD_OUT - 2
        windows, unseen = windows.pick(~kept), windows.pick(kept)

    found = fit(twin, windows, given, advance)
    estimates = _estimates(twin, found, len(windows), given)
    strangers = [each.source for each in recordings if len(recordings) > 1 and _widen(estimates, twin, each, given)]
    if not (twin.fits_mass or given):  # The forces were fitted for this one mass, so the file must not vary it too.
        estimates["mass"] = replace(estimates["mass"], range=Range(1.0, 1.0))
    return Identified(
        twin,
        found.values,
        estimates,
        check=agreements(twin, found.values, unseen),
        before=agreements(twin, {each.name: middle(each) for each in twin.parameters}, unseen),
        strangers=strangers,
        fitted_seconds=len(windows) * span,
        checked_seconds=len(unseen) * span,
    )


def _estimates(twin: Twin, found: Fit, windows: int, given: dict[str, float]) -> dict[str, Estimate]:
    shown = [each for each in twin.parameters if each.shown_by]
    return {each.name: estimate(each, found, windows, twin.robot.period, each.name in given) for each in shown}


def _widen(estimates: dict[str, Estimate], twin: Twin, recording: Recording, given: dict[str, float]) -> bool:
    """Stretch the ranges over what this recording shows alone, where that lies outside them, and say if any does.

    A joint fit goes with the majority, so a flight with a payload would otherwise be left out in silence.
    """
    windows, widened = twin.windows([recording], MOST_WINDOWS // 4), False
    if len(windows) < FEWEST_WINDOWS:
        return False
    for name, own in _estimates(twin, fit(twin, windows, given), len(windows), given).items():
        low, high = estimates[name].range
        if own.interval and (own.interval.low > high or own.interval.high < low):
            hull = Range(min(low, own.range.low), max(high, own.range.high))
            estimates[name], widened = replace(estimates[name], range=hull), True
    return widened
