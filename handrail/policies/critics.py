"""An ensemble of action-value networks, all run by one batched product."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn


class Critics(nn.Module):
    """Layer normalisation bounds the values of actions that were never tried (Ball et al., 2023)."""

    def __init__(self, members: int, sizes: Sequence[int], generator: torch.Generator) -> None:
        super().__init__()
        self.weights, self.biases = nn.ParameterList(), nn.ParameterList()
        for index, (inputs, outputs) in enumerate(pairwise(sizes), 2):
            spread = (0.1 if index == len(sizes) else 1.0) / inputs**0.5
            drawn = torch.randn(members, inputs + 1, outputs, generator=generator, device=generator.device)
            self.weights.append(spread * drawn[:, 1:].clone())
            self.biases.append(spread * drawn[:, :1].clone())

    def forward(self, views: Tensor, actions: Tensor, chosen: Tensor | None = None) -> Tensor:
        """(members, batch, outputs), of all members or of those `chosen`."""
        values = torch.cat([views, actions], -1)
        for index, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if chosen is not None:
                weight, bias = weight[chosen], bias[chosen]
            values = nn.functional.layer_norm(values, values.shape[-1:]).relu() if index else values
            values = torch.baddbmm(bias, values.expand(len(weight), -1, -1), weight)
        return values
