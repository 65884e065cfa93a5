"""A scenario as a job for a `Pool`."""

from typing import Any

from handrail.evaluation.faults import scenarios
from handrail.evaluation.faults.scenario import inject
from handrail.evaluation.pool import Advance
from handrail.evaluation.subject import Subject


def outcome_of(subject: Subject, name: str, seed: int, advance: Advance) -> dict[str, Any]:
    """A scenario holds functions, so it goes by its name."""
    outcome = inject(subject, next(each for each in scenarios(subject.robot) if each.name == name), seed)
    advance(1.0)
    return outcome.as_data()
