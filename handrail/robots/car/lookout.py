"""What one car sees, from a route and other road users in the world frame. The traffic kernel is tested against it."""

from collections.abc import Sequence

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.signals import Signals
from handrail.roads.geometry import wrap
from handrail.roads.road_map import Rule
from handrail.roads.scene import ROUTE_SPACING, Route
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import (
    DISTANCE_WEIGHT,
    LOOK_AHEAD,
    MOST_ACTORS,
    STOP_ZONE,
    STOPPED_SPEED,
    ActorsNear,
    NextStop,
)

SEARCH = 5.0
"""m along the route, either way and besides the distance that the car has moved, within which it is sought again."""
WRONG_WAY, AS_NEAR = 4.0, 1.0
"""When the car is first sought: m by which a part of the route that runs against it counts as further away, and m
within which two parts count as equally near."""
SIGHT_DISTANCE = LOOK_AHEAD[-1]


class Lookout:
    """`progress` is the m along the route abreast of the car's centre. Left as None, the first look finds it.

    With `stop_at_end`, the route's end reads as a red line, also from beyond it and through a green one.
    """

    def __init__(self, robot: Car, route: Route, stop_at_end: bool = False, progress: float | None = None) -> None:
        self.route, self.progress = route, progress
        self.served: set[int] = set()
        """Places in `route.stop_lines` of the signs at which the car has stopped."""
        self._robot, self._stop_at_end = robot, stop_at_end
        self._distances = ROUTE_SPACING * np.arange(len(route.points))
        self._position: Array | None = None

    def look(self, pose: Sequence[float], speed: float, others: Array, rules: Sequence[Rule]) -> Signals:
        """`route`, `actors` and `next_stop`, each (1, size).

        `pose` is x, y and heading of the car's centre, and must be finite. `others` is (n, 8): x, y, heading, speed,
        acceleration, length, width, vulnerable. `rules` says what each of `route.stop_lines` asks now.
        """
        position, heading, progress = np.array(pose[:2], float), float(pose[2]), self.locate(pose)
        route = self._route_ahead(progress, position, heading)
        tables = {
            "route": route,
            "actors": self._actors_near(others, position, heading, route[:, :2]),
            "next_stop": self._next_stop(progress, speed, rules),
        }
        return {name: table.reshape(1, -1).astype(np.float32) for name, table in tables.items()}

    def locate(self, pose: Sequence[float]) -> float:
        """Updates `progress`. It looks only near where the car was, since a route may cross itself or come back."""
        position, points, last = np.array(pose[:2], float), self.route.points, len(self.route.points) - 1
        before = self._first_pass(position, pose[2]) if self.progress is None else self.progress
        reach = SEARCH + (0.0 if self._position is None else float(np.hypot(*(position - self._position))))
        first = int(min(max((before - reach) // ROUTE_SPACING, 0), last - 1))
        end = int(min(max((before + reach) // ROUTE_SPACING + 1, first + 1), last))
        shares, misses = (rows[0] for rows in _against_segments(position[None], points[first : end + 1]))
        segment = first + int(misses.argmin())
        share = np.clip(shares[segment - first], -np.inf if segment == 0 else 0, np.inf if segment == last - 1 else 1)
        self.progress, self._position = float(ROUTE_SPACING * (segment + share)), position
        return self.progress

    def _first_pass(self, position: Array, heading: float) -> float:
        """About where the route first passes the car, going its way. So a lap begins at its start, not at its end."""
        misses = _against_segments(position[None], self.route.points)[1][0]
        misses += WRONG_WAY * np.sin(abs(wrap(self.route.headings[:-1] - heading)) / 2)
        return float(ROUTE_SPACING * np.argmax(misses <= misses.min() + AS_NEAR))

    def _route_ahead(self, progress: float, position: Array, heading: float) -> Array:
        route, along = self.route, progress + np.array(LOOK_AHEAD)
        within = along.clip(0.0, route.length)
        x, y, headings = (np.interp(within, self._distances, column) for column in (*route.points.T, route.headings))
        points = np.column_stack([x + (along - within) * np.cos(headings), y + (along - within) * np.sin(headings)])
        turns = wrap(headings[0] - heading) + headings - headings[0]

        # A row answers for the route's points from the one at or before it to the one at or before the next row.
        starts = (within // ROUTE_SPACING).astype(int)
        seen = slice(starts[0], starts[-1] + 1)
        columns = np.column_stack([route.edges[seen], route.speed_limits[seen], -abs(route.curvatures[seen])])
        starts -= starts[0]
        worst = np.minimum(np.minimum.reduceat(columns, starts), columns[np.append(starts[1:], starts[-1])])
        bend = np.where(along > route.length, 0.0, -worst[:, 3])
        return np.column_stack([_in_body_frame(points, position, heading), turns, worst[:, :3], bend])

    def _actors_near(self, others: Array, position: Array, heading: float, line_b: Array) -> Array:
        others = np.asarray(others, float).reshape(-1, len(ActorsNear._fields) - 1)
        centres = _in_body_frame(others[:, :2], position, heading)
        rows = np.column_stack([np.ones(len(others)), centres, wrap(others[:, 2] - heading), others[:, 3:]])
        distances = np.hypot(*centres.T)
        seen = ~(distances > self._robot.perception.range)  # One whose place is NaN must spoil the signal, not vanish.
        ranks = _against_segments(centres[seen], line_b)[1].min(-1) + DISTANCE_WEIGHT * distances[seen]
        kept = rows[seen][np.argsort(np.nan_to_num(ranks, nan=-1.0), kind="stable")[:MOST_ACTORS]]
        return np.pad(kept, ((0, MOST_ACTORS - len(kept)), (0, 0)))

    def _next_stop(self, progress: float, speed: float, rules: Sequence[Rule]) -> Array:
        distance, rule = np.inf, None
        for place, ((along, _), asked) in enumerate(zip(self.route.stop_lines, rules, strict=True)):
            if along > progress:
                distance = along - progress
                if asked == Rule.STOP and speed < STOPPED_SPEED and distance - self._robot.body.length / 2 <= STOP_ZONE:
                    self.served.add(place)
                rule = Rule.GIVE_WAY if asked == Rule.STOP and place in self.served else Rule(asked)
                break
        to_end = max(self.route.length - progress, 0.0)
        if self._stop_at_end and to_end <= SIGHT_DISTANCE and (rule in (None, Rule.GREEN) or to_end < distance):
            distance, rule = to_end, Rule.RED

        row = np.zeros(len(NextStop._fields))
        row[0] = min(distance, SIGHT_DISTANCE)
        if rule is not None and distance <= SIGHT_DISTANCE:
            row[NextStop._fields.index(rule.name.lower())] = 1.0
        return row


def _against_segments(points: Array, line: Array) -> tuple[Array, Array]:
    """(points, segments) twice: how far along each segment a point is abreast, as a share, and how many m from it."""
    runs, offsets = np.diff(line, axis=0), points[:, None] - line[:-1]
    shares = (offsets * runs).sum(-1) / (runs * runs).sum(-1).clip(1e-12, None)
    return shares, np.linalg.norm(offsets - shares.clip(0.0, 1.0)[..., None] * runs, axis=-1)


def _in_body_frame(points: Array, position: Array, heading: float) -> Array:
    cos, sin = np.cos(heading), np.sin(heading)
    return (points - position) @ np.array([[cos, -sin], [sin, cos]])
