"""A scene that its file describes in full: the ego's route, and each actor."""

from collections.abc import Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from handrail.formats.errors import UserError, unknown
from handrail.formats.settings import parse
from handrail.formats.yaml_file import as_key
from handrail.roads.generators.cast import EGO, RUN_OUT
from handrail.roads.generators.site import Site, Way
from handrail.roads.generators.walks import track_through
from handrail.roads.geometry import boxes_overlap
from handrail.roads.routing import lanes_between, start_on
from handrail.roads.scenario_file import sections
from handrail.roads.scenario_file.sections import UNSET, Driving, OwnScene, Spot, Walking
from handrail.roads.scene import ROUTE_SPACING, Actor, Cue, Driver, Manoeuvre, Route, Scene, Track
from handrail.roads.xml_file import inside

LANES_SHOWN = 40
"""A wrong name is answered with at most this many, since a town has hundreds."""


class _Placed(NamedTuple):
    actor: Actor
    pose: Sequence[float] | None
    """x, y and heading at the start, if it is there by then."""


def own_scene(name: str, file: OwnScene, site: Site) -> Scene:
    ego = file.ego
    with inside("ego"):
        lanes = _lanes(site, ego.route)
        route = site.route(lanes)
        finish = ego.finish if ego.finish != UNSET else max(route.length - RUN_OUT, (ego.start + route.length) / 2)
        if not ego.start < finish <= route.length:
            given = f"start {ego.start:g}" + f" and finish {ego.finish:g}" * (ego.finish != UNSET)
            raise UserError(f"{given} must lie on the route, in that order. It is {route.length:g} m long")
    if len(file.actors) > sections.MOST_ACTORS:
        raise UserError(f"actors: more than the limit of {sections.MOST_ACTORS}")
    placed = [_actor(key, list(file.actors), data, site, route) for key, data in file.actors.items()]
    start = start_on(route, ego.start, ego.speed)
    boxes: dict[str, tuple[float, ...]] = {"the ego": (*start[:3], EGO.length, EGO.width)}
    boxes |= {repr(actor.name): (*pose, actor.length, actor.width) for actor, pose in placed if pose is not None}
    _refuse_overlaps(boxes)
    at_the_limit = (ROUTE_SPACING / route.speed_limits[int(ego.start) : int(finish) + 1]).sum()
    return Scene(
        name=name,
        family="scenario",
        road_map=site.road_map,
        route=route,
        start=start,
        finish=finish,
        duration=file.duration if file.duration != UNSET else min(30 + 2.5 * float(at_the_limit), sections.LONGEST),
        actors=tuple(actor for actor, _ in placed),
    )


def _actor(name: str, names: list[str], data: Any, site: Site, route: Route) -> _Placed:
    where = f"actors.{name[:40]}"
    walks = isinstance(data, dict) and "waypoints" in data
    entry = parse(Walking, data, path=where) if walks else parse(Driving, data, path=where)
    with inside(where):
        way = _way(site, entry.route) if entry.route else None
        if isinstance(entry, Walking):
            track = _track(entry, way, route)
            motion: Track | Driver = track
            pose = track.states[0, :3] if track.cue or track.times[0] == 0 else None
        elif way is None:
            raise UserError("missing route: the lanes that it drives on. Or give it waypoints")
        else:
            motion, pose = _driver(entry, way), way.pose(entry.start)
        cover, others = as_key(entry.hidden_behind), set(names) - {name}
        if cover and cover not in others:
            raise unknown("actor to be hidden behind", entry.hidden_behind, others)
    length, width = sections.SIZES[entry.kind]
    kind: Any = entry.kind
    actor = Actor(
        name=name,
        kind=kind,
        length=length if entry.length == UNSET else entry.length,
        width=width if entry.width == UNSET else entry.width,
        motion=motion,
        hidden_behind=names.index(cover) if cover else None,
    )
    return _Placed(actor, pose)


def _driver(entry: Driving, way: Way) -> Driver:
    if entry.start >= way.length:
        raise UserError(f"start {entry.start:g} is past the end of its route, which is {way.length:.0f} m long")
    if len(entry.script) > sections.MOST_MANOEUVRES:
        raise UserError(f"script: more steps than the limit of {sections.MOST_MANOEUVRES}")
    script, speed, side = [], entry.speed, 0
    lanes, distance = way.locate(entry.start)
    for step in entry.script:
        speed = speed if step.speed == UNSET else step.speed
        change = {"no": 0, "left": 1, "right": -1}[step.change_lane]
        side += change
        if change and not any(_has_lane_beside(way, lane, side) for lane in lanes):
            raise UserError(f"script: there is no lane to change into on the {step.change_lane}")
        script.append(Manoeuvre(step.when.cue or Cue(time=0.0), speed, step.acceleration, change, step.seconds))
    return Driver(
        lanes=lanes,
        distance=distance,
        speed=entry.speed,
        pace=entry.pace,
        headway=entry.headway,
        changes_lanes=entry.changes_lanes,
        obeys=entry.obeys,
        script=tuple(script),
    )


