"""An episode's cost, and with a spec its robustness. As in training, both end where the episode fails or is over."""

import numpy as np
import torch

from handrail.formats.arrays import Array
from handrail.formats.spec.tree import Spec
from handrail.tasks.env import Env, Step
from handrail.tasks.rules import SpecCost
from handrail.tasks.task import Metric

FARTHEST = 1e3
"""Robustness is cut to this, since a window with no sample makes it infinite."""


class Scorecard:
    """For one new episode in each of `env`'s worlds."""

    def __init__(self, env: Env, spec: Spec | None) -> None:
        self._env, self._spec_cost = env, SpecCost(spec, env.task) if spec else None
        self._cost, self._counting = torch.zeros(env.task.count), torch.ones(env.task.count, dtype=torch.bool)
        self._failed = ~self._counting

    def add(self, step: Step) -> None:
        task = self._env.task
        failed = task.failed(step.truth, step.breached)
        cost = self._spec_cost(self._env, step, failed) if self._spec_cost else task.cost(step.truth, failed)
        self._cost += torch.where(self._counting, cost.nan_to_num(1.0), 0.0)
        self._failed |= self._counting & failed
        self._counting &= ~failed & ~step.timed_out

    def figures(self) -> dict[str, Array]:
        """One value an episode for each metric."""
        rules = self._spec_cost.robustness() if self._spec_cost else {}
        return _figures(self._cost.numpy(), self._failed.numpy(), {name: each.numpy() for name, each in rules.items()})


def unscored(spec: Spec | None) -> dict[str, float]:
    """The figures of an episode that broke off or never ran: it failed, and cannot be shown to have kept any rule."""
    rules = {rule.name: np.array(-FARTHEST) for rule in spec.rules} if spec else {}
    return {name: value.item() for name, value in _figures(np.array(1.0), np.array(True), rules).items()}


def metric(name: str, values: Array) -> Metric:
    return Metric(values, np.median if name.endswith("_robustness") else np.mean)


def _figures(cost: Array, failed: Array, rules: dict[str, Array]) -> dict[str, Array]:
    figures = {"cost": cost}
    if rules:
        least = np.min(list(rules.values()), 0)
        figures |= {"spec_rate": (least > 0) & ~failed, "spec_robustness": least.clip(-FARTHEST, FARTHEST)}
    for name, robustness in rules.items():
        figures[f"rule_{name}_rate"] = robustness > 0
        figures[f"rule_{name}_robustness"] = robustness.clip(-FARTHEST, FARTHEST)
    return figures
