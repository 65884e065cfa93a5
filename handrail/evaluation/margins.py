"""How much worse than its robot file the world may get before a policy fails in it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from handrail.evaluation.episodes import run_batch
from handrail.evaluation.subject import Subject
from handrail.formats import plugins
from handrail.formats.errors import UserError
from handrail.formats.settings import parse
from handrail.robots.robot import Robot
from handrail.sim.world import make_world
from handrail.tasks.env import Env

PASSING = 0.9
"""A level passes with no violation, and with this share of the success that the mildest level has."""


class Hardship(NamedTuple):
    name: str
    unit: str
    levels: tuple[float, ...]
    """From mild to harsh."""
    changes: Callable[[float], dict[str, Any]]
    """The robot file's keys that make the world so."""


def hardships(robot: Robot) -> list[Hardship]:
    return plugins.load("stresses", robot.kind).hardships(robot) if robot.kind in plugins.registered("stresses") else []


def sweep(subject: Subject, hardship: Hardship, episodes: int, seed: int) -> dict[str, Any]:
    """The guard believes the robot file throughout. Every level has the same starts and goals."""
    robot, levels, margin, passing = subject.robot, [], None, True
    for level in hardship.levels:
        try:
            worse = parse(type(robot), hardship.changes(level), robot)
        except UserError:  # Past what a robot file may describe, and so past what the simulator takes.
            break
        env = Env(subject.make_task(episodes, seed), guard=True)
        env.world = make_world(worse, episodes, env.task.device)
        env.task.furnish(env.world)
        found = run_batch(env, subject.pilot(env, seed))
        rates = {
            "success_rate": found.success,
            "violation_rate": found.violated,
            "intervention_rate": found.intervention_share,
        }
        levels.append({"level": level, **{name: float(values.mean()) for name, values in rates.items()}})
        passing &= not found.violated.any() and levels[-1]["success_rate"] >= PASSING * levels[0]["success_rate"] > 0
        margin = level if passing else margin
    return {"unit": hardship.unit, "largest_passing": margin, "levels": levels}
