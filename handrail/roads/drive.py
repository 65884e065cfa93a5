"""What happened in one drive, in any simulator. Every driving score is computed from this alone."""

from dataclasses import dataclass, field

from handrail.formats.arrays import Array
from handrail.roads.scene import Kind, Scene

BLOCKED_SPEED, BLOCKED_TIME, LARGEST_DEVIATION = 0.1, 180.0, 30.0
"""As in CARLA's leaderboard, a drive ends after this long (s) under this speed (m/s), or this far (m) off its route."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Drive:
    """Row k of each array is the truth k periods after the start."""

    scene: Scene
    period: float
    size: tuple[float, float]
    """The ego's length and width."""
    ego: Array
    """(rows, 4) x and y of the centre, heading, forward speed."""
    actors: Array
    """(rows, actors, 5) whether it exists, then x, y, heading and speed."""
    actor_sizes: Array
    """(actors, 2) length and width."""
    actor_kinds: tuple[Kind, ...]
    rules: Array | None = None
    """(rows, the route's stop lines) each one's `Rule`, where the simulator runs lights of its own."""
    rungs: Array | None = None
    """(rows,) the guard's `Rung`, if it was on."""
    causes: tuple[str, ...] = ()
    """The guard's cause for each row, if it was on."""
    layout_contacts: tuple[int, ...] = ()
    """The rows at which the simulator reported a contact with scenery that is not among `actors`."""
    failure: str | None = None
    """Why the drive broke off, if the policy or the simulator failed."""
    figures: dict[str, float] = field(default_factory=dict)
    """The cost and a spec's scores, from a simulator that knows the task's truth."""
