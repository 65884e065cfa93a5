"""Several hardships at once: the worst mixture of levels that each pass alone, by the cross-entropy method."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from handrail.evaluation.margins.sweeps import Sweep, passes
from handrail.evaluation.margins.trials import Pilot, Trial, run_trials
from handrail.evaluation.margins.worlds import Worlds
from handrail.evaluation.pool import Advance, part_of
from handrail.formats.arrays import Array

BUDGET, TRIFLE = 2.0, 0.15
"""A mixture spends this many whole margins in all, and at most one on each. A smaller share than this is left out."""
CANDIDATES, ELITE, GENERATIONS = 8, 3, 3
"""The first generation is every pair of hardships instead: the corners of what `BUDGET` allows."""
EPISODE_SHARE = 0.25
"""A candidate gets this share of a level's episodes."""
SPARSE, FOCUS = 0.3, 6.0
"""Of the Dirichlet distribution that mixtures come from: the weight of every hardship, and what the elite adds."""
TOGETHER = (0.0, 0.25, 0.5)
"""The shares of their margins at which all hardships are also tried at once."""


def search(worlds: Worlds, sweeps: Mapping[str, Sweep], advance: Advance) -> dict[str, Any] | None:
    """None unless two hardships have a margin. The winner is scored on new episodes, or its luck would count."""
    usable = [each for each in sweeps.values() if each.margin not in (None, each.levels[0])]
    if len(usable) < 2:
        advance(1.0)
        return None
    subject, seed, part = worlds.subject, worlds.seed, part_of(advance, 1 / (GENERATIONS + 1))
    few = Worlds(subject, worlds.hardships, max(1, round(EPISODE_SHARE * worlds.episodes)), *seed)
    rng = np.random.default_rng(seed)
    mixtures = np.array([(one + other) / 2 for one, other in combinations(np.eye(len(usable)), 2)])
    tried: list[tuple[tuple[float, float], Array]] = []
    for _ in range(GENERATIONS):
        trials = run_trials(few, Pilot.BOTH, [_mixed(worlds, usable, each) for each in mixtures], part, rewarded=True)
        tried = sorted([*tried, *zip(map(_merit, trials), mixtures, strict=True)], key=lambda each: each[0])
        mixtures = rng.dirichlet(SPARSE + FOCUS * np.mean([mixture for _, mixture in tried[:ELITE]], 0), CANDIDATES)

    together = [{each.hardship.name: _level(worlds, each, share) for each in usable} for share in TOGETHER]
    conditions = [{}, _mixed(worlds, usable, tried[0][1]), *together]
    trials = run_trials(Worlds(subject, worlds.hardships, worlds.episodes, *seed, 1), Pilot.BOTH, conditions, part)
    plain, worst, *all_at_once = (
        {"levels": levels, "passed": passes(trial, trials[0], usable[0].strict), **trial.as_data(Pilot.BOTH)}
        for levels, trial in zip(conditions, trials, strict=True)
    )
    return {
        "candidates": len(tried),
        "as_the_robot_file": plain,
        "worst": worst,
        "together": [{"share": share, **each} for share, each in zip(TOGETHER, all_at_once, strict=True)],
    }


def _merit(trial: Trial) -> tuple[float, float]:
    """A violation counts as two failures. The reward decides among equals, and leads the way while all pass."""
    return float(trial.success.mean() - trial.violated.mean()), float(trial.earned.mean())


def _mixed(worlds: Worlds, sweeps: Sequence[Sweep], mixture: Array) -> dict[str, float]:
    shares = np.zeros(len(mixture))
    for _ in mixture:  # What one hardship cannot take goes to the others.
        room = (mixture + 1e-9) * (shares < 1)
        shares = np.minimum(1.0, shares + (BUDGET - shares.sum()) * room / max(room.sum(), 1e-12))
    return {
        each.hardship.name: _level(worlds, each, at) for each, at in zip(sweeps, shares, strict=True) if at >= TRIFLE
    }


def _level(worlds: Worlds, sweep: Sweep, share: float) -> float:
    """This share of the way to the margin, from the robot file's bound, or from the mildest level if it has none."""
    hardship, margin, levels = sweep.hardship, sweep.margin, sweep.levels
    assert margin is not None
    begins = hardship.allowed if hardship.allowed in levels[: levels.index(margin) + 1] else None
    begins = levels[0] if begins is None else begins
    low, high = sorted((begins, margin))
    return min(max(worlds.between(hardship, begins, margin, float(share)), low), high) if share else begins
