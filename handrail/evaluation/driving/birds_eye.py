"""One drive cut down to what birds_eye.js draws. Lengths are whole cm from the start, and angles whole mrad."""

from typing import Any

import numpy as np

from handrail.evaluation.driving.infractions import rules_at
from handrail.evaluation.driving.marks import MOST_EVENTS, Marks
from handrail.evaluation.driving.referee import sound_part
from handrail.formats.arrays import Array
from handrail.roads.drive import Drive
from handrail.roads.geometry import heading_at, headings_along, points_at
from handrail.roads.road_map import Lane

FRAME_SECONDS, MOST_FRAMES = 0.2, 400
MOST_CLOSE_UPS, CLOSE_UP = 8, (-3.0, 1.0)
"""A long drive has few frames a second, except from and to these s round its first events."""
SIGHT, MOST_SEEN = 70.0, 16
"""m from the ego, and how many actors in one frame."""
MOST_POINTS, MOST_LINES = 12_000, 100
"""Of lanes' borders, and stop lines."""


def birds_eye(drive: Drive, marks: Marks) -> dict[str, Any] | None:
    drive = sound_part(drive)
    if not len(drive.ego):
        return None
    rows, origin, route = _frames(drive, marks), drive.ego[0, :2], drive.scene.route
    ego = drive.ego[rows]
    finish = min(drive.scene.finish, route.length)
    return {
        "times": (rows * drive.period).round(3).tolist(),
        "size": _whole(drive.size),
        "ego": _whole(np.column_stack([ego[:, :2] - origin, 10 * np.unwrap(drive.ego[:, 2])[rows], ego[:, 3]])),
        "rungs": [] if drive.rungs is None else np.asarray(drive.rungs)[rows].astype(int).tolist(),
        "causes": {
            at: drive.causes[row] for at, row in enumerate(rows) if drive.causes and drive.causes[row] != "none"
        },
        **_actors(drive, rows, origin),
        "lanes": _lanes(drive, ego[:: max(1, len(rows) // 100), :2], origin),
        "route": _whole(points_at(route.points, np.linspace(0, finish, int(np.clip(finish / 2, 2, 2000)))) - origin),
        "lines": [
            {
                "pose": _whole([*(points_at(route.points, along) - origin), 10 * heading_at(route.points, along)]),
                "rules": "".join(str(int(rule)) for rule in rules_at(drive, place, rows)),
            }
            for place, (along, _) in enumerate(route.stop_lines[:MOST_LINES])
        ],
    }


def _frames(drive: Drive, marks: Marks) -> Array:
    last, fine = len(drive.ego) - 1, max(1, round(FRAME_SECONDS / drive.period))
    moments = [round(event.time / drive.period) for event in marks.events[:MOST_EVENTS]]
    before, after = (round(seconds / drive.period) for seconds in CLOSE_UP)
    close = [np.arange((row + before) // fine * fine, row + after, fine) for row in moments[:MOST_CLOSE_UPS]]
    coarse = np.arange(0, last, fine)
    if len(coarse) > MOST_FRAMES:
        # Half of the frames go to the bends, where a straight line between two would leave the road.
        turned = np.append(0.0, abs(np.diff(np.unwrap(drive.ego[coarse, 2]))).cumsum())
        weight = coarse / coarse[-1] + turned / max(turned[-1], 1.0)
        coarse = coarse[weight.searchsorted(np.linspace(0, weight[-1], MOST_FRAMES, endpoint=False))]
    return np.unique(np.concatenate([coarse, *close, [*moments, last]]).clip(0, last))


def _actors(drive: Drive, rows: Array, origin: Array) -> dict[str, Any]:
    """For each frame the nearest actors, as a place in `cast`, x, y and heading."""
    actors = np.nan_to_num(drive.actors[rows].astype(float))
    distances = np.where(
        actors[..., 0] > 0, np.linalg.norm(actors[..., 1:3] - drive.ego[rows, None, :2], axis=-1), SIGHT
    )
    nearest = distances.argsort(-1)[:, :MOST_SEEN]
    seen = [columns[row[columns] < SIGHT] for row, columns in zip(distances, nearest, strict=True)]
    cast = np.unique(np.concatenate(seen))
    poses = np.concatenate([actors[..., 1:3] - origin, 10 * actors[..., 3:4]], -1)
    return {
        "cast": [[drive.actor_kinds[actor], *_whole(drive.actor_sizes[actor])] for actor in cast],
        "actors": [
            _whole(np.column_stack([cast.searchsorted(columns) / 100, row[columns]]))
            for row, columns in zip(poses, seen, strict=True)
        ],
    }


def _lanes(drive: Drive, path: Array, origin: Array) -> list[dict[str, Any]]:
    """The stretches in sight of `path`, the nearest first, until the room for them is used up."""
    low, high, found = path.min(0) - SIGHT, path.max(0) + SIGHT, []
    for lane in drive.scene.road_map.lanes:
        if (lane.centre.max(0) > low).all() and (lane.centre.min(0) < high).all():
            kept = _outline(lane)
            distances = np.linalg.norm(lane.centre[kept, None] - path, axis=-1).min(-1)
            near = np.flatnonzero(distances < SIGHT + np.diff(lane.distances[kept]).max(initial=0.0))
            if len(near):
                found.append((distances.min(), lane, kept[max(near[0] - 1, 0) : near[-1] + 2]))
    lanes, room = [], MOST_POINTS
    for _, lane, kept in sorted(found, key=lambda each: each[0]):
        if (room := room - 2 * len(kept)) < 0:
            break
        borders = {"left": _whole(lane.left[kept] - origin), "right": _whole(lane.right[kept] - origin)}
        lanes.append({**borders, "use": "junction" if lane.in_junction else lane.use})
    return lanes


def _outline(lane: Lane) -> Array:
    """The rows that give a lane's shape: one for each 25 m, 0.08 rad of turn or 0.2 m of change in width."""
    widths = np.linalg.norm(lane.left - lane.right, axis=-1)
    change = (
        np.diff(lane.distances) / 25 + abs(np.diff(headings_along(lane.centre))) / 0.08 + abs(np.diff(widths)) / 0.2
    )
    steps = np.flatnonzero(np.diff(np.floor(np.append(0.0, change.cumsum()))))
    return np.unique([0, *steps[change[steps] > 1], *(steps + 1), len(widths) - 1])


def _whole(values: Any) -> Any:
    """Hundredths."""
    return (100 * np.asarray(values, float)).round().astype(int).tolist()
