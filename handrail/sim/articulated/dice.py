"""Noise that each world's seed fixes, whatever the other worlds do, and that a CUDA graph can replay."""

import torch
from torch import Tensor, nn

ROWS, WIDEST = 1 << 16, 128
MULTIPLIER, INCREMENT, MODULUS = 1103515245, 12345, 1 << 31
"""Of C's own linear congruential generator. Only its upper bits are used, since the lower ones repeat soon."""


class Dice(nn.Module):
    """Each throw reads a stretch of one fixed list of normal numbers, from a random place."""

    def __init__(self, count: int, device: torch.device) -> None:
        super().__init__()
        numbers = torch.randn(ROWS + WIDEST, generator=torch.Generator().manual_seed(0))
        self._rows = (numbers - numbers.mean()).to(device).unfold(0, WIDEST, 1)
        self.state = nn.Buffer(torch.zeros(count, dtype=torch.int64, device=device))

    def seed(self, mask: Tensor, seeds: Tensor) -> None:
        self.state.copy_(torch.where(mask, seeds, self.state))

    def roll(self) -> None:
        self.state.mul_(MULTIPLIER).add_(INCREMENT).remainder_(MODULUS)

    def normal(self, size: int, first: int = 0) -> Tensor:
        """(count, size) from the last roll, beginning with its number `first`."""
        return self._rows[:, first : first + size].index_select(0, self.state // (MODULUS // ROWS))
