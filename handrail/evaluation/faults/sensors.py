"""Rows 11 to 14, 18 and 19: each of the robot's signals fails in turn."""

from collections.abc import Collection, Iterator
from functools import partial

import numpy as np

from handrail.evaluation.faults.habits import habits_of
from handrail.evaluation.faults.moves import change_signals, silence
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, expect, stands
from handrail.evaluation.rig import Rig
from handrail.formats.signals import QUATERNION, Signals
from handrail.robots.robot import Robot
from handrail.safety.guard import Guard
from handrail.safety.phases import Phase


def scenarios(robot: Robot) -> Iterator[Scenario]:
    backup, names = Guard(robot).backup, [signal.name for signal in robot.signals]
    habits = habits_of(robot)
    kinds = ((habits.pose_row, habits.pose), (12, habits.inertial), (19, habits.ranging))
    rows = {name: row for row, kind in kinds for name in kind}
    for signal in robot.signals:
        name = signal.name
        row, ending = rows.get(name, 13), Ending.STANDS if name in backup.essential else Ending.PARKS
        lost = partial(Scenario, cause=f"{name}_lost", ending=ending)
        # A policy may well get by on a stale rate. None gets by on NaN, or on a stale place or attitude.
        vital = not name.endswith(("_velocity", "_velocities"))
        yield lost(row, f"{name}_stale", f"No more {name}", partial(_go_stale, name=name), harms=vital)
        yield lost(row, f"{name}_nan", f"The {name} is NaN", partial(_scale, name=name, factor=np.nan), harms=True)
        if name in backup.freezable:
            story = f"The {name} freezes, under fresh stamps"
            yield stands(14, f"{name}_frozen", story, partial(_freeze, names=[name]), f"{name}_frozen", harms=vital)
        if signal.unit == QUATERNION:
            yield lost(
                18, f"{name}_zero", f"The {name} is all zeros", partial(_scale, name=name, factor=0.0), harms=True
            )
            yield lost(18, f"{name}_too_long", f"The {name} has length 2", partial(_scale, name=name, factor=2.0))
            yield carries_on(18, f"{name}_flips", "q and -q take turns", partial(_flip, name=name), None)

    pose = [name for name in habits.pose if name in names]
    yield stands(
        habits.pose_row,
        "state_lost",
        f"No more {' or '.join(pose)}",
        partial(silence, names=pose),
        f"{habits.pose[0]}_lost",
        harms=True,
    )
    for name in backup.essential:
        story = f"No more {name}, and no autopilot to take over"
        yield Scenario(
            12, f"{name}_gone", story, partial(silence, names=[name]), f"{name}_gone", Ending.DROPS, failsafe=False
        )
    if backup.freezable:
        yield stands(
            14, "pose_frozen", "Position and velocity freeze together", partial(_freeze, names=pose), None, harms=True
        )
        yield stands(14, "state_frozen", "Every measurement freezes", _freeze_all, None, harms=True)


def _go_stale(rig: Rig, name: str) -> None:
    habits_of(rig.robot).set_off(rig)
    silence(rig, [name])


def _scale(rig: Rig, name: str, factor: float) -> None:
    change_signals(rig, [name], lambda _, value: factor * value)


def _flip(rig: Rig, name: str) -> None:
    change_signals(rig, [name], lambda _, value: (-1) ** rig.steps * value)


def _freeze(rig: Rig, names: Collection[str]) -> None:
    kept: Signals = {}
    habits_of(rig.robot).set_off(rig)
    change_signals(rig, names, kept.setdefault)
    expect(rig, rig.run(10.0, lambda: rig.decision.cause.endswith("_frozen")), "the freeze to be noticed")


def _freeze_all(rig: Rig) -> None:
    _freeze(rig, [signal.name for signal in rig.robot.signals])
    if Guard(rig.robot).backup.essential:
        expect(rig, rig.run(5.0, lambda: rig.decision.phase is Phase.YIELDED), "the robot to be handed back")
