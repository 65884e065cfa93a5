"""Whether learning on the robot helped: the same tests before and after, judged by the robot's own measurements."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.evaluation.comparison import Outcomes, compare
from handrail.policies.adapt.learner import as_episode
from handrail.policies.checkpoint import Run
from handrail.real.adapt.ending import Ending
from handrail.real.adapt.folder import Attempt, Schedule, Stage
from handrail.tasks.hindsight import Hindsight
from handrail.tasks.task import Metric, find_task


def judge_tests(run: Run, schedule: Schedule, attempts: Sequence[Attempt]) -> dict[str, Any]:
    """For a schedule that has been run to its end."""
    before, after = (
        _outcomes(run, schedule, [each for each in attempts if schedule.stages[each.entry] == stage])
        for stage in (Stage.BEFORE, Stage.AFTER)
    )
    return {"before": _figures(before), "after": _figures(after), "comparison": compare(after, before)}


def count_cut_short(schedule: Schedule, attempts: Sequence[Attempt]) -> dict[str, dict[str, int]]:
    """By stage, and then by ending."""
    counts = Counter((int(schedule.stages[each.entry]), int(each.ending)) for each in attempts)
    return {
        stage.name.lower(): {why.name.lower(): counts[stage, why] for why in Ending if why is not Ending.WHOLE}
        for stage in Stage
    }


def _outcomes(run: Run, schedule: Schedule, attempts: Sequence[Attempt]) -> Outcomes:
    """A test's last attempt is scored, and fails unless it is whole. A violation counts in any of its attempts."""
    hindsight, steps = Hindsight(find_task(run.task), run.robot), next(iter(schedule.signals.values())).shape[1] - 1
    episodes = hindsight.judge([as_episode(attempt, run.robot) for attempt in attempts])
    violating = [int(each.entry) for each, one in zip(attempts, episodes, strict=True) if one.outcomes["failed"].any()]
    tests = {int(each.entry): each for each in attempts}
    score = hindsight.score([as_episode(_left_there(each, steps), run.robot) for each in tests.values()])
    violated, whole = np.isin(list(tests), violating), np.array([each.whole for each in tests.values()])
    rates = np.array([each.intervention_rate for each in tests.values()])
    names = [f"Test {at + 1}" for at in range(len(tests))]
    return Outcomes(
        names, score.success & whole & ~violated, violated, score.metrics | {"intervention_rate": Metric(rates)}
    )


def _left_there(attempt: Attempt, steps: int) -> Attempt:
    """At full length, as if robot and goal had stayed where the policy lost them. A person's flying is not scored."""
    own = int(attempt.manual.argmax()) if attempt.manual.any() else len(attempt.manual)
    rows = np.arange(steps + 1).clip(max=own)
    return attempt._replace(signals={name: values[rows] for name, values in attempt.signals.items()})


def _figures(outcomes: Outcomes) -> dict[str, Any]:
    return {
        "success_rate": float(outcomes.success.mean()),
        "violation_rate": float(outcomes.violated.mean()),
        "metrics": {name: float(each.reduce(each.values, axis=-1)) for name, each in outcomes.metrics.items()},
    }
