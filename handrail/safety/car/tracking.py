"""The route and the road users as they are now, also when their signals are late, lost, or have missed somebody."""

from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.car.frenet import FAR, Frenet
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, MOST_ACTORS, ActorsNear, NextStop, RouteAhead, next_stop
from handrail.safety.backup import Memory
from handrail.safety.vehicle.estimator import Estimator, Motion, Shift

GHOSTS, GHOST_TIME = 4, 0.55
"""So many of the actors that the list has dropped, the nearest first, are kept on their course for so many s."""
SAME = 1.0
"""m from its prediction within which a listed actor is taken for the same one."""
SURE_SPEED = 0.5
"""m/s between the car and an actor that are more than noise."""
CROWD, CROWD_RANGE = 3, 60.0
"""If a list is empty just after it had so many actors within so many m, it is not believed."""

COLUMNS = len(ActorsNear._fields) + 1
"""A track is a row of `actors`, and the s for which it has not been listed."""
MEMORY = {
    "route": len(LOOK_AHEAD) * len(RouteAhead._fields),
    "route_shift": 3,
    "tracks": (MOST_ACTORS + GHOSTS) * COLUMNS,
    **dict.fromkeys(("youth_route", "youth_actors", "stop_distance"), 1),
}


class Surroundings(NamedTuple):
    route: RouteAhead
    actors: ActorsNear
    """Each column is (batch, MOST_ACTORS + GHOSTS)."""
    stop: NextStop
    vanished: Array
    """(batch, 1) whether the list of actors is empty, and is not believed."""
    restlessness: Array
    """(batch, 1) one over the time in which the list must change."""
    memory: Memory


