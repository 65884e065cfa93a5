"""Whether learning on the robot helped: the same tests before and after, judged by the robot's own measurements."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.evaluation.comparison import Outcomes, compare
from handrail.policies.adapt.learner import as_episode
from handrail.policies.checkpoint import Run
from handrail.real.adapt.folder import Attempt, Schedule, Stage
from handrail.tasks.hindsight import Hindsight
from handrail.tasks.task import Metric, find_task


def judge_tests(run: Run, schedule: Schedule, attempts: Sequence[Attempt]) -> dict[str, Any]:
    """For a schedule that has been run to its end."""
    before, after = (
        _outcomes(run, [each for each in attempts if each.whole and schedule.stages[each.entry] == stage])
        for stage in (Stage.BEFORE, Stage.AFTER)
    )
    return {"before": _figures(before), "after": _figures(after), "comparison": compare(after, before)}


def _outcomes(run: Run, attempts: Sequence[Attempt]) -> Outcomes:
    hindsight = Hindsight(find_task(run.task), run.robot)
    episodes = hindsight.judge([as_episode(attempt, run.robot) for attempt in attempts])
    score, failed = hindsight.score(episodes), np.array([each.outcomes["failed"].any() for each in episodes])
    metrics = score.metrics | {"intervention_rate": Metric(np.array([each.intervention_rate for each in attempts]))}
    return Outcomes([f"Test {at + 1}" for at in range(len(attempts))], score.success & ~failed, failed, metrics)


def _figures(outcomes: Outcomes) -> dict[str, Any]:
    return {
        "success_rate": float(outcomes.success.mean()),
        "violation_rate": float(outcomes.violated.mean()),
        "metrics": {name: float(each.reduce(each.values, axis=-1)) for name, each in outcomes.metrics.items()},
    }
