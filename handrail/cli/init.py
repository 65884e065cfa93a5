"""`handrail init`"""

import os
from dataclasses import dataclass, replace
from pathlib import Path

import tyro

from handrail.cli.common import CommonOptions, Result
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.formats.files import write_atomically
from handrail.formats.text import printable
from handrail.real.drivers.choice import choose_driver, settings_of
from handrail.robots.robot import Robot
from handrail.robots.robot_file import load_with_guesses, robot_file_text, seen_from


@dataclass(frozen=True)
class Options(CommonOptions):
    """Write a commented robot file, to edit and then pass as --robot."""

    robot: tyro.conf.Positional[str]
    """What to start from: a built-in robot (`handrail tasks` lists them), a URDF or MJCF file, or a robot file."""
    out: Path | None = None
    """Where to write it. By default ROBOT.yaml."""
    driver: str | None = None
    """Add this driver's section, and a `control` that it can carry."""


def run(options: Options) -> Result:
    robot, guesses = load_with_guesses(options.robot)
    guesses = [printable(guess) for guess in guesses]
    path = options.out or Path(f"{robot.name}.yaml")
    if os.path.lexists(path):
        raise UserError(f"{path} already exists. Choose another name with --out")
    robot = seen_from(path, robot)
    title, rest = (_with_driver(robot, options.driver) if options.driver else robot_file_text(robot)).split("\n", 1)
    checks = ["Check these guesses before a real robot moves:", *(f"- {guess}" for guess in guesses)] * bool(guesses)
    write_atomically(path, "\n".join([title, *(f"# {line}" for line in checks), rest]).encode())
    print(f"Wrote {path}. Edit it, check it with `handrail inspect`, and pass it as --robot.", *checks, sep="\n")
    return Result({"robot_file": str(path)} | ({"guesses": guesses} if guesses else {}))


def _with_driver(robot: Robot, name: str) -> str:
    driver = plugins.load("drivers", name)
    controls = [
        control for kind, _, control in (each.partition("/") for each in driver.carries or ()) if kind in robot.kinds
    ]
    if controls and robot.control not in controls:
        robot = replace(robot, control=controls[0])
    choice = choose_driver(name, replace(robot, sensors=tuple(dict.fromkeys((*robot.sensors, *driver.sensors)))))
    sections = {other: settings_of(other, robot) for other in robot.drivers} | {name: choice.settings}
    return robot_file_text(replace(robot, sensors=choice.robot.sensors), sections)
