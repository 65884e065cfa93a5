"""What a driver must do, and the link through which it does it. Neither imports ROS."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from handrail.formats.settings import Settings
from handrail.formats.signals import Signals
from handrail.robots.robot import Robot

S = TypeVar("S", bound=Settings)


class Qos(NamedTuple):
    reliable: bool = False
    latched: bool = False
    """Transient local."""
    depth: int = 1
    raw: bool = False
    """Whether the callback gets the message's CDR bytes, for one that may be too long to unpack in a period."""
    shared: bool = False
    """Whether a topic that is subscribed to may have several publishers."""


class Link(Protocol):
    """A driver's only way to the robot. Under `--shadow` its publishers, clients and timers do nothing."""

    mute: bool
    """Whether this is such a run."""

    def interface(self, name: str) -> Any:
        """The class of a message or service, such as `nav_msgs/msg/Odometry`. A `UserError` if it is not built."""

    def subscribe(self, kind: Any, topic: str, callback: Callable[[Any], None], qos: Qos = ...) -> None: ...

    def publisher(self, kind: Any, topic: str, qos: Qos = ..., shared: bool = False) -> Callable[[Any], None]:
        """Unless the topic is `shared`, another publisher on it is a fault. Having no subscriber stops arming.

        What it returns takes a message, or its CDR bytes.
        """

    def client(self, kind: Any, service: str) -> Callable[..., None]:
        """`call(request, on_response=None)`, which never blocks. An absent service stops arming."""

    def every(self, period: float, callback: Callable[[], None]) -> None:
        """Call back every `period` s, for a robot that runs faster than the guard. Calls may be late, or left out."""

    def report(self, topic: str, signals: Signals, stamp: int | None = None) -> None:
        """Give the guard measurements in SI units and ROS frames; NaN for any that the robot flags as bad.

        `stamp` is when they were taken, in ns of the wall clock.
        """

    def monotonic(self) -> int:
        """ns, for time-outs."""

    def wall(self) -> int:
        """ns, for stamps."""


class Driver(ABC, Generic[S]):
    """Runs in the guard's process, so no method may block. The guard calls at most one of its orders each period."""

    settings_type: ClassVar[type[Settings]]
    """Its section of the robot file, `drivers: NAME:`. Every key needs a default."""
    carries: ClassVar[tuple[str, ...] | None]
    """The commands that it can send, as `KIND/CONTROL`, such as `quadrotor/body_rates`. None for any."""
    sensors: ClassVar[tuple[str, ...]] = ()
    """The optional signals that it can report."""
    failsafe: ClassVar[bool] = True
    """Whether the robot makes itself safe after `hand_back`, and when commands stop."""
    simulated: ClassVar[bool] = False

    def __init__(self, link: Link, robot: Robot, settings: S) -> None:
        self.link, self.robot, self.settings = link, robot, settings

    @classmethod
    def guarded(cls, robot: Robot, settings: S) -> Robot:
        """The robot as the guard is to see it, for a driver that knows something which its limits must allow for."""
        return robot

    @property
    @abstractmethod
    def in_control(self) -> bool:
        """Whether the robot is powered and obeys `send`. Once this falls, the guard yields until it is reset."""

    @property
    def finished(self) -> bool:
        """Whether it has seen its last order through. The guard's process waits a few seconds for this."""
        return True

    def problems(self) -> list[tuple[str, str]]:
        """Reasons not to arm: a short name for the check, and what is wrong and how to put it right."""
        return []

    @abstractmethod
    def engage(self) -> None:
        """Ask for control of the resting robot, until `in_control` or a time-out. The only place that may ask."""

    @abstractmethod
    def send(self, command: Signals) -> None:
        """Each part is (1, size) and finite."""

    @abstractmethod
    def power_off(self) -> None:
        """The robot has parked, or never started. Repeated for some periods, like the two below."""

    @abstractmethod
    def kill(self) -> None:
        """Cut the power at once, even in motion."""

    def hand_back(self) -> None:
        """The guard cannot go on, and sends nothing more. Call the robot's own failsafe, if silence does not."""
