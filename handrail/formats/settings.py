"""Frozen dataclasses as the one definition of a settings file: its keys, types, bounds and comments."""

import copy
import dataclasses
import json
import typing
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, NamedTuple, TypeVar

from handrail.formats.errors import UserError, unknown
from handrail.formats.numbers import parse_number

S = TypeVar("S", bound="Settings")

LARGEST = 1e15
"""Any setting up to this is an exact integer, and its square is finite in float32."""


class Range(NamedTuple):
    """Written `[low, high]`, or as one number for both."""

    low: float
    high: float


def setting(
    default: Any = MISSING,
    doc: str = "",
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    choices: tuple[str, ...] = (),
) -> Any:
    """A dataclass field with a comment for its file, and bounds that hold for each number in it."""
    return field(default=default, metadata=dict(doc=doc, above=above, least=least, most=most, choices=choices))  # noqa: C408


@dataclass(frozen=True)
class Settings:
    """Checks every field's bounds, however the object was made."""

    def __post_init__(self) -> None:
        for spec in fields(self):
            value, rule = getattr(self, spec.name), spec.metadata
            if rule.get("choices") and value not in rule["choices"]:
                raise unknown(spec.name, value, rule["choices"])
            if isinstance(value, Range) and value.low > value.high:
                raise UserError(f"{spec.name} must be [low, high], not {list(value)}")
            for number in value if isinstance(value, tuple) else () if value is None else (value,):
                if rule.get("above") is not None and not number > rule["above"]:
                    raise UserError(f"{spec.name} must be above {rule['above']:g}, not {number:g}")
                if rule.get("least") is not None and not number >= rule["least"]:
                    raise UserError(f"{spec.name} must be at least {rule['least']:g}, not {number:g}")
                if rule.get("most") is not None and not number <= rule["most"]:
                    raise UserError(f"{spec.name} must be at most {rule['most']:g}, not {number:g}")


def parse(cls: type[S], data: Any, base: S | None = None, path: str = "") -> S:
    """Build `cls` from a mapping. A key that is left out keeps its value in `base`, or else its default."""
    where = f"{path}: " if path else ""
    if not isinstance(data, Mapping):
        raise UserError(f"{where}expected `key: value` lines")
    specs, types = {spec.name: spec for spec in fields(cls)}, typing.get_type_hints(cls)
    values = {}
    for key, raw in data.items():
        if key not in specs:
            raise UserError(f"{where}{unknown('key', key, specs)}")
        inherited = getattr(base, key) if base else specs[key].default
        values[key] = _convert(types[key], raw, inherited, f"{path}.{key}" if path else key)
        if specs[key].metadata.get("choices"):
            values[key] = values[key].lower().replace("-", "_")
    required = [name for name, spec in specs.items() if spec.default is MISSING and spec.default_factory is MISSING]
    if base is None and (missing := [name for name in required if name not in values]):
        raise UserError(f"{where}missing {', '.join(missing)}")
    try:
        return dataclasses.replace(base, **values) if base else cls(**values)
    except UserError as error:
        raise UserError(f"{where}{error}") from None


def known_keys(cls: type[Settings], data: Any) -> Any:
    """`data` without the keys that `cls` lacks: later releases may add some within a format."""
    return {spec.name: data[spec.name] for spec in fields(cls) if spec.name in data} if isinstance(data, dict) else data


def unchecked(settings: S, **changes: Any) -> S:
    """A copy that may lie past the bounds of a file. A simulator can make a robot that no guard would agree to fly.

    A mapping changes some keys of a section.
    """
    changed = copy.copy(settings)
    for key, value in changes.items():
        old = getattr(settings, key)
        within = isinstance(old, Settings) and isinstance(value, Mapping)
        object.__setattr__(changed, key, unchecked(old, **value) if within else value)
    return changed


