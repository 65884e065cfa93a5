"""All that surrounds a foreign network: what it is shown, and what its numbers mean. Every config is read into this.

The fields are the keys of Handrail's own config, so `Recipe.as_config` can be imported again.
"""

from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

FORMAT = 1
LONGEST_HISTORY, MOST_TERMS = 200, 64

Numbers: TypeAlias = tuple[float, ...]
Bounds: TypeAlias = tuple[tuple[float, float], ...]
"""(low, high) for each number, or empty for none."""

VECTORS = ("angular_velocity", "gravity", "goal_velocity")
OF_JOINTS = ("joint_offsets", "joint_positions", "joint_velocities", "last_action")
CLOCK = "gait_phase"
TERMS = (*VECTORS, *OF_JOINTS, CLOCK)
LAYOUTS, FILLS = ("by_time", "by_term"), ("zeros", "first")


@dataclass(frozen=True, kw_only=True)
class Term:
    """One part of the observation: clipped, scaled, and clipped again."""

    term: str
    scale: Numbers
    clip: Bounds = ()
    clip_scaled: Bounds = ()
    ages: tuple[int, ...] = (0,)
    """The steps that the network sees, in its order. 0 is the present one."""
    joints: tuple[str, ...] = ()
    """For a term of `OF_JOINTS`."""
    cycles: Numbers = ()
    """s; the clock gives a sine and a cosine for each."""
    start: float = 0.0
    """s on the clock at the first step."""
    still: float = 0.0
    """The clock gives zeros while `goal_velocity` is shorter than this."""


def term_size(term: str, joints: tuple[str, ...], cycles: Numbers = ()) -> int:
    return 2 * len(cycles) if term == CLOCK else len(joints) if term in OF_JOINTS else 3


@dataclass(frozen=True, kw_only=True)
class History:
    layout: str = "by_time"
    fill: str = "zeros"
    """What stands for the steps before a reset."""


@dataclass(frozen=True, kw_only=True)
class Action:
    """target = target_clip(offset + scale × clip(output)). The term `last_action` is clip(output)."""

    scale: Numbers
    offset: Numbers
    clip: Bounds = ()
    target_clip: Bounds = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    period: float
    joints: tuple[str, ...]
    """In the order of the network's outputs, which every number of a joint here follows."""
    default_pose: Numbers
    stiffness: Numbers
    damping: Numbers
    observations: tuple[Term, ...]
    history: History
    action: Action

    @property
    def width(self) -> int:
        """How many numbers the network is given."""
        return sum(len(term.scale) * len(term.ages) for term in self.observations)

    @property
    def oldest(self) -> int:
        return max(age for term in self.observations for age in term.ages)

    def breakdown(self) -> str:
        parts = ((term.term, len(term.scale), len(term.ages)) for term in self.observations)
        return ", ".join(f"{name} {size}" + f" × {steps} steps" * (steps > 1) for name, size, steps in parts)

    def as_config(self) -> dict[str, Any]:
        def given(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: value for key, value in pairs if value}

        return {"format": FORMAT, **asdict(self, dict_factory=given)}
