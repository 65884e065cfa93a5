"""What the shared scenarios must be told about a kind of robot."""

from collections.abc import Collection

import numpy as np

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.scenario import Ending
from handrail.evaluation.rig import Rig
from handrail.formats import plugins
from handrail.formats.arrays import Array
from handrail.real.events import Observation
from handrail.robots.robot import Robot
from handrail.tasks.task import Task


class Habits:
    """Those of a robot that holds a goal inside a fence. Another kind overrides them, as `HABITS` in its module."""

    holds_a_goal = True
    """Whether it takes a `goal_position`, and stays there while all is well."""
    pose: tuple[str, ...] = ("position", "linear_velocity")
    """The signals that say where it is and how fast it moves. If all are lost, the guard must name the first."""
    pose_row = 11
    """Their row of the fault matrix: 13 if they come from encoders."""
    inertial: tuple[str, ...] = ("orientation", "angular_velocity")
    ranging: tuple[str, ...] = ()
    """The signals that show its surroundings."""
    broken_start = Ending.PARKS
    """How a start ends that a fault breaks off."""
    harmless: Collection[str] = ()
    """Patterns for the names of the shared scenarios that do not harm this kind even without the guard."""

    @property
    def stays_put(self) -> bool:
        """Whether its policy stays where it is handed over, until it is given a goal."""
        return self.holds_a_goal

    def unsuited(self, task: type[Task]) -> dict[str, str]:
        """By name, why a scenario would fail on this task with nothing wrong."""
        return {}

    def stage(self, task: Task) -> None:
        """Choose the surroundings, before the world is built."""

    def set_off(self, rig: Rig) -> None:
        """Put it in motion. A wrong measurement does little to a robot that is staying where it is."""
        here = rig.truth["position"][0]
        moves.go_to(rig, here + np.array([0.3 if here[0] < moves.middle(rig)[0] else -0.3, 0, 0]))

    def pressing_on(self, rig: Rig, observation: Observation) -> Observation:
        """What to show the base controller, so that it presses against a limit: a goal that is always just ahead."""
        level = np.where([True, False, False], observation.signals["position"] + 0.6, moves.beyond_the_limits(rig))
        return observation._replace(signals=observation.signals | {"goal_position": level})

    def too_large(self, rig: Rig, command: Array) -> Array:
        """A command far outside its range, which once clipped breaks no other limit."""
        low, _, high = map(np.array, rig.robot.command_range)
        return command + 100 * (high - low)

    def wait_for_the_hold(self, rig: Rig) -> None:
        rig.run(2.0)

    def starting(self, rig: Rig) -> Array:
        """Whether its start is well under way."""
        return rig.robot.clearance(rig.truth)[0] > 0.25

    def nearly_parked(self, rig: Rig) -> Array:
        return rig.robot.clearance(rig.truth)[0] < 0.1


def habits_of(robot: Robot) -> Habits:
    module = plugins.load("stresses", robot.kind) if robot.kind in plugins.registered("stresses") else None
    return getattr(module, "HABITS", Habits())
