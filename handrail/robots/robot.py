"""What the rest of Handrail may ask of any robot."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.settings import Settings, setting
from handrail.formats.signals import Signal, Signals


class Controller(Protocol):
    """Anything that turns signals into a command: a policy file, a classical controller, a test pilot."""

    memory_size: int

    def step(self, signals: Signals, memory: Array) -> tuple[Array, Array]:
        """The command (batch, size), its parts side by side, and the next memory. Zero memory means just reset."""


class CommandRange(NamedTuple):
    """For each number in the command: its bounds, and the value that leaves the nominal robot at rest."""

    low: tuple[float, ...]
    rest: tuple[float, ...]
    high: tuple[float, ...]


@dataclass(frozen=True, kw_only=True)
class Timeouts(Settings):
    command_periods: int = setting(3, "a command is stale once its observation is this old", least=2, most=100)
    state_periods: int = setting(5, "a measurement is lost once it is this old", least=2, most=100)
    latch: float = setting(0.25, "s; a fault that lasts or recurs this long stays until a restart", above=0, most=5)
    cut: float = setting(1.0, "s on end without an essential measurement before power is cut", least=0.1, most=60)
    park: float = setting(5.0, "s of holding still before the robot parks", above=0, most=3600)


@dataclass(frozen=True, kw_only=True)
class Robot(Settings, ABC):
    """A robot file. Each kind of robot adds its own sections."""

    kind: ClassVar[str]

    name: str = setting(doc="a policy records the name of the robot that it was trained for")
    control: str = setting(doc="what a command holds")
    period: float = setting(0.01, "s between commands", least=0.001, most=0.1)
    timeouts: Timeouts = setting(Timeouts(), "when the guard stops trusting the policy or the sensors")

    @property
    @abstractmethod
    def signals(self) -> tuple[Signal, ...]:
        """What the real robot can measure."""

    @property
    @abstractmethod
    def commands(self) -> tuple[Signal, ...]:
        """The parts of its command."""

    @property
    @abstractmethod
    def command_range(self) -> CommandRange: ...

    @abstractmethod
    def base(self, like: Array) -> Controller:
        """The classical controller, for arrays of the library and device of `like`."""

    @abstractmethod
    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        """A controller for `count` robots that tries hard to break the limits."""

    @abstractmethod
    def clearance(self, truth: Signals) -> Array:
        """(batch,) m to the nearest safety limit; zero or less is past it."""

    def breached(self, truth: Signals, parking: Array) -> Array:
        """(batch,) whether a safety limit is broken, given whether the guard is parking the robot."""
        return ~(self.clearance(truth) > 0)

    @abstractmethod
    def boundary(self) -> Array:
        """The limits as line segments (lines, 2, 3) in the world frame, for reports."""

    @abstractmethod
    def figure(self, truth: Signals) -> Array:
        """The body as line segments (batch, lines, 2, 3) in the world frame, for reports."""
