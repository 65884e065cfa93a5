"""The rows of the fault matrix that all vehicles share, their habits, and the hardships that `stress` sweeps."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from handrail.evaluation.faults import moves, supply
from handrail.evaluation.faults.habits import Habits
from handrail.evaluation.faults.moves import change_signals, sensing
from handrail.evaluation.faults.scenario import Ending, Scenario, carries_on, parks, refuses
from handrail.evaluation.margins.hardship import GAIN, NOMINAL, Hardship, Hardships, forces, noisy, ranged
from handrail.evaluation.margins.levers import Noisier, Scaled, Shoved
from handrail.evaluation.rig import Rig
from handrail.formats.arrays import Array
from handrail.formats.margins import EITHER, LOW
from handrail.formats.signals import Signals, split
from handrail.real.events import Observation
from handrail.robots.vehicle.robot import heading_of
from handrail.sim.fleet import CHASSIS, substeps

NOT_APPLICABLE = {8: "a vehicle has no goal", 35: "a vehicle has no goal"}
DRAWS = ("mass", "friction", "steering_lag", "drive_lag", "delay")
"""The first of a `Fleet`'s."""


class VehicleHabits(Habits):
    holds_a_goal = False
    pose, inertial = ("position", "speed"), ("orientation", "yaw_rate")
    broken_start = Ending.STANDS

    def set_off(self, rig: Rig) -> None:
        """It is always on its way."""

    def pressing_on(self, rig: Rig, observation: Observation) -> Observation:
        """A driver who thinks that it is crawling never stops accelerating."""
        return observation._replace(signals=observation.signals | {"speed": 0.5 * observation.signals["speed"]})

    def too_large(self, rig: Rig, command: Array) -> Array:
        return command - np.array([1000.0, 0.0])

    def wait_for_the_hold(self, rig: Rig) -> None:
        rig.run(10.0, lambda: rig.standing)

    def starting(self, rig: Rig) -> Array:
        return True

    def nearly_parked(self, rig: Rig) -> Array:
        return rig.truth["speed"].item() < 1.0


def hardships(robot: Any, surroundings: Mapping[str, Array], bounds: Mapping[str, tuple[float, float]]) -> Hardships:
    """The last two are as for `Noisier`."""
    body, noise = robot.body, robot.noise

    def strike(world: Any, impulse: Array) -> None:
        """From the side, at the rear axle, as when another car clips it. One that stands is held by its tyres."""
        cars = split(world.fleet.cars, CHASSIS)
        sideways = impulse.norm(dim=-1, keepdim=True).copysign(impulse[:, :1]) * (cars["speed"] > 0) / cars["mass"]
        cars["lateral_speed"] += sideways / body.mass
        cars["yaw_rate"] -= sideways * body.rear_axle / body.inertia

    own = {name: np.full(1, getattr(noise, name)) for name in ("speed", "yaw_rate", "steering_angle")}
    own |= {"position": noise.position * np.array([1, 1, 0]), "orientation": noise.heading * np.array([0, 0, 1])}
    delays = [round(periods * robot.period, 3) for periods in (0, 1, 2, 4, 8)]
    each = [
        ranged(robot, DRAWS, "delay", "s", delays, step=lambda _: robot.period / substeps(robot.period)),
        ranged(robot, DRAWS, "mass", NOMINAL, (1.0, 1.6, 2.5)),
        ranged(robot, DRAWS, "friction", "between tyres and road", (1.0, 0.5, 0.2)),
        noisy(Noisier(own, surroundings, {"speed": (0.0, np.inf), **bounds}), 1.0, 2.0, 4.0, 10.0),
        Hardship("strength", "times the drive's and brakes' force", (1.0, 0.7, 0.4), Scaled([0]), harsher=LOW),
        Hardship("gain", GAIN, (1.0, 1.3, 1.8, 3.0), Scaled([0, 1], both_ways=True), harsher=EITHER),
        Hardship("push", "N", forces(9.81 * body.mass, 0.15, 0.4, 1), Shoved(strike)),
    ]
    return Hardships(each, episodes=16)


def scenarios(robot: Any) -> Iterator[Scenario]:
    second = sensing("second_position", lambda rig: rig.truth["position"])

    yield parks(13, "speed_halved", "The wheels report half the speed", _halve_speed, "speed_inconsistent")
    yield parks(15, "position_jumps", "The estimator resets, and the position jumps", jump, "position_jumped")
    yield carries_on(15, "position_outlier", "One position is far off", partial(jump, periods=1), "position_jumped")
    yield refuses(15, "frame_upside_down", "The state is north, east, down", moves.turn_over, "level")
    yield refuses(15, "quaternion_wxyz", "The quaternion has w first", moves.put_w_first, "wxyz")
    yield parks(16, "position_drifts", "The position drifts from a second source", _drift, "position_drifted", **second)
    silent = partial(moves.silence, names=["second_position"])
    yield parks(16, "second_position_lost", "The second source falls silent", silent, "second_position_lost", **second)
    yield parks(44, "contact", "The vehicle is struck, and loses speed at once", _strike, "contact")
    yield from supply.scenarios("The drive", round(0.5 / robot.period))


def chassis(rig: Rig) -> Signals:
    """The simulated vehicle's state and parameters. Writing to them changes it."""
    world: Any = rig.env.world
    return split(world.fleet.cars.numpy(), CHASSIS)


def jump(rig: Rig, periods: float = moves.FOREVER) -> None:
    """By a length of its body, to its left."""
    robot: Any = rig.robot
    heading = heading_of(rig.truth["orientation"]).item()
    by = robot.body.length * np.array([-np.sin(heading), np.cos(heading), 0], np.float32)
    change_signals(rig, ["position"], lambda _, value: value + by, periods)


def _halve_speed(rig: Rig) -> None:
    """Over two seconds, since a sudden change would be taken for a blow."""
    began, periods = rig.steps, rig.periods(2.0)
    change_signals(rig, ["speed"], lambda _, value: value * (1 - 0.5 * min((rig.steps - began) / periods, 1)))


def _drift(rig: Rig) -> None:
    began = rig.steps
    change_signals(
        rig, ["position"], lambda _, value: value + np.array([0, 0.2 * (rig.steps - began) * rig.robot.period, 0])
    )


def _strike(rig: Rig) -> None:
    robot: Any = rig.robot
    blow = 5 * robot.limits.braking * robot.period
    rig.run(10.0, lambda: rig.truth["speed"].item() > blow)
    chassis(rig)["speed"][:] -= blow
