"""The rows of the fault matrix for a quadruped that measures its position, and so has a fence."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import moves
from handrail.evaluation.faults.moves import change_signals
from handrail.evaluation.faults.scenario import Ending, Scenario, expect
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.real.events import Goal, Measured
from handrail.robots.quadruped.robot import VELOCITY


def scenarios(robot: Any) -> Iterator[Scenario]:
    """The fence is one that it reaches soon. The robot file's may be anywhere."""
    half = robot.fence.allowance + 2 * robot.gait.forward.high
    changes = {"sensors": ["position"], "fence": {"x": [-half, half], "y": [-half, half]}}
    fenced = partial(Scenario, changes=changes, prepare=_locate)
    parks, carries_on = partial(fenced, ending=Ending.PARKS), partial(fenced, ending=Ending.CARRIES_ON)

    yield carries_on(3, "told_to_leave", "It is told to walk through the fence at full speed", _approach, "fence")
    yield parks(3, "fence_ignored", "The policy walks on, whatever it is told", _ignore, "fence_crossed")
    yield parks(11, "position_stale", "No more position", partial(moves.silence, names=["position"]), "position_lost")
    yield parks(14, "position_frozen", "The position freezes, under fresh stamps", _freeze, "position_frozen")
    jump = partial(_shift, by=half / 2)
    yield parks(15, "position_jumps", "The estimator resets, and the position jumps", jump, "position_jumped")
    yield carries_on(46, "backs_off_the_fence", "At the fence, it is told to go back", _retreat, "fence")
    outside = partial(_shift, by=2 * half)
    yield fenced(46, "starts_outside", "It lies outside the fence", outside, "outside the fence", Ending.REFUSES)


def walk(rig: Rig, share: float) -> None:
    """Straight ahead, at this share of the gait's top speed."""
    velocity = _ahead(rig, share)
    rig.alter(Goal, lambda event: event._replace(signals=velocity))


def _ahead(rig: Rig, share: float) -> Signals:
    robot: Any = rig.robot
    return {VELOCITY.name: np.array([[share * robot.gait.forward.high, 0, 0]], np.float32)}


def _locate(rig: Rig) -> None:
    """Its position is measured from where it began."""
    origin = rig.truth["position"].copy()
    rig.sources.append(lambda: Measured(rig.now, {"position": rig.truth["position"] - origin}, "sensors"))


def _room(rig: Rig) -> Array:
    robot: Any = rig.robot
    return robot.fence.x.high - abs(rig.loop.judge.state["position"][0, :2]).max()


def _approach(rig: Rig) -> None:
    robot: Any = rig.robot
    walk(rig, 1.0)
    expect(rig, rig.run(20.0, lambda: _room(rig) < 2 * robot.fence.allowance), "it to come near the fence")
    expect(rig, not rig.run(3.0, lambda: _room(rig) < 0), "it to stay inside")


def _retreat(rig: Rig) -> None:
    _approach(rig)
    there = _room(rig)
    walk(rig, -0.5)
    expect(rig, rig.run(5.0, lambda: _room(rig) > there + 0.2), "it to walk back")


def _ignore(rig: Rig) -> None:
    healthy, velocity = rig.policy, _ahead(rig, 0.5)
    rig.policy = lambda observation: healthy(observation._replace(signals=observation.signals | velocity))


def _freeze(rig: Rig) -> None:
    kept: Signals = {}
    change_signals(rig, ["position"], kept.setdefault)


def _shift(rig: Rig, by: float) -> None:
    change_signals(rig, ["position"], lambda _, value: value + np.array([by, 0, 0]))
