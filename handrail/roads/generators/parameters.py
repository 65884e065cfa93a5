"""Settings that are drawn at random unless somebody fixes them."""

from collections.abc import Sequence
from dataclasses import MISSING, field, fields
from typing import Any, TypeVar

import numpy as np

from handrail.formats.settings import S, setting

T = TypeVar("T")


def drawn(doc: str, usual: Sequence[Any], default: Any = MISSING, **rules: Any) -> Any:
    """A `setting` with the distribution that generators draw it from.

    Floats in `usual` are evenly spaced quantiles: (0.0, 0.9, 1.0) puts half of all draws above 0.9. Anything else is
    a list of equally likely values.
    """
    if isinstance(usual[0], str):
        rules.setdefault("choices", tuple(dict.fromkeys(usual)))
    return field(default=default, metadata={**setting(default, doc, **rules).metadata, "usual": usual})


def draw(cls: type[S], rng: np.random.Generator, **instead: Sequence[Any]) -> S:
    """Draw every field, from its own distribution or from the one given `instead`."""
    return cls(**{spec.name: pick(rng, instead.get(spec.name, spec.metadata["usual"])) for spec in fields(cls)})


def pick(rng: np.random.Generator, usual: Sequence[T]) -> T:
    """One draw from a distribution written as for `drawn`."""
    values: Sequence[Any] = usual
    if len(values) == 1 or not isinstance(values[0], float):
        return values[int(rng.random() * len(values))]
    place = rng.random() * (len(values) - 1)
    low, high = values[int(place) : int(place) + 2]
    return low + (high - low) * (place % 1)
