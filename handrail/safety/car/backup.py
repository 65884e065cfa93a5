"""The car's backup. docs/car-guard.md states what it promises.

Each period it works out the commands after which it could still stop along the lane: a ceiling on the acceleration
for each hazard, and a window for the steering. A command outside them is moved to their edge, and no further.
"""

from types import MappingProxyType
from typing import NamedTuple

from handrail.formats.arrays import Array, namespace
from handrail.formats.signals import Signals
from handrail.robots.car.frenet import FAR, Frenet, Traffic, offset
from handrail.robots.car.pursuit import Pursuit
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import NextStop, RouteAhead, route_ahead
from handrail.safety.backup import Memory
from handrail.safety.car import tracking
from handrail.safety.car.corridor import Band, Corridor, Stance
from handrail.safety.car.crossing import Crossing
from handrail.safety.car.gaps import Gaps
from handrail.safety.car.tracking import Surroundings, Tracker
from handrail.safety.ladder import Fault, Rung
from handrail.safety.vehicle.backup import Situation, VehicleBackup
from handrail.safety.vehicle.estimator import Motion
from handrail.safety.vehicle.symptoms import turning_restlessness

CEILINGS = ("speed", "bend", "stop_line", "crossing", "gap")
ALIGNED, MOVING = 0.9, 0.4
"""An actor crosses the route if the cosine between them is under this, and it is faster than these m/s."""
CUT_IN_TIME, IMMINENT = 1.5, 0.8
"""s before it enters the car's path at which an actor is followed, and at which it may cause hard braking."""
EASING = 1.5
"""m/s² at which the car is slowed when it is merely over a speed limit."""
HOMING = 0.3
"""m nearer to the route than it is that the backup aims for."""
STEERING_SLACK = 0.15
"""m/s² sideways by which a policy's steering may lie outside the window, since no two drivers steer quite alike."""
FIRMNESS = 2.0
"""For each m/s² that is needed beyond the comfortable braking, so many more are commanded, to keep a reserve."""


class Bounds(NamedTuple):
    ceilings: Array
    """(batch, len(CEILINGS)) m/s²."""
    road: Band
    """The steering angles that keep to the road, in rad."""
    clear: Band
    """Those that also keep clear of the neighbours."""
    steering: Array
    """(batch, 1) the backup's own."""
    surroundings: Surroundings


