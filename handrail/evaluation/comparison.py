"""Two policies on the same episodes: what `eval NEW --against OLD` adds."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import binomtest

from handrail.formats.arrays import Array
from handrail.tasks.task import Metric

SIGNIFICANCE = 0.025
"""For each of the two one-sided tests. So equal policies are called a regression at most one time in twenty."""
RESAMPLES, MOST_LISTED = 1000, 200


class Outcomes(NamedTuple):
    """One value for each episode, in an order that does not depend on the policy."""

    names: Sequence[str]
    success: Array
    violated: Array
    metrics: Mapping[str, Metric]


def compare(new: Outcomes, old: Outcomes) -> dict[str, Any]:
    """Every difference is new minus old."""
    harms = {"success_rate": (~new.success, ~old.success), "violation_rate": (new.violated, old.violated)}
    chances = {name: _chance_of_as_bad(*pair) for name, pair in harms.items()}
    differences = {
        "success_rate": rate_difference(new.success, old.success),
        "violation_rate": rate_difference(new.violated, old.violated),
        **{name: _difference(metric, old.metrics[name]) for name, metric in new.metrics.items() if metric.known},
    }
    violates, fails = new.violated & ~old.violated, old.success & ~new.success
    worse = [*np.flatnonzero(violates), *np.flatnonzero(fails & ~violates)]
    return {
        "differences": {name: value for name, (value, _) in differences.items()},
        "intervals": {name: interval for name, (_, interval) in differences.items()},
        "p_values": chances,
        "regressions": [name for name, chance in chances.items() if chance < SIGNIFICANCE],
        "better_episodes": int(((new.success & ~old.success) | (old.violated & ~new.violated)).sum()),
        "worse_episodes": len(worse),
        "worse": [
            {"episode": new.names[at], "now": "violation" if violates[at] else "failure"} for at in worse[:MOST_LISTED]
        ],
    }


def rate_difference(new: Array, old: Array) -> tuple[float, list[float]]:
    """With Bonett and Price's interval (2012), which has a width even if no episode differs."""
    gained, lost, count = int((new & ~old).sum()), int((old & ~new).sum()), len(new)
    up, down = (gained + 1) / (count + 2), (lost + 1) / (count + 2)
    half = 1.96 * math.sqrt((up + down - (up - down) ** 2) / (count + 2))
    return (gained - lost) / count, [max(-1.0, up - down - half), min(1.0, up - down + half)]


def _chance_of_as_bad(new_harm: Array, old_harm: Array) -> float:
    """McNemar's exact test: between equal policies, an episode in which they differ is a coin's toss."""
    worse, differing = int((new_harm & ~old_harm).sum()), int((new_harm != old_harm).sum())
    return float(binomtest(worse, differing, alternative="greater").pvalue) if differing else 1.0


def _difference(new: Metric, old: Metric) -> tuple[float, list[float]]:
    """Resamples pairs of episodes, so that what they have in common cancels."""
    if new.values.dtype == bool:
        return rate_difference(new.values, old.values)

    def between(chosen: Array) -> float:
        return float(new.reduce(new.values[chosen], axis=-1) - old.reduce(old.values[chosen], axis=-1))

    rng, count = np.random.default_rng(0), len(new.values)
    resampled = [between(rng.integers(count, size=count)) for _ in range(RESAMPLES)]
    return between(np.arange(count)), np.percentile(resampled, [2.5, 97.5]).tolist()
