"""The robot as a fit has found it."""

import math
from dataclasses import fields
from typing import Any

import numpy as np

from handrail.evaluation.twins.twin import Changes
from handrail.formats.settings import Settings, as_data, parse
from handrail.robots.robot import Robot


def revised(robot: Robot, changes: Changes) -> Robot:
    """Refuses one that no robot file may describe, as loading that file would."""
    data = {
        section: {key: _fitted_in(getattr(robot, section), key, np.array(value, float)) for key, value in keys.items()}
        for section, keys in changes.items()
    }
    return parse(type(robot), data, robot)


def _fitted_in(section: Settings, key: str, numbers: Any) -> list[float]:
    """With four digits, where it changes. A range that only reaches past the key's bounds is cut there."""
    rule = next(spec.metadata for spec in fields(section) if spec.name == key)
    least, most = rule["least"] or -math.inf, rule["most"] or math.inf
    if len(numbers) == 2 and least <= numbers.mean() <= most:
        numbers = numbers.clip(least, most)
    pairs = zip(numbers, getattr(section, key), strict=True)
    return [was if math.isclose(now, was) else float(f"{now:.4g}") for now, was in pairs]


def differences(before: Robot, after: Robot) -> dict[str, tuple[Any, Any]]:
    """By `section.key`, the value before and after."""
    old, new = as_data(before), as_data(after)
    sections = [name for name in old if old[name] != new[name]]
    return {f"{s}.{key}": (was, new[s][key]) for s in sections for key, was in old[s].items() if was != new[s][key]}
