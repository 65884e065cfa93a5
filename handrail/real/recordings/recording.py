"""What every reader of a recording gives."""

from dataclasses import dataclass
from typing import NamedTuple

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.robots.robot import Robot


class Stretch(NamedTuple):
    """A part without a gap, with one row for each control period. Every number is finite, and float32."""

    start: float
    """s from the recording's beginning."""
    signals: Signals
    """Each (steps, size), as measured when the period began. Every stretch of a recording has the same names."""
    commands: Array
    """(steps, size) the robot's command, its parts side by side. Row k was sent just after row k was measured."""

    @property
    def steps(self) -> int:
        return len(self.commands)


@dataclass(frozen=True)
class Recording:
    source: str
    robot: Robot
    """Whose signals, command, joint order and period these are."""
    stretches: list[Stretch]
    seconds: float
    """From the first stamp to the last, with all that was left out."""
    problems: list[str]
    """What was left out or mended, in sentences."""
