"""A log and its story as data that JSON can hold, and the sentences that the terminal and the report share."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime, timezone
from typing import Any

from handrail.real.events import SECOND, Decision
from handrail.real.logs.reader import Log
from handrail.real.logs.story import Incident, Story, standing
from handrail.real.logs.traces import part_names
from handrail.safety.causes import explain


def describe(log: Log, story: Story) -> dict[str, Any]:
    """Call it once `story` has taken all of the log's records."""
    robot = log.setup.robot
    return {
        "log": str(log.path),
        "format": log.format,
        "version": log.version,
        "started": _clock(log.started),
        "seconds": story.seconds,
        "robot": robot.name,
        "driver": log.driver,
        "shadow": log.setup.shadow,
        "spec": log.setup.spec or None,
        "policy": log.policy and {**log.policy._asdict(), "attached": log.policy_content is not None},
        "records": log.count,
        "lost": log.lost,
        "unknown": log.unknown,
        "gaps": log.gaps,
        "closing": log.ending.value,
        "problems": log.problems,
        "headline": _headline(story),
        "ending": story.ending,
        "faults": story.faults.count,
        "interventions": story.interventions.count,
        "incidents": [_incident(incident) for incident in story.incidents],
        "timeline": [entry._asdict() for entry in story.timeline],
        "timeline_left_out": story.timeline.left_out,
        "causes": [
            {"rung": rung, "cause": cause, "times": story.spells[rung, cause], "seconds": periods * robot.period}
            for (rung, cause), periods in story.periods.most_common()
        ],
        "commands": list(_commands(story)),
    }


def introduction(summary: dict[str, Any]) -> str:
    policy = f" with the policy {summary['policy']['source']}" if summary["policy"] else ""
    driver = f" through the driver {summary['driver']}" if summary["driver"] else ""
    return (
        f"{summary['seconds']:.1f} s of {summary['robot']}{policy}{driver}, from {summary['started']}. "
        f"{summary['records']:,} records, written by Handrail {summary['version']}."
        + " A shadow run: nothing was sent, and all that follows is what the guard would have done."
        * summary["shadow"]
    )


def comparison(summary: dict[str, Any]) -> list[str]:
    guard, policy = summary["guard"], summary["policy_steps"]
    verdict = "is inconclusive" if summary["verdict"] == "inconclusive" else summary["verdict"]
    lines = [
        f"The replay {verdict}. The guard made {guard['compared']:,} decisions again, and "
        f"{_count(guard['different'])} of its outputs differed. The policy made {policy['compared']:,} steps again, "
        f"and {_count(policy['different'])} differed."
    ]
    for name, first in (("guard", guard["first"]), ("policy", policy["first"])):
        if first:
            lines.append(f"The {name} first differs at {first['seconds']:.2f} s: {first['what']}.")
    return lines


def _count(number: int) -> str:
    return f"{number:,}" if number else "none"


def _headline(story: Story) -> str:
    first, worst, count = story.first_fault, story.worst, story.interventions.count
    if first is None or worst is None:
        return f"No fault is recorded. Milder interventions and warnings: {_count(count)}."
    text = f"The first fault was at {_happening(first)}."
    return text if worst is first else f"{text} The worst was at {_happening(worst)}."


def _happening(incident: Incident) -> str:
    decision = incident.decision
    return f"{incident.seconds:.2f} s: {explain(decision.cause)} ({decision.cause}, {standing(decision)})"


def _incident(incident: Incident) -> dict[str, Any]:
    decision, before = incident.decision, incident.before
    return {
        "seconds": incident.seconds,
        "time": _clock(incident.time),
        "duration": incident.duration,
        "fault": incident.is_fault,
        "phase": decision.phase.name,
        "rung": standing(decision),
        "cause": decision.cause,
        "meaning": explain(decision.cause),
        "response": incident.response,
        "then": incident.then,
        "readings": {
            name: {"age": incident.seconds - reading.seconds, "values": _numbers(reading.values)}
            for name, reading in sorted(incident.readings.items())
        },
        "before": before and _decision(before),
        "decision": _decision(decision),
    }


def _decision(decision: Decision) -> dict[str, Any]:
    margins = dict(zip(decision.margins, _numbers(decision.margins.values()), strict=True))
    return {"command": _numbers(decision.command.ravel()[:64].tolist()), "margins": margins}


def _commands(story: Story) -> Iterator[dict[str, Any]]:
    robot = story.setup.robot
    parts = [(signal, name) for signal in robot.commands for name in part_names(signal, robot.joint_names)]
    for at, (signal, name) in enumerate(parts if story.steered else ()):
        figures = {"least": story.low[at], "mean": story.total[at] / story.steered, "most": story.high[at]}
        yield {
            "name": f"{signal.name} {name}".strip(),
            "unit": signal.unit,
            **{k: float(v) for k, v in figures.items()},
        }


def _numbers(values: Iterable[float]) -> list[float | str]:
    """JSON has no NaN or infinity, so they become text."""
    return [value if math.isfinite(value) else str(value) for value in values]


def _clock(time: int) -> str:
    return datetime.fromtimestamp(time / SECOND, timezone.utc).isoformat(timespec="milliseconds")
