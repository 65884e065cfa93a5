"""`handrail init`"""

import os
from dataclasses import dataclass
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.formats.files import write_atomically
from handrail.robots.robot_file import robot_file_text


@dataclass(frozen=True)
class Options(CommonOptions):
    """Write a commented robot file, to edit and then pass as --robot."""

    robot: tyro.conf.Positional[str]
    """The built-in robot to start from; `handrail tasks` lists them."""
    out: Path | None = None
    """Where to write it. By default ROBOT.yaml."""


def run(options: Options) -> Result:
    robot = plugins.load("robots", options.robot.lower())
    path = options.out or Path(f"{robot.name}.yaml")
    if os.path.lexists(path):
        raise UserError(f"{path} already exists. Choose another name with --out")
    write_atomically(path, robot_file_text(robot).encode())
    print(f"Wrote {path}. Edit it, check it with `handrail inspect`, and pass it as --robot.")
    return Result({"robot_file": str(path)})
