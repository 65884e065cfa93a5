"""One scene running in SUMO, with a vehicle for each of the scene's drivers."""

import cmath
import math
from itertools import count
from typing import ClassVar

import numpy as np

from handrail.formats.errors import UserError
from handrail.roads.opendrive import OpenDriveMap
from handrail.roads.scene import Driver, Scene
from handrail.robots.car.robot import Car
from handrail.sim.sumo.conversion import net_of
from handrail.sim.sumo.guest import EGO, Guest
from handrail.sim.sumo.lights import Lights
from handrail.sim.sumo.limits import speed_limits
from handrail.sim.sumo.matching import poses_on
from handrail.sim.sumo.motion import Motion
from handrail.sim.sumo.net import Place, onwards
from handrail.sim.sumo.package import package
from handrail.sim.sumo.refill import Refill, is_locked_with_ego
from handrail.sim.traffic.drivers import LOOK_SECONDS
from handrail.sim.traffic.lane_changes import CHANGE_SECONDS

OPTIONS = (
    # Left alone, SUMO changes lanes in one step, and spirits away whoever touches another or stands for long.
    *("--lanechange.duration", str(CHANGE_SECONDS), "--collision.action", "none", "--time-to-teleport", "-1"),
    *("--xml-validation", "never", "--no-warnings", "--no-step-log"),
)
SPARE_WAY = 500.0
"""m by which a driver's route is longer than the ego's, so that it does not end in sight."""
KEEPS_ITS_LANE = 0b0110_0000_0001
"""SUMO's lane change mode: only where the route needs it."""


class Traffic:
    """libsumo holds one simulation for the whole process, so a new one ends the one before."""

    _running: ClassVar[object] = None

    def __init__(self, scene: Scene, robot: Car, seed: int) -> None:
        assert isinstance(scene.road_map, OpenDriveMap)
        self._scene, self._period, self._sumo = scene, robot.period, package().libsumo
        self._net, self._rng = net_of(scene.road_map), np.random.default_rng(seed)
        self._lights = Lights(self._net, robot.period, scene.duration)
        self._refill = Refill(self._net, scene, robot.perception.range)
        self._tick, self._numbers = 0, count()
        self._names: dict[int, str] = {}
        self.drivers: dict[int, Motion] = {}
        """Those on the road, by their place among the scene's actors."""

        if self._sumo.simulation.isLoaded():
            self._sumo.close()
        own = ("--net-file", str(self._net.path), "--step-length", f"{robot.period:g}", "--seed", str(seed))
        self._sumo.start(["sumo", *own, *OPTIONS])
        self._token = Traffic._running = object()
        for lane, limit in speed_limits(self._net).items():
            self._sumo.lane.setMaxSpeed(lane, limit)
        self._guest = Guest(self._net, scene, robot.body.length, robot.body.width)
        self._guest.put(*scene.start[:3])
        self._sumo.simulationStep()
        for seat in range(len(scene.actors)):
            self._seat(seat)
        self._read()

    def step(self, ego: Motion, yaw_rate: float, progress: float) -> None:
        """One period on. The drivers react to `ego` as it is now, and SUMO is told where it is going to be."""
        if Traffic._running is not self._token:
            raise RuntimeError("SUMO runs one scene at a time, and a later one has taken this one's place")
        for junction, state in self._lights.changes(self._tick).items():
            self._sumo.trafficlight.setRedYellowGreenState(junction, state)
        if self._scene.refill:
            steps_a_look = round(LOOK_SECONDS / self._period)
            for seat in range(self._tick % steps_a_look, len(self._scene.actors), steps_a_look):
                self._come_or_go(seat, ego, progress)
        self._guest.tell(ego.speed, progress)
        turn = self._period * yaw_rate
        ahead = ego.place + cmath.rect(self._period * ego.speed, ego.heading + turn / 2)
        self._guest.put(ahead.real, ahead.imag, ego.heading + turn)
        self._sumo.simulationStep()
        self._tick += 1
        self._read()

    def _driver(self, seat: int) -> Driver:
        driver = self._scene.actors[seat].motion
        assert isinstance(driver, Driver)
        return driver

    def _seat(self, seat: int) -> None:
        """Put a driver where the scene has it at the start, whether SUMO finds that safe or not."""
        actor, driver, net = self._scene.actors[seat], self._driver(seat), self._net
        pose = poses_on(net.road_map.lanes[driver.lanes[0]].centre, np.array([driver.distance]))[0]
        if (place := net.place(pose, actor.length / 2)) is None:
            if self._scene.refill:
                return
            raise UserError(f"{actor.name!r} starts in a junction, or on a lane that SUMO's net lacks")
        planned = net.poses_along(driver.lanes[1:])
        way = [edge.getID() for edge, _ in net.way(np.concatenate([pose[None], planned]))]
        last = net.place(planned[-1]) if len(planned) else place
        self._add(seat, place, way[:-1] + self._onwards(last) if last else way)
        self._sumo.vehicle.moveTo(self._names[seat], place.lane.getID(), place.position)
        self._sumo.vehicle.setPreviousSpeed(self._names[seat], float(driver.speed), 0.0)

    def _come_or_go(self, seat: int, ego: Motion, progress: float) -> None:
        if (own := self.drivers.get(seat)) is None:
            if place := self._refill.spot(ego, progress, self.drivers.values(), self._rng):
                self._add(seat, place, self._onwards(place))
            return
        vehicle, name = self._sumo.vehicle, self._names[seat]
        waited, in_junction = vehicle.getWaitingTime(name), vehicle.getRoadID(name).startswith(":")
        locked = in_junction and is_locked_with_ego(own, ego, min(waited, vehicle.getWaitingTime(EGO)))
        if locked or self._refill.has_fallen_away(own, ego, waited):
            vehicle.remove(self._names.pop(seat))

    def _onwards(self, place: Place) -> list[str]:
        return onwards(place.lane, self._scene.route.length + SPARE_WAY, self._rng)

    def _add(self, seat: int, place: Place, edges: list[str]) -> None:
        """SUMO's stock driver, with the scene's size, pace and headway."""
        actor, driver, vehicle = self._scene.actors[seat], self._driver(seat), self._sumo.vehicle
        name = self._names[seat] = str(next(self._numbers))
        self._sumo.route.add(name, edges)
        lane, position = str(place.lane.getIndex()), f"{min(place.position, place.lane.getLength() - 0.01):.2f}"
        vehicle.add(name, name, departLane=lane, departPos=position, departSpeed="max")
        vehicle.setLength(name, float(actor.length))
        vehicle.setWidth(name, float(actor.width))
        vehicle.setSpeedFactor(name, float(driver.pace))
        vehicle.setTau(name, max(float(driver.headway), self._period))
        if not driver.changes_lanes:
            vehicle.setLaneChangeMode(name, KEEPS_ITS_LANE)

    def _read(self) -> None:
        vehicle, self.drivers = self._sumo.vehicle, {}
        on_the_road, waiting = set(vehicle.getIDList()), self._sumo.simulation.getPendingVehicles()
        for seat, name in list(self._names.items()):
            if name in on_the_road:
                heading = math.radians(90 - vehicle.getAngle(name))
                place = complex(*vehicle.getPosition(name)) - cmath.rect(self._scene.actors[seat].length / 2, heading)
                if not self._refill.at_overpass(place):
                    self.drivers[seat] = Motion(place, heading, vehicle.getSpeed(name), vehicle.getAcceleration(name))
                    continue
            # One for which there was no room must not appear later, when the ego may be looking.
            if name in on_the_road or name in waiting:
                vehicle.remove(name)
            del self._names[seat]
