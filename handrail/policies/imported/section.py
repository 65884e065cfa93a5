"""Reading the keys of a config so that every mistake is found in one pass.

A getter that meets a mistake records it and returns a stand-in. Nothing is built while there are mistakes.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from handrail.formats.errors import unknown
from handrail.formats.numbers import parse_number
from handrail.formats.settings import LARGEST
from handrail.formats.yaml_file import as_key
from handrail.policies.imported.recipe import MOST_TERMS, Bounds, Numbers

NOTHING = ("", "null", "~", "none")
LONGEST_LIST = 1000
UNMEASURED = {
    r"(base_|root_)?lin(ear)?_vel(ocity)?(_b)?": "the trunk's linear velocity",
    r".*height.*": "heights above the ground",
    r".*(contact|air_time).*": "the feet's contacts",
}
"""Terms that simulators offer, and that an IMU and encoders do not."""
_INFINITE = re.compile(r"([+-]?)\.?inf", re.IGNORECASE)


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What had to be assumed."""
    width_known: bool = True
    """False once a mistake leaves the observation's size open."""


def is_nothing(value: Any) -> bool:
    return value is None or value == [] or (isinstance(value, str) and value.strip().lower() in NOTHING)


class Section:
    """A mapping whose scalars are text, as `read_yaml` gives them."""

    def __init__(self, data: Any, findings: Findings, path: str = "") -> None:
        self.findings, self.path = findings, path
        self.data: Mapping[str, Any] = data if isinstance(data, Mapping) else {}
        if not isinstance(data, Mapping) and not is_nothing(data):
            self.complain("", "expected `key: value` lines", sizes=True)

    def __contains__(self, key: str) -> bool:
        return not is_nothing(self.data.get(key))

    def complain(self, key: str, problem: object, sizes: bool = False) -> None:
        """`sizes` says that the observation's size depends on this key."""
        where = self._at(key)
        self.findings.problems.append(f"{where}: {problem}" if where else str(problem))
        self.findings.width_known &= not sizes

    def section(self, key: str) -> "Section":
        return Section(self.data.get(key), self.findings, self._at(key))

    def allow(self, keys: Collection[str]) -> None:
        for key in self.data:
            if key not in keys:
                self.complain("", unknown("key", key, keys))

    def entries(self, key: str, most: int = LONGEST_LIST, sizes: bool = True) -> list[Any]:
        """A list that must be there. A single value counts as a list of one."""
        raw = self.data.get(key)
        entries = [] if key not in self else raw if isinstance(raw, list) else [raw]
        if not 0 < len(entries) <= most:
            self.complain(key, f"has {len(entries)} entries, past the limit of {most}" if entries else "missing", sizes)
            return []
        return entries

    def names(self, key: str, most: int = MOST_TERMS) -> tuple[str, ...]:
        entries = self.entries(key, most)
        if not all(isinstance(entry, str) for entry in entries):
            self.complain(key, "expected a list of names in [brackets]", sizes=True)
            return ()
        return tuple(entry.strip() for entry in entries)

    def choice(self, key: str, choices: tuple[str, ...]) -> str:
        raw = self.data.get(key)
        word = as_key(raw) if isinstance(raw, str) else ""
        if word not in choices:
            self.complain(key, unknown("choice", word, choices) if word else f"missing. Valid: {', '.join(choices)}")
            return choices[0]
        return word

    def flag(self, key: str) -> bool:
        return key in self and self.choice(key, ("false", "no", "off", "true", "yes", "on")) in ("true", "yes", "on")

    def numbers(self, key: str, size: int | None = None, default: float | None = None) -> Numbers:
        """`size` numbers, for which one may stand. A `size` of 0 is one that an earlier mistake has left open."""
        if key not in self and default is not None:
            return (default,) * (size or 0)
        values = self._parsed(key, self.entries(key, sizes=size is None), sizes=size is None)
        if size is None:
            return values
        if size and len(values) not in (0, 1, size):
            self.complain(key, f"expected {f'{size} numbers or one' if size > 1 else 'one number'}, not {len(values)}")
        return values if len(values) == size else (values[:1] or (1.0,)) * size

    def number(self, key: str, default: float | None = None) -> float:
        return self.numbers(key, 1, default)[0]

    def indices(self, key: str, limit: int, least: int = 0) -> tuple[int, ...]:
        """Whole numbers below `limit`."""
        values = self.numbers(key)
        if wrong := [value for value in values if not (value.is_integer() and least <= value < limit)]:
            self.complain(key, f"{wrong[0]:g} is not a whole number from {least} to {limit - 1}", sizes=True)
            return ()
        return tuple(map(int, values))

    def count(self, key: str, most: int, least: int = 0) -> int:
        """One whole number; `least` if it is left out."""
        values = self.indices(key, most + 1, least) if key in self else ()
        if len(values) > 1:
            self.complain(key, f"expected one number, not {len(values)}", sizes=True)
        return values[0] if values else least

    def bounds(self, key: str, size: int) -> Bounds:
        """Written as nothing, as x for [-x, x], as [low, high], or as `size` such pairs."""
        if key not in self:
            return ()
        entries, pairs = self.entries(key, sizes=False), []
        for entry in entries if all(isinstance(entry, list) for entry in entries) else [entries]:
            ends = self._parsed(key, entry[:3], infinite=True) or (LARGEST,)
            ends = (-ends[0], ends[0]) if len(ends) == 1 else ends
            if len(ends) != 2 or ends[0] > ends[1]:
                self.complain(key, "expected a number above 0, [low, high], or a list of such pairs")
                return ()
            pairs.append((ends[0], ends[1]))
        if size and len(pairs) not in (1, size):
            self.complain(key, f"expected {size} pairs or one, not {len(pairs)}")
        if set(pairs) <= {(-LARGEST, LARGEST)}:
            return ()
        return tuple(pairs if len(pairs) == size else pairs[:1] * size)

    def term(self, key: str, name: str, known: Collection[str]) -> bool:
        """Whether `name` is among the observation terms `known`."""
        if name not in known:
            needs = next((what for pattern, what in UNMEASURED.items() if re.fullmatch(pattern, name)), None)
            advice = "Train again without it, or with it for the critic only, or with an estimator inside the network"
            unmeasured = f"the term {name[:80]!r} needs {needs}, which the robot cannot measure. {advice}"
            self.complain(key, unmeasured if needs else unknown("term", name, known), sizes=True)
        return name in known

    def _at(self, key: str) -> str:
        return ".".join(part for part in (self.path, key[:80]) if part)

    def _parsed(self, key: str, entries: list[Any], infinite: bool = False, sizes: bool = False) -> Numbers:
        try:
            return tuple(_number(entry, infinite) for entry in entries)
        except ValueError as error:
            self.complain(key, error, sizes)
            return ()


def _number(raw: Any, infinite: bool) -> float:
    if not isinstance(raw, str):
        raise ValueError("expected a number, or a list of numbers in [brackets]")
    if infinite and (found := _INFINITE.fullmatch(raw.strip())):
        return -LARGEST if found[1] == "-" else LARGEST
    number = parse_number(raw)
    if abs(number) > LARGEST and not infinite:
        raise ValueError(f"{raw[:40]!r} is past the limit of {LARGEST:g}")
    return max(-LARGEST, min(number, LARGEST))
