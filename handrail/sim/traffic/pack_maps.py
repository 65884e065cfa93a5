"""Road maps as tables. The lanes of all maps are numbered through, and worked on together."""

from collections.abc import Iterable, Sequence

import numpy as np

from handrail.formats.arrays import Array
from handrail.roads.geometry import direction, wrap
from handrail.roads.road_map import Lane, RoadMap, StopLine
from handrail.sim.traffic import tables
from handrail.sim.traffic.following import SIDEWAYS, SLOWING
from handrail.sim.traffic.rows import rows_from, rows_of, runs_of, spread
from handrail.sim.traffic.tables import FAR, NONE

SPACING = 2.0
"""m between a lane's points, at most."""
SHORTEST_LANE = 0.01
SLOWEST_BEND = 2.5
"""m/s. A kink in a map does not stop the traffic."""
NARROWEST, MERGE_ROOM = 2.2, 8.0
"""m. A lane that ends does so where it gets this narrow, and drivers who find no gap wait this far short of that."""


class PackedMaps:
    """`tables` holds those of `tables.Tables` that depend on the maps alone, but for the conflicts."""

    def __init__(self, maps: Sequence[RoadMap]) -> None:
        self.lanes = [lane for road_map in maps for lane in road_map.lanes]
        lane_runs = runs_of(len(road_map.lanes) for road_map in maps)
        self.first_lane = dict(zip(maps, lane_runs[:, 0].tolist(), strict=True))
        self.map_of_lane, place_in_map = spread(lane_runs)
        firsts = lane_runs[self.map_of_lane, 0].tolist()
        self.successors = [self._driven(first, lane.successors) for first, lane in zip(firsts, self.lanes, strict=True)]

        rows, points = _resampled(self.lanes)
        for side in ("left", "right"):
            beside = (getattr(lane, f"{side}_neighbour") for lane in self.lanes)
            rows[side] = [[*self._driven(first, [one]), NONE][0] for first, one in zip(firsts, beside, strict=True)]
        rows["bit"] = 1 << place_in_map % 31
        rows["speed_limit"] = [lane.speed_limit for lane in self.lanes]
        rows["in_junction"] = [lane.in_junction for lane in self.lanes]
        rows["successors"] = runs_of(map(len, self.successors))
        _mark_ends(rows, points, self.successors)

        lights = [light for road_map in maps for light in road_map.lights]
        self._first_light = dict(zip(maps, runs_of(len(one.lights) for one in maps)[:, 0].tolist(), strict=True))
        self._phases = runs_of(len(light.phases) for light in lights).tolist()
        ends = [np.cumsum([seconds for _, seconds in light.phases]) for light in lights]
        self._offsets = [light.offset % cycle[-1] for light, cycle in zip(lights, ends, strict=True)]
        colours = [colour for light in lights for colour, _ in light.phases]

        lines = [(self.first_lane[one] + line.lane, one, line) for one in maps for line in one.stop_lines]
        lines.sort(key=lambda entry: (entry[0], entry[2].distance))
        rows["lines"] = runs_of(np.bincount([lane for lane, _, _ in lines], minlength=len(rows)))
        self.tables = {
            "lanes": rows,
            "lane_points": points,
            "successors": np.array([lane for lanes in self.successors for lane in lanes], np.int32),
            "phases": rows_of(tables.Phase, len(colours), colour=colours, until=np.concatenate([[], *ends])),
            "lane_lines": self.lines((one, line.distance, line) for _, one, line in lines),
        }

    def lines(self, lines: Iterable[tuple[RoadMap, float, StopLine]]) -> Array:
        """Rows of `tables.Line`, each at the distance given."""
        rows = []
        for road_map, distance, line in lines:
            light = None if line.light is None else self._first_light[road_map] + line.light
            cycle = ((0, 0), 0.0) if light is None else (self._phases[light], self._offsets[light])
            rows.append((distance, line.rule, *cycle))
        return rows_from(tables.Line, rows)

    def _driven(self, first: int, lanes: Iterable[int | None]) -> list[int]:
        return [first + lane for lane in lanes if lane is not None and self.lanes[first + lane].use == "driving"]


def _summable(values: Array) -> Array:
    """Rounded so that sums of them are exact. A map then comes out the same, whichever others are packed with it."""
    return np.round(values * 2.0**20) / 2.0**20


