"""The fault matrix: one suite of scenarios that every robot must pass. docs/faults.md lists its rows."""

from dataclasses import replace
from fnmatch import fnmatchcase

from handrail.evaluation.faults import clocks, operator, policy, process, sensors, time_outs, timing, transport
from handrail.evaluation.faults.habits import Habits, habits_of
from handrail.evaluation.faults.scenario import Scenario
from handrail.formats import plugins
from handrail.robots.robot import Robot


def scenarios(robot: Robot) -> list[Scenario]:
    """The common ones, and those that the robot's kind registers in the entry point group `handrail.stresses`.

    One of the kind's own takes the place of a common one with the same name.
    """
    own = [plugins.load("stresses", robot.kind)] if robot.kind in plugins.registered("stresses") else []
    modules = (policy, sensors, transport, clocks, operator, process, *own, timing, time_outs)
    habits = habits_of(robot)
    found = {each.name: _suited(each, habits) for module in modules for each in module.scenarios(robot)}
    found |= {each.name: _suited(each, habits) for module in own for each in module.scenarios(robot)}
    return sorted(found.values(), key=lambda each: each.row or 99)


def _suited(scenario: Scenario, habits: Habits) -> Scenario:
    harmless = any(fnmatchcase(scenario.name, pattern) for pattern in habits.harmless)
    return replace(scenario, harms=scenario.harms and not harmless, stage=scenario.stage or habits.stage)