def _has_lane_beside(way: Way, lane: int, left: int) -> bool:
    for _ in range(abs(left)):
        own = way.road_map.lanes[lane]
        if (beside := own.left_neighbour if left > 0 else own.right_neighbour) is None:
            return False
        lane = beside
    return True


def _track(entry: Walking, way: Way | None, route: Route) -> Track:
    if not entry.waypoints:
        raise UserError("waypoints: give one or more")
    times, cue = np.array([spot.time for spot in entry.waypoints]), entry.when.cue
    poses = np.array([_pose(spot, way, route) for spot in entry.waypoints])
    if (np.diff(times) < 0.01).any():
        raise UserError("waypoints: each needs a time that is later than the one before, by 0.01 s or more")
    speeds = np.hypot(*np.diff(poses[:, :2], axis=0).T) / np.diff(times)
    if (speeds > sections.FASTEST).any():
        place = int(speeds.argmax())
        raise UserError(f"waypoints: {speeds[place]:.0f} m/s to number {place + 2} is past {sections.FASTEST:g} m/s")
    if speeds.any():
        return track_through(np.c_[times, poses[:, :2]], cue)
    heading = poses[0, 2] if entry.heading == UNSET else entry.heading
    return Track(times=times[:1], states=np.array([[*poses[0, :2], heading, 0.0]]), stays=True, cue=cue)


def _pose(spot: Spot, way: Way | None, route: Route) -> tuple[float, float, float]:
    """`along` and `left` are measured from the actor's own way, or without one from the ego's route."""
    if spot.along == UNSET:
        return spot.x, spot.y, 0.0
    if spot.along > (length := (way or route).length):
        raise UserError(f"waypoints: along {spot.along:g} is past the end of the route, which is {length:.0f} m long")
    if way:
        return way.pose(spot.along, spot.left)
    x, y, heading, *_ = start_on(route, spot.along, 0.0)
    return x - spot.left * np.sin(heading), y + spot.left * np.cos(heading), heading


def _way(site: Site, names: Sequence[str]) -> Way:
    lanes, all_lanes = _lanes(site, names), site.road_map.lanes
    for lane, following in pairwise(lanes):
        if following not in all_lanes[lane].successors:
            change = f"{all_lanes[lane].name} to {all_lanes[following].name}"
            raise UserError(f"route: it would have to change from {change}. Only a script can make it do that")
    return Way(site.road_map, lanes)


def _lanes(site: Site, names: Sequence[str]) -> tuple[int, ...]:
    """Through the named lanes by the shortest way, and on as far as there is only one."""
    if not names:
        raise UserError("route: name one lane or more")
    places = [_lane(site, name) for name in names]
    lanes = places[:1]
    for (first, last), (name, next_name) in zip(pairwise(places), pairwise(names), strict=True):
        between = lanes_between(site.road_map, first, last)
        if between is None:
            raise UserError(f"route: no way leads from {name} to {next_name}")
        lanes += between[1:]
    return site.onwards(lanes)


def _lane(site: Site, name: str) -> int:
    for spelling in (name, name.lower()):
        if spelling in site.places and site.road_map.lanes[site.places[spelling]].use == "driving":
            return site.places[spelling]
    valid = [lane.name for lane in site.road_map.lanes if lane.use == "driving"]
    error = unknown("lane", name, get_close_matches(name[:80], valid, LANES_SHOWN, cutoff=0))
    raise UserError(f"route: {error}" + f" and {len(valid) - LANES_SHOWN} more" * (len(valid) > LANES_SHOWN))


def _refuse_overlaps(boxes: dict[str, tuple[float, ...]]) -> None:
    """Each is x, y, heading, length and width."""
    names, rows = list(boxes), np.array(list(boxes.values()))
    overlaps = np.triu(boxes_overlap(rows[:, None, :3], rows[:, None, 3:], rows[:, :3], rows[:, 3:]), 1)
    for first, second in np.argwhere(overlaps)[:1].tolist():
        raise UserError(f"{names[first]} and {names[second]} overlap at the start")
