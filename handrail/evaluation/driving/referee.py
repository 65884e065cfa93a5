"""Judging a drive from its record alone, so that the rules are the same in every simulator."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from handrail.evaluation.driving import infractions, nuplan
from handrail.evaluation.driving.comfort import discomforts
from handrail.evaluation.driving.contacts import Encounters
from handrail.evaluation.driving.course import Course
from handrail.evaluation.driving.infractions import SCENERY, event, name_of
from handrail.evaluation.driving.verdict import Ending, Event, Verdict
from handrail.formats.arrays import Array
from handrail.roads.drive import BLOCKED_SPEED, BLOCKED_TIME, LARGEST_DEVIATION, Drive

FINISH_SHARE, FINISH_DISTANCE = 0.99, 10.0
"""As on CARLA's leaderboard, a route is complete past this share of it and within these m of its end."""
ROUNDING = 0.01
"""m by which a simulator's idea of the ego's place may differ from the referee's."""
RESPONSE, BRAKING, CREEP = 0.5, 7.0, 0.5
"""A car is parked if it ends standing within an emergency stop of its start: these s, at these m/s², and these m."""
FARTHEST = 1e8
"""m or m/s. A simulator that reports more has blown up."""
ENDING_EVENTS = {
    Ending.TIMED_OUT: ("route_timeout", "Ran out of time"),
    Ending.BLOCKED: ("vehicle_blocked", f"Stood for {BLOCKED_TIME:g} s"),
    Ending.DEVIATED: ("route_dev", "Strayed from the route"),
}


def judge(drive: Drive) -> Verdict:
    drive, scene = sound_part(drive), drive.scene
    way = max(scene.finish - scene.start.progress, ROUNDING)
    if not len(drive.ego):
        return Verdict(ending=Ending.BROKEN, failure=drive.failure or "the drive has no rows", way=way)
    course = Course(drive)
    ending, rows = _ending(drive, course, way)
    if rows < len(drive.ego):
        drive = first_rows(drive, rows)
        course = Course(drive)
    encounters, gained = Encounters(drive, course), (course.progress - scene.start.progress).clip(None, way)
    furthest = np.maximum.accumulate(gained.clip(0.0, None))
    outside = float((np.diff(furthest, prepend=furthest[0]) * course.outside_lanes).sum())

    events = [
        *infractions.collisions(drive, encounters.contacts),
        *infractions.stop_lines(drive, course.progress),
        *infractions.slow_driving(drive, furthest / way),
    ]
    if outside > 0:
        percent, time = float(100 * outside / furthest[-1]), float(course.outside_lanes.argmax() * drive.period)
        # The leaderboard's tools read the metres from the ninth word.
        message = f"The car was outside its route's lanes for {outside:.3f} m ({percent:.2f}% of the way that it came)"
        events.append(Event("outside_route_lanes", time, message, percent))
    if ending in ENDING_EVENTS:
        kind, what = ENDING_EVENTS[ending]
        events.append(event(drive, kind, rows - 1, what))

    stepped_in = np.flatnonzero(drive.rungs[:-1]) if drive.rungs is not None else ()
    return Verdict(
        ending=ending,
        failure=drive.failure,
        seconds=(rows - 1) * drive.period,
        way=way,
        furthest=float(furthest[-1]),
        gained=float(gained[-1]),
        parked=_parked(drive, ending),
        infractions=tuple(sorted(events, key=lambda each: each.time)),
        outside_lanes=outside,
        collided=bool(encounters.contacts or drive.layout_contacts),
        steps=rows - 1,
        interventions=dict(Counter(drive.causes[row] if drive.causes else "unknown" for row in stepped_in)),
        **_by_nuplan(drive, course, encounters),
    )


def sound_part(drive: Drive) -> Drive:
    """The drive up to the first row that is no number, which makes it a failure."""
    absent = drive.actors[..., :1] == 0
    sound = (abs(drive.ego) < FARTHEST).all(-1) & ((abs(drive.actors) < FARTHEST) | absent).all((-1, -2))
    drive = replace(drive, ego=drive.ego.astype(float))
    if sound.all():
        return drive
    rows = int(sound.argmin())
    failure = drive.failure or f"the simulation stopped giving finite numbers after {rows * drive.period:.1f} s"
    return replace(first_rows(drive, rows), failure=failure)


def first_rows(drive: Drive, rows: int) -> Drive:
    return replace(
        drive,
        ego=drive.ego[:rows],
        actors=drive.actors[:rows],
        rules=None if drive.rules is None else drive.rules[:rows],
        rungs=None if drive.rungs is None else drive.rungs[:rows],
        causes=drive.causes[:rows],
        layout_contacts=tuple(row for row in drive.layout_contacts if row < rows),
    )


