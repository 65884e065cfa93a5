"""The results file of CARLA's leaderboard 2.x, for the tools that read it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.driving.verdict import Ending
from handrail.formats.files import write_atomically

SCORES = {
    "score_composed": "Avg. driving score",
    "score_route": "Avg. route completion",
    "score_penalty": "Avg. infraction penalty",
}
INFRACTIONS = {
    "collisions_pedestrian": "Collisions with pedestrians",
    "collisions_vehicle": "Collisions with vehicles",
    "collisions_layout": "Collisions with layout",
    "red_light": "Red lights infractions",
    "stop_infraction": "Stop sign infractions",
    "outside_route_lanes": "Off-road infractions",
    "route_dev": "Route deviations",
    "route_timeout": "Route timeouts",
    "vehicle_blocked": "Agent blocked",
    "yield_emergency_vehicle_infractions": "Yield emergency vehicles infractions",
    "scenario_timeouts": "Scenario timeouts",
    "min_speed_infractions": "Min speed infractions",
}
"""Keys and labels, in the order of the file's `values`."""
REASONS = {
    Ending.TIMED_OUT: "Agent timed out",
    Ending.BLOCKED: "Agent got blocked",
    Ending.DEVIATED: "Agent deviated from the route",
}


def write_results(path: Path, episodes: Sequence[Marks]) -> None:
    write_atomically(path, json.dumps(results(episodes), indent=4, allow_nan=False).encode())


def results(episodes: Sequence[Marks]) -> dict[str, Any]:
    episodes = sorted(episodes, key=lambda marks: (marks.number, marks.repetition))
    records = [_record(index, marks) for index, marks in enumerate(episodes)]
    overall = _global_record(episodes, records)
    return {
        "_checkpoint": {"global_record": overall, "progress": [len(records)] * 2, "records": records},
        "entry_status": "Finished",
        "eligible": False,  # No sensor that the leaderboard allows gives a list of the other road users.
        "sensors": [],
        "values": [str(value) for value in (*overall["scores_mean"].values(), *overall["infractions"].values())],
        "labels": [*SCORES.values(), *INFRACTIONS.values()],
    }


def _record(index: int, marks: Marks) -> dict[str, Any]:
    verdict = marks.verdict
    if marks.completed:
        status = "Completed" if verdict.infractions else "Perfect"
    else:
        status = f"Failed - {verdict.failure or REASONS.get(verdict.ending, 'Agent did not get far enough')}"
    scores = (marks.driving_score, 100 * marks.completion, marks.penalty)
    return {
        "index": index,
        "route_id": f"RouteScenario_{marks.number}_rep{marks.repetition}",
        "scenario_name": marks.name,
        "status": status,
        "num_infractions": len(verdict.infractions),
        "infractions": {
            kind: [event.message for event in verdict.infractions if event.kind == kind] for kind in INFRACTIONS
        },
        "scores": {name: round(score, 6) for name, score in zip(SCORES, scores, strict=True)},
        # Drives run side by side, so none has a time of its own on the wall clock.
        "meta": {
            "route_length": round(verdict.way, 3),
            "duration_game": round(verdict.seconds, 3),
            "duration_system": 0,
        },
    }


def _global_record(episodes: Sequence[Marks], records: Sequence[dict[str, Any]]) -> dict[str, Any]:
    kilometres = max(sum(marks.verdict.furthest for marks in episodes) / 1000, 0.001)
    rates = {kind: sum(len(record["infractions"][kind]) for record in records) / kilometres for kind in INFRACTIONS}
    rates["outside_route_lanes"] = sum(marks.verdict.outside_lanes for marks in episodes) / 1000
    scores = {name: np.array([record["scores"][name] for record in records]) for name in SCORES}
    failed = [record for record in records if record["status"].startswith("Failed")]
    perfect = all(record["status"] == "Perfect" for record in records)
    return {
        "index": -1,
        "route_id": -1,
        "status": "Failed" if failed else "Perfect" if perfect else "Completed",
        "infractions": {kind: round(rate, 3) for kind, rate in rates.items()},
        "scores_mean": {name: round(float(values.mean()), 6) for name, values in scores.items()},
        "scores_std_dev": {
            name: round(float(values.std(ddof=1)), 3) if len(values) > 1 else 0 for name, values in scores.items()
        },
        "meta": {
            "total_length": round(sum(marks.verdict.way for marks in episodes), 3),
            "duration_game": round(sum(marks.verdict.seconds for marks in episodes), 3),
            "duration_system": 0,
            "exceptions": [[record["route_id"], record["index"], record["status"]] for record in failed],
        },
    }
