"""What a robot's signals say is round it, as line segments for RViz and the incident report."""

from collections.abc import Callable

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.roads.geometry import box_corners, direction
from handrail.robots.car.sight import LOOK_AHEAD, actors_near, next_stop, route_ahead
from handrail.robots.racer.robot import Racer
from handrail.robots.robot import Robot
from handrail.robots.vehicle.robot import heading_of

COLOURS = {
    "route": "#2563eb",
    "edges": "#64748b",
    "actors": "#d97706",
    "scan": "#d97706",
    "red": "#dc2626",
    "yellow": "#eab308",
    "green": "#16a34a",
    "stop": "#db2777",
    "give_way": "#9333ea",
}
"""Of each layer. Those from `red` on are the next stop line."""
ECHO_SIZE = 0.03
"""m from the middle of the cross that marks an echo to its tips."""


def surroundings(robot: Robot, signals: Signals) -> dict[str, Array]:
    """Segments (lines, 2, 3) in the world frame, by layer. `signals` holds one robot's, in their right sizes."""
    layers: dict[str, Array] = {}
    for name in signals.keys() & _SKETCHES.keys() & {signal.name for signal in robot.signals}:
        layers |= _SKETCHES[name](robot, signals)
    if not layers:
        return {}
    forward = direction(heading_of(signals["orientation"]).item())
    body_axes = np.array([[*forward, 0.0], [-forward[1], forward[0], 0.0]])
    return {name: layers[name] @ body_axes + signals["position"][0] for name in COLOURS if len(layers.get(name, ()))}


def _road(robot: Robot, signals: Signals) -> dict[str, Array]:
    route, line = route_ahead(signals), next_stop(signals)
    middle, leftwards = np.column_stack([route.x[0], route.y[0]]), direction(route.heading[0] + np.pi / 2)
    sides = middle + route.left.T * leftwards, middle - route.right.T * leftwards
    layers = {"route": _chain(middle), "edges": np.concatenate([_chain(side) for side in sides])}
    across = [[[np.interp(line.distance.item(), LOOK_AHEAD, column) for column in side.T] for side in sides]]
    return layers | {name: np.array(across) for name in line._fields[1:] if getattr(line, name).item() > 0}


def _actors(robot: Robot, signals: Signals) -> dict[str, Array]:
    actors = actors_near(signals)
    poses, sizes = np.vstack([actors.x, actors.y, actors.heading]).T, np.vstack([actors.length, actors.width]).T
    poses, sizes, speeds = (values[actors.valid[0] > 0] for values in (poses, sizes, actors.speed.T))
    corners = box_corners(poses, sizes)
    in_a_second = np.stack([poses[:, :2], poses[:, :2] + speeds * direction(poses[:, 2])], 1)
    return {"actors": np.vstack([np.stack([corners, np.roll(corners, -1, 1)], 2).reshape(-1, 2, 2), in_a_second])}


def _echoes(robot: Robot, signals: Signals) -> dict[str, Array]:
    if not isinstance(robot, Racer):
        return {}
    lidar, scan = robot.lidar, signals["scan"][0]
    echoes = (scan[:, None] * direction(lidar.angles) + (lidar.offset, 0.0))[(scan > 0) & (scan < lidar.range)]
    cross = ECHO_SIZE * np.array([[[-1, 0], [1, 0]], [[0, -1], [0, 1]]])
    return {"scan": (echoes[:, None, None] + cross).reshape(-1, 2, 2)}


def _chain(points: Array) -> Array:
    return np.stack([points[:-1], points[1:]], 1)


_SKETCHES: dict[str, Callable[[Robot, Signals], dict[str, Array]]] = {
    "route": _road,
    "actors": _actors,
    "scan": _echoes,
}
"""By the signal that each draws, in the body frame."""
