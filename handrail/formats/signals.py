"""Signals: named arrays with a leading batch axis, in SI units and ROS frames."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from handrail.formats.arrays import Array, namespace
from handrail.formats.settings import Settings, setting

Signals: TypeAlias = dict[str, Array]

QUATERNION = "quaternion xyzw"
"""The unit of an orientation. The guard distrusts such a signal unless its length is one."""
PERCEIVED = ("goal_object_position", "goal_object_yaw", "goal_hole_position", "goal_cylinders")
"""Goals that say where something is, and not what is wanted."""


@dataclass(frozen=True)
class Signal(Settings):
    """What one named array means. `shape` leaves out the batch axis."""

    name: str
    shape: tuple[int, ...] = setting(least=1)
    unit: str = ""
    frame: str = ""

    @property
    def size(self) -> int:
        """The length of the last axis."""
        return self.shape[-1]


def join(parts: Mapping[str, Array], layout: Sequence[Signal]) -> Array:
    """Named signals as one array, side by side in the order of `layout`."""
    arrays = [parts[signal.name] for signal in layout]
    return namespace(arrays[0]).concatenate(arrays, -1)


def split(array: Array, layout: Sequence[Signal]) -> Signals:
    """The inverse of `join`. The parts are views."""
    parts, start = {}, 0
    for signal in layout:
        parts[signal.name] = array[..., start : start + signal.size]
        start += signal.size
    return parts


def echoes(commands: Sequence[Signal]) -> tuple[Signal, ...]:
    """The inputs that tell a policy which command was really sent."""
    return tuple(Signal(f"last_{c.name}", c.shape, c.unit, c.frame) for c in commands)
