"""The networks that learners train."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from handrail.tasks.task import Members, Task

WORTH_SORTING_OUT = 256
"""Samples from which it pays to skip a set's absent members."""


def mlp(sizes: Sequence[int], last_gain: float, generator: torch.Generator) -> nn.Sequential:
    """ReLU layers with orthogonal weights. A small `last_gain` makes the first outputs nearly zero."""
    layers: list[nn.Module] = []
    for index, (inputs, outputs) in enumerate(pairwise(sizes), 2):
        layer = nn.Linear(inputs, outputs, device=generator.device)
        nn.init.orthogonal_(layer.weight, last_gain if index == len(sizes) else 1.0, generator)
        nn.init.zeros_(layer.bias)
        layers += [layer, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


class SetNetwork(nn.Module):
    """One small network for every member of a set, then the largest of each output, so that order cannot matter."""

    def __init__(self, members: Members, sizes: Sequence[int], last_gain: float, generator: torch.Generator) -> None:
        super().__init__()
        self._shape, self._split = (members.most, members.features), members.most * members.features
        self.member = mlp([members.features, *members.hidden], 1.0, generator)
        self.trunk = mlp([sizes[0] - self._split + members.hidden[-1], *sizes[1:]], last_gain, generator)

    def forward(self, features: Tensor) -> Tensor:
        members = features[..., : self._split].unflatten(-1, self._shape)
        large_update = torch.is_grad_enabled() and features.dim() == 2 and not torch.compiler.is_exporting()
        if large_update and features.is_cpu and len(features) >= WORTH_SORTING_OUT:
            pooled = self._pool_those_present(members)
        else:
            pooled = (self.member(members) * members[..., :1]).amax(-2).relu()
        return self.trunk(torch.cat([pooled, features[..., self._split :]], -1))

    def _pool_those_present(self, members: Tensor) -> Tensor:
        """The same in half the time, since most places are empty. Its shapes vary, which no graph or file can hold."""
        samples, places = members[..., 0].nonzero().unbind(1)
        outputs = self.member(members[samples, places])
        pooled = outputs.new_zeros(len(members), outputs.shape[1])
        return pooled.scatter_reduce(0, samples[:, None].expand_as(outputs), outputs, "amax")


def network_for(task: Task, sizes: Sequence[int], last_gain: float) -> nn.Module:
    """`sizes` runs from the number of features to the number of outputs."""
    if task.members:
        return SetNetwork(task.members, sizes, last_gain, task.generator)
    return mlp(sizes, last_gain, task.generator)
