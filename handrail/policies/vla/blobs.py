"""Where each colour is in a picture. A backbone's patches are too coarse to tell small things apart from afar."""

import math

import torch
from torch import Tensor, nn

HUES, CELLS = 6, 28
"""Round the colour wheel from red; and about how many cells a picture has each way."""
COLOURS = HUES + 1
"""The last is black."""
SHARPNESS, OFF_HUE, GREY = 40.0, 1.5, 0.1
"""How much the purest cells outweigh the others; what another hue takes off; and the purity that counts for nothing."""
USUAL_HUE, USUAL_BLACK = 0.6, 0.12
"""A colour that a cell has in this share of the demonstrations is background there: sky, a bonnet, or the fingers."""


class Blobs(nn.Module):
    """`pixels` is (batch, cameras, 3, size, size) RGB between 0 and 1."""

    def __init__(self, cameras: int, size: int, device: torch.device) -> None:
        super().__init__()
        self._cell = max(1, size // CELLS)
        line = torch.linspace(-2, 2, size // self._cell, device=device)
        self.places = nn.Buffer(torch.cartesian_prod(line, line), persistent=False)
        self.background = nn.Buffer(torch.zeros(cameras, COLOURS, len(self.places), device=device))

    def calibrate(self, pixels: Tensor) -> None:
        hues, black = self._purity(pixels).relu().split(HUES, 2)
        self.background.copy_(torch.cat([hues.quantile(1 - USUAL_HUE, 0), black.quantile(1 - USUAL_BLACK, 0)], 1))

    def forward(self, pixels: Tensor) -> Tensor:
        """(batch, cameras, COLOURS, 3) row and column, -2 to 2, and the logarithm of the size, at about that scale."""
        purity = self._purity(pixels) - 2 * self.background  # Twice, so that a brighter light does not bring it back.
        sizes = ((purity - GREY).relu().mean(-1, keepdim=True) + 1e-4).log() / 2 + 3
        return torch.cat([(SHARPNESS * purity.relu()).softmax(-1) @ self.places, sizes], -1)

    def _purity(self, pixels: Tensor) -> Tensor:
        cells = nn.functional.avg_pool2d(pixels.flatten(1, 2), self._cell).flatten(2).unflatten(1, (-1, 3))
        angles = math.tau * (torch.arange(HUES)[:, None] / HUES - torch.arange(3) / 3).to(cells.device)
        hues = angles.cos() @ cells - OFF_HUE * (angles.sin() @ cells).abs()
        return torch.cat([hues, 0.8 - 3 * cells.amax(2, keepdim=True)], 2)
