"""One episode's scores."""

from dataclasses import dataclass, field
from typing import Any

from handrail.evaluation.driving import leaderboard, nuplan
from handrail.evaluation.driving.verdict import Ending, Event, Verdict

MOST_EVENTS = 30
Rank = tuple[bool, bool, float, int, int]


@dataclass(frozen=True, kw_only=True, slots=True)
class Marks:
    name: str
    family: str
    number: int
    """The scene's place among those that were read or generated."""
    repetition: int
    verdict: Verdict
    reference: float
    """m that `base` gained in the same episode. Where no score depends on that, the whole way."""
    version: str
    """Of the leaderboard."""
    unavoidable: bool = False
    """Whether it was a violation, and full braking from the start is one too."""
    figures: dict[str, float] = field(default_factory=dict)
    """The cost and a spec's scores. There are none from CARLA."""

    @property
    def completion(self) -> float:
        return leaderboard.completion(self.verdict, self.reference)

    @property
    def penalty(self) -> float:
        return 0.0 if self.verdict.failure else max(leaderboard.penalty(self.verdict.infractions, self.version), 0.0)

    @property
    def driving_score(self) -> float:
        return 100 * self.completion * self.penalty

    @property
    def score_at_any_pace(self) -> float:
        """`driving_score` without the penalty for slow driving."""
        others = [event for event in self.verdict.infractions if event.kind != "min_speed_infractions"]
        return 100 * self.completion * leaderboard.penalty(others, self.version)

    @property
    def nuplan_score(self) -> float:
        return nuplan.score(self.verdict, self.reference)

    @property
    def completed(self) -> bool:
        return self.verdict.ending in (Ending.FINISHED, Ending.RECORDING_OVER) and (
            self.completion >= nuplan.MAKING_PROGRESS
        )

    @property
    def success(self) -> bool:
        """Completed with no violation, and no infraction but slow driving."""
        clean = all(event.kind == "min_speed_infractions" for event in self.verdict.infractions)
        return self.completed and clean and not self.verdict.violated

    @property
    def rank(self) -> Rank:
        """The worst sorts first: what could not be driven, then violations, then by the two scores together."""
        score = self.driving_score + self.nuplan_score
        return self.verdict.failure is None, not self.verdict.violated, score, self.number, self.repetition

    @property
    def events(self) -> list[Event]:
        return sorted((*self.verdict.faults, *self.verdict.infractions), key=lambda event: event.time)

    def row(self) -> dict[str, Any]:
        """As `--json` lists it."""
        verdict = self.verdict
        return {
            "name": self.name,
            "family": self.family,
            "repetition": self.repetition,
            "ending": "parked" if verdict.parked and not verdict.failure else verdict.ending.value,
            "failure": verdict.failure,
            "success": self.success,
            "driving_score": self.driving_score,
            "nuplan_score": self.nuplan_score,
            "route_completion": self.completion,
            "at_fault_collision": verdict.at_fault,
            "offroad": verdict.offroad,
            "unavoidable": self.unavoidable,
            **self.figures,
            "seconds": round(verdict.seconds, 3),
            "events": [
                {"time": round(event.time, 3), "kind": event.kind, "message": event.message}
                for event in self.events[:MOST_EVENTS]
            ],
        }
