"""A track from places and times alone."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.scene import Cue, Track

TURNING = 0.1
"""s either side of a waypoint in which speed and heading change, since a track's states are blended in between."""


def track_through(stops: Array, cue: Cue | None = None) -> Track:
    """Straight and at a steady speed between `stops`, (n >= 2, 3) rising times, x and y. It stays at the last."""
    times, places = stops[:, 0], stops[:, 1] + 1j * stops[:, 2]
    velocities = np.diff(places) / np.diff(times)
    # Whoever stands still faces the way that they last went, or else will first go.
    moving = abs(velocities) > 0
    facing = np.maximum.accumulate(np.where(moving, np.arange(len(moving)), moving.argmax()))
    headings, easing = np.unwrap(np.angle(velocities[facing])), np.minimum(TURNING, np.diff(times) / 3)
    knots = np.r_[times[0], np.stack([times[:-1] + easing, times[1:] - easing], -1).ravel(), times[-1]]
    points, speeds = np.interp(knots, times, places), abs(velocities).repeat(2)
    columns = (
        points.real,
        points.imag,
        np.r_[headings[0], headings.repeat(2), headings[-1]],
        np.r_[0.0 if cue else speeds[0], speeds, 0.0],
    )
    return Track(times=knots, states=np.stack(columns, -1), stays=True, cue=cue)
