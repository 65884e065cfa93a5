"""The column map: where in a CSV file or a bag each signal and each part of the command is, and in which units."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, naming, unknown
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, parse, setting
from handrail.formats.signals import QUATERNION, Signal, split
from handrail.formats.yaml_file import read_yaml
from handrail.real.recordings import conventions
from handrail.real.recordings.contents import recordable
from handrail.real.recordings.conventions import FRAMES, ORDERS, SECONDS, UNITS
from handrail.real.recordings.fields import parse_path
from handrail.robots.robot import Robot

FORMAT = 1
RESTING = ("joint_stiffness", "joint_damping", "gripper_rate")
"""The parts of a command that are at rest unless the map says otherwise."""


@dataclass(frozen=True, kw_only=True)
class Time(Settings):
    column: str = setting("")
    unit: str = setting("s", choices=tuple(SECONDS))


@dataclass(frozen=True, kw_only=True)
class Source(Settings):
    """A file's number times `scale`, plus `offset`, is in `unit`."""

    columns: tuple[str, ...] = setting(())
    topic: str = setting("")
    field: tuple[str, ...] = setting(())
    joints: tuple[str, ...] = setting(())
    unit: str = setting("")
    scale: tuple[float, ...] = setting((1.0,))
    offset: tuple[float, ...] = setting((0.0,))
    frame: str = setting("")
    order: str = setting("xyzw", choices=tuple(ORDERS))
    constant: tuple[float, ...] = setting(())
    latched: bool = setting(False)
    differentiate: bool = setting(False)


@dataclass(frozen=True, kw_only=True)
class _File(Settings):
    time: Time = setting(Time())
    stamps: str = setting("auto", choices=("auto", "arrival", "header"))
    signals: dict[str, Any] = field(default_factory=dict)
    commands: dict[str, Any] = field(default_factory=dict)


class Entry(NamedTuple):
    """One signal, or one part of the command."""

    signal: Signal
    source: Source
    is_command: bool

    @property
    def key(self) -> str:
        return f"{'commands' if self.is_command else 'signals'}.{self.signal.name}"

    @property
    def is_vector(self) -> bool:
        return self.signal.size == 3 and self.signal.frame in FRAMES

    @property
    def must_turn(self) -> bool:
        """Whether the file has it in the body frame and the robot in the world frame, or the other way round."""
        return bool(self.source.frame) and FRAMES[self.source.frame] != self.signal.frame

    @property
    def factor(self) -> float:
        unit, given = self.signal.unit, self.source.unit.replace("²", "^2").replace("°", "deg")
        if unit == QUATERNION and ORDERS[self.source.order] < 4:
            unit = "rad"
        if self.source.differentiate:
            unit = {"rad/s": "rad", "m/s^2": "m/s"}.get(unit, unit.removesuffix("/s"))
        factors = UNITS.get(unit, {unit: 1.0})
        for name, factor in factors.items():
            if not given or _squeezed(name) == _squeezed(given):
                return factor
        raise unknown("unit", given, factors)

    def require_width(self, width: int, what: str) -> None:
        """Refuses unless `width` numbers in the file make this signal."""
        needed = ORDERS[self.source.order] if self.signal.unit == QUATERNION else self.signal.size
        if width != needed and not (width == 2 and self.is_vector and self.signal.frame == "world"):
            raise UserError(f"{what} gives {width} numbers, and it takes {needed}")
        for key in ("scale", "offset"):
            if (count := len(getattr(self.source, key))) not in (1, width):
                raise UserError(f"{key} has {count} numbers. Give one, or {width}")

    def converted(self, raw: Array) -> Array:
        """(rows, size) float32 in SI units and ROS axes, but not yet turned between body and world."""
        source = self.source
        with np.errstate(all="ignore"):
            values = (raw * source.scale + source.offset) * self.factor
            if self.signal.unit == QUATERNION:
                values = conventions.quaternions_in_ros_axes(values, source.order, source.frame)
            elif self.is_vector:
                values = conventions.vectors_in_ros_axes(values, source.frame)
            return values.astype(np.float32)


class ColumnMap(NamedTuple):
    path: Path
    robot: Robot
    time: Time
    stamps: str
    entries: list[Entry]
    """What is read from the file."""
    constants: dict[str, Array]
    """The other parts of the command, each (size,)."""
    notes: list[str]


