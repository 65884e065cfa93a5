"""The margins file: what `handrail stress` found, for preflight to read. docs/stress.md describes it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, read_text, require_format
from handrail.formats.numbers import parse_number
from handrail.formats.settings import Settings, as_data, known_keys, parse, setting

FORMAT = 1
DELAY, NOISE = "delay", "noise"
"""The margins that preflight can measure on the live robot."""
HIGH, LOW, EITHER = "high", "low", "either"


@dataclass(frozen=True, kw_only=True)
class Margin(Settings):
    name: str
    unit: str
    key: str = ""
    """The robot file's key that says how much of it to expect, as `section.key`, if it has one."""
    harsher: str = setting(HIGH, choices=(HIGH, LOW, EITHER))
    """Which levels are harsher. `either` is for a factor, which is then counted as itself or its inverse."""
    passes: float | None = setting(None, least=0)
    """The harshest level that passed with all milder ones."""
    fails: float | None = setting(None, least=0)
    """The mildest that did not."""
    harms: float | None = setting(None, least=0)
    """The mildest at which safety limits were broken, behind the guard."""

    def past(self, level: float, other: float) -> bool:
        """Whether `level` is harsher than `other`, by more than rounding."""
        return (other - level if self.harsher == LOW else level - other) > 1e-6 * abs(other)


@dataclass(frozen=True, kw_only=True)
class Margins(Settings):
    policy_sha256: str
    task: str
    episodes: int = setting(least=1)
    seed: int = 0
    margins: tuple[Margin, ...]
    noise: dict[str, Any] = field(default_factory=dict)
    """For each signal, the root mean square of its error's length at a `noise` of 1. An orientation's is in rad."""
    stressed_on: dict[str, Any] = field(default_factory=dict)
    """The robot file."""

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            object.__setattr__(self, "noise", {name: parse_number(str(size)) for name, size in self.noise.items()})
        except ValueError as error:
            raise UserError(f"noise: {error}") from None

    def named(self, name: str) -> Margin | None:
        return next((margin for margin in self.margins if margin.name == name), None)

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps({"format": FORMAT, **as_data(self)}, allow_nan=False, indent=indent)

    @classmethod
    def from_json(cls, text: str) -> "Margins":
        try:
            data = json.loads(text, parse_constant=str)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict) or "format" not in data:
            raise UserError("not a margins file, or cut off. Remove it, and run `handrail stress` again")
        require_format(data["format"], FORMAT)
        if isinstance(entries := data.get("margins"), list):
            data["margins"] = [known_keys(Margin, entry) for entry in entries]
        return parse(cls, known_keys(cls, data))


def beside(policy: Path) -> Path:
    """Where a policy file's margins are kept, unless the user names another place."""
    return policy.with_name(f"{policy.stem}.margins.json")


def read_margins(path: Path) -> Margins:
    text = read_text(path, MEGABYTE)
    with naming(path):
        return Margins.from_json(text)


def expected(robot: Mapping[str, Any], key: str, harsher: str) -> float | None:
    """The harshest level that a robot file's data allows under `key`, if it has that key."""
    section, _, name = key.partition(".")
    values = robot.get(section)
    value = values.get(name) if isinstance(values, dict) else None
    ends: list[Any] = value if isinstance(value, list) else [value]
    if not ends or not all(isinstance(end, int | float) for end in ends):
        return None
    low, high = float(min(ends)), float(max(ends))
    return low if harsher == LOW else max(high, 1 / low) if harsher == EITHER and low > 0 else high


def spell(level: float, unit: str) -> str:
    """A level for people. Units that are whole phrases are left to the sentence round it."""
    if unit == "s":
        return f"{1000 * level:.3g} ms" if level < 1 else f"{level:.3g} s"
    number = f"{float(f'{level:.3g}'):g}"
    return f"{number}×" if unit.startswith("times") else number if " " in unit else f"{number} {unit}"
