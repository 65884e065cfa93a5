"""A racer may do whatever leaves it some way to stop within what its lidar has seen."""

from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.formats.signals import Signals
from handrail.robots.racer.lidar import mended
from handrail.robots.racer.robot import Racer
from handrail.safety.backup import Memory
from handrail.safety.ladder import Fault, Rung
from handrail.safety.racer.free_space import FreeSpace
from handrail.safety.racer.stops import TURNING, Car, Stops
from handrail.safety.vehicle.backup import Situation, VehicleBackup
from handrail.safety.vehicle.estimator import Motion
from handrail.safety.vehicle.symptoms import SLIDE_TIME, SURE_SPEED

FEWEST_READINGS = 0.5
"""A scan in which a smaller share of the beams has a reading is empty."""
SKID_SHARE = 0.4
"""The share of the grip that a turn may lack, on average."""
AMPLE = 0.3
"""m of room past which one stop is as good as another."""
SMOOTHNESS = 0.01
"""m of room that the backup gives up for each rad that it need not steer."""


class Sight(NamedTuple):
    scan: Array
    """(batch, beams) the last scan that was not empty, mended."""
    pose: Array
    """(batch, 3) x, y and heading of the car's centre now, in the frame that its body had at that scan."""
    slip: Array
    empty: Array
    """(batch, 1) whether the newest scan is empty."""
    car: Car
    """In the lidar's frame at that scan, at the latest instant at which a command sent now may arrive."""


class RacerBackup(VehicleBackup[Sight]):
    limits = MappingProxyType({"obstacle": 0.02})

    def __init__(self, robot: Racer, like: Array) -> None:
        super().__init__(robot, like)
        self._robot, self._stops, self._space = robot, Stops(robot, like), FreeSpace(robot, like)
        self._order = constant(range(len(TURNING)), like)
        own = {"scan": robot.lidar.beams, "pose": 3, "slip": 1, "lacking": 1, "sent": 2}
        self.memory = MappingProxyType({**VehicleBackup.memory, **own})  # type: ignore[misc]
        self.without = {**self.without, "scan": Rung.HOLD}
        self.faults = {**self.faults, "scan_empty": Fault(Rung.HOLD, robot.timeouts.latch)}
        self.freezable = {**self.freezable, **({"scan": ("scan",)} if robot.lidar.noise > 0 else {})}

    def look(self, motion: Motion, state: Signals, ages: Signals) -> Sight:
        """Without a new scan, the car goes on through the last one by dead reckoning."""
        xp, robot, memory = namespace(motion.speed), self._robot, motion.memory
        scan = mended(state["scan"]).clip(None, robot.lidar.range)
        empty = (state["scan"] > 0).sum(-1)[:, None] < FEWEST_READINGS * robot.lidar.beams
        new = ~empty & (scan != memory["scan"]).any(-1)[:, None]
        step, before = self.estimator.since(motion, new, ages["scan"]), memory["pose"] * ~new
        slip = self._stops.slip_after(memory["slip"], motion.speed, motion.yaw_rate, robot.period)
        course = before[:, 2:] - slip
        x = before[:, :1] + step.forward * xp.cos(course) - step.left * xp.sin(course)
        y = before[:, 1:2] + step.forward * xp.sin(course) + step.left * xp.cos(course)
        heading, back = before[:, 2:] + step.turn, robot.body.rear_axle

        axle = (x - back * xp.cos(heading) - robot.lidar.offset, y - back * xp.sin(heading))
        effort = xp.maximum(motion.effort, memory["sent"][:, :1])
        car = Car(*axle, heading, slip, motion.speed, motion.yaw_rate, motion.steering, effort)
        car = self._after(car, memory["sent"], robot.longest_delay)
        pose = xp.concatenate([x, y, heading], -1)
        return Sight(xp.where(new, scan, memory["scan"]), pose, slip, empty, car)

    def keep(self, situation: Situation[Sight], sent: Array, rung: Array) -> Memory:
        sight, motion, before = situation.view, situation.motion, situation.motion.memory["lacking"]
        expected = self._stops.steady_turn(motion.speed, motion.steering, motion.effort)
        lacking = motion.speed * (expected - motion.yaw_rate) * namespace(sent).sign(expected)
        lacking = before + self._period / SLIDE_TIME * (lacking - before)
        return {"scan": sight.scan, "pose": sight.pose, "slip": sight.slip, "lacking": lacking, "sent": sent}

    def symptoms(self, estimate: Situation[Sight], state: Signals, ages: Signals) -> Signals:
        """Every racer slides. It skids only if it turns less than the weakest one would."""
        skidding = estimate.motion.memory["lacking"] > SKID_SHARE * self.grip.most
        return {**super().symptoms(estimate, state, ages), "skidding": skidding, "scan_empty": estimate.view.empty}

    def restlessness(self, estimate: Situation[Sight]) -> Signals:
        moving = (estimate.motion.speed - SURE_SPEED).clip(0.0, None) / self._limits.allowance
        rates = {**super().restlessness(estimate), "scan": moving}
        return {name: rates[name] for name in self.freezable}

    def limit(self, estimate: Situation[Sight], command: Array) -> Array:
        """A racer may use all of its grip, and `margins` foresees the slide."""
        return self._robot.limited(estimate.motion.speed, command[:, :1], command[:, 1:])

    def margins(self, estimate: Situation[Sight], command: Array) -> Array:
        sight = estimate.view
        room = self._space.room(sight.scan, self._stops.paths(self._after(sight.car, command, self._period)))
        return namespace(room).amax(room, -1)[:, None]

    def steer(self, situation: Situation[Sight], rung: Array) -> tuple[Array, Array]:
        """The first command of the stop that has the most room."""
        xp, sight = namespace(rung), situation.view
        acceleration, steering = self._stops.commands(sight.car.speed)
        room = self._space.room(sight.scan, self._stops.paths(sight.car))
        worth = room.clip(None, AMPLE) - SMOOTHNESS * abs(steering - sight.car.steering)
        best = worth.argmax(-1)[:, None] == self._order
        wheel = xp.where(
            situation.motion.speed > SURE_SPEED,
            (best * steering).sum(-1)[:, None],
            situation.motion.memory["sent"][:, 1:],
        )
        return (best * acceleration).sum(-1)[:, None], wheel

    def command(self, estimate: Situation[Sight], rung: Array, goal: Signals) -> Array:
        """It needs no position, so when blind it keeps to the stop that it has checked, and brakes no harder."""
        return super().command(estimate, namespace(rung).where(rung == Rung.BLIND, float(Rung.HOLD), rung), goal)

    def misplaced(self, state: Signals) -> list[str]:
        scan, body, lidar = mended(state["scan"])[0], self._robot.body, self._robot.lidar
        ahead, aside = lidar.offset + scan * np.cos(lidar.angles), scan * np.sin(lidar.angles)
        allowance, problems = self._limits.allowance, super().misplaced(state)
        close = (abs(ahead) < body.length / 2 + allowance) & (abs(aside) < body.width / 2 + allowance)
        if close.any():
            return [
                *problems,
                f"something is in the way: {close.sum()} beams, the first at {np.degrees(lidar.angles[close][0]):.0f}°,"
                f" give no reading or end within {allowance:g} m of the body",
            ]
        return problems

    def _after(self, car: Car, command: Array, seconds: float) -> Car:
        return self._stops.advance(car, command[:, :1], command[:, 1:], seconds * namespace(command).ones_like(car.x))
