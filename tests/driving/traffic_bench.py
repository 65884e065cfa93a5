"""Small roads made for one purpose, and a traffic world with handles on it."""

from dataclasses import replace

import numpy as np
import torch

from handrail.formats.settings import Range
from handrail.roads.geometry import boxes_overlap, lane_from_centre
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import route_along, start_on
from handrail.roads.scene import Actor, Driver, Scene, Track
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.robot import Perception
from handrail.sim.traffic.world import TrafficWorld

EXACT = replace(
    SEDAN,
    randomisation=replace(SEDAN.randomisation, delay=Range(0.0, 0.0)),
    perception=Perception(position_noise=0, heading_noise=0, speed_noise=0, acceleration_noise=0, dropout=0),
)
BRAKE, COAST = (-8.0, 0.0), (0.0, 0.0)


def lane(start, end, limit=15.0, **fields):
    return lane_from_centre("lane", np.array([start, end], float), 3.5, speed_limit=limit, **fields)


def straight(lanes=1, length=1000.0, **fields):
    """Eastwards, from y = 0 up."""
    beside = [None, *range(lanes), None]
    made = (
        lane((0, 3.5 * n), (length, 3.5 * n), right_neighbour=beside[n], left_neighbour=beside[n + 2])
        for n in range(lanes)
    )
    return RoadMap(name="straight", lanes=tuple(made), **fields)


def crossing(**fields):
    """Lanes 0-2 run east with the right of way, and 3-5 north, through the origin. Lane 6 is far from both."""
    lanes = []
    for axis, priority in ((np.array([1, 0]), 1), (np.array([0, 1]), 0)):
        first = len(lanes)
        lanes += [
            lane(-200 * axis, -8 * axis, 10.0, successors=(first + 1,)),
            lane(-8 * axis, 8 * axis, 10.0, successors=(first + 2,), in_junction=True, priority=priority),
            lane(8 * axis, 200 * axis, 10.0),
        ]
    return RoadMap(name="crossing", lanes=(*lanes, lane((500, 500), (600, 500))), **fields)


def scene_of(road_map, *actors, lanes=(0,), at=10.0, speed=0.0, aside=0.0, **fields):
    route = route_along(road_map, lanes)
    start = start_on(route, at, speed)
    fields = {"finish": route.length, "duration": 170.0, "start": start._replace(y=start.y + aside), **fields}
    return Scene(name="test", family="scenario", road_map=road_map, route=route, actors=actors, **fields)


def driver(lane, distance, speed, **fields):
    return Actor(name="driver", motion=Driver(lanes=(lane,), distance=distance, speed=speed, **fields))


def steady(x, y, heading=0.0, speed=0.0, **fields):
    """Keeps its velocity for 200 s."""
    end = (x + 200 * speed * np.cos(heading), y + 200 * speed * np.sin(heading), heading, speed)
    track = Track(times=np.array([0.0, 200.0]), states=np.array([(x, y, heading, speed), end]))
    return Actor(name="track", motion=track, **fields)


class Bench:
    """World i drives scene i."""

    def __init__(self, *scenes, robot=EXACT, seeds=None, draw=0.5, device="cpu", world=TrafficWorld):
        self.scenes, self.robot, count = scenes, robot, len(scenes)
        self.world = world(robot, count, torch.device(device))
        self.world.load(scenes)
        self.truth, self.measured = self.world.truth, self.world.measured
        speeds = torch.tensor([[float(scene.start.speed)] for scene in scenes])
        start = {"scene": torch.arange(count)[:, None].float(), "speed": speeds}
        self.episode = (start, torch.full((count, self.world.draws), draw), torch.tensor(seeds or range(count)))
        self.world.reset(torch.ones(count, dtype=torch.bool), *self.episode)
        self._base = robot.base(torch.zeros(1, device=device))

    def step(self, command=None):
        """Without a command, the classical driver gives one."""
        if command is None:
            command = self._base.step(self.measured, self.truth["time"][:, :0])[0]
        self.world.step(torch.as_tensor(command, dtype=torch.float32).expand(len(self.scenes), 2))

    def run(self, seconds, command=BRAKE, names=None):
        """The truth by name, each (steps + 1, scenes, ...)."""
        names = names or self.truth.keys() - {"route", "hidden"}
        rows = {name: [self.truth[name].cpu().numpy().copy()] for name in names}
        for _ in range(round(seconds / self.robot.period)):
            self.step(command)
            for name in names:
                rows[name].append(self.truth[name].cpu().numpy().copy())
        return {name: np.stack(values) for name, values in rows.items()}


def drive(scene, seconds, command=BRAKE, **options):
    """One scene's truth, with single numbers as (steps + 1,)."""
    log = Bench(scene, **options).run(seconds, command)
    return {name: rows[:, 0, 0] if rows.shape[2:] == (1,) else rows[:, 0] for name, rows in log.items()}


def crashes(scene, everyone):
    """The pairs of actors that overlap in some row of `everyone` (rows, actors, 5)."""
    everyone, sizes = everyone[:, : len(scene.actors)], np.array([(one.length, one.width) for one in scene.actors])
    places, live = everyone[..., 1] + 1j * everyone[..., 2], everyone[..., 0] > 0
    near = live[:, :, None] & live[:, None] & (abs(places[:, :, None] - places[:, None]) < 15)
    row, a, b = np.nonzero(np.triu(near, 1))
    hit = boxes_overlap(everyone[row, a, 1:4], sizes[a], everyone[row, b, 1:4], sizes[b])
    return set(zip(a[hit].tolist(), b[hit].tolist(), strict=True))
