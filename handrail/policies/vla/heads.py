"""From the reader's vector to a chunk's actions, flattened to (batch, numbers), each between -1 and 1."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from handrail.tasks.networks import mlp

BINS, BLUR, SHARPNESS = 31, 0.05, 3.0
"""Tokens for each number; the spread of a label over them; and the power of their chances in the policy file."""
FLOW_STEPS, FLOW_DRAWS = 5, 4
NOISE_BOUND = 1.5


class Head(nn.Module, ABC):
    @abstractmethod
    def forward(self, context: Tensor) -> Tensor:
        """The actions that the robot takes. Nothing in them is random."""


class Explorer(Head):
    """A head that RL can improve, since it knows the chance of each choice that it tries."""

    @abstractmethod
    def choose(self, context: Tensor, generator: torch.Generator) -> Tensor: ...

    @abstractmethod
    def log_chance(self, context: Tensor, choice: Tensor) -> Tensor:
        """The last axis of each is a choice's numbers, and the others broadcast."""

    @abstractmethod
    def actions(self, context: Tensor, choice: Tensor) -> Tensor: ...


class Tokens(Explorer):
    """Each number is one of `BINS` tokens, and all of a chunk's are decoded in one pass (OpenVLA-OFT)."""

    def __init__(self, inputs: int, hidden: int, numbers: int, temperature: float, generator: torch.Generator) -> None:
        super().__init__()
        self.body, self._temperature = mlp([inputs, hidden, hidden, numbers * BINS], 0.1, generator), temperature
        self.values = nn.Buffer(torch.linspace(-1, 1, BINS, device=generator.device), persistent=False)

    def forward(self, context: Tensor) -> Tensor:
        """Nearly the likeliest token. That one itself would jump with the rounding of another processor."""
        return (SHARPNESS * self._logits(context)).softmax(-1) @ self.values

    def loss(self, context: Tensor, actions: Tensor, generator: torch.Generator) -> Tensor:
        wanted = (-0.5 * ((actions[..., None] - self.values) / BLUR).square()).softmax(-1)
        return -(wanted * self._logits(context).log_softmax(-1)).sum(-1).mean()

    def choose(self, context: Tensor, generator: torch.Generator) -> Tensor:
        chances = (self._logits(context) / self._temperature).softmax(-1)
        return torch.multinomial(chances.flatten(0, 1), 1, generator=generator).view(len(context), -1)

    def log_chance(self, context: Tensor, choice: Tensor) -> Tensor:
        chances = (self._logits(context) / self._temperature).log_softmax(-1)
        return chances.take_along_dim(choice[..., None], -1).sum((-2, -1))

    def actions(self, context: Tensor, choice: Tensor) -> Tensor:
        return self.values[choice]

    def _logits(self, context: Tensor) -> Tensor:
        return self.body(context).unflatten(-1, (-1, BINS))


class Flow(Head):
    """Flow matching, as in π0 and SmolVLA: from noise at time 1 to the actions at time 0. The robot's noise is zero."""

    def __init__(self, inputs: int, hidden: int, numbers: int, generator: torch.Generator) -> None:
        super().__init__()
        self.numbers, self.body = numbers, mlp([inputs, hidden, hidden], 1.0, generator)
        self.point, self.velocity = (
            mlp([numbers + 2, hidden], 1.0, generator),
            mlp([hidden, hidden, numbers], 0.1, generator),
        )

    def forward(self, context: Tensor, noise: Tensor | None = None) -> Tensor:
        gist, point = self.body(context), 0 * context[:, : self.numbers] if noise is None else noise
        for step in range(FLOW_STEPS):
            time = torch.full_like(point[:, :1], 1 - step / FLOW_STEPS)
            point = point - self._velocity(gist, point, time) / FLOW_STEPS
        return point.clamp(-1, 1)

    def loss(self, context: Tensor, actions: Tensor, generator: torch.Generator) -> Tensor:
        draws = actions.new_empty(FLOW_DRAWS, *actions.shape)
        noise = draws.normal_(generator=generator)
        time = torch.empty_like(draws[..., :1]).uniform_(generator=generator) ** (1 / 1.5)  # Beta(1.5, 1)
        return (self._velocity(self.body(context), actions.lerp(noise, time), time) - (noise - actions)).square().mean()

    def _velocity(self, gist: Tensor, point: Tensor, time: Tensor) -> Tensor:
        return self.velocity((gist + self.point(torch.cat([point, 2 * time - 1, (math.pi * time).sin()], -1))).relu())


class _Gaussian(Explorer):
    """A new, small network beside a frozen `base`. It starts by changing nothing."""

    def __init__(self, base: Head, inputs: int, numbers: int, spread: float, generator: torch.Generator) -> None:
        super().__init__()
        self.base, self.body = base.requires_grad_(False), mlp([inputs, 128, 128, numbers], 0.01, generator)
        self.log_std = nn.Parameter(torch.full((numbers,), math.log(spread), device=generator.device))

    def forward(self, context: Tensor) -> Tensor:
        return self.actions(context, self.body(context))

    def choose(self, context: Tensor, generator: torch.Generator) -> Tensor:
        mean = self.body(context)
        return mean + self.log_std.exp() * torch.empty_like(mean).normal_(generator=generator)

    def log_chance(self, context: Tensor, choice: Tensor) -> Tensor:
        return (-0.5 * ((choice - self.body(context)) / self.log_std.exp()).square() - self.log_std).sum(-1)


class Steered(_Gaussian):
    """It chooses the noise that a flow starts from (DSRL; Wagenmaker et al., 2025)."""

    def __init__(self, base: Flow, inputs: int, generator: torch.Generator) -> None:
        super().__init__(base, inputs, base.numbers, 0.8, generator)

    def actions(self, context: Tensor, choice: Tensor) -> Tensor:
        return self.base(context, choice.clamp(-NOISE_BOUND, NOISE_BOUND))


class Corrected(_Gaussian):
    """It adds at most `bound` to each of its base's actions."""

    def __init__(self, base: Head, inputs: int, numbers: int, bound: float, generator: torch.Generator) -> None:
        super().__init__(base, inputs, numbers, 0.35, generator)
        self._bound = bound

    def actions(self, context: Tensor, choice: Tensor) -> Tensor:
        return (self.base(context) + self._bound * choice.clamp(-1, 1)).clamp(-1, 1)
