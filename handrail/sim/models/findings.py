"""What is wrong with a model, gathered so that the user learns all of it at once."""

from typing import NamedTuple

from handrail.formats.errors import UserError

STOPS, REPAIRED, GUESSED, NOTE = OUTCOMES = ("stops", "repaired", "guessed", "note")
MOST_SHOWN = 12
"""In an error. `handrail inspect` shows them all."""


class Finding(NamedTuple):
    outcome: str
    """One of `OUTCOMES`."""
    place: str
    """Such as `link forearm`; empty for the model as a whole."""
    text: str

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.place else self.text


class Findings(list[Finding]):
    def add(self, outcome: str, place: str, text: str) -> None:
        if (finding := Finding(outcome, place, text)) not in self:
            self.append(finding)

    def add_lacking(self, key: str, joints: str, are_all: bool) -> None:
        if joints:
            which = "every joint" if are_all else joints
            self.add(GUESSED, "", f"the {key} of {which}: the model gives none, or only a placeholder")

    @property
    def stopping(self) -> list[Finding]:
        return [finding for finding in self if finding.outcome == STOPS]

    def require_usable(self, model: str) -> None:
        if len(faults := self.stopping) == 1:
            raise UserError(f"{model}: {faults[0]}")
        if faults:
            lines = "".join(f"\n  {fault}" for fault in faults[:MOST_SHOWN])
            raise UserError(f"{model}: {len(faults)} faults, which `handrail inspect` lists with all others:{lines}")
