"""Finding the way through a map's lanes, and the `Route` along it."""

import heapq
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.area import area_of
from handrail.roads.geometry import TINY, cross, direction, points_at, project, wrap
from handrail.roads.road_map import Lane, RoadMap, StopLine
from handrail.roads.route_edges import edges_beside
from handrail.roads.route_line import STEP, ease, smooth
from handrail.roads.scene import ROUTE_SPACING, Route, Start

CHANGE_TIME, SHORTEST_CHANGE, CHANGE_LEAD = 3.5, 30.0, 10.0
"""Where there is room, a change of lane takes this many s at the limit, at least this many m, and waits this many m."""
FULL_WIDTH = 2.5
"""m. A lane that is narrower is still opening, or already closing."""
CHANGE_COST = 30.0
"""m of detour that are as bad as a change of lane."""
NEARBY = 1.0
"""m from a lane within which `locate` still finds it."""


class _Leg(NamedTuple):
    """The part of one lane that a route follows."""

    place: int
    lane: Lane
    entry: float
    exit: float
    start: float
    """m along all the legs at `entry`."""
    side: int
    """Whether the next leg is to the left (1), to the right (-1) or ahead (0)."""
    room: tuple[float, float]
    """m before and after `exit` over which the next lane runs beside this one; infinite if up to the end."""

    @property
    def end(self) -> float:
        return self.start + self.exit - self.entry


def route_along(road_map: RoadMap, lanes: Sequence[int], begin: float = 0.0, end: float | None = None) -> Route:
    """From `begin` m along the first lane to `end` m along the last, less what does not fill a `ROUTE_SPACING`.

    Each lane is a successor or a neighbour of the one before. A change of lane is made early, as a smooth blend.
    """
    legs = _legs(road_map, lanes, begin, end)
    length = max(legs[-1].end, TINY)
    along = np.linspace(0.0, length, max(round(length / STEP), 1) + 1)
    centre, half_widths, jumps = _centre_line(legs, along)
    line = smooth(centre)
    tangents = np.exp(1j * np.angle(np.gradient(line)))
    left_of_lane, blends = ((line - centre) / tangents).imag, []
    for number, jump in jumps.items():
        at, (first, last) = legs[number].end, _blend(legs, number)
        aside = jump / tangents[min(along.searchsorted(at), len(along) - 1)]
        line += jump * (along > at) + aside * tangents * (ease((along - first) / (last - first)) - (along > at))
        blends.append((number, first, last))

    travelled = np.concatenate([[0.0], abs(np.diff(line)).cumsum()])
    wanted = ROUTE_SPACING * np.arange(max(int(travelled[-1] / ROUTE_SPACING + 1e-3), 1) + 1)
    headings = np.interp(wanted, travelled, np.unwrap(np.angle(np.gradient(line))))
    places = np.interp(wanted, travelled, line) + (wanted - travelled[-1]).clip(0.0) * np.exp(1j * headings)
    points = np.stack([places.real, places.imag], -1)
    leg = np.searchsorted([leg.end for leg in legs[:-1]], np.interp(wanted, travelled, along), "right")
    followed = np.array([leg.place for leg in legs])[leg]
    own = np.stack([np.interp(wanted, travelled, half_widths + sign * left_of_lane) for sign in (-1, 1)], -1)
    edges, own_side = edges_beside(area_of(road_map), points, headings, followed, own)
    return Route(
        points=points,
        headings=headings,
        curvatures=np.gradient(headings, ROUTE_SPACING),
        edges=edges,
        own_side=own_side,
        speed_limits=np.array([leg.lane.speed_limit for leg in legs], float)[leg],
        lanes=followed,
        stop_lines=tuple(
            (float(min(np.interp(at, along, travelled), wanted[-1])), stop_line)
            for at, stop_line in _stop_lines(road_map, legs, blends)
        ),
    )