def _convert(kind: Any, raw: Any, inherited: Any, path: str) -> Any:
    if isinstance(kind, type) and issubclass(kind, Settings):
        # A section whose keys are all commented out reads as empty text.
        return parse(kind, {} if raw == "" else raw, None if inherited is MISSING else inherited, path)
    if kind == float | None:
        absent = raw is None or str(raw).strip().lower() in ("", "~", "null", "none")
        return None if absent else _convert(float, raw, MISSING, path)
    if typing.get_origin(kind) is dict:
        if not isinstance(raw, dict) and raw != "":
            raise UserError(f"{path}: expected `key: value` lines")
        return raw or {}
    if kind is Range:
        return Range(*_convert(tuple[float, float], raw if isinstance(raw, list) else [raw, raw], MISSING, path))
    if typing.get_origin(kind) is tuple:
        items = typing.get_args(kind)
        if items == (str, ...) and isinstance(raw, str) and raw.strip() and "," not in raw:
            raw = [raw]
        if isinstance(raw, list) and items[-1] is ...:
            items = items[:1] * len(raw)
        if not isinstance(raw, list) or len(raw) != len(items):
            count = "values" if items[-1] is ... else f"{len(items)} values"
            marks = ", with points as decimal marks" * (items[0] is not str)
            raise UserError(f"{path}: expected a list of {count} in [brackets]{marks}")
        paths = [_entry_path(path, place, value) for place, value in enumerate(raw, 1)]
        return tuple(_convert(item, value, MISSING, at) for item, value, at in zip(items, raw, paths, strict=True))
    if not isinstance(raw, str | int | float):
        raise UserError(f"{path}: expected a single value")
    try:
        return _scalar(kind, str(raw).strip())
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None


def _entry_path(path: str, place: int, entry: Any) -> str:
    """By its name if it has one: in a list that was derived from a model, the user has no places to count."""
    if not isinstance(entry, dict):
        return path
    return f"{path}.{name[:80]}" if isinstance(name := entry.get("name"), str) and name else f"{path}[{place}]"


def _scalar(kind: type, text: str) -> Any:
    if kind is str:
        return text
    if kind is bool:
        words = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
        if text.lower() not in words:
            raise ValueError(f"{text[:40]!r} is not one of {', '.join(words)}")
        return words[text.lower()]
    number = parse_number(text)
    if abs(number) > LARGEST:
        raise ValueError(f"{text[:40]!r} is past the limit of {LARGEST:g}")
    if kind is int and not number.is_integer():
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return kind(number)


def as_data(value: Any) -> Any:
    """Settings as dicts, lists and scalars: what JSON can hold and `parse` reads back."""
    if isinstance(value, Settings):
        return {spec.name: as_data(getattr(value, spec.name)) for spec in fields(value)}
    return [as_data(item) for item in value] if isinstance(value, tuple) else value


def as_yaml(settings: Settings, **instead: Any) -> str:
    """Settings as YAML, each key with its comment. `instead` replaces the values of some keys."""
    return "".join(f"{line}\n" for line in _lines(settings, "", instead))


def _is_section(value: Any) -> bool:
    return isinstance(value, Settings) or (isinstance(value, Mapping) and bool(value)) or _is_table(value)


def _is_table(value: Any) -> bool:
    return isinstance(value, tuple) and bool(value) and isinstance(value[0], Settings)


def _rows(table: tuple[Settings, ...], indent: str) -> Iterator[str]:
    """A legend, and then one line for each entry."""
    yield from (f"{indent}# {spec.name}: {spec.metadata['doc']}" for spec in fields(table[0]))
    for entry in table:
        cells = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in as_data(entry).items())
        yield f"{indent}- {{{', '.join(cells)}}}"


def _lines(section: Settings | Mapping[str, Any], indent: str, instead: Mapping[str, Any]) -> Iterator[str]:
    if isinstance(section, Settings):
        values = {spec.name: getattr(section, spec.name) for spec in fields(section)} | dict(instead)
        docs = {spec.name: spec.metadata.get("doc") for spec in fields(section)}
    else:
        values, docs = dict(section), {}
    for key, value in sorted(values.items(), key=lambda item: _is_section(item[1]) + isinstance(item[1], Mapping)):
        name, doc = key if key.isidentifier() else json.dumps(key, ensure_ascii=False), docs.get(key)
        if _is_section(value):
            body = _rows(value, indent + "  ") if _is_table(value) else _lines(value, indent + "  ", {})
            yield from ("", f"{indent}{name}:" + (f"  # {doc}" if doc else ""), *body)
        else:
            line = f"{indent}{name}: {json.dumps(as_data(value), ensure_ascii=False)}"
            yield f"{line:<38}  # {doc}" if doc else line
