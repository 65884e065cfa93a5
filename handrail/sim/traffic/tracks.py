# mypy: disable-error-code="valid-type, no-untyped-def, untyped-decorator, operator, index, attr-defined"
"""Actors that heed nobody, and the cues that set them off."""

import warp as wp

from handrail.sim.traffic.state import ABSENT, TRACK, Moment, State
from handrail.sim.traffic.tables import Cue, Tables

INSTANT = wp.constant(1.0e-3)
"""s. Times this close are the same, whatever rounding has done to them."""


@wp.func
def has_come(state: State, now: Moment, seat: int, cue: Cue) -> bool:
    ego, body = state.bodies[now.ego], state.bodies[seat]
    apart = body.position - ego.position
    closing = wp.dot(wp.normalize(apart), ego.speed * ego.direction - body.speed * body.direction)
    return (
        now.time - state.minds[seat].since >= cue.time - INSTANT
        or state.minds[now.ego].odometer + cue.lead * ego.speed >= cue.progress
        or wp.length(apart) - cue.lead * wp.max(closing, 0.0) <= cue.gap
    )


@wp.func
def replay(tables: Tables, state: State, now: Moment, seat: int):
    """Put a track where it is at `now.time`."""
    actor = tables.actors[now.cast + seat]
    if actor.cued != 0 and state.minds[seat].cued == 0 and has_come(state, now, seat, actor.cue):
        state.minds[seat].cued = 1
        state.minds[seat].since = now.time
    time, last = now.time - state.minds[seat].since, actor.samples[1] - 1
    if actor.cued != state.minds[seat].cued:
        time = tables.samples[actor.samples[0]].time - 1.0

    row = int(state.minds[seat].cursor)
    while row < last - 1 and tables.samples[row + 1].time < time - INSTANT:
        row += 1
    state.minds[seat].cursor = row
    a, b = tables.samples[row], tables.samples[wp.min(row + 1, last)]
    early, late = time < a.time - INSTANT, time > b.time + INSTANT
    if (early and actor.cued == 0) or (late and actor.stays == 0):
        state.bodies[seat].role = ABSENT
        return

    rate = 1.0 / wp.max(b.time - a.time, 1.0e-6)
    share, moving = wp.clamp((time - a.time) * rate, 0.0, 1.0), wp.where(early or late, 0.0, 1.0)
    body = state.bodies[seat]
    heading = wp.lerp(a.heading, b.heading, share)
    if heading != body.heading or body.role == ABSENT:
        body.heading = heading
        body.direction = wp.vec2(wp.cos(heading), wp.sin(heading))
    body.role = TRACK
    body.position = wp.lerp(a.position, b.position, share)
    body.speed = moving * wp.lerp(a.speed, b.speed, share)
    body.acceleration = moving * (b.speed - a.speed) * rate
    state.bodies[seat] = body
