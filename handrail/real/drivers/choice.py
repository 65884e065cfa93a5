"""Finding a driver by name, with its settings from the robot file."""

from dataclasses import replace
from typing import Any, NamedTuple

from handrail.formats import plugins
from handrail.formats.errors import UserError, unknown
from handrail.formats.settings import Settings, parse
from handrail.real.drivers.driver import Driver
from handrail.robots.robot import Robot


class Choice(NamedTuple):
    driver: type[Driver[Any]]
    settings: Settings
    robot: Robot
    """As the guard is to see it."""


def choose_driver(name: str, robot: Robot) -> Choice:
    """Refuses a driver that cannot carry the robot's command."""
    driver: type[Driver[Any]] = plugins.load("drivers", name)
    strangers = robot.drivers.keys() - map(_key, plugins.registered("drivers"))
    if strangers and not driver.simulated:
        raise UserError(f"drivers: {unknown('driver', min(strangers), plugins.registered('drivers'))}")
    if driver.carries is not None and not any(f"{kind}/{robot.control}" in driver.carries for kind in robot.kinds):
        raise UserError(
            f"the {name} driver cannot carry {robot.control} commands for a {robot.kind}. It carries: "
            f"{', '.join(driver.carries)}. Set `control` in the robot file, and train with that file"
        )
    settings = settings_of(name, robot)
    return Choice(driver, settings, driver.guarded(replace(robot, sensors=()) if driver.simulated else robot, settings))


def settings_of(name: str, robot: Robot) -> Settings:
    name = next((known for known in plugins.registered("drivers") if _key(known) == _key(name)), name)
    section = robot.drivers.get(_key(name)) or {}
    return parse(plugins.load("drivers", name).settings_type, section, path=f"drivers.{_key(name)}")


def _key(name: str) -> str:
    """As the robot file's reader spells every key."""
    return name.lower().replace("-", "_")
