"""What the rest of Handrail may ask of any robot."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, unknown
from handrail.formats.settings import Settings, setting
from handrail.formats.signals import Signal, Signals
from handrail.robots.quantities import COMMON, Quantity

REST_TOLERANCE = 0.05
"""Raw commands, such as motor speeds, carry over only to a robot that rests on nearly the same ones."""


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
    latch: float = setting(0.25, "s; a fault that lasts or recurs this long stays until a reset", above=0, most=5)
    cut: float = setting(1.0, "s on end without an essential measurement before power is cut", least=0.1, most=60)
    park: float = setting(5.0, "s of holding still before the robot parks", above=0, most=3600)
    deadman: float = setting(0.5, "s without a message before the dead-man counts as released", least=0.05, most=5)
    manual: float = setting(0.2, "s for which a manual command holds", least=0.02, most=1)
    goal: float = setting(0.5, "s after which a goal's velocity and acceleration fall to zero", least=0.02, most=60)
    hand_over: float = setting(0.5, "s over which the backup's command fades into the policy's", least=0.02, most=5)


@dataclass(frozen=True, kw_only=True)
class Robot(Settings, ABC):
    """A robot file. Each kind of robot adds its own sections."""

    kind: ClassVar[str]
    near: ClassVar[float] = 0.5
    """m from a safety limit that `eval` counts as near it."""

    name: str = setting(doc="a policy records the name of the robot that it was trained for")
    control: str = setting(doc="what a command holds")
    period: float = setting(0.01, "s between commands", least=0.001, most=0.1)
    frame: str = setting("map", "the name of the world frame in goals and markers")
    deadman: bool = setting(False, "whether arming needs the dead-man topic to be held")
    sensors: tuple[str, ...] = setting((), "optional signals that the guard watches, and then needs")
    timeouts: Timeouts = setting(Timeouts(), "when the guard stops trusting the policy or the sensors")
    drivers: dict[str, Any] = field(default_factory=dict, metadata={"doc": "each driver's topics and settings"})

    def __post_init__(self) -> None:
        super().__post_init__()
        known = [signal.name for signal in self.optional_signals]
        for name in self.sensors:
            if name not in known:
                raise unknown("sensor", name, known)

    @property
    def kinds(self) -> tuple[str, ...]:
        """Its own kind, and those that it extends. Their tasks and drivers serve it too."""
        return tuple(vars(each)["kind"] for each in type(self).__mro__ if "kind" in vars(each))

    @property
    @abstractmethod
    def signals(self) -> tuple[Signal, ...]:
        """What the real robot can measure."""

    @property
    def joint_names(self) -> tuple[str, ...]:
        """The order of the numbers in a signal whose frame is `joints`."""
        return ()

    @property
    def optional_signals(self) -> tuple[Signal, ...]:
        """What only some robots of this kind measure. The guard reads those named in `sensors`; no policy does."""
        return ()

    @property
    def simulated_signals(self) -> tuple[Signal, ...]:
        """What rules may name in simulation alone: truths that its worlds hold and no sensor gives."""
        return ()

    @property
    def quantities(self) -> dict[str, Quantity]:
        """What rules may name besides signals and goals. Each comes after those that it needs."""
        return COMMON

    def _clearance_from(self, name: str) -> Quantity:
        """For a robot whose `clearance` reads this one signal."""
        return Quantity((name,), lambda signal: self.clearance({name: signal})[:, None])

    @property
    @abstractmethod
    def commands(self) -> tuple[Signal, ...]:
        """The parts of its command."""

    @property
    @abstractmethod
    def command_range(self) -> CommandRange: ...

    @property
    def off_command(self) -> tuple[float, ...]:
        """The command that leaves a parked robot without power."""
        return (0.0,) * len(self.command_range.rest)

    def differences(self, trained: "Robot") -> list[str]:
        """Why the commands of a policy for `trained`, which have the same names, do not carry over to this robot."""
        own, rest = trained.command_range.rest, self.command_range.rest
        if np.allclose(own, rest, rtol=REST_TOLERANCE):
            return []
        return [f"it holds its own robot at rest with {_numbers(own)}, and this one needs {_numbers(rest)}"]

    @property
    @abstractmethod
    def longest_delay(self) -> float:
        """s from a measurement to its command's arrival, at most, that training and the guard allow for."""

    @abstractmethod
    def standing(self, state: Signals) -> Signals:
        """The state of the robot when it is parked about where `state` is."""

    def stands(self, truth: Signals) -> bool:
        """Whether one simulated robot has come to rest where it parks. One that lies on contacts needs slack."""
        return all(np.allclose(truth[name], value, atol=1e-3) for name, value in self.standing(truth).items())

    @abstractmethod
    def base(self, like: Array) -> Controller:
        """The classical controller, for arrays of the library and device of `like`."""

    @abstractmethod
    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        """A controller for `count` robots that tries hard to break the limits."""

    def excitation(self, like: Array) -> Controller:
        """A controller that moves the robot so that its log shows its parameters."""
        raise UserError(f"a {self.kind} has no excitation routine")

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


def _numbers(values: tuple[float, ...]) -> str:
    return f"[{', '.join(f'{value:.4g}' for value in values)}]"
