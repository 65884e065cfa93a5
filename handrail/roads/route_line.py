"""Turns lanes' centre lines, with their kinks and noise, into one line that a car can follow.

A line here is (n,) complex numbers, x + iy, about `STEP` m apart.
"""

from functools import cache

import numpy as np

from handrail.formats.arrays import Array

STEP = 0.5
SCALES = (2.0, 5.0, 12.0)
"""m. The first is always smoothed away; each further one only where that moves the line by little."""
FREE_MOVE, LARGEST_MOVE = 0.12, 0.3
"""m. A scale is smoothed away in full where that moves the line less than the first, not at all past the second."""


def smooth(line: Array) -> Array:
    """Keeps the ends, straights and arcs where they are."""
    result = _filtered(line, SCALES[0])
    for scale in SCALES[1:]:
        calmer, bell = _filtered(line, scale), _bell(scale / 2)
        moves = _running_largest(abs(calmer - line), len(bell) // 2)
        shares = ((LARGEST_MOVE - moves) / (LARGEST_MOVE - FREE_MOVE)).clip(0.0, 1.0)
        result += np.convolve(_held(shares, len(bell) // 2), bell, "valid") * (calmer - result)
    return result


def ease(share: Array) -> Array:
    """From zero to one as `share` does, with neither slope nor curvature at the ends."""
    share = share.clip(0.0, 1.0)
    return share**3 * (10 - 15 * share + 6 * share**2)


def _filtered(line: Array, scale: float) -> Array:
    kernel = _kernel(scale)
    padded = np.pad(line - line[0], len(kernel) // 2, "reflect", reflect_type="odd")
    return line[0] + np.convolve(padded.real, kernel, "valid") + 1j * np.convolve(padded.imag, kernel, "valid")


@cache
def _bell(scale: float) -> Array:
    reach = round(3.5 * scale / STEP)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) * STEP / scale) ** 2)
    return bell / bell.sum()


@cache
def _kernel(scale: float) -> Array:
    """A bell alone would shrink every bend. Adding back the smoothed remainder (Tukey's twicing) does not."""
    bell = _bell(scale)
    return 2 * np.pad(bell, len(bell) // 2) - np.convolve(bell, bell)


def _held(values: Array, count: int) -> Array:
    return np.concatenate([np.full(count, values[0]), values, np.full(count, values[-1])])


def _running_largest(values: Array, reach: int) -> Array:
    """The largest within `reach` rows of each, by doubling the window."""
    values, width = _held(values, reach), 1
    while shift := min(width, 2 * reach + 1 - width):
        values, width = np.maximum(values[:-shift], values[shift:]), width + shift
    return values
