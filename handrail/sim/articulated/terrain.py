"""Rough ground: one field for all worlds, flat at its southern end and rougher towards the north."""

from typing import Any

import mujoco
import numpy as np
import torch
from torch import Tensor

from handrail.sim.ground import add_floor

HALF_WIDTH, CELL = 40.0, 0.25
"""m."""
FLAT_UNTIL, ROUGHEST_FROM, NORTHERN_START = -20.0, 0.0, 15.0
"""m along y."""


def start_line(difficulty: Tensor) -> Tensor:
    """The y at which a robot starts. At full difficulty it has 15 m of the roughest ground on every side."""
    return FLAT_UNTIL + (NORTHERN_START - FLAT_UNTIL) * difficulty.square()


class Terrain:
    def __init__(self, roughness: float, device: torch.device) -> None:
        self._roughness, places = roughness, np.arange(-HALF_WIDTH, HALF_WIDTH + CELL / 2, CELL)
        ramp = np.interp(places, (FLAT_UNTIL, ROUGHEST_FROM), (0, 1))[:, None]
        self._shares = ramp * np.random.default_rng(0).random((len(places), len(places)))
        self._heights = torch.tensor(roughness * self._shares, dtype=torch.float32, device=device)[None, None]

    def add_to(self, spec: Any) -> None:
        if not self._roughness:
            add_floor(spec)
            return
        rows, size = len(self._shares), (HALF_WIDTH, HALF_WIDTH, self._roughness, 0.5)
        spec.add_hfield(name="handrail_ground", nrow=rows, ncol=rows, size=size, userdata=self._shares.ravel())
        add_floor(spec, type=mujoco.mjtGeom.mjGEOM_HFIELD, hfieldname="handrail_ground")

    def height(self, points: Tensor) -> Tensor:
        """(count, n) under points (count, n, 2 or 3). Bilinear, where MuJoCo has two triangles to a cell."""
        if not self._roughness:
            return torch.zeros_like(points[..., 0])
        grid = points[None, ..., :2].nan_to_num() / HALF_WIDTH
        return torch.nn.functional.grid_sample(self._heights, grid, padding_mode="border", align_corners=True)[0, 0]
