"""What the guard needs from each kind of robot: its limits, how far it takes to stop, and how to stop it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Generic, TypeAlias, TypeVar

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.safety.ladder import Rung

Memory: TypeAlias = dict[str, Array]
"""Float arrays (batch, size). A row of zeros in each means that this robot was just reset."""

Estimate = TypeVar("Estimate")


class Backup(ABC, Generic[Estimate]):
    """Pure, batched functions over numpy or torch. Built as `Backup(robot, like)`; every input is finite."""

    limits: ClassVar[Mapping[str, float]]
    """Each column of `margins` by name, and the margin needed there before the policy gets control back."""
    without: ClassVar[Mapping[str, Rung]]
    """The rung to fall to when each signal is lost."""
    essential: ClassVar[tuple[str, ...]]
    """The signals without which power does more harm than good, once they have been gone for `timeouts.cut`."""
    memory: ClassVar[Mapping[str, int]]
    """The size of each array that `remember` returns."""

    unrollable: ClassVar[bool] = False
    """Whether its arrays are tiny and it keeps to the operations of `unroll`, which is then faster for one robot."""

    @abstractmethod
    def admit(self, goal: Signals) -> tuple[Signals, Array]:
        """The goal moved to where it can safely be reached, and (batch, 1) whether it is acceptable at all."""

    @abstractmethod
    def estimate(self, memory: Memory, state: Signals, ages: Signals) -> Estimate:
        """The state now, from the last good measurements and their ages (batch, 1) in s."""

    @abstractmethod
    def limit(self, estimate: Estimate, command: Array) -> Array:
        """The nearest command that is within the size limits."""

    @abstractmethod
    def margins(self, estimate: Estimate, command: Array) -> Array:
        """(batch, limits) the room left if `command` is sent now and the backup takes over one period later."""

    @abstractmethod
    def command(self, estimate: Estimate, rung: Array, goal: Signals) -> Array:
        """The backup's own command on each robot's rung (batch, 1). `goal` is the last one admitted, if any."""

    @abstractmethod
    def parked(self, estimate: Estimate) -> Array:
        """(batch, 1) whether parking is complete, so that power can be cut."""

    @abstractmethod
    def remember(self, estimate: Estimate, sent: Array, rung: Array) -> Memory:
        """The memory for the next period."""
