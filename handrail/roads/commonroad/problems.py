"""A planning problem as a drive: the route to its goal, where that drive is complete, and how long it may take."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from handrail.formats.errors import UserError
from handrail.roads.area import area_of
from handrail.roads.commonroad.elements import Notes, boxes, interval, middle, point, position, referred
from handrail.roads.commonroad.lights import later
from handrail.roads.commonroad.obstacles import from_time
from handrail.roads.geometry import box_corners, headings_along, project, wrap
from handrail.roads.road_map import RoadMap
from handrail.roads.route_edges import ALIGNED
from handrail.roads.routing import NEARBY, lanes_between, lanes_under, route_along
from handrail.roads.scene import ROUTE_SPACING, Actor, Route, Scene, Start
from handrail.roads.xml_file import child, inside

BEHIND, IN_SIGHT, LONGEST_ROUTE = 5.0, 150.0, 20_000.0
"""m of route behind the start, beyond the furthest that the ego will get, and in all."""
LEAST_DRIVE, END_ROOM, INTO_GOAL = 2.0, 6.0, 2.5
"""m. A finish lies this far after the start, before the end of the road, and inside a goal's lanelets."""
GENTLE = 1.0
"""m/s². A drive from rest is expected to get as far as this takes it."""
USUAL_DURATION, LONGEST_DURATION = 10.0, 3600.0
"""s"""
OVERTAKING = 5.0
"""m from its own lane within which the ego may start, such as in the oncoming one."""
USUAL_CAR, OVERHANG = (4.5, 1.6), 0.3
"""m long and wide, and m past the edge from which a start is worth a warning."""
FASTEST_START, GOAL_LIMIT, LANES_AHEAD = 100.0, 20, 1000


class Initial(NamedTuple):
    start: Start
    time: float


class Goal(NamedTuple):
    """Without lanes it is only a time."""

    lanes: frozenset[int] = frozenset()
    place: tuple[float, float] | None = None
    time: float = 0.0
    """s on the file's clock by which it must be reached. Zero if the file does not say."""


def read_initial(problem: Element, period: float) -> Initial:
    with inside(problem), inside(state := child(problem, "initialState")):
        speed = middle(state, "velocity")
        if speed > FASTEST_START:
            raise UserError(f"<velocity> is {speed:g} m/s, above the limit of {FASTEST_START:g}")
        start = Start(*position(state), float(wrap(middle(state, "orientation"))), speed)
        return Initial(start, period * middle(state, "time", 0.0))


def read_goals(problem: Element, period: float, road_map: RoadMap, places: dict[str, int], notes: Notes) -> list[Goal]:
    """Any one of them will do."""
    goals = []
    for state in problem.iterfind("goalState"):
        with inside(problem), inside(state):
            time = 0.0 if state.find("time") is None else period * interval(child(state, "time"))[1]
            if state.find("velocity") is not None or state.find("orientation") is not None:
                notes.add("The speed and heading that the goal asks for are ignored")
            if (region := state.find("position")) is None:
                goals.append(Goal(time=time))
                continue
            if lanes := referred(region, "lanelet", places, notes):
                goals.append(Goal(frozenset(lanes), None, time))
            centres = [box[:2] for box in boxes(region)] + [point(exact) for exact in region.iterfind("point")]
            heading = middle(state, "orientation", np.nan)
            goals += [Goal(_lanes_at(road_map, centre, heading), centre, time) for centre in centres[:GOAL_LIMIT]]
            goals += [] if lanes or centres else [Goal(time=time)]
    return goals[:GOAL_LIMIT] or [Goal()]


def scene_for(
    name: str,
    initial: Initial,
    goals: list[Goal],
    road_map: RoadMap,
    actors: list[Actor],
    recording: float,
    notes: Notes,
) -> Scene:
    """`recording` is the time of the last recorded state."""
    start = initial.start
    if start.speed < 0:
        notes.add("The ego starts at rest, not in reverse")
        start = start._replace(speed=0.0)
    if not area_of(road_map).contains(box_corners(start[:3], USUAL_CAR), OVERHANG).all():
        notes.add("The ego starts partly off the road")
    goal, lanes, distance = _way(road_map, start, goals, notes)
    duration = next((end - initial.time for end in (goal.time, recording) if end > initial.time), USUAL_DURATION)
    if duration > LONGEST_DURATION:
        notes.add(f"The drive is cut to {LONGEST_DURATION:g} s")
        duration = LONGEST_DURATION
    begin = max(distance - BEHIND, 0.0)
    reach = max(start.speed, road_map.lanes[lanes[0]].speed_limit) * duration
    to_goal = _length(road_map, lanes) - begin if goal.lanes else 0.0
    if goal.lanes and to_goal - road_map.lanes[lanes[-1]].length > LONGEST_ROUTE:
        raise UserError(f"its goal is further than the limit of {LONGEST_ROUTE / 1000:g} km")
    lanes, end = _onward(road_map, lanes, begin + min(max(reach + BEHIND, to_goal) + IN_SIGHT, LONGEST_ROUTE))
    route = route_along(road_map, lanes, begin, end)
    start = start._replace(progress=float(project(route.points[: round(3 * BEHIND / ROUTE_SPACING)], start[:2])[0]))
    if initial.time:
        road_map = replace(road_map, lights=tuple(later(light, initial.time) for light in road_map.lights))
    return Scene(
        name=name,
        family="commonroad",
        road_map=road_map,
        route=route,
        start=start,
        finish=_finish(route, start, goal, duration, notes),
        duration=duration,
        actors=from_time(actors, initial.time),
        recorded=True,
        ignored=notes.sentences(),
    )


