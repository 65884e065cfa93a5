"""Paths to track: a user's timed waypoints, or generated ones. Both become goals by the same steps."""

from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from handrail.formats.arrays import Array, shorten
from handrail.formats.errors import UserError
from handrail.formats.table import read_columns

SMOOTHING = 0.15
"""s. Velocity and acceleration are taken from the path blurred by this much; the position itself is not."""
MOST_SPEED, MOST_ACCELERATION = 3.0, 6.0
LONGEST = 600.0
"""s of a user's waypoints."""


def read_waypoints(path: Path, columns: tuple[str, ...]) -> tuple[Array, Array]:
    """Times (n,) in s from the first waypoint, and positions (n, 3) in m."""
    if len(columns) != 4:
        raise UserError(f"--columns needs four names, for time, x, y and z, not {','.join(columns)}")
    values, lines = read_columns(path, columns)
    if (absurd := np.flatnonzero(abs(values[:, 1:]).max(1) > 1e4)).size:
        raise UserError(f"{path}: line {lines[absurd[0]]}: more than 10 km from the origin. Positions are in metres")
    # Loggers repeat rows; only a different position at the same time is a contradiction.
    repeated = np.r_[False, (np.diff(values, axis=0) == 0).all(1)]
    values, lines = values[~repeated], np.array(lines)[~repeated].tolist()
    times = values[:, 0] - values[0, 0]
    if (backwards := np.flatnonzero(np.diff(times) <= 0)).size:
        raise UserError(f"{path}: line {lines[backwards[0] + 1]}: {columns[0]} must rise from row to row")
    if len(times) < 2:
        raise UserError(f"{path}: a path needs at least two waypoints")
    if times[-1] > LONGEST:
        raise UserError(f"{path}: lasts {times[-1]:g} s, past the limit of {LONGEST:g} s. Times are in seconds")
    return times, values[:, 1:]


def resample(times: Array, positions: Array, period: float, seconds: float) -> Array:
    """(steps + 1, 3): straight lines between the waypoints, sampled once a period."""
    grid = np.arange(int(seconds / period + 1e-6) + 1) * period
    return np.stack([np.interp(grid, times, axis) for axis in positions.T], -1)


def with_derivatives(positions: Array, period: float) -> Array:
    """(..., steps, 3) -> (..., steps, 9): position, velocity and acceleration."""
    slope = np.gradient(positions, period, axis=-2)
    velocity = gaussian_filter1d(slope, SMOOTHING / period, axis=-2, mode="nearest")
    acceleration = np.gradient(velocity, period, axis=-2)
    parts = [positions, shorten(velocity, MOST_SPEED), shorten(acceleration, MOST_ACCELERATION)]
    return np.concatenate(parts, -1).astype(np.float32)


def generate(rng: np.random.Generator, room: Array, period: float, seconds: float) -> Array:
    """(steps + 1, 3) within ±`room` of the origin: half are smooth loops, half are straight legs with corners."""
    reach = np.minimum(room, [1.5, 1.5, 0.75]) * rng.uniform([0.2, 0.2, 0.0], 1.0)
    speed = rng.uniform(0.3, 1.8)
    if rng.random() < 0.5:
        times = np.arange(0, seconds + 2 * period, period)
        weights = rng.dirichlet([1.0, 0.5], 3).T
        rates = rng.uniform(0.3, 1.0, (2, 3)) * np.minimum(speed / reach.max() * np.array([[1.0], [2.0]]), 2.5)
        phases = rates * times[:, None, None] + rng.uniform(0, 2 * np.pi, (2, 3))
        return resample(times, reach * (weights * np.sin(phases)).sum(1), period, seconds)

    times, points = np.zeros(1), reach * rng.uniform(-1, 1, (1, 3))
    while times[-1] < seconds:
        move, leg = rng.choice(["fly", "wait", "jump"], p=[0.7, 0.2, 0.1]), reach * rng.uniform(-1, 1, 3) - points[-1]
        if move == "fly":
            duration = max(float(np.linalg.norm(leg)) / speed, 0.5)
        elif move == "wait":
            leg, duration = 0 * leg, rng.uniform(0.3, 2.0)
        else:
            leg, duration = shorten(leg, 1.0), period
        times, points = np.append(times, times[-1] + duration), np.vstack([points, points[-1] + leg])
    return resample(times, points, period, seconds)
