"""Obstacles as actors, on the file's own clock."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.roads.commonroad.elements import Notes, box_round, middle, position
from handrail.roads.geometry import direction
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import locate
from handrail.roads.scene import Actor, Driver, Kind, Track
from handrail.roads.xml_file import child, inside

TAGS = ("obstacle", "staticObstacle", "dynamicObstacle")
VEHICLES = ("car", "truck", "bus", "motorcycle", "taxi", "priorityVehicle", "parkedVehicle", "train")
KINDS: dict[str, Kind] = {
    **dict.fromkeys(VEHICLES, "vehicle"),
    "bicycle": "cyclist",
    "pedestrian": "pedestrian",
}
LEAST_SIZE, LEAST_SPEED = 0.1, 0.05
"""m of an actor's side, and m/s below which its motion says nothing about its heading."""


def read_actors(obstacles: dict[str, Element], period: float, road_map: RoadMap, notes: Notes) -> list[Actor]:
    actors = []
    for name, element in obstacles.items():
        if element.findtext("type", "").strip() == "roadBoundary":
            notes.add("Road boundaries are left out: the lanelets' edges take their place", name)
            continue
        with inside(element):
            actors.append(_actor(name, element, period, road_map, notes))
    return actors


def from_time(actors: list[Actor], start: float) -> tuple[Actor, ...]:
    """The actors for a drive that begins `start` s into the file, without those that have gone by then."""
    found = []
    for actor in actors:
        if not isinstance(track := actor.motion, Track) or not start:
            found.append(actor)
        elif track.times[-1] >= start - 1e-9 or track.stays:
            times = np.concatenate([[max(start, track.times[0])], track.times[1:][track.times[1:] > start + 1e-9]])
            states = np.stack([np.interp(times, track.times, column) for column in track.states.T], -1)
            found.append(replace(actor, motion=replace(track, times=times - start, states=states)))
    return tuple(found)


def _actor(name: str, element: Element, period: float, road_map: RoadMap, notes: Notes) -> Actor:
    label = element.findtext("type", "").strip()
    static = element.tag == "staticObstacle" or element.findtext("role", "").strip() == "static"
    kind, box = KINDS.get(label, "object" if static else "vehicle"), box_round(child(element, "shape"))
    if [shape.tag for shape in child(element, "shape")] != ["rectangle"]:
        notes.add("Obstacles that are not one rectangle are the smallest box round their shape", name)
    if element.find(".//intervalStart") is not None or element.find(".//position/rectangle") is not None:
        notes.add("Uncertain states are taken at their middle", name)
    if element.find("occupancySet") is not None:
        notes.add("Occupancy sets are ignored", name)
    if element.find("initialSignalState") is not None or element.find("signalSeries") is not None:
        notes.add("Indicators, brake lights and horns are ignored", name)

    recorded = [] if static else element.findall("trajectory/state")
    times, states = _states([child(element, "initialState"), *recorded], period)
    states[:, :2] += box.x * direction(states[:, 2]) + box.y * direction(states[:, 2] + np.pi / 2)
    states[:, 2] += box.heading
    motion: Track | Driver = Track(times=times, states=states)
    if not recorded:
        x, y, heading, speed = states[0].tolist()
        drives = not static and kind in ("vehicle", "cyclist") and label != "parkedVehicle" and times[0] == 0
        if drives and (place := locate(road_map, x, y, heading)):
            pace = 1.0 if kind == "vehicle" else min(max(speed, 3.0) / road_map.lanes[place[0]].speed_limit, 1.0)
            motion = Driver(lanes=place[:1], distance=place[1], speed=max(speed, 0.0), pace=pace)
            notes.add("Moving obstacles without a trajectory follow their lanes and react", name)
        else:
            motion = Track(times=times, states=states * [1, 1, 1, 0], stays=True)
            if not static:
                notes.add("Moving obstacles without a trajectory, that cannot follow a lane, stand still", name)
    return Actor(
        name=name, kind=kind, length=max(box.length, LEAST_SIZE), width=max(box.width, LEAST_SIZE), motion=motion
    )


def _states(elements: list[Element], period: float) -> tuple[Array, Array]:
    """(n,) s, and (n, 4) x, y, heading and speed. What a state leaves out is taken from the motion."""
    rows = []
    try:
        for state in elements:
            heading = middle(state, "orientation", np.nan)
            # Without a heading, <velocity> is only the part along x.
            speed = np.nan if np.isnan(heading) else middle(state, "velocity", np.nan)
            rows.append((middle(state, "time") * period, *position(state), heading, speed))
    except UserError as error:
        raise UserError(f"{f'<state> number {len(rows)}' if rows else '<initialState>'}: {error}") from None
    table = np.array(rows)
    times, places, headings, speeds = table[:, 0], table[:, 1:3], table[:, 3], table[:, 4]
    if (backwards := np.diff(times) < period / 100).any():
        raise UserError(f"<state> number {backwards.argmax() + 1}: its <time> is not later than the one before")
    velocities = np.gradient(places, times, axis=0) if len(rows) > 1 else np.zeros((1, 2))
    moving = np.isnan(headings) & (np.hypot(*velocities.T) > LEAST_SPEED)
    headings = np.where(moving, np.arctan2(velocities[:, 1], velocities[:, 0]), headings)
    known = ~np.isnan(headings)
    headings = np.interp(times, times[known], np.unwrap(headings[known])) if known.any() else np.zeros(len(rows))
    speeds = np.where(np.isnan(speeds), (velocities * direction(headings)).sum(-1), speeds)
    return times, np.column_stack([places, headings, speeds])
