"""The page of `handrail stress`. No text of the user's goes into its charts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from handrail.evaluation import plots
from handrail.evaluation.margins import tables
from handrail.evaluation.margins.study import Study
from handrail.evaluation.margins.sweeps import Sweep
from handrail.evaluation.margins.trials import Pilot
from handrail.evaluation.margins.verdict import Verdict
from handrail.evaluation.report import write_page
from handrail.formats.margins import DELAY, spell
from handrail.safety.conduct import WILD_SWING

COLOURS = dict(zip(Pilot, plots.RUNG_COLOURS, strict=False))
APART = 0.09
"""Of the room between two levels, by which each pilot's points are shifted so that none hides another."""


def write_stress_report(
    path: Path, facts: dict[str, Any], verdict: Verdict, study: Study | None, faults: Sequence[dict[str, Any]]
) -> None:
    margins = study and {
        "overview": tables.overview(study),
        "remarks": tables.remarks(study),
        "pilots": [(pilot.value, COLOURS[pilot]) for pilot in study.sweeps],
        "hardships": [
            (each.hardship, _chart(study, name), tables.levels(study, name)) for name, each in study.guarded.items()
        ],
        "chatter": _chatter_chart(study) if DELAY in study.guarded else None,
        "combinations": tables.combinations(study),
        "candidates": study.combination and study.combination["candidates"],
    }
    write_page(path, "stress.html", facts=facts, verdict=verdict, margins=margins, faults=faults)


def _chart(study: Study, name: str) -> str:
    figure = Figure((9.6, 2.4), layout="constrained")
    for axes, rate in zip(figure.subplots(1, 2), ("success_rate", "violation_rate"), strict=True):
        _draw(axes, study, name, rate)
        axes.set(ylim=(-4, 104), ylabel=f"{tables.FIGURES[rate].lower()}, %")
    return plots.svg(figure)


def _chatter_chart(study: Study) -> str:
    figure = Figure((9.6, 2.8), layout="constrained")
    _draw(axes := figure.subplots(), study, DELAY, "chatter")
    if axes.get_ylim()[1] > 50 * WILD_SWING:
        axes.axhline(100 * WILD_SWING, color=plots.RED, linewidth=0.8)
        axes.annotate("the guard takes over", (0, 100 * WILD_SWING), color=plots.RED, va="top", fontsize=9)
    axes.set(ylim=(0, None), ylabel="chatter, % of the range", xlabel="delay")
    return plots.svg(figure)


def _draw(axes: Axes, study: Study, name: str, figure: str) -> None:
    """Levels stand evenly apart, since they crowd where the policy begins to fail."""
    guarded = study.guarded[name]
    levels = guarded.levels
    for number, (pilot, sweeps) in enumerate(study.sweeps.items()):
        found = [each for each in sweeps[name].as_data()["levels"] if figure in each]
        if found:
            places = np.array([levels.index(each["level"]) for each in found]) + APART * number
            values = 100 * np.array([each[figure] for each in found])
            axes.vlines(
                places,
                *100 * np.array([each["intervals"][figure] for each in found]).T,
                color=COLOURS[pilot],
                alpha=0.3,
            )
            whole = len(found) == len(levels)
            axes.plot(places, values, "o-" if whole else "o", color=COLOURS[pilot], markersize=4, linewidth=1.2)
    _mark(axes, guarded)


def _mark(axes: Axes, guarded: Sweep) -> None:
    levels, hardship = guarded.levels, guarded.hardship
    if hardship.allowed in levels:
        axes.axvspan(-0.4, levels.index(hardship.allowed) + 0.4, color=plots.GREY, alpha=0.18, linewidth=0)
    if guarded.first_failing is not None:
        axes.axvline(levels.index(guarded.first_failing) - 0.4, color=plots.RED, linewidth=0.8, linestyle=":")
    axes.set_xticks(
        range(len(levels)), [spell(level, hardship.unit).replace(" ", "\n") for level in levels], fontsize=8
    )
    axes.set_xlim(-0.4, len(levels) - 0.4)