def lanes_between(road_map: RoadMap, first: int, last: int | Collection[int]) -> list[int] | None:
    """The shortest way from one lane to another, or to the nearest of several, with few changes of lane."""
    goals = set(last) if isinstance(last, Collection) else {last}
    before: dict[int, int] = {}
    queue = [(0.0, first, first)]
    while queue:
        cost, index, previous = heapq.heappop(queue)
        if index in before:
            continue
        before[index] = previous
        if index in goals:
            way = [index]
            while way[-1] != first:
                way.append(before[way[-1]])
            return way[::-1]
        lane = road_map.lanes[index]
        # Of two places to change lane, the longer one is better.
        change = CHANGE_COST * (1 + SHORTEST_CHANGE / max(lane.length, 1.0))
        steps = [(lane.left_neighbour, change), (lane.right_neighbour, change)]
        for other, step in [(successor, lane.length) for successor in lane.successors] + steps:
            if other is not None and other not in before and road_map.lanes[other].use == "driving":
                heapq.heappush(queue, (cost + step, other, index))
    return None


def locate(road_map: RoadMap, x: float, y: float, heading: float) -> tuple[int, float] | None:
    """The driving lane that a car at this pose is on, and how far along it. None if no lane there runs its way."""
    return next(iter(lanes_under(road_map, x, y, heading)), None)


def lanes_under(
    road_map: RoadMap, x: float, y: float, heading: float, within: float = NEARBY
) -> list[tuple[int, float]]:
    """Every answer that `locate` might give, the best first. In a junction there are several."""
    _, lanes, headings = area_of(road_map).lanes_at([(x, y)], within)
    found = []
    for index, turn in zip(lanes.tolist(), abs(wrap(headings - heading)), strict=True):
        if turn < np.pi / 2 and road_map.lanes[index].use == "driving":
            distance, left = project(road_map.lanes[index].centre, (x, y))
            found.append((abs(left) + 4 * turn, index, float(distance)))  # A turn is worth what it drifts in 4 m.
    return [(index, distance) for _, index, distance in sorted(found)]


def start_on(route: Route, progress: float, speed: float) -> Start:
    """On the route and in line with it, `progress` m from its beginning."""
    distances = ROUTE_SPACING * np.arange(len(route.points))
    x, y, heading = (float(np.interp(progress, distances, column)) for column in (*route.points.T, route.headings))
    return Start(x, y, heading, float(speed), float(np.clip(progress, 0.0, route.length)))


def _legs(road_map: RoadMap, lanes: Sequence[int], begin: float, end: float | None) -> list[_Leg]:
    chain = [road_map.lanes[index] for index in lanes]
    sides = [_side(lane, following) for lane, following in zip(chain, lanes[1:], strict=False)] + [0]
    legs: list[_Leg] = []
    entry, start = float(np.clip(begin, 0.0, chain[0].length)), 0.0
    for number, (lane, side) in enumerate(zip(chain, sides, strict=True)):
        changes = sides.index(0, number) - number
        leave, room = lane.length, (0.0, 0.0)
        if end is not None and number + changes == len(chain) - 1:
            leave = _abreast(lane, chain[-1], end) if changes else min(end, lane.length)
        if side:
            first, last = np.clip(_side_by_side(lane, chain[number + 1]), entry, max(leave, entry))
            at = first + min((last - first) / (changes + 1), CHANGE_LEAD + _change_length(lane) / 2)
            room = (at - first if first > entry + 1 else np.inf, last - at if last < leave - 1 else np.inf)
            leave = at
        legs.append(_Leg(int(lanes[number]), lane, entry, max(leave, entry), start, side, room))
        entry, start = 0.0, legs[-1].end
        if side:
            entry = _abreast(chain[number + 1], lane, leave)
        elif number + 1 < len(chain):
            start += float(np.hypot(*(chain[number + 1].centre[0] - lane.centre[-1])))
    return legs


def _side(lane: Lane, following: int) -> int:
    if following in lane.successors:
        return 0
    if following not in (lane.left_neighbour, lane.right_neighbour):
        raise ValueError(f"the lane at place {following} neither follows nor lies beside lane {lane.name}")
    return 1 if following == lane.left_neighbour else -1


def _abreast(lane: Lane, other: Lane, distance: float) -> float:
    """m along `lane` that lie beside `distance` m along `other`."""
    return float(project(lane.centre, points_at(other.centre, distance))[0])


def _side_by_side(lane: Lane, other: Lane) -> Array:
    """(2,) m along `lane` between which both are there at their full width."""
    (first, last), ends = _wide_part(lane), _wide_part(other)
    shared = np.sort(project(lane.centre, points_at(other.centre, ends))[0]).clip(first, last)
    # Where one opens as the other closes there is no such stretch, and on a ring the two ends are one place.
    return shared if shared[1] - shared[0] > 5.0 else np.array([0.0, lane.length])


