"""`handrail inspect`"""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result, print_table
from handrail.cli.inspect_model import inspect_model, is_model
from handrail.cli.inspect_roads import inspect_roads, inspect_track
from handrail.cli.inspect_spec import inspect_spec
from handrail.data_sets.info import is_data_set
from handrail.formats import plugins
from handrail.formats.errors import naming
from handrail.formats.metadata import FORMAT
from handrail.formats.settings import as_data
from handrail.formats.spec import reader as spec_reader
from handrail.formats.text import printable
from handrail.real.drivers.choice import settings_of
from handrail.roads.loading import looks_like_roads
from handrail.robots.robot_file import leaves_to_model, load_robot, robot_as_data, robot_file_text, stated


@dataclass(frozen=True)
class Options(CommonOptions):
    """Say what a policy file, a robot file, a model, a scenario, a map, a spec or a log holds, and its faults."""

    path: tyro.conf.Positional[str]
    """A policy file, zoo:TASK, a robot file (.yaml), a built-in robot, a model (URDF or MJCF), a log (.mcap), a
    scenario (CommonRoad .xml, or .yaml), a map (OpenDRIVE .xodr), a CARLA route file (.xml), a folder of scenarios, a
    race track (.csv), a spec (.rules), or the folder of a training run or a LeRobot data set."""
    maps: Path | None = None
    """The folder with the maps that a route file or a scenario names."""


def run(options: Options) -> Result:
    if options.path.lower() in plugins.registered("robots"):
        return _inspect_robot(options.path)
    path = Path(options.path)
    suffix = path.suffix.lower()
    if is_data_set(path):
        from handrail.cli.inspect_data import inspect_data

        return inspect_data(path)
    if os.path.isfile(path / "policy.onnx"):  # noqa: PTH113
        return _inspect_policy(str(path / "policy.onnx"))
    if suffix == spec_reader.SUFFIX:
        return inspect_spec(path)
    if is_model(path):
        return inspect_model(path)
    if looks_like_roads(path):
        return inspect_roads(path, options.maps)
    if suffix in (".yaml", ".yml"):
        short = os.path.isfile(options.path) and leaves_to_model(stated(path))  # noqa: PTH113
        return inspect_model(path) if short else _inspect_robot(options.path)
    if suffix == ".csv":
        return inspect_track(path)
    return _inspect_log(path) if _is_log(path) else _inspect_policy(options.path)


def _inspect_robot(source: str) -> Result:
    robot = load_robot(source)
    with naming(source):
        drivers = {name: settings_of(name, robot) for name in robot.drivers}
    print(robot_file_text(robot, drivers))
    sections = {name: as_data(settings) for name, settings in drivers.items()}
    return Result({"type": "robot", **robot_as_data(robot), "drivers": sections})


def _inspect_policy(source: str) -> Result:
    from handrail.real.policy_file import PolicyFile

    metadata = PolicyFile(source).metadata
    print(f"A policy for the task {metadata.task!r} and the robot {metadata.robot!r}, at {1 / metadata.period_s:g} Hz.")
    print("It gives the outputs that it gave when it was exported.")
    ports = [("in", signal) for signal in metadata.inputs] + [("out", signal) for signal in metadata.outputs]
    print_table(
        ("", "Name", "Shape", "Unit", "Frame"), ((way, s.name, list(s.shape), s.unit, s.frame) for way, s in ports)
    )
    if "command" in metadata.training:
        print(f"Made by: {metadata.training['command']}")
    return Result({"type": "policy", "format": FORMAT, **{k: v for k, v in as_data(metadata).items() if k != "probes"}})


def _is_log(path: Path) -> bool:
    from mcap.writer import MCAP0_MAGIC

    with suppress(OSError):
        if path.suffix.lower() != ".mcap" and path.is_file():
            with path.open("rb") as file:
                return file.read(len(MCAP0_MAGIC)) == MCAP0_MAGIC
    return path.suffix.lower() == ".mcap"


def _inspect_log(path: Path) -> Result:
    from handrail.real.logs.reader import Log
    from handrail.real.logs.story import Story
    from handrail.real.logs.summary import describe, introduction

    log = Log(path)
    story, events = Story(log.setup), Counter[str]()
    for record in log.records():
        story.take(record)
        events[type(record.event).__name__] += 1
    summary = describe(log, story)
    print(printable(introduction(summary)))
    print_table(("Event", "Records"), ((name, f"{count:,}") for name, count in events.most_common()))
    for line in (summary["headline"], summary["ending"], *(summary["problems"] or ["The file is whole."])):
        print(printable(line))
    return Result({"type": "log", **summary, "events": dict(events)})
