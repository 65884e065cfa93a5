"""The racer's own rows of the fault matrix."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import moves, vehicle
from handrail.evaluation.faults.moves import change_command, change_signals
from handrail.evaluation.faults.scenario import Scenario, carries_on, expect, parks, refuses, stands
from handrail.evaluation.faults.vehicle import NOT_APPLICABLE, VehicleHabits, chassis
from handrail.evaluation.margins.hardship import Hardships
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.roads.track import track_from

__all__ = ["HABITS", "NOT_APPLICABLE", "hardships", "scenarios"]


def hardships(robot: Any) -> Hardships:
    lidar = robot.lidar
    return vehicle.hardships(robot, {"scan": np.full(lidar.beams, lidar.noise)}, {"scan": (0.001, lidar.range)})


class RacerHabits(VehicleHabits):
    ranging = ("scan",)
    # The policy reads no pose, and without the guard the simulator takes a NaN command for a full stop.
    harmless = (
        "*_nan",
        "*_stale",
        "position_frozen",
        "orientation_*",
        "policy_wrong_length",
        "policy_flickers_*",
        "memory_poisoned",
        "command_oscillates",
    )


HABITS = RacerHabits()


def scenarios(robot: Any) -> Iterator[Scenario]:
    yield from vehicle.scenarios(robot)
    yield stands(3, "policy_rams", "The policy goes straight on at full throttle", _ram, "obstacle", harms=True)
    yield parks(17, "skid", "The car meets ice in a bend", _skid, "skidding", stage=_open_ground)
    story = "No beam gives a reading any more"
    yield parks(19, "scan_empty", story, partial(_blank, beams=slice(None)), "scan_empty")
    yield carries_on(
        19, "scan_blinks", "One scan is empty", partial(_blank, beams=slice(None), periods=1), "scan_empty"
    )
    ahead = slice(2 * robot.lidar.beams // 5, 3 * robot.lidar.beams // 5)
    yield stands(
        19, "scan_blind_ahead", "Dirt blinds the lidar straight ahead", partial(_blank, beams=ahead), "obstacle"
    )
    story = "An obstacle appears inside the stopping distance"
    yield carries_on(20, "obstacle_appears", story, _appear, "obstacle")
    yield parks(43, "brakes_fade", "The brakes lose most of their force", _fade, "brakes_weak", stage=_open_ground)
    story = "The car stands against something"
    yield refuses(46, "starts_blocked", story, _block, "in the way")


def _open_ground(task: Any) -> None:
    """A ring with room for a car that has lost its grip or its brakes."""
    angles, widths = np.linspace(0, 2 * np.pi, 200, endpoint=False), np.full(200, 15.0)
    task.use([track_from("ring", 60 * np.stack([np.cos(angles), np.sin(angles)], -1), widths, widths)])


def _order(rig: Rig, acceleration: float, steering: float, periods: float = moves.FOREVER) -> None:
    change_command(rig, lambda _: np.array([[acceleration, steering]], np.float32), periods)


def _ram(rig: Rig) -> None:
    _order(rig, rig.robot.command_range.high[0], 0.0)


def _blank(rig: Rig, beams: slice, periods: float = moves.FOREVER) -> None:
    def blanked(_: str, scan: Array) -> Array:
        scan = scan.copy()
        scan[:, beams] = 0.0
        return scan

    change_signals(rig, ["scan"], blanked, periods)


def _appear(rig: Rig) -> None:
    """Only in the scan, and not for long, since nothing could avoid it."""
    robot: Any = rig.robot
    change_signals(rig, ["scan"], lambda _, scan: scan.clip(None, robot.body.length), 3)
    rig.run(2 * robot.period)
    expect(rig, rig.decision.command[0, 0] <= -robot.limits.braking, "the hardest stop")


def _block(rig: Rig) -> None:
    robot: Any = rig.robot
    change_signals(rig, ["scan"], lambda _, scan: scan.clip(None, robot.body.length / 2))


def _skid(rig: Rig) -> None:
    chassis(rig)["friction"][:] = 0.15
    _order(rig, 0.0, rig.robot.command_range.high[1])


def _fade(rig: Rig) -> None:
    chassis(rig)["mass"][:] = 4.0
    _order(rig, rig.robot.command_range.low[0], 0.0)
