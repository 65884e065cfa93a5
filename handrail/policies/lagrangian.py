"""The price of a cost, set by a PID controller on the cost of recent episodes (Stooke, Achiam and Abbeel, 2020)."""

import torch
from torch import Tensor, nn

from handrail.formats.training import CostSettings
from handrail.policies import ranks
from handrail.policies.rollout import Rollout

AIM = 0.9
"""The share of the limit that is aimed at, since the cost swings round its aim."""
LEAST_SCALE, LARGEST_ERROR, HIGHEST_PRICE = 0.01, 2.0, 20.0
"""The error is a share of the limit, or of this much if the limit is less, and is cut. So an untrained policy's
cost, or a limit out of reach, winds nothing up."""


class Lagrangian(nn.Module):
    """Time is counted in rounds: one is an episode in every world of every rank."""

    def __init__(self, settings: CostSettings, device: torch.device) -> None:
        super().__init__()
        assert settings.limit is not None
        self._settings, self._limit = settings, settings.limit
        self.costs, self.episodes, self.error, self.integral, self.price = (
            nn.Buffer(torch.zeros((), device=device)) for _ in range(5)
        )

    @property
    def cost(self) -> Tensor:
        """Of an episode, averaged over about the last round."""
        return self.costs / self.episodes.clamp(min=1)

    def forward(self, rollout: Rollout) -> dict[str, Tensor]:
        ended = ranks.total(rollout.idle.sum())
        spent = ranks.total(torch.where(rollout.idle, 0.0, rollout.costs.nan_to_num(0, 0, 0)).sum())
        rounds = ended / (rollout.idle.shape[1] * ranks.count())
        self.costs.mul_((-rounds).exp()).add_(spent)
        self.episodes.mul_((-rounds).exp()).add_(ended)

        gains = self._settings
        error = ((self.cost - AIM * self._limit) / max(self._limit, LEAST_SCALE)).clamp(max=LARGEST_ERROR)
        rise = (error - self.error).clamp(min=0) / rounds.clamp(min=0.1)
        self.integral.add_(gains.integral * rounds * error).clamp_(0, HIGHEST_PRICE)
        self.price.copy_((gains.proportional * error + self.integral + gains.derivative * rise).clamp(0, HIGHEST_PRICE))
        self.error.copy_(error)
        return {"cost": self.cost, "cost_price": self.price}
