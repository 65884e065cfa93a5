"""Everything that goes into the guard's loop, and everything that comes out.

The loop has no other input, so a log of these events replays a run exactly. Each `now` is in integer nanoseconds on
the guard's own clock. Arrays may have any shape, size and values: the loop distrusts those that do not fit.
"""

from typing import NamedTuple, TypeAlias

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals
from handrail.robots.robot import Robot
from handrail.safety.ladder import Rung
from handrail.safety.phases import Order, Phase

SECOND = 1_000_000_000
REQUESTS = ("arm", "disarm", "stop", "reset", "kill")
RELOCATED = "relocated"
"""The signal by which a simulator says that it has begun a new scene, to which the robot has jumped."""


class Setup(NamedTuple):
    robot: Robot
    goals: tuple[Signal, ...] = ()
    self_arming: bool = False
    """Take the robot as it is, even in motion, once preflight passes. For simulations only."""
    shadow: bool = False
    """Decide as if in control, while somebody else is."""
    failsafe: bool = False
    """Whether the robot makes itself safe when it is handed back, as an autopilot does."""
    spec: str = ""
    """The text of a spec file, whose invariants are enforced."""


class Measured(NamedTuple):
    now: int
    signals: Signals
    source: str = ""
    """The topic. Each source's stamps are judged on their own."""
    stamp: int | None = None
    """When the source says that it measured, in ns of the wall clock. None if it does not say."""
    wall: int = 0
    """This computer's wall clock on arrival. Only preflight reads it."""


class Goal(NamedTuple):
    now: int
    signals: Signals


class Tick(NamedTuple):
    """A period begins."""

    now: int


class Answer(NamedTuple):
    """The policy's command. It never sends a time: it echoes the number of the observation that it answers."""

    now: int
    number: int
    command: Array
    session: int = 0
    """Drawn when the policy's process starts."""
    memory: Array | None = None
    """The policy's memory before this step, so that a replay can repeat any step on its own."""


class PolicyInfo(NamedTuple):
    """Which policy answers under `session`."""

    now: int
    session: int
    source: str
    sha256: str
    metadata: str
    """The policy file's JSON."""
    margins: str = ""
    """The JSON of a margins file, if it has one."""


class Manual(NamedTuple):
    now: int
    command: Array


class Deadman(NamedTuple):
    now: int
    held: bool


class Request(NamedTuple):
    now: int
    name: str
    """One of `REQUESTS`."""


class Control(NamedTuple):
    """Whether the robot obeys the guard. Sent at each change."""

    now: int
    granted: bool


class Survey(NamedTuple):
    """What only the node can see. Sent at each change."""

    now: int
    problems: tuple[tuple[str, str], ...] = ()
    """Reasons not to arm: the name of a preflight check, and what is wrong."""
    rivals: tuple[str, ...] = ()
    """Topics that should have one publisher, and have more."""


Event: TypeAlias = Measured | Goal | Tick | Answer | PolicyInfo | Manual | Deadman | Request | Control | Survey


class Observation(NamedTuple):
    number: int
    restart: bool
    """Whether the policy must clear its memory, because it has not been in control."""
    signals: Signals


class Decision(NamedTuple):
    command: Array
    """(1, size), always finite."""
    rung: Rung
    cause: str
    margins: dict[str, float]
    phase: Phase = Phase.ACTIVE
    order: Order | None = Order.SEND
    """None if nothing goes to the robot."""


class Reply(NamedTuple):
    accepted: bool
    message: str


class Output(NamedTuple):
    observation: Observation | None = None
    decision: Decision | None = None
    """At most one a period, in every phase."""
    reply: Reply | None = None
    """To a `Request`."""
