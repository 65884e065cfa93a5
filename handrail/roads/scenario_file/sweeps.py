"""One file, many scenes: a list or a `{from, to, steps}` may stand wherever a single value does."""

import math
from collections.abc import Iterator, Mapping
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.errors import UserError, unknown
from handrail.formats.numbers import parse_number

MOST_SCENES, MOST_VALUES, MOST_IN_ALL = 2000, 10_000, 500_000
"""Scenes in one file, values in one scene, and values in all its scenes together."""
DEEPEST = 8
LISTS = ("route", "script", "waypoints")
"""Keys whose value is a list by nature, and no sweep."""
SPAN = ("from", "to", "steps")


class Sweep(NamedTuple):
    key: str
    """Where it first stands, such as `actors.lead.speed`."""
    values: list[str]


class Case(NamedTuple):
    label: str
    """The swept values, such as `[speed=10,braking=8]`; empty if there are none."""
    data: dict[str, Any]


def cases(data: Mapping[str, Any]) -> Iterator[Case]:
    """The cross product of the sweeps, the last in the file changing fastest.

    A sweep that YAML repeats with `&name` and `*name` is one object, and so takes the same value in every place.
    """
    sweeps: dict[int, Sweep] = {}
    counter = count()
    _find(data, (), sweeps, counter)
    scenes, values = math.prod(len(sweep.values) for sweep in sweeps.values()), next(counter)
    if scenes > MOST_SCENES:
        sizes = " × ".join(f"{len(sweep.values)} of {sweep.key}" for sweep in list(sweeps.values())[:12])
        raise UserError(f"the sweeps make more scenes than the limit of {MOST_SCENES}: {sizes}")
    if scenes * values > MOST_IN_ALL:
        raise UserError(f"{scenes} scenes of {values} values each are past the limit of {MOST_IN_ALL} values in all")
    keys = [sweep.key.split(".", 1)[-1] for sweep in sweeps.values()]
    for chosen in product(*(sweep.values for sweep in sweeps.values())):
        label = ",".join(f"{key}={value[:40]}" for key, value in zip(keys, chosen, strict=True))
        yield Case(label and f"[{label}]", _filled(data, dict(zip(sweeps, chosen, strict=True))))


def _find(node: Any, path: tuple[str, ...], sweeps: dict[int, Sweep], counter: Iterator[int]) -> None:
    # Aliases can make a small file stand for any number of values, so the walk itself is bounded.
    if next(counter) > MOST_VALUES:
        raise UserError(f"more values than the limit of {MOST_VALUES}")
    key = ".".join(part[:40] for part in path)
    if len(path) > DEEPEST:
        raise UserError(f"{key}: nested too deeply")
    if isinstance(node, str) or id(node) in sweeps:
        return
    if isinstance(node, Mapping) and not node.keys() & set(SPAN):
        for name, value in node.items():
            _find(value, (*path, name), sweeps, counter)
    elif isinstance(node, list) and (path[-1] in LISTS or not all(isinstance(value, str) for value in node)):
        for place, value in enumerate(node, 1):
            _find(value, (*path, str(place)), sweeps, counter)
    else:
        try:
            sweeps[id(node)] = Sweep(key, _values(node))
        except (UserError, ValueError) as error:
            raise UserError(f"{key}: {error}" if key else str(error)) from None


def _values(node: list[str] | Mapping[str, Any]) -> list[str]:
    if isinstance(node, list):
        if not node:
            raise UserError("an empty list sweeps nothing. Give it a value, or leave the key out")
        return [value.strip() for value in node]
    if wrong := sorted(node.keys() - set(SPAN)):
        raise unknown("key of a sweep", wrong[0], SPAN)
    if len(node) < len(SPAN) or not all(isinstance(value, str) for value in node.values()):
        raise UserError("a sweep needs one number each for from, to and steps")
    first, last, steps = (parse_number(node[key]) for key in SPAN)
    if not (steps.is_integer() and 2 <= steps <= MOST_SCENES):
        raise UserError(f"steps counts the values, both ends included: from 2 to {MOST_SCENES}, not {steps:g}")
    return [f"{first * (1 - share) + last * share:.10g}" for share in np.linspace(0, 1, int(steps)).tolist()]


def _filled(node: Any, chosen: Mapping[int, str]) -> Any:
    if id(node) in chosen:
        return chosen[id(node)]
    if isinstance(node, Mapping):
        return {key: _filled(value, chosen) for key, value in node.items()}
    return [_filled(value, chosen) for value in node] if isinstance(node, list) else node
