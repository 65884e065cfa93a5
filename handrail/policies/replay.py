"""The steps that an off-policy learner has seen, and n-step samples of them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn


class Steps(NamedTuple):
    """Each is (steps, worlds, ...). A step leads to the next one's view, so an episode ends in an unusable step."""

    views: Tensor
    actions: Tensor
    signals: Tensor
    """The reward and the cost."""
    failed: Tensor
    usable: Tensor

    @classmethod
    def blank(cls, steps: int, view: int, actions: int, device: torch.device) -> "Steps":
        """Of one world."""
        return cls(*(torch.zeros(steps, 1, *shape, device=device) for shape in ([view], [actions], [2], [], [])))


class Sample(NamedTuple):
    """Each is (batch, ...). The target is `returns` plus `discounts` times the value at `later_views`."""

    views: Tensor
    actions: Tensor
    returns: Tensor
    discounts: Tensor
    later_views: Tensor
    weights: Tensor


class Replay(nn.Module):
    """A ring of `length` steps of every world."""

    def __init__(self, length: int, worlds: int, view: int, actions: int, generator: torch.Generator) -> None:
        super().__init__()
        self._widths, self._generator, device = [view, actions, 2, 1, 1], generator, generator.device
        self.rows = nn.Buffer(torch.zeros(length, worlds, sum(self._widths), device=device))
        self.written = nn.Buffer(torch.zeros((), dtype=torch.int64, device=device))

    def add(self, steps: Steps) -> None:
        rows = torch.cat(
            [steps.views, steps.actions, steps.signals, steps.failed[..., None], steps.usable[..., None]], -1
        )
        places = (self.written + torch.arange(len(rows), device=rows.device)) % len(self.rows)
        self.rows.index_copy_(0, places, rows.nan_to_num(0.0, 0.0, 0.0))
        self.written.add_(len(rows))

    def sample(self, batch: int, steps: int, gamma: float) -> Sample:
        """Sums up to `steps` steps: fewer at the end of an episode, or of what has been written."""
        (length, worlds, _), device = self.rows.shape, self.rows.device
        age, world = torch.rand(2, batch, generator=self._generator, device=device)
        first = self.written - 1 - (age * self.written.clamp(max=length)).long()
        times = first[:, None] + torch.arange(steps + 1, device=device)
        rows = self.rows.flatten(0, 1)[times % length * worlds + (world * worlds).long()[:, None]]
        views, actions, signals, failed, usable = rows.split(self._widths, -1)

        counted = (usable[:, :-1] * (times[:, 1:, None] < self.written)).cumprod(1)
        taken = counted.sum(1)
        returns = (counted * gamma ** torch.arange(steps, device=device)[:, None] * signals[:, :-1]).sum(1)
        discounts = gamma**taken * (1 - (counted * failed[:, :-1]).amax(1))
        later = views.gather(1, taken.long()[:, None].expand(-1, 1, views.shape[2]))[:, 0]
        return Sample(views[:, 0], actions[:, 0], returns, discounts, later, counted[:, 0, 0])
