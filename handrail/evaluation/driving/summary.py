"""The marks of many episodes, summed up as `eval --json` prints them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from handrail.evaluation.comparison import Outcomes
from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.scorecard import metric
from handrail.evaluation.summary import bootstrap, share
from handrail.formats.arrays import Array
from handrail.tasks.task import Metric

MOST_ROWS = 200
"""Of `scenarios` and of `failed`."""


def summarise(episodes: Sequence[Marks]) -> dict[str, Any]:
    episodes = sorted(episodes, key=lambda marks: marks.rank)
    rate_columns, metric_columns = _columns(episodes)
    rates = {name: share(flags) for name, flags in rate_columns.items()}
    rates["intervention_rate"] = bootstrap(_intervention_rate(episodes))
    metrics = {
        name: share(values) if values.dtype == bool else bootstrap(metric(name, values))
        for name, values in metric_columns.items()
    }
    members, causes = defaultdict(list), Counter[str]()
    for place, marks in enumerate(episodes):
        members[marks.family].append(place)
        causes.update(marks.verdict.interventions)
    columns = metric_columns | rate_columns
    failures = {marks.name: marks.verdict.failure for marks in episodes if marks.verdict.failure}
    return {
        "episodes": len(episodes),
        **{name: value for name, (value, _) in rates.items()},
        "unavoidable_violations": sum(marks.unavoidable for marks in episodes),
        "metrics": {name: value for name, (value, _) in metrics.items()},
        "intervals": {name: interval for name, (_, interval) in (rates | metrics).items()},
        "interventions": dict(causes.most_common()),
        "events": dict(Counter(kind for marks in episodes for kind in _kinds(marks)).most_common()),
        "families": {
            family: {
                "episodes": len(places),
                **{name: float(metric(name, values).reduce(values[places])) for name, values in columns.items()},
            }
            for family, places in sorted(members.items())
        },
        "failed_episodes": sum(marks.verdict.failure is not None for marks in episodes),
        "failed": [{"name": name, "reason": reason} for name, reason in list(failures.items())[:MOST_ROWS]],
        "scenarios": [marks.row() for marks in episodes[:MOST_ROWS]],
    }


def outcomes(episodes: Sequence[Marks]) -> Outcomes:
    episodes = sorted(episodes, key=lambda marks: (marks.number, marks.repetition))
    rates, metrics = _columns(episodes)
    names = [marks.name + f", drive {marks.repetition + 1}" * bool(marks.repetition) for marks in episodes]
    scores = {name: metric(name, values) for name, values in metrics.items()}
    return Outcomes(names, rates["success_rate"], rates["violation_rate"], scores)


def _columns(episodes: Sequence[Marks]) -> tuple[dict[str, Array], dict[str, Array]]:
    """One value an episode: for the rates that every task has, and for this one's metrics."""
    violated = np.array([marks.verdict.violated for marks in episodes])
    rates = {
        "success_rate": np.array([marks.success for marks in episodes]),
        "violation_rate": violated,
        "avoidable_violation_rate": violated & [not marks.unavoidable for marks in episodes],
    }
    return rates, {
        "driving_score": np.array([marks.driving_score for marks in episodes], float),
        "nuplan_score": np.array([marks.nuplan_score for marks in episodes], float),
        "score_at_any_pace": np.array([marks.score_at_any_pace for marks in episodes], float),
        "route_completion": np.array([marks.completion for marks in episodes], float),
        "at_fault_collision_rate": np.array([marks.verdict.at_fault for marks in episodes]),
        "collision_rate": np.array([marks.verdict.collided for marks in episodes]),
        "offroad_rate": np.array([marks.verdict.offroad for marks in episodes]),
        **{name: np.array([marks.figures[name] for marks in episodes]) for name in episodes[0].figures},
    }


def _intervention_rate(episodes: Sequence[Marks]) -> Metric:
    """A share of all steps. Drives differ in length, so what is resampled is their places."""
    steps = np.array([marks.verdict.steps for marks in episodes])
    changed = np.array([sum(marks.verdict.interventions.values()) for marks in episodes])

    def rate(places: Array, axis: int) -> Array:
        return changed[places.astype(int)].sum(axis) / steps[places.astype(int)].sum(axis).clip(1, None)

    return Metric(np.arange(len(episodes)), rate)


def _kinds(marks: Marks) -> list[str]:
    return list(dict.fromkeys(event.kind for event in marks.events))
