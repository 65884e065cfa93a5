"""What a learner is paid and charged for a step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.tasks.env import Env, Step

SUCCESS_PAY = 0.05
"""For each step in the goal state, when that is the only reward. It is the size of the tasks' own rewards."""


class Outcome(NamedTuple):
    reward: Tensor
    cost: Tensor
    failed: Tensor


class Objective(nn.Module):
    """The cost is left at zero unless it is `constrained`, which spares plain training the work."""

    def __init__(self, reward: str = "task", constrained: bool = False) -> None:
        super().__init__()
        self._sparse, self._constrained = reward == "success", constrained

    def forward(self, env: Env, step: Step) -> Outcome:
        task, truth = env.task, step.truth
        failed = task.failed(truth, step.breached)
        reward = SUCCESS_PAY * (task.succeeding(truth) & ~failed) if self._sparse else task.reward(truth, failed)
        return Outcome(reward, task.cost(truth, failed) if self._constrained else torch.zeros_like(reward), failed)
