"""The driving report: one HTML file of bounded size, with the worst episodes first and a replay of each."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from handrail.evaluation.driving.birds_eye import birds_eye
from handrail.evaluation.driving.marks import Marks, Rank
from handrail.evaluation.plots import RUNG_COLOURS
from handrail.evaluation.report import write_page
from handrail.evaluation.summary import figures
from handrail.roads.drive import Drive
from handrail.safety.ladder import Rung

MOST_REPLAYS = 30


class Worst:
    """Replays of the `count` worst drives so far, by rank."""

    def __init__(self, count: int) -> None:
        self.replays: dict[Rank, dict[str, Any]] = {}
        self._count = count

    def consider(self, marks: Marks, drive: Drive) -> None:
        rank = marks.rank
        if sum(other < rank for other in self.replays) < self._count and (replay := birds_eye(drive, marks)):
            self.replays[rank] = replay
            if len(self.replays) > self._count:
                del self.replays[max(self.replays)]

    def join(self, other: "Worst") -> None:
        both = self.replays | other.replays
        self.replays = {rank: both[rank] for rank in sorted(both)[: self._count]}


def write_report(path: Path, summary: dict[str, Any], episodes: Sequence[Marks], worst: Worst) -> None:
    ranks = sorted(marks.rank for marks in episodes)[: len(summary["scenarios"])]
    places = {rank: place for place, rank in enumerate(sorted(worst.replays))}
    rows = [{**row, "replay": places.get(rank)} for row, rank in zip(summary["scenarios"], ranks, strict=True)]
    replays = [worst.replays[rank] for rank in places]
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
