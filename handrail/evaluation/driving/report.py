"""The driving report: one HTML file of bounded size, with the worst episodes first and a replay of each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from handrail.evaluation.driving.birds_eye import birds_eye
from handrail.evaluation.driving.marks import Marks
from handrail.evaluation.plots import RUNG_COLOURS
from handrail.evaluation.report import write_page
from handrail.evaluation.summary import figures
from handrail.roads.drive import Drive
from handrail.safety.ladder import Rung

MOST_REPLAYS, CANDIDATES = 30, 120
"""A rank may still improve once `base` has driven, so more replays are kept than are shown."""


class Worst:
    """Replays of the worst drives so far."""

    def __init__(self) -> None:
        self._kept: dict[tuple[int, int], tuple[Marks, dict[str, Any]]] = {}

    def consider(self, marks: Marks, drive: Drive) -> None:
        if len(self._kept) == CANDIDATES:
            best = max(self._kept, key=lambda key: self._kept[key][0].rank)
            if self._kept[best][0].rank < marks.rank:
                return
            del self._kept[best]
        if replay := birds_eye(drive, marks):
            self._kept[marks.number, marks.repetition] = marks, replay

    def replay(self, marks: Marks) -> dict[str, Any] | None:
        kept = self._kept.get((marks.number, marks.repetition))
        return kept and kept[1]


def write_report(path: Path, summary: dict[str, Any], episodes: Sequence[Marks], worst: Worst) -> None:
    rows, replays = [], list[dict[str, Any]]()
    for row, marks in zip(summary["scenarios"], sorted(episodes, key=lambda marks: marks.rank), strict=False):
        replay = worst.replay(marks) if len(replays) < MOST_REPLAYS else None
        rows.append({**row, "replay": len(replays) if replay else None})
        replays += [replay] if replay else []
    write_page(
        path,
        "driving.html",
        summary=summary,
        figures=figures(summary),
        successes=sum(marks.success for marks in episodes),
        violations=sum(marks.verdict.violated for marks in episodes),
        rows=rows,
        rungs=list(zip(Rung, RUNG_COLOURS, strict=True)),
        data={"replays": replays, "rungs": [rung.name for rung in Rung], "colours": RUNG_COLOURS},
    )
