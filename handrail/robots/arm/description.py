"""The sections of an arm's robot file that say how it is built, and what stands round it."""

import math
from dataclasses import dataclass

from handrail.formats.errors import UserError
from handrail.formats.settings import Range, Settings, setting
from handrail.robots.articulated.description import Joint

UNTURNED = (0.0, 0.0, 0.0, 1.0)


def _require_unit(name: str, vector: tuple[float, ...]) -> None:
    if not abs(math.hypot(*vector) - 1) < 0.01:
        raise UserError(f"{name} must have length 1, and {list(vector)} has not")


@dataclass(frozen=True, kw_only=True)
class ArmJoint(Joint):
    """A joint's frame moves with the link that it drives. The frame before the first joint is the world's."""

    acceleration: float = setting(doc="rad/s², at most", above=0, most=1e4)
    origin: tuple[float, float, float] = setting(doc="m, in the frame of the joint before", least=-100, most=100)
    rotation: tuple[float, float, float, float] = setting(UNTURNED, "xyzw, from that frame, with this joint at zero")
    axis: tuple[float, float, float] = setting((0.0, 0.0, 1.0), "in its own frame")
    slides: bool = setting(False, "if so, read m for rad")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_unit("rotation", self.rotation)
        _require_unit("axis", self.axis)


@dataclass(frozen=True, kw_only=True)
class Tool(Settings):
    origin: tuple[float, float, float] = setting((0.0, 0.0, 0.0), "m, in the last joint's frame", least=-10, most=10)
    rotation: tuple[float, float, float, float] = setting(UNTURNED, "xyzw; z points out of the tool, fingers open in y")

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_unit("rotation", self.rotation)


@dataclass(frozen=True, kw_only=True)
class Gripper(Settings):
    joint: str = setting("", "the joint that drives it; empty for an arm that has none")
    closed: float = setting(0.0, "m or rad of that joint")
    open: float = setting(1.0, "m or rad")
    speed: float = setting(1.25, "full strokes a second", above=0, most=20)
    force: float = setting(70.0, "N or N m at that joint", above=0, most=1e4)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.open == self.closed:
            raise UserError("open and closed must differ")


@dataclass(frozen=True, kw_only=True)
class Sphere(Settings):
    joint: str = setting(doc="the joint in whose frame it lies")
    centre: tuple[float, float, float] = setting(doc="m", least=-10, most=10)
    radius: float = setting(doc="m", least=0, most=10)


@dataclass(frozen=True, kw_only=True)
class Box(Settings):
    x: Range = setting(doc="m, in the world frame", least=-100, most=100)
    y: Range = setting(doc="m", least=-100, most=100)
    z: Range = setting(doc="m", least=-100, most=100)


@dataclass(frozen=True, kw_only=True)
class Site(Settings):
    table: float = setting(0.0, "m; the height of a level plane that the arm stays above", least=-100, most=100)
    keep_out: tuple[Box, ...] = setting((), "boxes that it stays out of, each {x: [low, high], y: [..], z: [..]}")
