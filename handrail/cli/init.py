"""`handrail init`"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.formats.files import write_atomically
from handrail.real.drivers.choice import choose_driver
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_file_text


@dataclass(frozen=True)
class Options(CommonOptions):
    """Write a commented robot file, to edit and then pass as --robot."""

    robot: tyro.conf.Positional[str]
    """The built-in robot to start from; `handrail tasks` lists them."""
    out: Path | None = None
    """Where to write it. By default ROBOT.yaml."""
    driver: str | None = None
    """Add this driver's section, and a `control` that it can carry."""


def run(options: Options) -> Result:
    robot = plugins.load("robots", options.robot.lower())
    path = options.out or Path(f"{robot.name}.yaml")
    if os.path.lexists(path):
        raise UserError(f"{path} already exists. Choose another name with --out")
    write_atomically(path, (_with_driver(robot, options.driver) if options.driver else robot_file_text(robot)).encode())
    print(f"Wrote {path}. Edit it, check it with `handrail inspect`, and pass it as --robot.")
    return Result({"robot_file": str(path)})


def _with_driver(robot: Robot, name: str) -> str:
    driver = plugins.load("drivers", name)
    controls = [
        control for kind, _, control in (each.partition("/") for each in driver.carries or ()) if kind == robot.kind
    ]
    if controls and robot.control not in controls:
        robot = replace(robot, control=controls[0])
    choice = choose_driver(name, replace(robot, sensors=driver.sensors))
    return robot_file_text(choice.robot, {name: choice.settings})
