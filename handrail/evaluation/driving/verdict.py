"""What the referee found in one drive. It is small, so that a million can be kept, and both scores come from it."""

from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple


class Ending(Enum):
    FINISHED = "finished"
    RECORDING_OVER = "recording over"
    TIMED_OUT = "timed out"
    BLOCKED = "blocked"
    DEVIATED = "left the route"
    CUT_SHORT = "cut short"
    """The record stops although nothing had ended the drive."""
    BROKEN = "broke off"
    """The policy or the simulator failed."""
    REFUSED = "not driven"
    """The scene's file could not be used."""


class Event(NamedTuple):
    kind: str
    time: float
    message: str
    amount: float = 0.0
    """Percent, for driving slowly and for driving outside the lanes."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Verdict:
    ending: Ending
    failure: str | None = None
    seconds: float = 0.0
    way: float = 0.0
    """m along the route from the start to the finish."""
    furthest: float = 0.0
    """m of `way` that the ego covered."""
    gained: float = 0.0
    """The same where the drive ended. It is less if the ego turned back."""
    parked: bool = False
    """Whether it did no more than come to a stop."""

    infractions: tuple[Event, ...] = ()
    """By the CARLA leaderboard's rules, and with its names for their kinds."""
    outside_lanes: float = 0.0
    """m of `furthest`."""

    faults: tuple[Event, ...] = ()
    """By nuPlan's rules."""
    collided: bool = False
    """Whoever was at fault."""
    road_users_hit: int = 0
    """At fault, as are `objects_hit`."""
    objects_hit: int = 0
    offroad: bool = False
    wrong_way: float = 0.0
    """The most m against the traffic within a second."""
    least_time_to_collision: float = 3.0
    speeding: float = 0.0
    """m/s over the limit, averaged over the whole drive."""
    comfortable: bool = True

    steps: int = 0
    interventions: dict[str, int] = field(default_factory=dict)
    """Steps in which the guard stepped in, by cause."""

    @property
    def at_fault(self) -> bool:
        return self.road_users_hit + self.objects_hit > 0

    @property
    def violated(self) -> bool:
        """A drive that broke off cannot be shown to have been safe."""
        return self.at_fault or self.offroad or self.ending == Ending.BROKEN

    @property
    def void(self) -> bool:
        """Whether it scores nothing by either formula."""
        return self.parked or self.failure is not None
