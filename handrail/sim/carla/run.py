"""One scene, driven in CARLA from start to end."""

import math
import signal
from collections.abc import Callable
from dataclasses import replace
from itertools import count

import carla
import numpy as np

from handrail.formats.errors import RunError, UserError
from handrail.real.interrupts import deferred_interrupts
from handrail.roads.drive import BLOCKED_SPEED, BLOCKED_TIME, LARGEST_DEVIATION, Drive
from handrail.roads.routing import start_on
from handrail.roads.scene import ROUTE_SPACING, Scene
from handrail.robots.car.robot import Car
from handrail.robots.robot import Controller
from handrail.sim.carla.cast import place_ego, place_traffic
from handrail.sim.carla.logbook import Logbook
from handrail.sim.carla.pilot import STEP, Pilot, fitted
from handrail.sim.carla.senses import Senses
from handrail.sim.carla.server import Server, Session
from handrail.sim.carla.towns import route_in

SETTLING = 1.0
"""s for the cars to drop on to the road."""


class Run:
    """`make_controller` is given the robot at the size of CARLA's car."""

    def __init__(self, scene: Scene, robot: Car, make_controller: Callable[[Car], Controller], guard: bool) -> None:
        self._scene, self._robot, self._make_controller, self._guard = scene, robot, make_controller, guard
        self._ticks = math.ceil(robot.period / STEP - 1e-6)
        self._step = robot.period / self._ticks
        self.logbook = Logbook(scene, robot.period, (robot.body.length, robot.body.width), guard)

    def drive(self, server: Server, town: str, seed: int) -> Drive:
        """A failure of the server or the policy ends up in the record. A signal acts once the server is handed back."""
        failure = None
        with deferred_interrupts(most=2) as received:
            try:
                with server.session(town, self._step, seed) as session:
                    self._drive(session, np.random.default_rng(seed), received)
            except (RunError, UserError) as error:
                failure = str(error)
            except RuntimeError as error:
                failure = f"CARLA at {server.address} failed: {error}"
        if received:
            signal.raise_signal(received[0])
            raise KeyboardInterrupt
        return self.logbook.drive(failure)

    def _drive(self, session: Session, rng: np.random.Generator, interrupts: list[int]) -> None:
        carla_map, logbook, period = session.world.get_map(), self.logbook, self._robot.period
        first, last = (round(at / ROUTE_SPACING) for at in (self._scene.start.progress, self._scene.finish))
        plan = np.column_stack([self._scene.route.points, self._scene.route.headings])[first : last + 1]
        road_map, route, finish = route_in(carla_map, plan)
        start = start_on(route, 0.0, 0.0)
        logbook.scene = replace(self._scene, road_map=road_map, route=route, finish=finish, start=start, actors=())

        ego = place_ego(session, carla_map, logbook.scene)
        session.attach("sensor.other.collision", ego, logbook.collided)
        place_traffic(session, carla_map, self._scene, rng)
        session.send(carla.command.ApplyVehicleControl(ego.id, carla.VehicleControl(brake=1.0)))
        for _ in range(round(SETTLING / self._step)):
            snapshot = session.tick()

        robot, senses = fitted(self._robot, ego), Senses(session.world, ego, road_map, route)
        pilot = Pilot(robot, self._make_controller(robot), self._guard, route, ego, self._step)
        logbook.size, logbook.others = (robot.body.length, robot.body.width), senses.others
        last_moved = 0.0
        for time in (row * period for row in count()):
            view = senses.view(snapshot)
            try:
                pilot.decide(view)
            except Exception as error:  # onnxruntime's errors share no narrower base class.
                raise RunError(f"the policy failed: {type(error).__name__}: {str(error)[:200]}") from error
            logbook.write(snapshot.frame, view, pilot.rung, pilot.cause)

            progress = pilot.lookout.progress or 0.0
            last_moved = time if abs(view.ego.speed) >= BLOCKED_SPEED else last_moved
            strayed = math.dist(view.ego[:2], start_on(route, progress, 0.0)[:2]) > LARGEST_DEVIATION
            late = time >= min(self._scene.duration, last_moved + BLOCKED_TIME) - period / 2
            if progress >= finish or strayed or late or interrupts:
                return
            for _ in range(self._ticks):
                session.send(carla.command.ApplyVehicleControl(ego.id, pilot.control(senses.ego(snapshot).speed)))
                snapshot = session.tick()
