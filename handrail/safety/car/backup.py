"""The car's backup. docs/car-guard.md states what it promises.

Each period it works out the commands after which it could still stop along the lane: a ceiling on the acceleration
for each hazard, and a window for the steering. A command outside them is moved to their edge, and no further.
"""

import math
from types import MappingProxyType
from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.formats.signals import Signals
from handrail.robots.car.frenet import FAR, Frenet, offset
from handrail.robots.car.pursuit import Pursuit
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import RouteAhead, route_ahead
from handrail.safety.backup import Memory
from handrail.safety.car import tracking
from handrail.safety.car.corridor import Band, Corridor
from handrail.safety.car.crossing import Crossing
from handrail.safety.car.gaps import Gaps
from handrail.safety.car.path import Path, roles
from handrail.safety.car.rules import Rules
from handrail.safety.car.tracking import Surroundings, Tracker
from handrail.safety.ladder import Fault, Rung
from handrail.safety.vehicle.backup import Situation, VehicleBackup
from handrail.safety.vehicle.estimator import Motion
from handrail.safety.vehicle.symptoms import turning_restlessness

CEILINGS = ("speed", "bend", "edge", "stop_line", "merging", "crossing", "gap")
JOINING = 0.6
"""The cosine from the route over which a crossing road user goes mostly the car's way."""
HOMING = 0.5
"""m nearer to the route than it is that the backup aims for."""
STEERING_SLACK, SLACK_SPEED = 0.15, 4.0
"""A policy's steering may lie outside the window by what gives these m/s² sideways, at this many m/s or more."""
FIRMNESS = 2.0
"""For each m/s² that is needed beyond the comfortable braking, so many more are commanded, to keep a reserve."""
MOST_ASKEW = math.radians(45)
"""From its route, for a car that is to be armed."""


class Bounds(NamedTuple):
    ceilings: Array
    """(batch, len(CEILINGS)) m/s²."""
    lane: Band
    """The steering angles that keep to the road and the lane, in rad."""
    window: Band
    """Those that are allowed, which also keep clear of the neighbours."""
    steering: Array
    """(batch, 1) the backup's own."""
    surroundings: Surroundings


