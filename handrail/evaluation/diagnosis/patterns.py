"""How a recorded channel differs from what was expected of it: late, swapped, flipped or scaled.

A pattern is named only if it accounts for the recording well, and far better than no fault does. So noise, or a robot
that barely moves, gives no finding.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from handrail.formats.arrays import Array

CLEAR = 0.8
"""The correlation from which one series is taken to follow another."""
LOOSE, MANY = 0.4, 8
"""What will do for a swap, in so many windows. No simulator repeats a walk step for step."""
BETTER = 2.0
"""A pattern must leave this many times less unexplained than what it replaces."""
TOLERANCE = 1.25
"""A gain within this factor of another is the same."""
LEAST_LAG, LONGEST_LAG = 0.035, 0.4
"""s"""
LIVELY = 0.1
"""In SI units, the spread from which a channel surely moves."""
DEGREE = math.degrees(1.0)


class Pattern(NamedTuple):
    cause: str
    parts: tuple[int, ...]
    amount: float = 0.0
    """A gain, or the s by which the recording is late. Negative if it is the expectation that is late or frozen."""


def correlations(recorded: Array, expected: Array) -> Array:
    """(parts, parts) of each recorded part with each expected one. Both are (windows, steps, parts)."""
    ours, theirs = (_centred(each).reshape(-1, each.shape[2]) for each in (recorded, expected))
    return ours.T @ theirs / (np.outer(np.linalg.norm(ours, axis=0), np.linalg.norm(theirs, axis=0)) + 1e-30)


def _centred(values: Array) -> Array:
    return values - values.mean((0, 1))


def agreeing(recorded: Array, expected: Array) -> Array:
    """(parts,) whether each clearly follows what was expected, at about its size."""
    sizes = (recorded.std((0, 1)) + 1e-12) / (expected.std((0, 1)) + 1e-12)
    return (np.diag(correlations(recorded, expected)) > CLEAR) & (abs(np.log(sizes)) < math.log(TOLERANCE))


def patterns(recorded: Array, expected: Array, period: float) -> list[Pattern]:
    if expected.std((0, 1)).max() < 1e-9 and recorded.std((0, 1)).max() > LIVELY:
        return [Pattern("frozen", tuple(range(recorded.shape[2])), -1.0)]
    table = correlations(recorded, expected)
    if lag := _lag(recorded, expected, period, abs(table).max(1)):
        return [Pattern("delay", tuple(range(len(table))), lag)]
    own, sizes, swapped = (
        np.diag(table),
        recorded.std((0, 1)) / (expected.std((0, 1)) + 1e-30),
        _swapped(recorded, expected),
    )
    found, rest = [Pattern("swapped", tuple(np.flatnonzero(swapped)))] * bool(swapped.any()), ~swapped
    clear = rest & (abs(own) > CLEAR)
    # Noise on either side moves a regression's slope. The true gain lies between `own` and `1 / own` times the sizes.
    scaled = clear & (abs(np.log(sizes + 1e-30)) + np.log(abs(own) + 1e-30) > math.log(TOLERANCE))
    degrees = scaled & (abs(abs(np.log(sizes + 1e-30)) - math.log(DEGREE)) < 2 * math.log(TOLERANCE))
    frozen = rest & (sizes < 1e-5) & (expected.std((0, 1)) > LIVELY)
    kinds = {"flipped_sign": clear & (own < 0), "degrees": degrees, "gain": scaled & ~degrees, "frozen": frozen}
    for cause, parts in kinds.items():
        if parts.any():
            found.append(Pattern(cause, tuple(np.flatnonzero(parts)), float(np.median(sizes[parts]))))
    return found


def _swapped(recorded: Array, expected: Array) -> Array:
    """(parts,) which have changed places. Size counts too, since in a short log all joints move alike."""
    ours, theirs = recorded.std((0, 1))[:, None], expected.std((0, 1))
    likeness = correlations(recorded, expected) * 2 * ours * theirs / (ours**2 + theirs**2 + 1e-30)
    likeness = np.where(likeness < -CLEAR, -likeness, likeness)
    misfit = np.log(1.005 - likeness)
    parts, sources = linear_sum_assignment(misfit)
    moved = (sources != parts) & (likeness[parts, sources] > (LOOSE if len(recorded) >= MANY else CLEAR))
    moved &= misfit[parts, parts] - misfit[parts, sources] > math.log(BETTER)
    return moved & moved[sources]


def _lag(recorded: Array, expected: Array, period: float, prompt: Array) -> float:
    """s by which all parts are late, or zero. `prompt` is the best correlation that each has without a lag."""
    steps = recorded.shape[1]
    most = min(round(LONGEST_LAG / period), steps // 2)

    def followed(lag: int) -> Array:
        late, early = slice(max(lag, 0), steps + min(lag, 0)), slice(max(-lag, 0), steps - max(lag, 0))
        return np.diag(correlations(recorded[:, late], expected[:, early]))

    table = {lag: followed(lag) for lag in range(-most, most + 1)}
    lag = min(table, key=lambda each: np.log(1.001 - table[each]).sum())
    clear = table[lag] > CLEAR
    gains = np.log((1.001 - prompt[clear] ** 2) / (1.001 - table[lag][clear] ** 2))
    convincing = clear.any() and gains.mean() > math.log(BETTER)
    return lag * period if convincing and abs(lag) * period > max(LEAST_LAG, 1.5 * period) else 0.0
