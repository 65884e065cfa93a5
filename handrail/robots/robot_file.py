"""Reading and writing robot files."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from handrail.formats import plugins
from handrail.formats.errors import UserError, unknown
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, as_data, as_yaml, parse
from handrail.formats.yaml_file import read_yaml
from handrail.robots.robot import Robot

FORMAT = 1


def load_robot(source: str | Path) -> Robot:
    """A built-in robot by name, or the robot in a YAML file."""
    builtin, path = plugins.registered("robots"), Path(source)
    if isinstance(source, str) and source.lower() in builtin:
        return plugins.load("robots", source.lower())
    if not path.suffix and not path.exists():
        raise UserError(f"{unknown('robot', str(source), builtin)}, or the path of a robot file")
    data = read_yaml(path, ["format", "kind", *(spec.name for spec in fields(Robot))])
    try:
        return robot_from_data({"name": path.stem, **data})
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def robot_from_data(data: Mapping[str, Any]) -> Robot:
    sections = dict(data)
    require_format(sections.pop("format", FORMAT), FORMAT)
    # A kind of robot becomes known by registering one robot of that kind.
    kinds = {robot.kind: type(robot) for robot in (entry.load() for entry in plugins.registered("robots").values())}
    kind = sections.pop("kind", None)
    if not isinstance(kind, str):
        raise UserError(f"missing kind. Valid: {', '.join(kinds)}. `handrail init` writes a file to start from")
    if kind.strip().lower() not in kinds:
        raise unknown("kind", kind, kinds)
    return parse(kinds[kind.strip().lower()], sections)


def robot_as_data(robot: Robot) -> dict[str, Any]:
    return {"format": FORMAT, "kind": robot.kind, **as_data(robot)}


def robot_file_text(robot: Robot, drivers: Mapping[str, Settings] | None = None) -> str:
    """`drivers` are written with their comments, in place of the robot's own."""
    return (
        "# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.\n"
        f"format: {FORMAT}\nkind: {robot.kind}\n{as_yaml(robot, drivers=drivers or robot.drivers)}"
    )
