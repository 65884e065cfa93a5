"""Where each hue is in a picture. A backbone's patches are too coarse to tell small things apart from afar."""

import math

import torch
from torch import Tensor, nn

HUES, CELLS = 6, 28
"""Round the colour wheel from red; and about how many cells a picture has each way."""
SHARPNESS, OFF_HUE, GREY = 40.0, 1.5, 0.1
"""How much the purest cells outweigh the others; what another hue takes off; and the purity that counts for nothing."""


def blobs_of(colours: Tensor) -> Tensor:
    """(batch, HUES, 3) each hue's row and column, -2 to 2, and the logarithm of its size, at about the same scale.

    `colours` is (batch, 3, size, size) RGB between 0 and 1.
    """
    cells = nn.functional.avg_pool2d(colours, max(1, colours.shape[-1] // CELLS))
    line = torch.linspace(-2, 2, cells.shape[-1], device=cells.device)
    angles = math.tau * (torch.arange(HUES)[:, None] / HUES - torch.arange(3) / 3).to(cells.device)
    purity = angles.cos() @ cells.flatten(2) - OFF_HUE * (angles.sin() @ cells.flatten(2)).abs()
    sizes = ((purity - GREY).relu().mean(-1, keepdim=True) + 1e-4).log() / 2 + 3
    return torch.cat([(SHARPNESS * purity).softmax(-1) @ torch.cartesian_prod(line, line), sizes], -1)
