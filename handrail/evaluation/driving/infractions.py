"""The events that cost points on CARLA's leaderboard, by the criteria of its scenario runner."""

from collections.abc import Iterator, Sequence

import numpy as np

from handrail.evaluation.driving.verdict import Event
from handrail.formats.arrays import Array
from handrail.roads.drive import Drive
from handrail.roads.road_map import Rule
from handrail.roads.scene import Actor, Driver
from handrail.robots.car.sight import STOP_ZONE, STOPPED_SPEED

SAME_PLACE, SAME_ACTOR = 5.0, 5.0
"""Contacts within these m count as one, and so do those with one actor within these s."""
SCENERY = -1
KINDS = {
    "vehicle": "collisions_vehicle",
    "cyclist": "collisions_vehicle",
    "pedestrian": "collisions_pedestrian",
    "object": "collisions_layout",
}
TAIL = 1.0
"""m. A red light counts until the line is this far behind the rear bumper."""
CHECKPOINTS, LAST_CHECKPOINT, NEARBY = 4, 0.95, 100.0
"""Speed is judged after each quarter of the way, the last one from this share on, against traffic within these m."""


def collisions(drive: Drive, contacts: Sequence[tuple[int, int]]) -> Iterator[Event]:
    """From the row and actor of every contact, whoever's fault it was."""
    for row, actor in counted(drive, sorted([*contacts, *((row, SCENERY) for row in drive.layout_contacts)])):
        kind = "object" if actor == SCENERY else drive.actor_kinds[actor]
        yield event(drive, KINDS[kind], row, f"Touched {name_of(drive, actor)}")


def counted(drive: Drive, contacts: Sequence[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The contacts at which the ego was moving, and which do not merely carry on the one before."""
    last_row, last_actor, left_at = -1, SCENERY, 0
    for row, actor in contacts:
        again = actor == last_actor != SCENERY and (row - last_row) * drive.period <= SAME_ACTOR
        # Scenery does not give way, so by the time that a contact is reported it may have stopped the car.
        speed = abs(drive.ego[max(row - (actor == SCENERY), 0) : row + 1, 3]).max()
        if row >= left_at and not again and speed >= STOPPED_SPEED:
            away = np.hypot(*(drive.ego[row:, :2] - drive.ego[row, :2]).T) > SAME_PLACE
            last_row, last_actor, left_at = row, actor, row + int(np.append(away, True).argmax())
            yield row, actor


def stop_lines(drive: Drive, progress: Array) -> Iterator[Event]:
    """Red lights and stop signs that the ego ran."""
    half, furthest = drive.size[0] / 2, np.maximum.accumulate(progress)
    for place, (along, line) in enumerate(drive.scene.route.stop_lines):
        reached, cleared = np.searchsorted(furthest, [along, along + half + TAIL]).tolist()
        if not 0 < reached < len(progress):
            continue
        # CARLA looks at the tail. The centre counts too, since the car loses sight of the light once that is past.
        passing = np.arange(reached, min(max(cleared, reached + 1), len(progress)))
        passing = passing[(passing == reached) | (progress[passing] >= along + 0.8 * half)]
        red = passing[rules_at(drive, place, passing) == Rule.RED]
        if len(red):
            yield event(drive, "red_light", red[0], "Ran a red light")
        elif line.light is None and line.rule == Rule.STOP:
            waited = (abs(drive.ego[:reached, 3]) < STOPPED_SPEED) & (progress[:reached] + half >= along - STOP_ZONE)
            if not waited.any():
                yield event(drive, "stop_infraction", reached, "Ran a stop sign")


def rules_at(drive: Drive, place: int, rows: Array) -> Array:
    """The `Rule` of one of the route's stop lines in each of `rows`."""
    line = drive.scene.route.stop_lines[place][1]
    if drive.rules is not None:
        return drive.rules[rows, place]
    if line.light is None:
        return np.full(len(rows), line.rule)
    return drive.scene.road_map.lights[line.light].colour(rows * drive.period)


def slow_driving(drive: Drive, shares: Array) -> Iterator[Event]:
    """Each quarter in which the ego was slower than the traffic round it. `shares` (rows,) of the way never fall."""
    actors = drive.actors[:, _traffic(drive)]
    east, north = actors[..., 1] - drive.ego[:, :1], actors[..., 2] - drive.ego[:, 1:2]
    near = (actors[..., 0] > 0) & (east * east + north * north < NEARBY**2)
    theirs = np.where(near, abs(actors[..., 4]), 0.0).sum(-1) / near.sum(-1).clip(1, None)
    own = abs(drive.ego[:, 3]) * near.any(-1)
    ends = np.searchsorted(shares, np.arange(1, CHECKPOINTS) / CHECKPOINTS, side="right").tolist()
    ends = [end for end in ends if end < len(shares)] + [len(shares)] * bool(shares[-1] > LAST_CHECKPOINT)
    for begin, end in zip([0, *ends], ends, strict=False):
        if (flow := theirs[begin:end].sum()) > 0 and (percent := round(100 * own[begin:end].sum() / flow, 2)) < 100:
            message = f"Drove at {percent:.2f}% of the speed of the traffic nearby"
            yield Event("min_speed_infractions", (end - 1) * drive.period, message, float(percent))


def event(drive: Drive, kind: str, row: int, what: str) -> Event:
    x, y = drive.ego[row, :2]
    return Event(kind, float(row * drive.period), f"{what} at (x={x:.1f}, y={y:.1f})")


def name_of(drive: Drive, actor: int) -> str:
    if actor == SCENERY:
        return "the scenery"
    cast = _cast(drive)
    return f"{drive.actor_kinds[actor]} {cast[actor].name[:80] if cast else actor}"


def _cast(drive: Drive) -> tuple[Actor, ...]:
    """The scene's actors, unless the simulator brought its own."""
    actors = drive.scene.actors
    return actors if tuple(actor.kind for actor in actors) == drive.actor_kinds else ()


def _traffic(drive: Drive) -> Array:
    """(actors,) the vehicles that CARLA would call background: those that are neither parked nor playing a part."""

    def background(actor: Actor) -> bool:
        if isinstance(actor.motion, Driver):
            return actor.motion.obeys and not actor.motion.script
        return actor.motion.cue is None and bool(actor.motion.states[:, 3].any())

    vehicles = np.array([kind == "vehicle" for kind in drive.actor_kinds], bool)
    return vehicles & [background(actor) for actor in _cast(drive)] if _cast(drive) else vehicles