def _resampled(lanes: Sequence[Lane]) -> tuple[Array, Array]:
    """Rows of `tables.Lane` with only their geometry, and rows of `tables.LanePoint`."""
    given = runs_of(len(lane.centre) for lane in lanes)
    centre = np.concatenate([lane.centre for lane in lanes]).astype(float)
    across = np.concatenate([lane.left - lane.right for lane in lanes])
    steps = _summable(np.concatenate([[0.0], np.hypot(*np.diff(centre, axis=0).T)]))
    steps[given[:, 0]] = 1.0  # All lanes lie on one axis, a metre apart, so that one call interpolates them all.
    axis = steps.cumsum()
    begins, lengths = axis[given[:, 0]], axis[given[:, 1] - 1] - axis[given[:, 0]]

    segments = np.maximum(np.ceil(lengths / SPACING), 1).astype(int)
    runs = runs_of(segments + 1)
    lane, step = spread(runs)
    spacing = (np.maximum(lengths, SHORTEST_LANE) / segments)[lane]
    along = _summable(step * (lengths / segments)[lane])
    x, y, width = (np.interp(begins[lane] + along, axis, column) for column in (*centre.T, np.hypot(*across.T)))

    chords = np.append(np.arctan2(np.diff(y), np.diff(x)), 0.0)
    chords[runs[:, 1] - 1] = chords[runs[:, 1] - 2]
    stubs = lengths[lane] < SHORTEST_LANE
    chords[stubs] = np.arctan2(-across[:, 0], across[:, 1])[given[lane[stubs], 0]]
    turns = _summable(np.where(step > 0, wrap(chords - np.roll(chords, 1)), 0.0))
    turned = turns.cumsum()
    heading = chords[runs[lane, 0]] + (turned - turned[runs[lane, 0]]) - turns / 2
    # At its ends a lane is taken to bend as it does next to them.
    heading[runs[:, 0]] -= turns[runs[:, 0] + 1].clip(-0.3, 0.3) / 2
    heading[runs[:, 1] - 1] += turns[runs[:, 1] - 2].clip(-0.3, 0.3) / 2

    # Over three points, since a map's coarse polyline has all its turning at a few of them.
    bend = abs(turns + np.roll(turns, 1) * (step > 0) + np.roll(turns, -1)) / (3 * spacing)
    bend *= 3 / np.clip(np.minimum(step + 1, segments[lane] - 1) - np.maximum(step - 1, 1) + 1, 1, 3)
    allowed = _summable((SIDEWAYS / bend.clip(1e-4)).clip(SLOWEST_BEND**2))
    # Each lane's terms start above all of the last one's, so that no bend slows the lane before it in the table.
    floors = np.ceil(2 * SLOWING * np.roll(lengths, 1) + SIDEWAYS / 1e-4).cumsum()
    potential = _summable(2 * SLOWING * along) + floors[lane]
    fastest = np.minimum.accumulate((allowed + potential)[::-1])[::-1] - potential

    lengths = np.maximum(lengths, SHORTEST_LANE)
    rows = rows_of(tables.Lane, len(lanes), points=runs, density=segments / lengths, length=lengths, ends_in=2 * FAR)
    columns = {"position": np.column_stack([x, y]), "direction": direction(heading), "heading": heading}
    return rows, rows_of(tables.LanePoint, len(x), **columns, fastest=fastest, half_width=width / 2)


def _mark_ends(rows: Array, points: Array, successors: Sequence[Sequence[int]]) -> None:
    """Fill in `merge_side` and `ends_in`: of lanes that end beside one that goes on, or lead only to such."""
    lengths, beside = rows["length"].tolist(), {1: rows["left"].tolist(), -1: rows["right"].tolist()}
    ends = points[rows["points"][:, 1] - 1]

    def goes_on(lane: int, side: int) -> bool:
        other, visited = beside[side][lane], {lane, NONE}
        while other not in visited:
            if successors[other] or (ends[other]["position"] - ends[lane]["position"]) @ ends[lane]["direction"] > 10:
                return True
            visited.add(other)
            other = beside[side][other]
        return False

    leading_to: dict[int, list[int]] = {}
    pending: list[tuple[int, int, float | None]] = []
    for lane, following in enumerate(successors):
        if len(following) == 1:
            leading_to.setdefault(following[0], []).append(lane)
        elif not following and (side := next((side for side in beside if goes_on(lane, side)), 0)):
            pending.append((lane, side, None))
    while pending:
        lane, side, beyond = pending.pop()
        if beyond is None or beyond <= -MERGE_ROOM:  # Nothing after this lane is wide enough to drive on.
            wide = np.flatnonzero(points["half_width"][slice(*rows["points"][lane])] >= NARROWEST / 2)
            ends_in = (wide[-1] / rows["density"][lane] if len(wide) else 0.0) - MERGE_ROOM
        else:
            ends_in = lengths[lane] + beyond
        rows["merge_side"][lane], rows["ends_in"][lane] = side, ends_in
        pending += [(before, side, ends_in) for before in leading_to.get(lane, ()) if beside[side][before] != NONE]
