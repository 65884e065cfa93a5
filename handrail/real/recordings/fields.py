"""Picking numbers from a message by a path such as `pose.pose.position` or `motor_state[0:12].q`."""

import dataclasses
import re
from contextlib import suppress
from typing import Any

import numpy as np

from handrail.formats.errors import UserError, unknown

Step = str | int | slice
_STEP = re.compile(r"\.([A-Za-z]\w*)|\.(\d{1,9})|\[(\d{1,9})\]|\[(\d{0,9}):(\d{0,9})\]")


def parse_path(text: str) -> list[Step]:
    rest, steps = "." + text.replace(" ", ""), list[Step]()
    while found := _STEP.match(rest):
        name, dotted, bracketed, low, high = found.groups()
        index = dotted or bracketed
        steps.append(name or (int(index) if index else slice(int(low or 0), int(high) if high else None)))
        rest = rest[found.end() :]
    if rest:
        raise UserError(f"field {text[:80]!r} is no path like pose.position, data[0:3], data.3 or points[0].positions")
    return steps


def pick(value: Any, steps: list[Step]) -> list[float]:
    """A vector gives x y z, and a quaternion x y z w. An array that is too short gives nothing."""
    for place, step in enumerate(steps):
        if isinstance(step, str):
            if step not in getattr(value, "__dataclass_fields__", ()):
                raise _no_field(value, step)
            value = getattr(value, step)
        elif not isinstance(value, list | np.ndarray):
            raise UserError(f"{steps[place - 1]} is no array")
        elif isinstance(step, slice) and isinstance(value, list):
            return [number for item in value[step] for number in pick(item, steps[place + 1 :])]
        elif isinstance(step, int) and step >= len(value):
            return []
        else:
            value = value[step]
    return _numbers(value)


def names_in(message: Any) -> tuple[str, ...] | None:
    """The names of the joints, if messages of this type have them."""
    for field in ("name", "joint_names"):
        if isinstance(names := getattr(message, field, None), list):
            return tuple(names) if not names or isinstance(names[0], str) else None
    return None


def stamp_in(message: Any) -> float:
    """s, or zero if it has none."""
    stamp = getattr(getattr(message, "header", message), "stamp", None)
    return getattr(stamp, "sec", 0) + 1e-9 * getattr(stamp, "nanosec", 0)


def _numbers(value: Any) -> list[float]:
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(getattr(value, "z", None), float):
        with suppress(AttributeError):
            return [value.x, value.y, value.z, value.w] if hasattr(value, "w") else [value.x, value.y, value.z]
    if isinstance(value, float | int | np.number):
        return [float(value)]
    if dataclasses.is_dataclass(value):
        raise UserError(f"it ends at a message, not at numbers. Add one of {', '.join(_fields(value))}")
    raise UserError("it ends at text or at a list of messages, not at numbers")


def _no_field(value: Any, name: str) -> UserError:
    if dataclasses.is_dataclass(value):
        return unknown("field", name, _fields(value))
    return UserError(f"what comes before {name!r} has no fields. Of a list, take [0] or a range such as [0:12]")


def _fields(message: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(message) if field.name.islower() and field.name[0] != "_"]
