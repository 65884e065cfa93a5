"""The keys of a scenario file, with their defaults and bounds."""

import math
from dataclasses import dataclass, field
from typing import Any

from handrail.formats.errors import UserError
from handrail.formats.settings import Settings, setting
from handrail.roads.generators import FAMILIES
from handrail.roads.scene import Cue

UNSET = math.inf
"""No file can say this, since its numbers are finite."""
FASTEST, FURTHEST, LONGEST = 70.0, 1e7, 600.0
"""m/s, m and s"""
MOST_ACTORS, MOST_MANOEUVRES = 64, 16
SIZES = {"vehicle": (4.5, 1.8), "cyclist": (1.8, 0.7), "pedestrian": (0.6, 0.6), "object": (1.0, 1.0)}
"""The length and width of each kind, unless the file gives them."""


def optional(doc: str, least: float, most: float) -> Any:
    """A number that is `UNSET` unless given."""
    return field(default=UNSET, metadata={"doc": doc, "bounds": (least, most)})


@dataclass(frozen=True, kw_only=True)
class Section(Settings):
    def __post_init__(self) -> None:
        super().__post_init__()
        for name, spec in self.__dataclass_fields__.items():
            if "bounds" in spec.metadata and (value := getattr(self, name)) != UNSET:
                least, most = spec.metadata["bounds"]
                if not least <= value <= most:
                    raise UserError(f"{name} must be from {least:g} to {most:g}, not {value:g}")


@dataclass(frozen=True, kw_only=True)
class Header(Section):
    name: str = setting("", "of its scenes; the file's by default")
    seed: int = setting(0, "settles whatever the file leaves open", least=0)
    road: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class FromFamily(Header):
    family: str = setting(choices=FAMILIES)
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class When(Section):
    """As `Cue`."""

    time: float = optional("s", 0, LONGEST)
    progress: float = optional("m", 0, FURTHEST)
    gap: float = optional("m", 0, FURTHEST)
    lead: float = setting(0.0, "s", least=0, most=60)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lead and min(self.progress, self.gap) == UNSET:
            raise UserError("lead needs a progress or a gap to look ahead to")

    @property
    def cue(self) -> Cue | None:
        if min(self.time, self.progress, self.gap) == UNSET:
            return None
        return Cue(self.time, self.progress, -math.inf if self.gap == UNSET else self.gap, self.lead)


@dataclass(frozen=True, kw_only=True)
class Step(Section):
    """As `Manoeuvre`."""

    when: When = setting(When(), "at once by default")
    speed: float = optional("m/s; unchanged by default", 0, FASTEST)
    acceleration: float = setting(2.0, "m/s², whether faster or slower", least=0.1, most=15)
    change_lane: str = setting("no", choices=("no", "left", "right"))
    seconds: float = setting(2.5, "that the change of lane takes", least=0.5, most=20)


@dataclass(frozen=True, kw_only=True)
class Spot(Section):
    """Either `x` and `y` in the world, or `along` and `left` of a route."""

    time: float = setting(0.0, "s", least=0, most=LONGEST)
    x: float = optional("m", -FURTHEST, FURTHEST)
    y: float = optional("m", -FURTHEST, FURTHEST)
    along: float = optional("m", 0, FURTHEST)
    left: float = setting(0.0, "m", least=-100, most=100)

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [value != UNSET for value in (self.x, self.y, self.along)]
        if given not in ([True, True, False], [False, False, True]) or (self.left and self.along == UNSET):
            raise UserError("give either x and y, or along and left")


@dataclass(frozen=True, kw_only=True)
class Ego(Section):
    route: tuple[str, ...] = setting(doc="lanes to pass, in order")
    start: float = setting(5.0, "m along the route", least=0)
    speed: float = setting(0.0, "m/s", least=0, most=FASTEST)
    finish: float = optional("m along the route", 0, FURTHEST)


@dataclass(frozen=True, kw_only=True)
class Somebody(Section):
    kind: str = setting("vehicle", choices=tuple(SIZES))
    length: float = optional("m", 0.1, 30)
    width: float = optional("m", 0.1, 10)
    route: tuple[str, ...] = setting((), "lanes to pass, in order")
    hidden_behind: str = setting("", "another actor's name")


@dataclass(frozen=True, kw_only=True)
class Driving(Somebody):
    """As `Driver`."""

    start: float = setting(doc="m along its route", least=0)
    speed: float = setting(0.0, "m/s", least=0, most=FASTEST)
    pace: float = setting(1.0, "the speed that it wants, as a share of the limit", least=0.05, most=2)
    headway: float = setting(1.5, "s", least=0.3, most=10)
    changes_lanes: bool = setting(False)
    obeys: bool = setting(True)
    script: tuple[Step, ...] = setting(())


@dataclass(frozen=True, kw_only=True)
class Walking(Somebody):
    """Whoever goes by waypoints, on foot or not."""

    waypoints: tuple[Spot, ...] = setting()
    when: When = setting(When(), "the moment from which the waypoints' times count")
    heading: float = optional("rad, for one that never moves; along its route by default", -7, 7)


@dataclass(frozen=True, kw_only=True)
class OwnScene(Header):
    ego: Ego = setting()
    duration: float = optional("s", 1, LONGEST)
    actors: dict[str, Any] = field(default_factory=dict)
