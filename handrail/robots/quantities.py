"""Quantities that follow from a robot's signals, for rules to name. For numpy and torch alike."""

from collections.abc import Callable
from typing import NamedTuple

from handrail.formats.arrays import Array, namespace, norm


class Quantity(NamedTuple):
    needs: tuple[str, ...]
    """Signals, goals or other quantities."""
    compute: Callable[..., Array]
    """From those, in that order, to (batch, size)."""
    size: int = 1


def tilt(orientation: Array) -> Array:
    """rad between the body's z axis and the vertical. Unlike an arc cosine, this form is exact near zero."""
    return 2 * namespace(orientation).arctan2(norm(orientation[:, :2]), norm(orientation[:, 2:]))


COMMON = {
    "tilt": Quantity(("orientation",), tilt),
    "height": Quantity(("position",), lambda position: position[:, 2:]),
    "speed": Quantity(("linear_velocity",), norm),
    "goal_distance": Quantity(("goal_position", "position"), lambda goal, position: norm(goal - position)),
}
"""A robot has each of these whose needs it meets, unless it has a signal of that name."""
