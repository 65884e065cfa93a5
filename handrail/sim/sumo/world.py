"""Our car, sensors and referee among SUMO's drivers, to check that a policy has not learned our traffic."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.roads.opendrive import OpenDriveMap
from handrail.roads.scene import Driver, Scene
from handrail.robots.car.robot import Car
from handrail.sim.sumo.motion import Motion
from handrail.sim.sumo.package import package
from handrail.sim.sumo.traffic import Traffic
from handrail.sim.traffic.state import ABSENT, ANY_LANE, DRIVER, Body
from handrail.sim.traffic.world import TrafficWorld
from handrail.sim.warp_launch import rows_as


class SumoWorld(TrafficWorld):
    """One world, on the CPU. SUMO's state is no part of `state_dict`."""

    most_worlds = 1

    @classmethod
    def require(cls, robot: Car, scenes: Sequence[Scene]) -> None:
        """Each scene is set up once on trial, so that what SUMO cannot build is not held against the policy."""
        _require_plain(robot, scenes)
        for scene in dict.fromkeys(scenes):
            try:
                Traffic(scene, robot, seed=0)
            except UserError as error:
                raise UserError(f"--sim sumo cannot drive the scene {scene.name!r}: {error}. Leave it out") from None

    def __init__(self, robot: Car, count: int, device: torch.device) -> None:
        if count != 1:
            raise UserError(f"--sim sumo drives one scene at a time, not {count}")
        super().__init__(robot, count, device)
        self.traffic: Traffic | None = None

    def load(self, scenes: Sequence[Scene]) -> None:
        _require_plain(self._robot, scenes)
        self._loaded = scenes
        super().load(scenes)

    def reset(self, mask: Tensor, start: Signals, draws: Tensor, seeds: Tensor) -> None:
        if mask.item():
            self._scene = self._loaded[int(start["scene"].item())]
            self.traffic = Traffic(self._scene, self._robot, int(seeds.item()))
            self._show(self.traffic)
        super().reset(mask, start, draws, seeds)

    def step(self, command: Tensor) -> None:
        if self.traffic and not self.truth["ended"].item():
            names = ("heading", "speed", "yaw_rate", "progress")
            heading, speed, yaw_rate, progress = (self.truth[name].item() for name in names)
            self.traffic.step(Motion(complex(*self.truth["place"][0].tolist()), heading, speed), yaw_rate, progress)
            self._show(self.traffic)
        super().step(command)

    def _show(self, traffic: Traffic) -> None:
        """Hand the drivers to the kernel. Seat 0 is the ego's."""
        self._bodies["role"] = ABSENT
        for seat, (place, heading, speed, acceleration) in traffic.drivers.items():
            actor, direction = self._scene.actors[seat], (math.cos(heading), math.sin(heading))
            motion = (place.real, place.imag), direction, heading, speed, acceleration
            self._bodies[seat + 1] = (DRIVER, ANY_LANE, *motion, (actor.length / 2, actor.width / 2), (0.0, 0.0))

    def _inputs(self, seats: int) -> Any:
        inputs = super()._inputs(seats)
        self._bodies: Array = np.zeros(seats, Body.numpy_dtype())  # type: ignore[attr-defined]
        inputs.drivers = rows_as(torch.from_numpy(self._bodies.view(np.int32).reshape(seats, -1)), Body)
        return inputs


def _require_plain(robot: Car, scenes: Sequence[Scene]) -> None:
    """What can be told without running SUMO."""
    package()
    if not math.isclose(robot.period * 1000, round(robot.period * 1000)):
        raise UserError(f"--sim sumo steps in whole ms, and the robot's period is {robot.period:g} s. Round it")
    for scene in scenes:
        if not isinstance(scene.road_map, OpenDriveMap) or scene.road_map.source is None:
            raise UserError(
                f"--sim sumo builds its roads from an OpenDRIVE file, and the scene {scene.name!r} has none. Give "
                "--scenarios a map (.xodr), CARLA routes, or a scenario whose road.map is OpenDRIVE"
            )
        for actor in scene.actors:
            if not isinstance(actor.motion, Driver) or actor.motion.script or not actor.motion.obeys:
                raise UserError(
                    f"--sim sumo has only drivers who keep the rules, and in the scene {scene.name!r}, "
                    f"{actor.name!r} has waypoints or a script, or does not obey. Leave that actor out"
                )
