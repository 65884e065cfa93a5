"""Random tracks for a 1:10 car, with straights, sweeping bends, right angles and hairpins, in both directions."""

from contextlib import suppress

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.track import Track, track_from

LAP, WIDTH, RADIUS = (40.0, 90.0), (1.4, 2.6), (0.9, 5.0)
"""m. The radius is that of the centre line in a bend."""
PITCH, JITTER, DIAGONALS = (2.8, 5.5), 0.7, 0.2
"""m between the lines of the grid that corners lie on, m by which they stray, and the share of them that is cut."""


def generate_tracks(count: int, seed: int) -> list[Track]:
    """Track i depends only on `seed` and i."""
    return [_track(f"track {index + 1}", np.random.default_rng([seed, index])) for index in range(count)]


def _track(name: str, rng: np.random.Generator) -> Track:
    while True:
        line = _rounded(_corners(rng), rng)
        if line is None:
            continue
        along = np.hypot(*(line - np.roll(line, 1, 0)).T).cumsum()
        if not LAP[0] <= along[-1] <= LAP[1]:
            continue
        knots = np.linspace(0, along[-1], 8, endpoint=False)
        half = np.interp(along, knots, rng.uniform(*WIDTH, len(knots)), period=along[-1]) / 2
        with suppress(UserError):
            track = track_from(name, line, half, half)
            if min(track.left.min(), track.right.min()) >= WIDTH[0] / 2:
                return track


def _corners(rng: np.random.Generator) -> Array:
    """(corners,) complex: the outline of a few columns side by side. One that stands out ends in a hairpin."""
    columns = rng.integers(2, 6)
    edges, levels = rng.uniform(*PITCH, columns + 1).cumsum(), rng.uniform(*PITCH, 6).cumsum()
    corners: list[complex] = []
    for heights, order in ((rng.integers(0, 3, columns), 1), (rng.integers(3, 6, columns), -1)):
        steps = [edges[at + side] + 1j * levels[height] for at, height in enumerate(heights) for side in (0, 1)]
        corners += [corner for corner in steps[::order] if steps.count(corner) == 1]
    outline = np.array(corners) + rng.uniform(-JITTER, JITTER, (len(corners), 2)) @ (1, 1j)
    outline = (outline - outline.mean())[rng.random(len(outline)) > DIAGONALS]
    return outline[:: rng.choice([-1, 1])] * np.exp(2j * np.pi * rng.random())


def _rounded(corners: Array, rng: np.random.Generator) -> Array | None:
    """(points, 2) with an arc in place of each corner, or None if one of them would be too tight."""
    if len(corners) < 3:
        return None
    before, after = corners - np.roll(corners, 1), np.roll(corners, -1) - corners
    turn = np.angle(after / before)
    slope = np.tan(abs(turn) / 2) + 1e-9
    wanted = np.exp(rng.uniform(np.log(RADIUS[0]), np.log(RADIUS[1]), len(corners)))
    radius = np.minimum(wanted, np.minimum(abs(before), abs(after)) / 2 / slope)
    if radius.min() < RADIUS[0]:
        return None
    heading = before / abs(before)
    spoke = -1j * np.sign(turn) * radius * heading
    hub = corners - radius * slope * heading - spoke
    line = (hub[:, None] + spoke[:, None] * np.exp(1j * turn[:, None] * np.linspace(0, 1, 32))).ravel()
    return np.stack([line.real, line.imag], -1)
