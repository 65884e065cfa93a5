"""The fault matrix: one suite of scenarios that every robot must pass. docs/safety.md lists its rows."""

from handrail.evaluation.faults import clocks, operator, policy, process, sensors, timing, transport
from handrail.evaluation.faults.scenario import Scenario
from handrail.formats import plugins
from handrail.robots.robot import Robot


def scenarios(robot: Robot) -> list[Scenario]:
    """The common ones, and those that the robot's kind registers in the entry point group `handrail.stresses`."""
    own = [plugins.load("stresses", robot.kind)] if robot.kind in plugins.registered("stresses") else []
    modules = (policy, sensors, transport, clocks, operator, process, *own, timing)
    return sorted((found for module in modules for found in module.scenarios(robot)), key=lambda s: s.row or 99)