class CarBackup(VehicleBackup[Bounds]):
    # The correction is continuous in the command, so handing back at once makes no chatter.
    limits = MappingProxyType(dict.fromkeys(("edge", "side", *CEILINGS), 0.0))
    memory = MappingProxyType({**VehicleBackup.memory, **tracking.MEMORY})

    def __init__(self, robot: Car, like: Array) -> None:
        super().__init__(robot, like)
        self._robot, self._frenet, self._pursuit = robot, Frenet(like), Pursuit(robot.body, like)
        self._tracker, self._corridor = Tracker(robot, like, self.estimator), Corridor(robot, like, self.grip)
        self._gaps, self._crossing = Gaps(robot, self.grip), Crossing(robot, like, self.grip)
        self.without = {"next_stop": Rung.HOLD, "actors": Rung.HOLD, "route": Rung.BLIND, **self.without}
        self.faults = {"actors_vanished": Fault(Rung.HOLD, robot.timeouts.latch), **self.faults}
        noise = {"actors": robot.perception.position_noise, "route": robot.noise.heading}
        self.freezable = {**{name: (name,) for name in noise if noise[name] > 0}, **self.freezable}

    def look(self, motion: Motion, state: Signals, ages: Signals) -> Bounds:
        xp, corridor, speed = namespace(motion.speed), self._corridor, motion.coming_speed
        seen = self._tracker.follow(motion, state, ages)
        route, actors = seen.route, seen.actors
        traffic, stance, road = (
            self._frenet.traffic(route, actors),
            corridor.stance(motion, route),
            corridor.road(speed, route),
        )

        present, oncoming = actors.valid > 0, traffic.alignment < -ALIGNED
        crosses = present & (abs(traffic.alignment) < ALIGNED) & (actors.speed > MOVING)
        following = self._gaps.behind(speed, traffic, actors.acceleration)
        following = xp.where(oncoming, xp.minimum(following, self._gaps.facing(speed, traffic)), following)
        too_near = following < self._limits.acceleration
        clear = corridor.neighbours(speed, stance, traffic, present & ~crosses, too_near).within(road)
        line = clear.hold(stance.offset - stance.offset.clip(-HOMING, HOMING))

        by_actor = (
            xp.where(crosses, self._crossing.ceilings(speed, route, line, actors), FAR),
            xp.where(present, self._in_path(speed, stance, line, traffic, crosses, following), FAR),
        )
        ceilings = [*self._for_the_road(speed, route), self._for_the_line(speed, seen.stop)]
        ceilings = xp.concatenate([*ceilings, *(xp.amin(each, -1)[:, None] for each in by_actor)], -1)

        reach = corridor.reach(stance)
        lines = xp.concatenate([*road.within(reach), *clear.within(reach), reach.hold(line)], -1)
        angles = self._pursuit(route, motion.speed, lines)
        slack = self.grip.steering_for(motion.speed.clip(5.0, None), STEERING_SLACK)
        road, clear = (Band(angles[:, at : at + 1] - slack, angles[:, at + 1 : at + 2] + slack) for at in (0, 2))
        return Bounds(self._firm(ceilings), road, clear, angles[:, 4:], seen)

    def keep(self, situation: Situation[Bounds], sent: Array, rung: Array) -> Memory:
        return situation.view.surroundings.memory

    def steer(self, situation: Situation[Bounds], rung: Array) -> tuple[Array, Array]:
        return namespace(rung).amin(situation.view.ceilings, -1)[:, None], situation.view.steering

    def symptoms(self, estimate: Situation[Bounds], state: Signals, ages: Signals) -> Signals:
        return {**super().symptoms(estimate, state, ages), "actors_vanished": estimate.view.surroundings.vanished}

    def restlessness(self, estimate: Situation[Bounds]) -> Signals:
        actors, motion = estimate.view.surroundings.actors, estimate.motion
        xp = namespace(motion.speed)
        closing = abs(actors.speed * xp.cos(actors.heading) - motion.speed) + abs(actors.speed * xp.sin(actors.heading))
        rates = {
            **super().restlessness(estimate),
            "route": turning_restlessness(motion),
            "actors": xp.amax(actors.valid * (closing - MOVING).clip(0.0, None), -1)[:, None],
        }
        return {name: rates[name] for name in self.freezable}

    def margins(self, estimate: Situation[Bounds], command: Array) -> Array:
        """In rad for `edge` and `side`, and in m/s² for the rest."""
        xp, bounds, steering = namespace(command), estimate.view, command[:, 1:]
        edge, side = (xp.minimum(band.left - steering, steering - band.right) for band in (bounds.road, bounds.clear))
        # Where no neighbour narrows the window, it is the edge that is to be named.
        side = xp.where(side < edge, side, abs(edge))
        return xp.concatenate([edge, side, bounds.ceilings - command[:, :1]], -1)

    def correct(self, estimate: Situation[Bounds], command: Array, own: Array) -> Array:
        xp, bounds = namespace(command), estimate.view
        acceleration = xp.minimum(command[:, :1], xp.amin(bounds.ceilings, -1)[:, None])
        return self.limit(estimate, xp.concatenate([acceleration, bounds.clear.hold(command[:, 1:])], -1))

    def misplaced(self, state: Signals) -> list[str]:
        route, problems = route_ahead(state), super().misplaced(state)
        aside, askew = offset(route).item(), route.heading[0, 0]
        if not -route.right[0, 0] < aside < route.left[0, 0]:
            problems.append(
                f"the car is off the road, {abs(aside):.1f} m to the {'left' if aside > 0 else 'right'} of its route"
            )
        if abs(askew) > 0.8:
            problems.append(f"the car must point along its route, and is {abs(askew) * 57.3:.0f}° from it")
        return problems

    def _in_path(
        self, speed: Array, stance: Stance, line: Array, traffic: Traffic, crosses: Array, following: Array
    ) -> Array:
        """`following` for the actors that are in the car's way or about to be, and no ceiling for the rest."""
        xp, room = namespace(speed), self._gaps.room(traffic)
        meeting = room.clip(0.0, None) / (speed - traffic.speed_along).clip(0.1, None)
        # The car sweeps from where it is drifting, to the line that the backup would take.
        soon = xp.where(meeting < 2.0, stance.offset + stance.drift, line)
        width = xp.where(room < self._robot.body.length, stance.half_width, self._robot.body.width / 2)
        reach = traffic.half_width + width + self._limits.allowance

        def overlaps(first: Array, last: Array) -> Array:
            right, left = xp.minimum(first, last), xp.maximum(first, last)
            return (right < xp.maximum(soon, line) + reach) & (left > xp.minimum(soon, line) - reach)

        def across(seconds: Array | float) -> Array:
            return traffic.across + seconds * traffic.speed_across

        now, halfway = traffic.across, across((meeting / 2).clip(None, CUT_IN_TIME))
        passing = crosses | (traffic.alignment < -ALIGNED)
        there = overlaps(now, now) & (~passing | overlaps(halfway, halfway))
        entering = ~passing & (room > -self._robot.body.length / 2)
        ceiling = xp.where(
            entering & overlaps(now, across(CUT_IN_TIME)), following.clip(-self._limits.comfortable_braking, None), FAR
        )
        ceiling = xp.where(there | (entering & overlaps(now, across(IMMINENT))), following, ceiling)
        return xp.where(traffic.along > 0, ceiling, FAR)

    def _for_the_road(self, speed: Array, route: RouteAhead) -> tuple[Array, Array]:
        """The ceilings for the speed limits, and for the bends."""
        xp, grip, distances, braking = (
            namespace(speed),
            self.grip,
            self._frenet.distances,
            self._limits.comfortable_braking,
        )
        limit = (route.speed_limit + self._robot.caution.speeding).clip(0.0, self._limits.speed)
        cornering = (grip.sideways / route.bend.clip(1e-5, None)) ** 0.5

        def ceiling(end_speed: Array, slowing: float) -> Array:
            allowed = (end_speed**2 + 2 * slowing * (distances - speed * grip.response_time).clip(0.0, None)) ** 0.5
            return (xp.amin(allowed, -1)[:, None] - speed) / grip.hold_time

        return ceiling(limit, EASING).clip(-EASING, None), ceiling(cornering, braking).clip(-grip.sure_braking, None)

    def _for_the_line(self, speed: Array, stop: NextStop) -> Array:
        """A car that can no longer stop before the line does best to clear the junction."""
        xp, grip = namespace(speed), self.grip
        able = grip.needed_braking(speed, stop.distance - speed * grip.dead_time) < grip.sure_braking
        ceiling = grip.ceiling(speed, stop.distance - self._robot.body.length / 2, self._limits.comfortable_braking)
        return xp.where(able & (stop.red + stop.stop > 0) & self._robot.caution.stop_lines, ceiling, FAR)

    def _firm(self, ceilings: Array) -> Array:
        """What must be commanded to get these, within the range of a command. Its ends are never over a ceiling."""
        limits = self._limits
        firm = ceilings + FIRMNESS * (ceilings + limits.comfortable_braking).clip(None, 0.0)
        firm = namespace(firm).maximum(firm, self.grip.heaviest * ceilings.clip(None, 0.0))
        return firm.clip(-limits.braking, 2 * limits.acceleration)
