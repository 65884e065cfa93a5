"""One HTML file that holds everything it shows, so that it works offline and can be mailed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from handrail.evaluation import plots
from handrail.evaluation.episodes import Episodes
from handrail.evaluation.faults.scenario import Outcome
from handrail.evaluation.flight import Flight
from handrail.evaluation.subject import Subject
from handrail.evaluation.summary import figures
from handrail.formats.arrays import Array
from handrail.formats.files import write_atomically
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung

FRAME_SECONDS, MOST_FRAMES, MOST_SPELLS = 0.04, 1000, 40


def write_report(
    path: Path, subject: Subject, summary: dict[str, Any], episodes: Episodes, outcomes: Sequence[Outcome] = ()
) -> None:
    robot = subject.robot
    faulty = [flight for outcome in outcomes for flight in (outcome.guarded, outcome.unguarded) if flight]
    spells = [(flight.title, spell) for flight in (*faulty, *episodes.flights) for spell in flight.spells()]
    fence = robot.boundary()
    sceneries = episodes.sceneries or [fence] * len(episodes.flights)
    fenced = len(fence) > 0 and all(np.array_equal(scenery, fence) for scenery in sceneries)
    replayed = [*((flight, fence) for flight in faulty), *zip(episodes.flights, sceneries, strict=True)]
    write_page(
        path,
        "report.html",
        summary=summary,
        figures=figures(summary),
        violations=int(episodes.violated.sum()),
        successes=int(episodes.success.sum()),
        rungs=list(zip(Rung, plots.RUNG_COLOURS, strict=True)),
        shown=len(episodes.flights),
        spells=spells[:MOST_SPELLS],
        more_spells=len(spells[MOST_SPELLS:]),
        outcomes=outcomes,
        fenced=fenced,
        path_chart=plots.paths(robot, episodes.flights) if fenced else plots.courses(episodes.flights, sceneries),
        fault_chart=plots.faults(robot, outcomes) if outcomes else None,
        curve_chart=_curve_chart(subject),
        scene={
            "rungs": [rung.name for rung in Rung],
            "colours": plots.RUNG_COLOURS,
            "flights": [_frames(robot, flight, scenery) for flight, scenery in replayed],
        },
    )


def write_page(path: Path, template: str, **values: Any) -> None:
    """Text stays text, in the page and, through `tojson`, in its scripts."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    write_atomically(path, templates.get_template(template).render(**values).encode(errors="replace"))


def _curve_chart(subject: Subject) -> str | None:
    """The curve comes from the policy file, which may hold none, or anything at all."""
    try:
        curve = subject.file.metadata.training["curve"] if subject.file else []
        points = np.array([[point["steps"], point["reward"]] for point in curve], float)
    except (KeyError, TypeError, ValueError):
        return None
    return plots.learning_curve(*points.T) if len(points) > 1 else None


def _frames(robot: Robot, flight: Flight, scenery: Array) -> dict[str, Any]:
    steps = len(flight.rungs)
    stride = max(1, round(FRAME_SECONDS / flight.period), steps // MOST_FRAMES)
    kept = np.arange(steps - 1, -1, -stride)[::-1]  # Counted from the end, so that the last step is shown.
    truth = {name: values[kept] for name, values in flight.truth.items()}
    return {
        "title": flight.title,
        "ending": flight.ending,
        "step": stride * flight.period,
        "scenery": _millimetres(scenery),
        "body": _millimetres(robot.figure(truth)),
        "position": _millimetres(truth["position"]),
        "goal": _millimetres(truth["goal_position"]) if "goal_position" in truth else None,
        "rung": flight.rungs[kept].tolist(),
        "cause": [flight.causes[step] for step in kept],
    }


def _millimetres(metres: Array) -> Any:
    return (1000 * np.nan_to_num(metres).clip(-1e5, 1e5)).round().astype(int).tolist()
