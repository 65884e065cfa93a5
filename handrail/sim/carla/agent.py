"""An agent for CARLA's leaderboard: give this file as `--agent`, with `--track MAP`.

It reads the other actors and the lights from the simulator, which no sensor of the leaderboard offers. So its scores
do not compare with those of entries.
"""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from leaderboard.autoagents.autonomous_agent import AutonomousAgent, Track
from srunner.scenariomanager.carla_data_provider import CarlaDataProvider

from handrail.formats.arrays import NUMPY
from handrail.formats.errors import RunError, UserError, naming
from handrail.formats.files import require_format
from handrail.formats.settings import Settings, parse, setting
from handrail.formats.yaml_file import read_yaml
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import load_robot
from handrail.sim.carla.frames import pose_of
from handrail.sim.carla.pilot import STEP, Pilot, fitted, require_car
from handrail.sim.carla.senses import Senses
from handrail.sim.carla.towns import route_in

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class AgentSettings(Settings):
    policy: str = setting(doc="a policy file, zoo:car-drive or base")
    robot: str = setting("", "a robot file or a built-in name; by default the one that the policy was trained on")
    guard: bool = setting(True, "whether the guard checks each command")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.policy:
            raise UserError("policy is empty. Valid: a policy file, zoo:car-drive or base")


def get_entry_point() -> str:
    return "HandrailAgent"


class HandrailAgent(AutonomousAgent):  # type: ignore[misc]
    """Its constructor is the leaderboard's. That of 1.0 calls `setup`; 2.x gives the plan first and calls it later."""

    _driving: tuple[Any, Senses, Pilot] | None = None
    _ticks = 0

    def setup(self, path_to_conf_file: str) -> None:
        self.track = Track.MAP
        self._settings = settings = read_settings(path_to_conf_file)

        def beside(name: str) -> str:
            path = Path(path_to_conf_file).parent / name
            return str(path) if path.is_file() else name

        self._file = None if settings.policy == "base" else PolicyFile(beside(settings.policy))
        choice = settings.robot and beside(settings.robot)
        self._robot = require_car(self._file.simulated_robot(choice) if self._file else load_robot(choice or "sedan"))
        if self._file:
            self._file.require_fit(self._robot, ())
        self._ticks_a_period = round(self._robot.period / STEP)
        if abs(self._ticks_a_period * STEP - self._robot.period) > 1e-6:
            raise UserError(f"the leaderboard ticks every {STEP:g} s, which does not divide {self._robot.period:g} s")

    def sensors(self) -> list[dict[str, Any]]:
        return [{"type": "sensor.speedometer", "id": "speed", "reading_frequency": 1 / STEP}]

    def set_global_plan(self, global_plan_gps: Any, global_plan_world_coord: Any) -> None:
        """The leaderboard keeps a point every 50 or 200 m, which is too few to tell the lanes."""
        super().set_global_plan(global_plan_gps, global_plan_world_coord)
        self._plan = np.array([pose_of(transform) for transform, _ in global_plan_world_coord])
        self.destroy()

    def run_step(self, input_data: Any, timestamp: float) -> Any:
        world, senses, pilot = self._driving = self._driving or self._begin()
        snapshot = world.get_snapshot()
        if self._ticks % self._ticks_a_period == 0:
            pilot.decide(senses.view(snapshot))
        self._ticks += 1
        return pilot.control(senses.ego(snapshot).speed)

    def destroy(self) -> None:
        self._driving, self._ticks = None, 0

    def _begin(self) -> tuple[Any, Senses, Pilot]:
        """In 1.0 there is no world yet when `setup` runs."""
        world = CarlaDataProvider.get_world()
        heroes = [car for car in world.get_actors().filter("vehicle.*") if car.attributes.get("role_name") == "hero"]
        if not heroes:
            raise RunError("no vehicle in CARLA has the role_name hero")
        (road_map, route, _), robot = route_in(world.get_map(), self._plan), fitted(self._robot, heroes[0])
        pilot = Pilot(robot, self._file or robot.base(NUMPY), self._settings.guard, route, heroes[0], STEP)
        return world, Senses(world, heroes[0], road_map, route), pilot


def read_settings(source: str) -> AgentSettings:
    if not source:
        raise UserError("give --agent-config a YAML file that names the policy, as in `policy: zoo:car-drive`")
    data = read_yaml(Path(source), ["format", *(spec.name for spec in fields(AgentSettings))])
    with naming(source):
        require_format(data.pop("format", FORMAT), FORMAT)
        return parse(AgentSettings, data)
