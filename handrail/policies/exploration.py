"""The noise on a learner's actions. Each value is standard normal; the policy's `log_std` scales it."""

import torch
from torch import Tensor, nn


class WhiteNoise(nn.Module):
    """Drawn anew at every step."""

    def __init__(self, worlds: int, actions: int, generator: torch.Generator) -> None:
        super().__init__()
        self.shape, self._generator = (worlds, actions), generator

    def draws(self, steps: int) -> Tensor:
        """(steps, *shape) for one rollout."""
        return torch.randn(steps, *self.shape, generator=self._generator, device=self._generator.device)

    def at(self, features: Tensor, draws: Tensor) -> Tensor:
        """(worlds, actions) the noise, from one step's features and draws."""
        return draws


class SmoothNoise(nn.Module):
    """A random function of the state, kept for a whole rollout: gSDE (Raffin et al., 2021). It shakes no motor.

    The function is linear in fixed random features of unit length, so the noise has the same spread in every state.
    """

    WIDTH = 32

    def __init__(self, worlds: int, actions: int, features: int, generator: torch.Generator) -> None:
        super().__init__()
        self.shape, self._generator = (worlds, self.WIDTH, actions), generator
        self.mixing = nn.Buffer(self._normal(features, self.WIDTH) / features**0.5)
        self.offset = nn.Buffer(self._normal(self.WIDTH))

    def draws(self, steps: int) -> Tensor:
        return self._normal(*self.shape).expand(steps, *self.shape)

    def at(self, features: Tensor, draws: Tensor) -> Tensor:
        """The function that the standard normal `draws` (worlds, WIDTH, actions) stand for."""
        basis = nn.functional.normalize(torch.addmm(self.offset, features, self.mixing).tanh())
        return (basis[:, None] @ draws)[:, 0]

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(*shape, generator=self._generator, device=self._generator.device)
