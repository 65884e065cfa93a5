"""What a learner is paid and charged for a step."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from handrail.rewards.learned import LearnedReward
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

    A `spec_cost` takes the place of the task's own. With a `learned` reward, its file says what else is paid.
    """

    def __init__(
        self,
        reward: str = "task",
        constrained: bool = False,
        spec_cost: SpecCost | None = None,
        learned: LearnedReward | None = None,
    ) -> None:
        super().__init__()
        self.spec_cost, self.learned, self._constrained = spec_cost, learned, constrained
        self._dense, self._sparse, self._failures_end = float(reward == "task"), float(reward == "success"), True
        if learned:
            settings = learned.settings
            self._dense, self._sparse, self._failures_end = (
                settings.task_reward,
                settings.success,
                settings.failures_end,
            )

    def forward(self, env: Env, step: Step) -> Outcome:
        task, truth = env.task, step.truth
        # Where failures do not end episodes the task is not asked for them, since it may set its starts by them.
        failed = task.failed(truth, step.breached) if self._failures_end else torch.zeros_like(step.breached)
        reward = (
            self._dense * task.reward(truth, failed) if self._dense else torch.zeros_like(failed, dtype=torch.float32)
        )
        if self._sparse:
            reward = reward + self._sparse * SUCCESS_PAY * (task.succeeding(truth) & ~failed)
        if self.learned:
            reward = reward + self.learned(env, step, failed)
        if not self._constrained:
            return Outcome(reward, torch.zeros_like(reward), failed)
        cost = self.spec_cost(env, step, failed) if self.spec_cost else task.cost(truth, failed)
        return Outcome(reward, cost, failed)
