"""Events and outputs as JSON that keeps every bit of every array, and back.

The fields of the tuples in `events.py` are the format. A reader passes over fields that it does not know, and gives
those that are absent their defaults.
"""

import math
import re
import typing
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any

import numpy as np

from handrail.formats.settings import as_data, parse
from handrail.formats.signals import Signal
from handrail.real.events import Event, Output, Setup
from handrail.robots.robot_file import robot_as_data, robot_from_data

EVENT_TYPES = {kind.__name__: kind for kind in typing.get_args(Event)}
NUMBERS = re.compile(r"[<>|][biuf]\d{1,2}")
"""The dtypes that a log may hold. None of them can refer to Python objects."""

Convert = Callable[[Any], Any]


def record_as_data(index: int, event: Event, output: Output) -> dict[str, Any]:
    kind: Any = type(event)
    return {
        "index": index,
        "type": kind.__name__,
        "event": _codec(kind)[0](event),
        "output": _codec(Output)[0](output),
    }


def record_from_data(data: Any) -> tuple[Event, Output]:
    """Raises one of `MALFORMED` if `data` is no record that this release knows."""
    return _codec(EVENT_TYPES[data["type"]])[1](data["event"]), _codec(Output)[1](data["output"])


MALFORMED = (KeyError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)


def setup_as_data(setup: Setup) -> dict[str, Any]:
    return {**setup._asdict(), "robot": robot_as_data(setup.robot), "goals": as_data(tuple(setup.goals))}


def setup_from_data(data: Any) -> Setup:
    hints = typing.get_type_hints(Setup)
    plain = {name: _codec(hints[name])[1](data[name]) for name in (hints.keys() & data.keys()) - {"robot", "goals"}}
    return Setup(robot_from_data(data["robot"]), tuple(parse(Signal, goal) for goal in data["goals"]), **plain)


@cache
def _codec(kind: Any) -> tuple[Convert, Convert]:
    """The functions that turn a value of the type `kind` into JSON's types, and back."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:  # What `Array` stands for.
        return _array_as_data, _array_from_data
    if kind is float:
        return (lambda number: float(number) if math.isfinite(number) else str(float(number))), float
    if kind in (int, bool, str):
        return kind, lambda value: _exactly(kind, value)
    if origin in (UnionType, typing.Union):
        (present,) = set(parts) - {NoneType}
        return _both(present, lambda convert: lambda value: None if value is None else convert(value))
    if origin is dict:
        return _both(parts[1], lambda convert: lambda items: {str(key): convert(items[key]) for key in items.keys()})  # noqa: SIM118
    if origin is tuple:
        return _tuple_codec(parts)
    if issubclass(kind, Enum):
        return (lambda member: kind(member).name), kind.__getitem__
    fields = {name: _codec(hint) for name, hint in typing.get_type_hints(kind).items()}
    silent = {name for name, default in kind._field_defaults.items() if default is None}
    return (
        lambda value: {
            name: encode(item)
            for (name, (encode, _)), item in zip(fields.items(), value, strict=True)
            if item is not None or name not in silent
        },
        lambda data: kind(**{name: fields[name][1](item) for name, item in data.items() if name in fields}),
    )


def _both(kind: Any, wrap: Callable[[Convert], Convert]) -> tuple[Convert, Convert]:
    encode, decode = _codec(kind)
    return wrap(encode), wrap(decode)


def _tuple_codec(parts: tuple[Any, ...]) -> tuple[Convert, Convert]:
    def convert(items: Any, way: int) -> tuple[Any, ...]:
        kinds = parts[:1] * len(items) if parts[-1] is ... else parts
        return tuple(_codec(kind)[way](item) for kind, item in zip(kinds, items, strict=True))

    return (lambda items: convert(items, 0)), (lambda items: convert(items, 1))


def _exactly(kind: type, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError(f"expected {kind.__name__}")
    return value


def _array_as_data(values: Any) -> list[Any]:
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise TypeError("not an array of numbers")
    return [array.dtype.str, array.shape, array.tobytes().hex()]


def _array_from_data(data: Any) -> Any:
    dtype, shape, digits = data
    if not NUMBERS.fullmatch(dtype):
        raise TypeError("not an array of numbers")
    return np.frombuffer(bytearray.fromhex(digits), dtype).reshape(shape)
