"""What is true in one of CARLA's frames: the ego, the road users round it, and the lights on its route."""

import math
from typing import Any, NamedTuple

import carla
import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import RunError
from handrail.roads.road_map import RoadMap, Rule
from handrail.roads.scene import Kind, Route
from handrail.sim.carla.frames import Motion, motion_of

FARTHEST = 200.0
"""m beyond which an actor is left out."""
HEADROOM, STEEPEST = 2.5, 0.15
"""An actor that is this many m, and this share of its distance, higher or lower than the ego is on another level."""
FLAT = 0.3
"""m. A lower prop, such as a patch of dirt, is driven over."""
COLOURS = {
    carla.TrafficLightState.Red: Rule.RED,
    carla.TrafficLightState.Yellow: Rule.YELLOW,
    carla.TrafficLightState.Green: Rule.GREEN,
}


class Other(NamedTuple):
    kind: Kind
    box: Any

    @property
    def size(self) -> tuple[float, float]:
        return 2 * self.box.extent.x, 2 * self.box.extent.y


class View(NamedTuple):
    ego: Motion
    ids: tuple[int, ...]
    others: Array
    """A row for each of `ids`, as `Lookout.look` takes them."""
    rules: tuple[Rule, ...]
    """For each of the route's stop lines."""


class Senses:
    def __init__(self, world: Any, ego: Any, road_map: RoadMap, route: Route) -> None:
        self._world, self._ego, self._box = world, ego.id, ego.bounding_box
        self._lines = [line for _, line in route.stop_lines]
        lights = {line.light for line in self._lines if line.light is not None}
        self._lights = {at: world.get_traffic_light_from_opendrive_id(road_map.lights[at].name) for at in lights}
        self._met = {ego.id}
        self.others: dict[int, Other] = {}
        """By CARLA's id, every road user and obstacle so far."""

    def ego(self, snapshot: Any) -> Motion:
        if (state := snapshot.find(self._ego)) is None:
            raise RunError("CARLA removed the car")
        if not math.isfinite(sum(motion := motion_of(state, self._box))):
            raise RunError("CARLA's physics stopped giving finite numbers")
        return motion

    def view(self, snapshot: Any) -> View:
        ego, states, rows = self.ego(snapshot), {state.id: state for state in snapshot}, {}
        if new := sorted(states.keys() - self._met):
            self._met.update(new)
            found = ((actor, _kind(actor)) for actor in self._world.get_actors(new))
            self.others |= {actor.id: Other(kind, actor.bounding_box) for actor, kind in found if kind}
        for id in sorted(states.keys() & self.others.keys()):
            other = self.others[id]
            motion = motion_of(states[id], other.box)
            distance = math.hypot(motion.x - ego.x, motion.y - ego.y)
            if distance < FARTHEST and abs(motion.height - ego.height) < HEADROOM + STEEPEST * distance:
                rows[id] = (*motion[:5], *other.size, other.kind in ("cyclist", "pedestrian"))
        # A light that is dark, or that the server lacks, asks for care.
        colours = {at: COLOURS.get(light and light.state, Rule.GIVE_WAY) for at, light in self._lights.items()}
        rules = tuple(line.rule if line.light is None else colours[line.light] for line in self._lines)
        return View(ego, tuple(rows), np.array(list(rows.values()), float).reshape(-1, 8), rules)


def _kind(actor: Any) -> Kind | None:
    if actor.type_id.startswith("vehicle."):
        return "cyclist" if actor.attributes.get("base_type") == "bicycle" else "vehicle"
    if actor.type_id.startswith("walker."):
        return "pedestrian"
    return "object" if actor.type_id.startswith("static.prop.") and 2 * actor.bounding_box.extent.z >= FLAT else None
