"""A vehicle at one moment, in our frame."""

import cmath
from typing import NamedTuple


class Motion(NamedTuple):
    place: complex
    """x + iy of the centre."""
    heading: float
    speed: float
    acceleration: float = 0.0

    @property
    def direction(self) -> complex:
        return cmath.rect(1.0, self.heading)
