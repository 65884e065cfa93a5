"""Named signals in a stock message, so that nobody has to build message types.

A `Float64MultiArray` holds the signals one after another; each entry of `layout.dim` gives one's name and length.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signal, Signals, join


def pack(array_type: Any, dimension_type: Any, signals: Mapping[str, Any]) -> Any:
    # `tolist` matters: rclpy silently corrupts numbers that are not Python floats.
    parts = {name: np.asarray(value, np.float64).ravel().tolist() for name, value in signals.items()}
    message = array_type()
    message.layout.dim = [_dimension(dimension_type, name, len(part)) for name, part in parts.items()]
    message.data.fromlist([number for part in parts.values() for number in part])
    return message


@lru_cache(maxsize=256)
def _dimension(dimension_type: Any, name: str, size: int) -> Any:
    return dimension_type(label=name, size=size, stride=1)


def unpack(message: Any) -> Signals:
    """Each signal as (1, size). A message whose layout does not match its data holds nothing."""
    data, start, signals = np.array([message.data]), 0, {}
    for part in message.layout.dim:
        signals[part.label] = data[:, start : start + part.size]
        start += part.size
    return signals if start == data.size else {}


def whole_number(signals: Signals, name: str) -> int | None:
    value = signals.get(name, np.empty(0))
    return int(value.item()) if value.size == 1 and abs(value.item()) < 2**53 else None


def command_in(signals: Signals, parts: Sequence[Signal]) -> Array:
    """The parts side by side; empty if one is missing or has the wrong size."""
    whole = all(np.size(signals.get(part.name, ())) == part.size for part in parts)
    return join(signals, parts) if whole else np.empty(0)
