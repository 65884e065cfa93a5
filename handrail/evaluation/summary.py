"""Episodes summed up as figures with 95% intervals: what `eval --json` prints."""

from typing import Any

import numpy as np
from scipy.stats import binomtest

from handrail.evaluation.episodes import Episodes
from handrail.formats.arrays import Array
from handrail.tasks.task import Metric

RESAMPLES = 1000


def summarise(episodes: Episodes) -> dict[str, Any]:
    rates = {
        "success_rate": share(episodes.success),
        "violation_rate": share(episodes.violated),
        "intervention_rate": bootstrap(Metric(episodes.intervention_share)),
        "near_limit_rate": share(episodes.least_clearance < episodes.near),
    }
    metrics = {
        name: share(metric.values) if metric.values.dtype == bool else bootstrap(metric)
        for name, metric in episodes.metrics.items()
        if metric.known
    }
    return {
        "episodes": len(episodes.success),
        **{name: value for name, (value, _) in rates.items()},
        "least_clearance": float(episodes.least_clearance.min()),
        "metrics": {name: value for name, (value, _) in metrics.items()},
        "intervals": {name: interval for name, (_, interval) in (rates | metrics).items()},
        "interventions": dict(sorted(episodes.causes.items(), key=lambda cause: (-cause[1], cause[0]))),
    }


def figures(summary: dict[str, Any]) -> list[tuple[str, str, str]]:
    """Name, value and interval of each figure, as text for a table."""
    rows = []
    for name, interval in summary["intervals"].items():
        style = ".2%" if name.endswith("_rate") else ".4g"
        value = summary[name] if name in summary else summary["metrics"][name]
        rows.append((name, format(value, style), " to ".join(format(bound, style) for bound in interval)))
    return rows


def share(flags: Array) -> tuple[float, list[float]]:
    """With the exact (Clopper-Pearson) interval, which stays honest at 0 and 1."""
    interval = binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return float(flags.mean()), [float(interval.low), float(interval.high)]


def bootstrap(metric: Metric) -> tuple[float, list[float]]:
    """Resamples whole episodes, since the steps of one are not independent."""
    rng, values = np.random.default_rng(0), metric.values.astype(np.float64)
    resampled = [metric.reduce(rng.choice(values, len(values)), axis=-1) for _ in range(RESAMPLES)]
    return float(metric.reduce(values, axis=-1)), np.percentile(resampled, [2.5, 97.5]).tolist()
