"""What a learner is paid and charged for a step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.tasks.env import Env, Step
from handrail.tasks.rules import SpecCost

SUCCESS_PAY = 0.05
"""For each step in the goal state, when that is the only reward. It is the size of the tasks' own rewards."""


class Outcome(NamedTuple):
    reward: Tensor
    cost: Tensor
    failed: Tensor


class Objective(nn.Module):
    """The cost is left at zero unless it is `constrained`, which spares plain training the work.

    A `spec_cost` takes the place of the task's own.
    """

    def __init__(self, reward: str = "task", constrained: bool = False, spec_cost: SpecCost | None = None) -> None:
        super().__init__()
        self.spec_cost = spec_cost
        self._sparse, self._constrained = reward == "success", constrained

    def forward(self, env: Env, step: Step) -> Outcome:
        task, truth = env.task, step.truth
        failed = task.failed(truth, step.breached)
        reward = SUCCESS_PAY * (task.succeeding(truth) & ~failed) if self._sparse else task.reward(truth, failed)
        if not self._constrained:
            return Outcome(reward, torch.zeros_like(reward), failed)
        cost = self.spec_cost(env, step, failed) if self.spec_cost else task.cost(truth, failed)
        return Outcome(reward, cost, failed)