def _wide_part(lane: Lane) -> Array:
    along = np.linspace(0.0, lane.length, 33)
    wide = along[np.interp(along, lane.distances, np.hypot(*(lane.left - lane.right).T)) >= FULL_WIDTH]
    return (wide if len(wide) else along)[[0, -1]]


def _change_length(lane: Lane) -> float:
    return max(CHANGE_TIME * lane.speed_limit, SHORTEST_CHANGE)


def _blend(legs: list[_Leg], number: int) -> tuple[float, float]:
    """Where the change of lane after leg `number` begins and ends. It runs on into other legs with a lane beside."""
    leg = legs[number]

    def has_neighbour(other: _Leg, side: int) -> bool:
        return (other.lane.left_neighbour if side > 0 else other.lane.right_neighbour) is not None

    earliest = [leg, *takewhile(lambda other: has_neighbour(other, leg.side), reversed(legs[:number]))][-1]
    latest = [legs[number + 1], *takewhile(lambda other: has_neighbour(other, -leg.side), legs[number + 2 :])][-1]
    before, after = min(leg.end - earliest.start, leg.room[0]), min(latest.end - leg.end, leg.room[1])
    length = _change_length(leg.lane)
    before = min(before, max(length / 2, length - after))
    return leg.end - before, leg.end + max(min(after, length - before), TINY)


def _centre_line(legs: list[_Leg], along: Array) -> tuple[Array, Array, dict[int, complex]]:
    """The centres at `along`, with the jump of each change of lane taken out; half the widths; the jumps by leg."""
    centres: list[Array] = []
    jumps: dict[int, complex] = {}
    knots, widths = [], []
    for number, leg in enumerate(legs):
        lane, own = leg.lane, leg.lane.distances
        distances = np.concatenate([[leg.entry], own[(own > leg.entry) & (own < leg.exit)], [leg.exit]])
        centre = np.interp(distances, own, lane.centre[:, 0] + 1j * lane.centre[:, 1])
        if number and legs[number - 1].side:
            jumps[number - 1] = complex(centre[0] - sum(jumps.values()) - centres[-1][-1])
        knots.append(leg.start + distances - leg.entry)
        centres.append(centre - sum(jumps.values()))
        widths.append(np.interp(distances, own, _widths(lane)))
    line, width = (np.interp(along, np.concatenate(knots), np.concatenate(parts)) for parts in (centres, widths))
    return line, width / 2, jumps


def _widths(lane: Lane) -> Array:
    """(points,) m at right angles to the lane, which its rows need not be."""
    steps = np.diff(lane.centre, axis=0)
    chords = np.concatenate([steps[:1], steps]) + np.concatenate([steps, steps[-1:]])
    return abs(cross(direction(np.arctan2(chords[:, 1], chords[:, 0])), lane.left - lane.right))


def _stop_lines(
    road_map: RoadMap, legs: list[_Leg], blends: list[tuple[int, float, float]]
) -> list[tuple[float, StopLine]]:
    """Each with its m along the legs, nearest first."""
    on_lane: dict[int, list[StopLine]] = {}
    for line in road_map.stop_lines:
        on_lane.setdefault(line.lane, []).append(line)

    def lines_of(leg: _Leg) -> list[tuple[float, StopLine]]:
        lines = on_lane.get(leg.place, ())
        return [(leg.start + min(max(line.distance, 0.0), leg.lane.length) - leg.entry, line) for line in lines]

    found = [(at, line) for leg in legs for at, line in lines_of(leg) if leg.start - 1e-6 <= at <= leg.end + 1e-6]
    # While it changes lane the car is in both. One line across the two counts once, and that of the new lane.
    for number, first, last in blends:
        during = [pair for leg in (legs[number + 1], legs[number]) for pair in lines_of(leg) if first < pair[0] < last]
        found = [pair for pair in found if pair not in during]
        for at, line in during:
            if all(abs(at - other) > 5.0 or known.lane == line.lane for other, known in found):
                found.append((at, line))
    return sorted(found, key=lambda pair: pair[0])
