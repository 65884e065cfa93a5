"""Reading and writing robot files."""

import os
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from handrail.formats import plugins
from handrail.formats.errors import UserError, naming, unknown
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, as_data, as_yaml, parse
from handrail.formats.yaml_file import read_yaml
from handrail.robots.robot import Robot

FORMAT = 1
BUILTIN = "builtin:"
"""Before the name of a model that comes with Handrail."""
MODEL_SUFFIXES = (".urdf", ".mjcf", ".xml", ".xacro")
MOST_STEPS_UP = 2


def load_robot(source: str | Path) -> Robot:
    """A built-in robot by name, the robot in a YAML file, or the one that a URDF or MJCF file describes."""
    return load_with_guesses(source)[0]


def load_with_guesses(source: str | Path) -> tuple[Robot, list[str]]:
    """Also says which figures neither the robot file nor its model gave."""
    builtin, path = plugins.registered("robots"), Path(source)
    if isinstance(source, str) and source.lower() in builtin:
        return plugins.load("robots", source.lower()), []
    if not path.suffix and not path.exists():
        raise UserError(f"{unknown('robot', str(source), builtin)}, or the path of a robot file")
    data, guesses = stated(path), list[str]()
    with naming(path):
        if leaves_to_model(data):
            data, guesses = _derived(data)
        return robot_from_data(data), guesses


def _derived(given: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The reader puts the model's name before every fault. It is taken off those that the robot file brought in."""
    reader = model_reader(given["model"])
    try:
        derived: tuple[dict[str, Any], list[str]] = reader.derive(given)
    except UserError as error:
        fault = str(error).removeprefix(f"{given['model']}: ")
        section = re.split("[.:]", fault)[0]
        if fault == str(error) or section not in given.keys() - {"model"}:
            raise
        without = reader.read({key: value for key, value in given.items() if key != section})
        if fault in map(str, without.findings):
            raise
        raise UserError(fault) from None
    return derived


def stated(path: Path) -> dict[str, Any]:
    """What a robot file says itself, with an absolute path to its model. A model says only that it is one."""
    if path.suffix.lower() in MODEL_SUFFIXES:
        return {"name": path.stem, "model": str(path.resolve())}
    data = {"name": path.stem} | read_yaml(path, ["format", "kind", "model", *(spec.name for spec in fields(Robot))])
    with naming(path):
        require_format(data.get("format", FORMAT), FORMAT)
    if isinstance(model := data.get("model"), str) and model and not model.startswith(BUILTIN):
        data["model"] = os.path.normpath(path.resolve().parent / os.path.expanduser(model))  # noqa: PTH111
    return data


def leaves_to_model(data: Mapping[str, Any]) -> bool:
    """Whether a robot file is a short one. A whole one, as `handrail init` writes, loads without its model."""
    has_shape = "spheres" in data or "crouch" in data.get("body", ())
    is_whole = "kind" in data and isinstance(data.get("joints"), list) and has_shape
    return isinstance(data.get("model"), str) and bool(data["model"]) and not is_whole


def model_reader(model: str | Path) -> Any:
    """`handrail.sim.models.reader`, which the robot half may not have."""
    try:
        return plugins.load("readers", "model")
    except ModuleNotFoundError as error:
        raise UserError(
            f"{model}: reading a model needs {error.name}, which is not installed here. Run `handrail init` on it "
            "where you train, and bring the robot file that it writes. That file loads without the model"
        ) from None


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


def seen_from(path: Path, robot: Any) -> Any:
    """The robot for a file at `path`. Its model gets a relative path if the two are near enough to move together."""
    if getattr(robot, "model", BUILTIN).startswith(BUILTIN):
        return robot
    folder = path.resolve().parent
    relative = Path(os.path.relpath(robot.model, folder))
    far = relative.parts.count("..") > min(MOST_STEPS_UP, len(folder.parts) - 2)
    return robot if far else replace(robot, model=str(relative))


def robot_file_text(robot: Robot, drivers: Mapping[str, Settings] | None = None) -> str:
    """`drivers` are written with their comments, in place of the robot's own."""
    return (
        "# A Handrail robot file. SI units. World frame: x east, y north, z up. Body frame: x forward, y left, z up.\n"
        f"format: {FORMAT}\nkind: {robot.kind}\n{as_yaml(robot, drivers=drivers or robot.drivers)}"
    )