def read_column_map(path: Path, robot: Robot) -> ColumnMap:
    data = read_yaml(path, ["format", *(spec.name for spec in fields(_File))])
    with naming(path):
        require_format(data.pop("format", FORMAT), FORMAT)
        if isinstance(data.get("time"), str) and data["time"]:
            data["time"] = {"column": data["time"]}
        file = parse(_File, data)
        signals = _entries(file.signals, recordable(robot), robot, is_command=False)
        commands = _entries(file.commands, robot.commands, robot, is_command=True)
        if not signals:
            raise UserError(f"signals: name at least one of {', '.join(s.name for s in recordable(robot))}")
        for entry in signals:
            if entry.must_turn and "orientation" not in file.signals:
                raise UserError(
                    f"{entry.key}: turning it into the {entry.signal.frame} frame needs signals.orientation"
                )
        left = [part.name for part in robot.commands if part.name not in file.commands]
        if missing := [name for name in left if name not in RESTING]:
            raise UserError(f"commands: missing {', '.join(missing)}. Say where the file has it, or give a `constant`")
    rest = split(np.array(robot.command_range.rest, np.float32), robot.commands)
    constants = {name: rest[name] for name in left}
    notes = [f"The map does not give {name}, so it is taken as {_numbers(rest[name])}." for name in left]
    for entry in commands:
        if entry.source.constant:
            constants[entry.signal.name] = entry.converted(np.resize(entry.source.constant, (1, entry.signal.size)))[0]
    entries = [entry for entry in (*signals, *commands) if not entry.source.constant]
    return ColumnMap(path, robot, file.time, file.stamps, entries, constants, notes)


def _entries(section: dict[str, Any], known: tuple[Signal, ...], robot: Robot, is_command: bool) -> list[Entry]:
    names, title = [signal.name for signal in known], "commands" if is_command else "signals"
    for name in section:
        if name not in names:
            control = f", for a robot with `control: {robot.control}`" * is_command
            raise UserError(f"{title}: {unknown('name', name, names)}{control}")
    entries = []
    for signal in known:
        if signal.name in section:
            key = f"{title}.{signal.name}"
            entries.append(Entry(signal, parse(Source, _in_full(section[signal.name]), path=key), is_command))
            with naming(key):
                _check(entries[-1])
    return entries


def _in_full(raw: Any) -> Any:
    """Columns may stand alone, and so may one number in place of a list."""
    if not isinstance(raw, dict):
        return {"columns": raw} if raw else {}
    lists = {key: [raw[key]] for key in ("scale", "offset", "constant") if isinstance(raw.get(key), str)}
    return raw | lists | ({"frame": raw["frame"].lower()} if isinstance(raw.get("frame"), str) else {})


def _check(entry: Entry) -> None:
    signal, source = entry.signal, entry.source
    if bool(source.topic) != bool(source.field):
        raise UserError("`topic` and `field` go together")
    if bool(source.constant) == bool(source.columns or source.topic):
        raise UserError(
            "give `columns` for CSV, or `topic` and `field` for a bag" + ", or else a `constant`" * entry.is_command
        )
    for key in ("constant", "latched", "differentiate"):
        if getattr(source, key) and not entry.is_command:
            raise UserError(f"`{key}` is for commands only")
    if source.order != "xyzw" and signal.unit != QUATERNION:
        raise UserError("`order` is for an orientation only")
    if source.joints and len(source.joints) != signal.size:
        raise UserError(f"`joints` names {len(source.joints)}, and it takes {signal.size}")
    if source.frame:
        if not entry.is_vector and signal.unit != QUATERNION:
            raise UserError("`frame` is for a vector or an orientation. `scale: -1` flips a sign")
        turns = entry.is_vector and not entry.is_command and signal.unit != "m"
        if source.frame not in (valid := [name for name, kind in FRAMES.items() if turns or kind == signal.frame]):
            raise unknown("frame", source.frame, valid)
    for text in source.field:
        parse_path(text)
    if source.columns:
        entry.require_width(len(source.columns), "`columns`")
    if source.constant:
        entry.require_width(signal.size if len(source.constant) == 1 else len(source.constant), "`constant`")
    if not entry.factor * np.prod(np.sign(source.scale)):
        raise UserError("a `scale` of zero leaves nothing")


def _squeezed(unit: str) -> str:
    return "".join(letter for letter in unit.lower() if letter not in " ^*.")


def _numbers(values: Array) -> str:
    return ", ".join(f"{value:g}" for value in (values if np.ptp(values) else values[:1]))
