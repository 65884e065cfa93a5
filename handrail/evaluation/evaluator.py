"""What a kind of robot provides if it has a referee of its own: a module in the entry points `handrail.evaluators`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from handrail.evaluation.comparison import Outcomes
from handrail.evaluation.pool import Pool
from handrail.evaluation.subject import Subject
from handrail.formats import plugins


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `handrail eval`. None and () stand for an option that was not given."""

    episodes: int | None = None
    seed: int = 0
    guard: bool = True
    sim: str = "builtin"
    maps: Path | None = None
    only: tuple[str, ...] = ()
    leaderboard: str | None = None
    results: Path | None = None
    report: Path | None = None
    host: str | None = None
    port: int | None = None
    pool: Pool | None = None
    """The workers of `--jobs` and `--ray`. An evaluator that ignores it runs in one process."""


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Evaluation(NamedTuple):
    summary: dict[str, Any]
    """What `--json` prints."""
    tables: Sequence[Table]
    """What people are shown below the figures."""
    outcomes: Outcomes | None = None
    """Without them there is no `--against`."""


class Evaluator(Protocol):
    def takes(self, subject: Subject) -> bool:
        """Whether it can judge this task. If not, the task scores itself."""

    def evaluate(self, subject: Subject, request: Request, advance: Callable[[float], None]) -> Evaluation:
        """Run the episodes and write the files asked for. `advance` is told each share of the work that is done."""


def find_evaluator(subject: Subject) -> Evaluator | None:
    if subject.robot.kind not in plugins.registered("evaluators"):
        return None
    evaluator: Evaluator = plugins.load("evaluators", subject.robot.kind)
    return evaluator if evaluator.takes(subject) else None
