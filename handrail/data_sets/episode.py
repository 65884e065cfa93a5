"""An episode in memory, wherever it came from, and what its numbers mean."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from handrail.formats.arrays import Array
from handrail.formats.settings import Settings, setting
from handrail.formats.signals import QUATERNION, Signal, Signals
from handrail.robots.robot import Robot

PER_JOINT = "joints"
"""The frame of a signal that has one number for each joint."""


@dataclass(frozen=True, kw_only=True)
class Episode:
    """Frame k is the signals k, then the command k, and the outcome of the period that follows it."""

    signals: Signals
    """Measurements and goals as a policy sees them, each (frames + 1, size). No command follows the last row."""
    commands: Array
    """(frames, size) what went to the robot."""
    previous: Array
    """(size,) the command before the first."""
    outcomes: dict[str, Array] = field(default_factory=dict)
    """Those of `reward`, `cost`, `success` and `failed` that are known, each (frames,)."""
    manual: Array
    """(frames,) where a person commanded."""
    corrected: Array
    """(frames,) where the guard sent something else than was asked for."""
    success: bool | None = None
    """Of the episode as a whole, if that is known."""
    instruction: str = ""
    film: Callable[[], Iterator[dict[str, Array]]] | None = None
    """Gives each frame's pictures, by camera. They are made when they are needed, since they are large."""

    def __len__(self) -> int:
        return len(self.commands)


@dataclass(frozen=True, kw_only=True)
class Layout(Settings):
    """What all the episodes of a data set have in common."""

    robot: str
    task: str
    """Whose outcomes they hold. Empty if no task is known."""
    period_s: float = setting(above=0)
    signals: tuple[Signal, ...]
    goals: tuple[Signal, ...]
    commands: tuple[Signal, ...]
    joints: tuple[str, ...]

    @classmethod
    def of(cls, robot: Robot, goals: Sequence[Signal], task: str = "") -> "Layout":
        return cls(
            robot=robot.name,
            task=task,
            period_s=robot.period,
            signals=robot.signals,
            goals=tuple(goals),
            commands=robot.commands,
            joints=robot.joint_names,
        )

    def labels(self, signal: Signal) -> list[str]:
        """A name for each of its numbers, such as `thrust`, `position.x`, `joint_positions.elbow` or `scan.17`."""
        parts: Sequence[object]
        if signal.frame == PER_JOINT and signal.size == len(self.joints):
            parts = self.joints
        elif signal.size == 1:
            return [signal.name]
        elif signal.unit == QUATERNION or (signal.size == 3 and " " not in signal.unit):
            parts = "xyzw"[: signal.size]
        else:
            parts = range(signal.size)
        return [f"{signal.name}.{part}" for part in parts]

    def misfits(self, wanted: "Layout") -> list[str]:
        """Every reason why these episodes are not of the `wanted` robot."""
        problems = []
        if self.robot != wanted.robot:
            problems.append(f"it was recorded on the robot {self.robot!r}, not {wanted.robot!r}")
        if abs(self.period_s - wanted.period_s) > 1e-9:
            problems.append(f"it has a frame every {self.period_s:g} s, not every {wanted.period_s:g} s")
        if self.commands != wanted.commands:
            problems.append(f"it commands {_listed(self.commands)}, not {_listed(wanted.commands)}")
        elif self.joints != wanted.joints:
            problems.append(f"its joints are {', '.join(self.joints)}, not {', '.join(wanted.joints)}")
        else:
            own = {signal.name: signal for signal in (*self.signals, *self.goals)}
            for signal in (*wanted.signals, *wanted.goals):
                # A log in which no policy ran does not tell a goal's unit and frame.
                if own.get(signal.name, signal) not in (signal, Signal(signal.name, signal.shape)):
                    problems.append(f"it has {_listed([own[signal.name]])}, not {_listed([signal])}")
        return problems


class Recording(NamedTuple):
    layout: Layout
    episodes: list[Episode]
    problems: list[str]
    """What is wrong with the files, and what was left out for that."""


def _listed(signals: Sequence[Signal]) -> str:
    return ", ".join(f"{signal.name} ({signal.size} in {signal.unit}, {signal.frame})" for signal in signals)