def _lanes_at(road_map: RoadMap, place: tuple[float, float], heading: float) -> frozenset[int]:
    """Those under `place`, or else near it. If some run the way of `heading`, only these."""
    _, lanes, headings = area_of(road_map).lanes_at([place])
    if not len(lanes):
        _, lanes, headings = area_of(road_map).lanes_at([place], NEARBY)
    aligned = np.cos(headings - heading) > ALIGNED
    return frozenset((lanes[aligned] if aligned.any() else lanes).tolist())


def _way(road_map: RoadMap, start: Start, goals: list[Goal], notes: Notes) -> tuple[Goal, list[int], float]:
    """The first goal that can be reached, the lanes to it, and how far along the first one the ego starts."""
    under = lanes_under(road_map, *start[:3]) or lanes_under(road_map, *start[:3], OVERTAKING)
    if not under:
        raise UserError(f"the ego starts at ({start.x:g}, {start.y:g}), where no lanelet runs its way")
    for goal in goals:
        ways = [(way, distance) for lane, distance in under[:8] if (way := lanes_between(road_map, lane, goal.lanes))]
        if ways:
            # In a junction the ego stands on several lanes, and the best fit need not be the one to its goal.
            costs = [
                rank + 2 * _changes(road_map, way) + _length(road_map, way[:-1]) / 100
                for rank, (way, _) in enumerate(ways)
            ]
            return goal, *ways[int(np.argmin(costs))]
    if any(goal.lanes or goal.place for goal in goals):
        notes.add("No lanes lead to the goal, so the route takes the straightest way on")
    else:
        notes.add("The goal is only a time, so the route takes the straightest way on")
    return Goal(time=goals[0].time), [under[0][0]], under[0][1]


def _changes(road_map: RoadMap, lanes: list[int]) -> int:
    return sum(after not in road_map.lanes[before].successors for before, after in pairwise(lanes))


def _length(road_map: RoadMap, lanes: list[int]) -> float:
    """m from the first one's beginning to the last one's end. Lanes that lie abreast count once."""
    passed = [before for before, after in pairwise(lanes) if after in road_map.lanes[before].successors]
    return sum(road_map.lanes[place].length for place in passed + lanes[-1:])


def _onward(road_map: RoadMap, lanes: list[int], wanted: float) -> tuple[list[int], float]:
    """`lanes` continued the straightest way to `wanted` m or the map's end, and how far along the last that is."""

    def drivable(places: tuple[int | None, ...]) -> list[int]:
        return [place for place in places if place is not None and road_map.lanes[place].use == "driving"]

    lanes, length = list(lanes), _length(road_map, lanes)
    while length < wanted and len(lanes) < LANES_AHEAD:
        lane = road_map.lanes[lanes[-1]]
        if not drivable(lane.successors):
            beside = drivable((lane.left_neighbour, lane.right_neighbour))
            lasting = [
                place for place in beside if drivable(road_map.lanes[place].successors) and place not in lanes[-2:]
            ]
            if not lasting:
                break
            lanes.append(lasting[0])
            lane = road_map.lanes[lasting[0]]
        heading = headings_along(lane.centre)[-1]
        turns = {
            place: abs(wrap(headings_along(road_map.lanes[place].centre) - heading)).max()
            for place in drivable(lane.successors)
        }
        lanes.append(min(turns, key=turns.__getitem__))
        length += road_map.lanes[lanes[-1]].length
    return lanes, road_map.lanes[lanes[-1]].length - max(length - wanted, 0.0)


def _finish(route: Route, start: Start, goal: Goal, duration: float, notes: Notes) -> float:
    """A goal that standing still would meet is replaced by the distance that an unhurried drive covers."""
    limit, least = route.speed_limits[int(start.progress / ROUTE_SPACING)], start.progress + LEAST_DRIVE
    finish = max(start.progress + duration * min(max(start.speed, GENTLE * duration / 2), limit), least)
    rows = np.flatnonzero(np.isin(route.lanes, list(goal.lanes)))
    rows = rows[: 1 + np.append(np.diff(rows) > 1, True).argmax()]
    first, last = ROUTE_SPACING * rows[[0, -1]] if len(rows) else (0.0, 0.0)
    if goal.place:
        first = last = project(route.points[: rows[-1] + 2] if len(rows) else route.points, goal.place)[0]
    if last >= least:
        finish = min(max(finish, first + INTO_GOAL), last)
    elif goal.lanes:
        notes.add("The goal lies at or behind the start, so the drive goes on past it")
    if finish > route.length - END_ROOM:
        finish = route.length - END_ROOM
        if finish < least:
            raise UserError(f"the ego starts with less than {LEAST_DRIVE + END_ROOM:g} m of road ahead")
        notes.add(f"The drive finishes {END_ROOM:g} m before the end of the map")
    return float(finish)
