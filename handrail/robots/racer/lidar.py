"""A planar lidar, and what its scan means.

A range of zero is no reading. A beam that met nothing reads the lidar's `range`.
"""

from dataclasses import dataclass

import numpy as np

from handrail.formats.arrays import Array, namespace
from handrail.formats.settings import Settings, setting

MENDING_PASSES = 2
"""Each closes a gap in the scan by one beam from either side."""


@dataclass(frozen=True, kw_only=True)
class Lidar(Settings):
    beams: int = setting(109, "evenly spaced from right to left", least=19, most=2000)
    field_of_view: float = setting(4.7, "rad from the first beam to the last, centred ahead", least=3.1, most=6.2832)
    range: float = setting(10.0, "m", least=1, most=100)
    offset: float = setting(0.1, "m ahead of the body's centre", least=-6, most=6)
    noise: float = setting(0.015, "m; standard deviation, in simulation", least=0, most=0.5)
    dropout: float = setting(0.01, "the chance that a beam gives no reading, in simulation", least=0, most=0.5)

    @property
    def angles(self) -> Array:
        """(beams,) rad to the left of straight ahead."""
        return np.linspace(-self.field_of_view / 2, self.field_of_view / 2, self.beams)

    @property
    def spacing(self) -> float:
        return self.field_of_view / (self.beams - 1)


def mended(scan: Array) -> Array:
    """(batch, beams) with each missing reading put on the line through its neighbours. A wide gap stays zero."""
    xp, scan = namespace(scan), scan.clip(0.0, None)
    for _ in range(MENDING_PASSES):
        right, left = xp.concatenate([scan[:, :1], scan[:, :-1]], -1), xp.concatenate([scan[:, 1:], scan[:, -1:]], -1)
        between = 2 * right * left / (right + left + 1e-9)
        scan = xp.where(scan > 0, scan, xp.where(between > 0, between, right + left))
    return scan
