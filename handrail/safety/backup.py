"""What the guard needs from each kind of robot: its limits, how far it takes to stop, and how to stop it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Generic, TypeAlias, TypeVar

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.safety.ladder import Fault, Rung

Memory: TypeAlias = dict[str, Array]
"""Float arrays (batch, size). A row of zeros in each means that this robot was just reset."""

Estimate = TypeVar("Estimate")


class Backup(ABC, Generic[Estimate]):
    """Pure, batched functions over numpy or torch. Built as `Backup(robot, like)`; every input is finite."""

    limits: ClassVar[Mapping[str, float]]
    """Each column of `margins` by name, and the margin needed there before the policy gets control back."""
    essential: ClassVar[tuple[str, ...]]
    """The signals without which power does more harm than good, once they have been gone for `timeouts.cut`."""
    lifetimes: ClassVar[Mapping[str, float]]
    """s after which each of the robot's optional signals is stale."""
    memory: ClassVar[Mapping[str, int]]
    """The size of each array that `remember` returns."""
    foresight: ClassVar[tuple[str, ...]]
    """Those of them that hold measurements to a prediction. They are cleared when periods have been missed."""
    trims: ClassVar[bool] = False
    """Whether `correct` only trims a command. The cause is then the limit that is short now, not the first that was."""
    dwells: ClassVar[bool] = True
    """Whether the backup stays engaged for a while after a margin was short. If not, only for that period."""
    may_saturate: ClassVar[tuple[str, ...]] = ()
    """The parts of the command that a sound policy may keep at an end of their range, as a car does its brake."""
    unrollable: ClassVar[bool] = False
    """Whether its arrays are tiny and it keeps to the operations of `unroll`, which is then faster for one robot."""
    failsafe_parks: ClassVar[bool] = True
    """Whether the robot's own watchdog parks it under control. If not, a simulated one only cuts the power."""
    urgent: ClassVar[tuple[str, ...]] = ()
    """Those of `faults` that do not wait for `wind_down`."""
    about_the_policy: ClassVar[tuple[str, ...]] = ()
    """The parts of `memory` that judge the policy. They are cleared under manual commands."""

    wind_down: float = 0.0
    """s for which a healthy policy keeps the robot on HOLD or PARK, while `govern` tells it to halt.
    Until then, the backup is given the rung that it would have without the fault."""
    without: Mapping[str, Rung]
    """The rung to fall to when each signal is lost, the robot's `sensors` included."""
    freezable: Mapping[str, tuple[str, ...]]
    """The signals that never repeat exactly in motion, and which signals to distrust when one of them does."""
    faults: Mapping[str, Fault]
    """What `symptoms` looks for."""

    @abstractmethod
    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        """The goal moved to where it can safely be reached, and (batch, 1) whether it is acceptable at all."""

    def govern(self, memory: Memory, state: Signals, ages: Signals, goal: Signals) -> tuple[Memory, Signals]:
        """Changes to the memory, and what the policy is told of the admitted goal. Only with a `wind_down`.

        It may run several times in a period, so it must not read what it changes. `memory["halting"]` is set during a
        stop and a hand-over.
        """
        return {}, goal

    @abstractmethod
    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Estimate:
        """The state now, from the last good measurements and their ages (batch, 1) in s."""

    @abstractmethod
    def symptoms(self, estimate: Estimate, state: Signals, ages: Signals) -> Signals:
        """(batch, 1) whether each of `faults` is present."""

    @abstractmethod
    def restlessness(self, estimate: Estimate) -> Signals:
        """(batch, 1) for each of `freezable`: one over the time in which it must surely change."""

    @abstractmethod
    def limit(self, estimate: Estimate, command: Array) -> Array:
        """The nearest command that is within the size limits."""

    @abstractmethod
    def margins(self, estimate: Estimate, command: Array) -> Array:
        """(batch, limits) the room left if `command` is sent now and the backup takes over one period later."""

    @abstractmethod
    def command(self, estimate: Estimate, rung: Array, goal: Signals) -> Array:
        """The backup's own command on each robot's rung (batch, 1). `goal` is the last one admitted, if any."""

    def correct(self, estimate: Estimate, command: Array, own: Array) -> Array:
        """What is sent in place of a `command` whose margin is short. `own` is the backup's, and always does."""
        return own

    @abstractmethod
    def parked(self, estimate: Estimate) -> Array:
        """(batch, 1) whether parking is complete, so that power can be cut."""

    @abstractmethod
    def remember(self, estimate: Estimate, sent: Array, rung: Array) -> Memory:
        """The memory for the next period."""

    # Arming. These serve one real robot, in numpy, and may branch.

    def places(self, state: Signals) -> Signals:
        """Where the robot is, under the names of its goals without `goal_`. It is told to stay there at first."""
        return state

    @abstractmethod
    def at_rest(self, state: Signals) -> bool:
        """Whether power may be switched on or off."""

    @abstractmethod
    def misplaced(self, state: Signals) -> list[str]:
        """All that is wrong with where and how the robot stands, for preflight."""

    @abstractmethod
    def start(self, state: Signals) -> Memory:
        """The part of the memory that makes HOLD take the resting robot to where a policy can begin."""

    @abstractmethod
    def started(self, memory: Memory) -> bool:
        """Whether it is there."""