class Tracker:
    def __init__(self, robot: Car, like: Array, estimator: Estimator) -> None:
        self._period, self._estimator, self._frenet = robot.period, estimator, Frenet(like)
        self._others_braking = robot.caution.others_braking
        self._places = constant(range(MOST_ACTORS + GHOSTS), like)
        self._starts, self._steps = constant(LOOK_AHEAD[:-1], like), constant(np.diff(LOOK_AHEAD), like)
        self._is_place = constant([name in ("x", "y") for name in RouteAhead._fields], like)

    def follow(self, motion: Motion, state: Signals, ages: Signals) -> Surroundings:
        estimator, memory = self._estimator, motion.memory
        # Both signals may have been worked out from the pose, so they are no better than it is.
        posed = ~motion.jumped & (estimator.youth(ages["position"]) > 0) & (estimator.youth(ages["orientation"]) > 0)
        new = {name: posed & estimator.is_new(ages[name], memory[f"youth_{name}"]) for name in ("route", "actors")}
        route, of_the_route = self._route(motion, state["route"], ages["route"], new["route"])
        tracks, emptied = self._tracks(motion, state["actors"], ages["actors"], new["actors"])
        xp, stop = namespace(tracks), self._stop(motion, next_stop(state), ages["next_stop"])
        heard = estimator.youth(ages["actors"]) > 0
        vanished = emptied & heard & posed
        tracks = xp.where((vanished | ~heard)[..., None], self._braking(tracks, ages["actors"] + self._period), tracks)
        kept = {
            **of_the_route,
            **{f"youth_{name}": estimator.youth(ages[name]) for name in new},
            "stop_distance": stop.distance,
            "tracks": xp.reshape(tracks, (len(tracks), -1)),
        }
        actors = ActorsNear(*(tracks[..., column] for column in range(COLUMNS - 1)))
        passing = abs(actors.speed * xp.cos(actors.heading) - motion.speed) + abs(actors.speed * xp.sin(actors.heading))
        restlessness = xp.amax((actors.valid * (passing - SURE_SPEED))[:, :MOST_ACTORS], -1)[:, None].clip(0.0, None)
        return Surroundings(route, actors, stop, vanished, restlessness / SAME * ~vanished, kept)

    def _stop(self, motion: Motion, heard: NextStop, age: Array) -> NextStop:
        """The age of a lost signal stops growing, so from then on the line comes nearer by odometry."""
        usable = self._estimator.youth(age) > 0
        before = namespace(age).where(usable, heard.distance, motion.memory["stop_distance"])
        return heard._replace(distance=before - self._estimator.since(motion, usable, age).forward)

    def _braking(self, tracks: Array, seconds: Array) -> Array:
        """Nobody knows what the others have done since they were last seen, so they may all have been braking.

        The speed that this costs is taken off once, since afterwards the tracks brake by themselves.
        """
        xp, speed, acceleration = namespace(tracks), tracks[..., 4], tracks[..., 5]
        harder = (acceleration + self._others_braking).clip(0.0, None)
        slower = xp.maximum(speed - harder * seconds, speed.clip(None, 0.0))
        return xp.concatenate([tracks[..., :4], xp.stack([slower, acceleration - harder], -1), tracks[..., 6:]], -1)

    def _route(self, motion: Motion, heard: Array, age: Array, new: Array) -> tuple[RouteAhead, Memory]:
        """The route is kept as it was last seen, since each resampling would round its corners a little more."""
        xp, memory = namespace(heard), motion.memory
        flat, before = xp.where(new, heard, memory["route"]), memory["route_shift"] * ~new
        shift = Shift(before[:, :1], before[:, 1:2], before[:, 2:]).then(self._estimator.since(motion, new, age))
        table = xp.reshape(flat, (len(flat), len(LOOK_AHEAD), -1))
        passed = self._frenet.place(_as_route(table), shift.forward, shift.left).along.clip(0.0, None)

        shares = ((self._frenet.distances + passed)[..., None] - self._starts) / self._steps
        steps = table[:, 1:] - table[:, :-1]
        past_the_end = (shares[..., -1:] - 1).clip(0.0, None) * steps[:, -1:] * self._is_place
        route = _as_route(table[:, :1] + shares.clip(0.0, 1.0) @ steps + past_the_end)
        x, y = shift.carry(route.x, route.y)
        kept = {"route": flat, "route_shift": xp.concatenate(list(shift), -1)}
        return route._replace(x=x, y=y, heading=route.heading - shift.turn), kept

    def _tracks(self, motion: Motion, heard: Array, age: Array, new: Array) -> tuple[Array, Array]:
        xp, count, estimator = namespace(heard), len(heard), self._estimator
        listed = xp.reshape(heard, (count, MOST_ACTORS, -1))
        listed = xp.concatenate([listed, xp.zeros_like(listed[..., :1])], -1)
        listed = _moved(listed, age, estimator.since(motion, new, age))
        known = xp.reshape(motion.memory["tracks"], (count, -1, COLUMNS))
        known = _moved(known, self._period, estimator.since(motion, xp.zeros_like(new), age))
        valid, x, y, unlisted = known[..., 0] > 0, known[..., 1], known[..., 2], known[..., -1]

        distance, present = (x * x + y * y) ** 0.5, listed[..., 0] > 0
        crowd = (valid & (distance < CROWD_RANGE) & (unlisted == 0)).sum(-1)[:, None]
        vanished = ~present.any(-1)[:, None] & (crowd >= CROWD)

        apart = abs(x[..., None] - xp.where(present, listed[..., 1], FAR)[:, None])
        apart = apart + abs(y[..., None] - listed[:, None, :, 2])
        missed = valid & (xp.amin(apart, -1) > SAME) & (unlisted + self._period < GHOST_TIME)
        chosen = xp.where(missed, distance, FAR).argsort(-1)[:, :GHOSTS, None] == self._places
        aged = xp.concatenate([known[..., :-1], known[..., -1:] + self._period], -1)
        ghosts = (chosen * xp.ones_like(x)[:, None] * missed[:, None]) @ aged
        between_lists = xp.where(unlisted[..., None] > 0, aged, known)
        return xp.where((new & ~vanished)[..., None], xp.concatenate([listed, ghosts], 1), between_lists), vanished


def _as_route(table: Array) -> RouteAhead:
    return RouteAhead(*(table[..., column] for column in range(len(RouteAhead._fields))))


def _moved(tracks: Array, seconds: Array | float, shift: Shift) -> Array:
    """Tracks (batch, count, COLUMNS) so many s on, as the car sees them after its own `shift`."""
    xp, x, y, heading, speed, acceleration = namespace(tracks), *(tracks[..., column] for column in range(1, 6))
    # Braking brings an actor to rest, and does not reverse it.
    later = xp.maximum(speed + seconds * acceleration, speed.clip(None, 0.0))
    travel = seconds * (speed + later) / 2
    x, y = shift.carry(x + travel * xp.cos(heading), y + travel * xp.sin(heading))
    return xp.concatenate([tracks[..., :1], xp.stack([x, y, heading - shift.turn, later], -1), tracks[..., 5:]], -1)
