"""A study as rows of text, for the terminal and for the report."""

from typing import Any

import numpy as np

from handrail.evaluation.evaluator import Table
from handrail.evaluation.margins.study import Study
from handrail.evaluation.margins.sweeps import Sweep
from handrail.evaluation.margins.trials import Pilot
from handrail.evaluation.margins.verdict import mixture
from handrail.evaluation.summary import share
from handrail.formats.margins import DELAY, spell

FIGURES = {"success_rate": "Success", "violation_rate": "Violations", "chatter": "Chatter"}


def overview(study: Study) -> Table:
    def cell(each: Sweep) -> str:
        passing = each.margin
        return "none" if passing is None else spell(passing, each.hardship.unit) + " +" * (each.first_failing is None)

    rows = []
    for name, each in study.guarded.items():
        ends = each.hardship.allowed, study.promise_breaks(name)
        allowed, breaks = ("" if level is None else spell(level, each.hardship.unit) for level in ends)
        rows.append((name, allowed, *(cell(sweeps[name]) for sweeps in study.sweeps.values()), breaks))
    pilots = (pilot.value.capitalize() for pilot in study.sweeps)
    return Table(("Hardship", "Robot file", *pilots, "Guard breaks at"), rows)


def remarks(study: Study) -> list[str]:
    """How to read the overview."""
    hardships = study.hardships
    _, (_, unseen) = share(np.zeros(study.episodes, bool))
    return [
        "Under each pilot is the harshest level that passed. + marks the harshest that was tried: nothing failed.",
        f"A level had {study.episodes} episodes, so no violation there shows only a rate under {unseen:.0%}.",
        *(f"No {name}: {why}." for name, why in hardships.spared.items()),
        *(
            [f"No reckless pilot, and a level may have a few violations: {hardships.no_promise}."]
            if hardships.no_promise
            else []
        ),
    ]


def levels(study: Study, name: str) -> Table:
    """Every level of one hardship that any pilot ran."""
    each, rows = study.guarded[name], []
    for level in each.levels:
        for pilot, sweeps in study.sweeps.items():
            if trial := sweeps[name].trials.get(level):
                first = spell(level, each.hardship.unit) if pilot is Pilot.BOTH else ""
                rows.append((first, pilot.value, *_figures(trial.as_data(pilot))))
    return Table(("Level", "Pilot", *FIGURES.values()), rows)


def chatter(study: Study) -> Table | None:
    if not (found := study.chatter()):
        return None
    alone, delays = study.sweeps[Pilot.POLICY_ALONE][DELAY], found["delays_s"]
    rows = [(spell(delay, "s"), *_figures(alone.trials[delay].as_data(alone.pilot))) for delay in delays]
    return Table(("Delay, policy alone", *FIGURES.values()), rows)


def combinations(study: Study) -> Table | None:
    if not (found := study.combination):
        return None
    named = [("As the robot file", found["as_the_robot_file"]), ("The worst found", found["worst"])]
    for each in found["together"]:
        named.append(
            (
                f"All {each['share']:.0%} of the way to their margins" if each["share"] else "All at the file's bounds",
                each,
            )
        )
    rows = [(title, mixture(study, each["levels"]), *_figures(each)[:2]) for title, each in named]
    return Table(("Together", "Levels", "Success", "Violations"), rows)


def _figures(data: dict[str, Any]) -> list[str]:
    def figure(name: str) -> str:
        digits, (low, high) = int(name == "chatter"), data["intervals"][name]
        return f"{data[name]:.{digits}%} ({100 * low:.{digits}f}-{100 * high:.{digits}f})"

    return [figure(name) if name in data else "" for name in FIGURES]
