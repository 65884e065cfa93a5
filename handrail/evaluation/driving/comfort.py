"""nuPlan's six bounds on comfort, over signals smoothed as its devkit smooths them."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from scipy.signal import savgol_filter

from handrail.formats.arrays import Array

BOUNDS = {
    "acceleration": (-4.05, 2.40, "m/s²"),
    "sideways acceleration": (-4.89, 4.89, "m/s²"),
    "yaw rate": (-0.95, 0.95, "rad/s"),
    "yaw acceleration": (-1.93, 1.93, "rad/s²"),
    "forward jerk": (-4.13, 4.13, "m/s³"),
    "jerk": (-8.37, 8.37, "m/s³"),
}
ACCELERATION_WINDOW, JERK_WINDOW, YAW_WINDOW = 0.8, 1.5, 0.5
"""s. The devkit declares 15 samples for the yaw, but never hands them to its filter, which then takes 5."""
FEWEST_ROWS = 4


def discomforts(headings: Array, speeds: Array, period: float) -> Iterator[tuple[int, str]]:
    """For each bound that was broken: the worst row, and what was felt there."""
    if len(speeds) < FEWEST_ROWS:
        return
    headings = np.unwrap(headings)
    forward, sideways = np.gradient(speeds, period), speeds * np.gradient(headings, period)
    total = smooth(np.hypot(forward, sideways), period, ACCELERATION_WINDOW)
    forward = smooth(forward, period, ACCELERATION_WINDOW)
    signals = (
        forward,
        smooth(sideways, period, ACCELERATION_WINDOW),
        smooth(headings, period, YAW_WINDOW, derivative=1),
        smooth(headings, period, YAW_WINDOW, derivative=2),
        smooth(forward, period, JERK_WINDOW, derivative=1),
        smooth(total, period, JERK_WINDOW, derivative=1),
    )
    for (name, (low, high, unit)), values in zip(BOUNDS.items(), signals, strict=True):
        excess = np.maximum(values - high, low - values)
        if excess[row := int(excess.argmax())] >= 0:
            yield row, f"{name} of {values[row]:.2f} {unit}, past {high if values[row] > 0 else low}"


def smooth(values: Array, period: float, seconds: float, derivative: int = 0) -> Array:
    """A Savitzky-Golay filter. scipy's fits both ends anew at each call, so its weights are kept instead."""
    window = min(max(round(seconds / period), FEWEST_ROWS), len(values))
    size = min(2 * window + 1, len(values))
    weights = _weights(size, window, derivative) / period**derivative
    if size == len(values):
        return weights @ values
    middle = np.correlate(values, weights[window], "valid")
    return np.concatenate([weights[:window] @ values[:size], middle, weights[window + 1 :] @ values[-size:]])


@lru_cache(256)
def _weights(size: int, window: int, derivative: int) -> Array:
    return savgol_filter(np.eye(size), window, max(2, derivative + 1), derivative, axis=0)
