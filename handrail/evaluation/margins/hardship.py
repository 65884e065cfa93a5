"""What a kind of robot says about the ways in which its world can be worse."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from handrail.evaluation.margins.levers import Lever, Noisier, Ranged
from handrail.formats import plugins
from handrail.formats.margins import HIGH, LOW, NOISE, expected
from handrail.robots.robot import Robot
from handrail.robots.robot_file import robot_as_data

NOMINAL, GAIN = "times the nominal", "times too high or too low"


class Hardship(NamedTuple):
    name: str
    unit: str
    levels: tuple[float, ...]
    """From mild to harsh."""
    lever: Lever
    key: str = ""
    """The robot file's key that says how much of it to expect, if it has one."""
    harsher: str = HIGH
    allowed: float | None = None
    """The harshest level that the robot file expects."""
    step: Callable[[Any], float] | None = None
    """What a world resolves, if it rounds the level."""

    def ordered(self, levels: Sequence[float] | set[float]) -> list[float]:
        return sorted(set(levels), reverse=self.harsher == LOW)

    def expecting(self, robot: Robot, key: str) -> "Hardship":
        """With the robot file's own bound among its levels, so that the verdict need not interpolate."""
        allowed = expected(robot_as_data(robot), key, self.harsher)
        assert allowed is not None, key
        levels = self.ordered([*self.levels, allowed])
        return self._replace(key=key, allowed=allowed, levels=tuple(levels[levels.index(self.levels[0]) :]))


class Hardships(NamedTuple):
    """What `hardships(robot)` gives, in a module of the entry point group `handrail.stresses`."""

    each: Sequence[Hardship] = ()
    episodes: int = 20
    """For each level, by default. It keeps a whole run within five minutes on two cores."""
    spared: Mapping[str, str] = {}
    """Why this kind lacks a hardship that others have, by its name."""
    no_promise: str = ""
    """Why its guard cannot promise to keep the limits, if it cannot. A level may then have a few violations."""


def hardships(robot: Robot) -> Hardships:
    known = robot.kind in plugins.registered("stresses")
    return plugins.load("stresses", robot.kind).hardships(robot) if known else Hardships()


def ranged(
    robot: Robot,
    draws: Sequence[str],
    name: str,
    unit: str,
    levels: Sequence[float],
    key: str = "",
    step: Callable[[Any], float] | None = None,
) -> Hardship:
    """One that pins a range of the robot file's `randomisation`. `draws` names the world's draws, in order."""
    key, harsher = key or name, HIGH if levels[-1] > levels[0] else LOW
    hardship = Hardship(name, unit, tuple(levels), Ranged({key: draws.index(key)}), harsher=harsher, step=step)
    return hardship.expecting(robot, f"randomisation.{key}")


def noisy(lever: Noisier, *levels: float) -> Hardship:
    return Hardship(NOISE, "times the robot file's", levels, lever, key=NOISE, allowed=1.0)


def forces(newtons: float, *shares: float) -> tuple[float, ...]:
    """Round levels of force, from none up, as shares of a force that suits the robot's size."""
    return (0.0, *(float(f"{share * newtons:.2g}") for share in shares))