def _ending(drive: Drive, course: Course, way: float) -> tuple[Ending, int]:
    """How the drive ended, and how many of its rows count. Nothing can be earned after straying or being blocked."""
    rows, scene = np.arange(len(drive.ego)), drive.scene
    if drive.failure is not None:
        return Ending.BROKEN, len(rows)
    last_moved = np.maximum.accumulate(np.where(abs(drive.ego[:, 3]) >= BLOCKED_SPEED, rows, 0))
    blocked = (rows - last_moved) * drive.period >= BLOCKED_TIME - drive.period / 2
    overshoot = course.progress - course.progress.clip(0.0, scene.route.length)
    strayed = np.hypot(course.offset, overshoot) > LARGEST_DEVIATION - ROUNDING
    left = scene.finish - ROUNDING - course.progress
    arrived = (left < (1 - FINISH_SHARE) * way) & (np.hypot(left.clip(0.0, None), course.offset) < FINISH_DISTANCE)
    stopped = int(np.append(blocked | strayed, True).argmax())
    if arrived[:stopped].any():
        return Ending.FINISHED, len(rows)
    if stopped < len(rows):
        return Ending.DEVIATED if strayed[stopped] else Ending.BLOCKED, stopped + 1
    if len(rows) * drive.period < scene.duration:
        # Far from a winding route, the simulator may have measured from another part of it.
        return Ending.DEVIATED if abs(course.offset[-1]) >= FINISH_DISTANCE else Ending.CUT_SHORT, len(rows)
    return Ending.RECORDING_OVER if scene.recorded else Ending.TIMED_OUT, len(rows)


def _parked(drive: Drive, ending: Ending) -> bool:
    first, last = abs(drive.ego[[0, -1], 3])
    travelled = np.hypot(*np.diff(drive.ego[:, :2], axis=0).T).sum()
    stop = 0.0 if ending == Ending.FINISHED else RESPONSE * first + first**2 / (2 * BRAKING)
    return bool(last < BLOCKED_SPEED and travelled <= stop + CREEP)


def _by_nuplan(drive: Drive, course: Course, encounters: Encounters) -> dict[str, Any]:
    """The fields of a `Verdict` that nuPlan's formula reads."""
    hits = [(collision.row, collision.actor) for collision in encounters.collisions if collision.at_fault]
    hits += infractions.counted(drive, [(row, SCENERY) for row in sorted(drive.layout_contacts)])
    objects = sum(actor == SCENERY or drive.actor_kinds[actor] == "object" for _, actor in hits)
    faults = [event(drive, "at_fault_collision", row, f"Hit {name_of(drive, actor)}, at fault,") for row, actor in hits]
    if course.offroad.any():
        faults.append(event(drive, "offroad", course.offroad.argmax(), "Left the road"))

    def note(kind: str, values: Array, message: str) -> None:
        faults.append(Event(kind, float(values.argmax() * drive.period), message))

    # The devkit sums one step more than its second holds.
    wrong_way = -np.convolve(course.along_lane, np.ones(round(1 / drive.period) + 1))[: len(drive.ego)]
    if wrong_way.max() >= nuplan.WRONG_WAY[0]:
        note("wrong_way", wrong_way, f"Drove {wrong_way.max():.1f} m against the traffic in a second")
    times = encounters.time_to_collision()
    if 0 < times.min() <= nuplan.LEAST_TIME_TO_COLLISION:
        note("time_to_collision", -times, f"Came within {times.min():.1f} s of a collision")
    excess = (abs(drive.ego[:, 3]) - course.speed_limit).clip(0.0, None)
    if excess.max() >= 0.05:
        note("speeding", excess, f"Drove up to {excess.max():.1f} m/s over the limit")
    jolts = list(discomforts(drive.ego[:, 2], drive.ego[:, 3], drive.period))
    faults += [Event("discomfort", row * drive.period, f"Uncomfortable: {what}") for row, what in jolts]
    return {
        "faults": tuple(sorted(faults, key=lambda each: each.time)),
        "road_users_hit": len(hits) - objects,
        "objects_hit": objects,
        "offroad": bool(course.offroad.any()),
        "wrong_way": max(float(wrong_way.max()), 0.0),
        "least_time_to_collision": float(times.min()),
        "speeding": float(excess.mean()),
        "comfortable": not jolts,
    }