class CarBackup(VehicleBackup[Bounds]):
    # The correction is continuous in the command, so handing back at once makes no chatter.
    limits = MappingProxyType(dict.fromkeys(("lane", "side", *CEILINGS), 0.0))
    trims = True
    memory = MappingProxyType({**VehicleBackup.memory, **tracking.MEMORY, "crossing": 1})

    def __init__(self, robot: Car, like: Array) -> None:
        super().__init__(robot, like)
        self._frenet, self._pursuit = Frenet(like), Pursuit(robot.body, like)
        self._tracker, self._corridor = Tracker(robot, like, self.estimator), Corridor(robot, like)
        self._gaps, self._path = Gaps(robot, self.grip), Path(robot, self.grip)
        self._crossing, self._rules = Crossing(robot, like, self.grip), Rules(robot, like, self.grip)
        self.without = {"next_stop": Rung.HOLD, "actors": Rung.HOLD, "route": Rung.BLIND, **self.without}
        self.faults = {"actors_vanished": Fault(Rung.HOLD, robot.timeouts.latch), **self.faults}
        noise = {"actors": robot.perception.position_noise, "route": robot.noise.heading}
        self.freezable = {**{name: (name,) for name in noise if noise[name] > 0}, **self.freezable}

    def look(self, motion: Motion, state: Signals, ages: Signals) -> Bounds:
        xp, corridor, rules, speed = namespace(motion.speed), self._corridor, self._rules, motion.coming_speed
        seen = self._tracker.follow(motion, state, ages)
        route, actors, turn = seen.route, seen.actors, corridor.next_turn(seen.route)
        traffic, stance = self._frenet.traffic(route, actors), corridor.stance(motion, route)
        who, following = roles(actors, traffic, turn), self._gaps.behind(speed, traffic, actors.acceleration)
        following = xp.where(who.oncoming, xp.minimum(following, self._gaps.facing(speed, traffic)), following)

        # Of the bands, a neighbour overrules the lane, and the road's edge overrules both.
        too_near = (following < self._limits.acceleration) | who.oncoming | who.crossing
        road, lane = corridor.road(speed, route), corridor.lane(speed, route, turn, seen.stop)
        clear = lane.within(corridor.neighbours(speed, stance, traffic, who.present, too_near)).within(road)
        line = clear.hold(stance.offset - stance.offset.clip(-HOMING, HOMING))

        crossing = self._crossing.ceilings(speed, route, (stance.offset, line), actors, motion.memory["crossing"])
        # Whoever joins the route ahead of the car, or leaves it, need only be followed.
        leads = (traffic.alignment > JOINING) & (self._gaps.room(traffic) > 0)
        crossing = xp.where(who.crossing, xp.where(leads, xp.maximum(crossing, following), crossing), FAR)
        converging = corridor.converging(speed, route, traffic)
        ahead = self._path.along_the_route(speed, stance, line, traffic, who, following, converging)
        squeezing = corridor.squeezing(speed, stance, traffic, who.present, converging)
        ceilings = {
            "speed": rules.speed_limit(speed, route, stance.offset),
            "bend": rules.bends(speed, route),
            "edge": rules.edges(speed, route, stance),
            "stop_line": rules.stop_line(speed, seen.stop),
            "merging": xp.where(squeezing > 0, -self._limits.comfortable_braking * squeezing, FAR),
            "crossing": _least(crossing),
            "gap": _least(xp.minimum(ahead, self._path.along_the_arc(motion, actors))),
        }
        firm = self._firm(xp.concatenate([ceilings[name] for name in CEILINGS], -1))
        aims = corridor.aims(stance, lane.within(road)), corridor.aims(stance, clear)
        memory = {**seen.memory, "crossing": ceilings["crossing"]}
        return Bounds(firm, *self._windows(motion, route, *aims, line, _least(firm)), seen._replace(memory=memory))

    def keep(self, situation: Situation[Bounds], sent: Array, rung: Array) -> Memory:
        return situation.view.surroundings.memory

    def steer(self, situation: Situation[Bounds], rung: Array) -> tuple[Array, Array]:
        return _least(situation.view.ceilings), situation.view.steering

    def symptoms(self, estimate: Situation[Bounds], state: Signals, ages: Signals) -> Signals:
        return {**super().symptoms(estimate, state, ages), "actors_vanished": estimate.view.surroundings.vanished}

    def restlessness(self, estimate: Situation[Bounds]) -> Signals:
        own = {"route": turning_restlessness(estimate.motion), "actors": estimate.view.surroundings.restlessness}
        return {name: rate for name, rate in (own | super().restlessness(estimate)).items() if name in self.freezable}

    def margins(self, estimate: Situation[Bounds], command: Array) -> Array:
        """In rad for `lane` and `side`, and in m/s² for the rest."""
        xp, bounds, steering = namespace(command), estimate.view, command[:, 1:]
        lane, side = (xp.minimum(band.left - steering, steering - band.right) for band in (bounds.lane, bounds.window))
        # The window alone decides. Which of the two is named depends on whether the lane would have allowed it.
        narrowed = side < lane
        margins = xp.where(narrowed, abs(lane), side), xp.where(narrowed, side, abs(side))
        return xp.concatenate([*margins, bounds.ceilings - command[:, :1]], -1)

    def correct(self, estimate: Situation[Bounds], command: Array, own: Array) -> Array:
        xp, bounds = namespace(command), estimate.view
        acceleration = xp.minimum(command[:, :1], _least(bounds.ceilings))
        return self.limit(estimate, xp.concatenate([acceleration, bounds.window.hold(command[:, 1:])], -1))

    def misplaced(self, state: Signals) -> list[str]:
        route, problems = route_ahead(state), super().misplaced(state)
        aside, askew = offset(route).item(), abs(route.heading[0, 0])
        if not -route.right[0, 0] < aside < route.left[0, 0]:
            problems.append(f"the car is off the road, {abs(aside):.1f} m from its route")
        if askew > MOST_ASKEW:
            problems.append(f"the car must point along its route, and is {math.degrees(askew):.0f}° from it")
        return problems

    def _windows(
        self, motion: Motion, route: RouteAhead, lane: Band, clear: Band, line: Array, ceiling: Array
    ) -> tuple[Band, Band, Array]:
        """The steering angles for these lines."""
        limits, line = self._limits, clear.hold(line)
        # Hard braking needs the grip, and was worked out for the backup's line. So the window closes round that.
        closing = max((limits.braking - limits.comfortable_braking) / 2, 0.1)
        freedom = (1 + (ceiling + limits.comfortable_braking) / closing).clip(0.0, 1.0)
        lines = [*lane, *(line + freedom * (aim - line) for aim in clear), line]
        angles = self._pursuit(route, motion.speed, namespace(line).concatenate(lines, -1))
        slack = self.grip.steering_for(motion.speed.clip(SLACK_SPEED, None), STEERING_SLACK)
        lane, window = (Band(angles[:, at, None] - slack, angles[:, at + 1, None] + slack) for at in (0, 2))
        return lane, window, angles[:, 4:]

    def _firm(self, ceilings: Array) -> Array:
        """What must be commanded to get these, down to the hardest stop."""
        limits = self._limits
        firm = ceilings + FIRMNESS * (ceilings + limits.comfortable_braking).clip(None, 0.0)
        firm = namespace(firm).maximum(firm, self.grip.heaviest * ceilings.clip(None, 0.0))
        return firm.clip(-limits.braking, 2 * limits.acceleration)


def _least(values: Array) -> Array:
    return namespace(values).amin(values, -1)[:, None]
