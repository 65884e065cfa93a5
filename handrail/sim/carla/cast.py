"""Putting a scene's cars into CARLA. The Traffic Manager drives all but the ego."""

import math
from typing import Any

import carla
import numpy as np

from handrail.formats.errors import RunError
from handrail.roads.geometry import heading_at, points_at
from handrail.roads.scene import Driver, Scene
from handrail.roads.town import CLEAR_OF_EGO
from handrail.sim.carla.frames import pose_of, transform_at
from handrail.sim.carla.server import Session

EGO = "vehicle.lincoln.mkz*"
"""The leaderboard's car. Of several years, the latest."""
VEHICLES = 100
"""Nobody comes back near the route as in Handrail's own world, so the scene's drivers are joined by more all over."""
DROP = 0.5
"""m over the road at which a car appears. CARLA refuses one that touches anything."""


def place_ego(session: Session, carla_map: Any, scene: Scene) -> Any:
    if not (models := list(session.world.get_blueprint_library().filter(EGO))):
        raise RunError(f"the CARLA server has no {EGO}")
    model = max(models, key=lambda blueprint: blueprint.id)
    model.set_attribute("role_name", "hero")
    if (ego := session.spawn(model, _over_road(carla_map, *scene.start[:3]))) is None:
        raise RunError("CARLA found no room for the car at the start of the route")
    return ego


def place_traffic(session: Session, carla_map: Any, scene: Scene, rng: np.random.Generator) -> None:
    vehicles = sorted(session.world.get_blueprint_library().filter("vehicle.*"), key=lambda blueprint: blueprint.id)
    models = [model for model in vehicles if _is_car(model)] or vehicles
    places, spare = [], carla_map.get_spawn_points()
    for driver in (actor.motion for actor in scene.actors if isinstance(actor.motion, Driver)):
        centre = scene.road_map.lanes[driver.lanes[0]].centre
        x, y = points_at(centre, driver.distance)
        places.append(_over_road(carla_map, x, y, heading_at(centre, driver.distance)))
    places += [spare[at] for at in rng.permutation(len(spare)).tolist()]

    cars: list[Any] = []
    for place in places:
        if len(cars) < VEHICLES and math.dist(pose_of(place)[:2], scene.start[:2]) >= CLEAR_OF_EGO:
            model = models[rng.integers(len(models))]
            model.set_attribute("role_name", "autopilot")
            if (car := session.spawn(model, place)) is not None:
                cars.append(car)
    session.send(*(carla.command.SetAutopilot(car.id, True, session.manager.get_port()) for car in cars))


def _is_car(model: Any) -> bool:
    return model.has_attribute("base_type") and model.get_attribute("base_type").as_str() == "car"


def _over_road(carla_map: Any, x: float, y: float, heading: float) -> Any:
    height = 0.0
    for _ in range(3):  # The nearest lane is sought in space, so on a hill the first answer lies downhill.
        height = carla_map.get_waypoint(transform_at(x, y, heading, height).location).transform.location.z
    return transform_at(x, y, heading, height + DROP)
