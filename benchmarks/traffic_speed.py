"""The traffic world's speed beside highway-env's, its growth with scenes and maps, and how well its traffic drives.

Everything runs on one thread and is timed in CPU time. A step is 0.1 s of one scene, with its observation.
"""

import time
from dataclasses import replace

import numpy as np
import torch
from harness import Benchmark

from handrail.roads.generators import FAMILIES, generate
from handrail.roads.geometry import boxes_overlap, lane_from_centre
from handrail.roads.road_map import RoadMap
from handrail.roads.routing import route_along, start_on
from handrail.roads.scene import Actor, Driver, Scene
from handrail.robots.car.builtin import SEDAN
from handrail.sim.traffic.packing import pack
from handrail.sim.traffic.world import TrafficWorld

ACTORS, LANES, SCENES, SECONDS, ROUNDS = 16, 4, 256, 20.0, 5


def motorway(pieces):
    """Straight like highway-env's, in pieces of 500 m."""
    lanes = [
        lane_from_centre(
            f"{piece}.{lane}",
            np.array([[500.0 * piece, 4.0 * lane], [500.0 * (piece + 1), 4.0 * lane]]),
            4.0,
            speed_limit=30.0,
            successors=((piece + 1) * LANES + lane,) if piece < pieces - 1 else (),
            left_neighbour=piece * LANES + lane + 1 if lane < LANES - 1 else None,
            right_neighbour=piece * LANES + lane - 1 if lane else None,
        )
        for piece in range(pieces)
        for lane in range(LANES)
    ]
    return RoadMap(name="motorway", lanes=tuple(lanes))


def motorway_scenes(count, pieces=3):
    """Long enough that no driver reaches the road's end. All start within sight, which is the dearest case."""
    road_map, rng = motorway(pieces), np.random.default_rng(0)
    route = route_along(road_map, [1, 1 + LANES])
    places = [(lane, 40.0 + 45 * row) for lane in range(LANES) for row in range(5) if (lane, row) != (1, 2)]

    def scene():
        drivers = [
            Driver(lanes=(lane,), distance=along + rng.uniform(-8, 8), speed=22.0, pace=rng.uniform(0.65, 0.95))
            for lane, along in (places[index] for index in rng.permutation(len(places))[:ACTORS])
        ]
        actors = tuple(Actor(name=str(index), motion=driver) for index, driver in enumerate(drivers))
        start = start_on(route, 130.0, 22.0)
        return Scene(
            name="motorway",
            family="highway",
            road_map=road_map,
            route=route,
            start=start,
            finish=route.length,
            duration=SECONDS,
            actors=actors,
        )

    return [scene() for _ in range(count)]


class Run:
    def __init__(self, scenes):
        count, generator = len(scenes), torch.Generator().manual_seed(0)
        self.world = TrafficWorld(SEDAN, count, torch.device("cpu"))
        self.world.load(scenes)
        speeds = torch.tensor([[scene.start.speed] for scene in scenes])
        self._episode = (
            {"scene": torch.arange(count)[:, None].float(), "speed": speeds},
            torch.rand(count, self.world.draws, generator=generator),
            torch.randint(2**31 - 1, (count,), generator=generator),
        )
        self._coasting = torch.zeros(count, 2)
        self.world.reset(torch.ones(count, dtype=torch.bool), *self._episode)

    def rate(self, steps):
        """Steps a second. Ended scenes are reset, on the clock, so none that stands frozen is counted."""
        ended, began = self.world.truth["ended"][:, 0], time.process_time()
        for _ in range(steps):
            self.world.step(self._coasting)
            if ended.any():
                self.world.reset(ended > 0, *self._episode)
        return steps * len(ended) / (time.process_time() - began)

    def megabytes(self):
        return sum(buffer.nbytes for buffer in self.world.buffers()) / 1e6


def beside_highway_env():
    """In turns, so that a change in the machine's load meets both. highway-env's resets are off the clock."""
    from highway_env.envs import HighwayEnv

    config = {"vehicles_count": ACTORS, "lanes_count": LANES, "simulation_frequency": 10, "policy_frequency": 10}
    theirs, ours = HighwayEnv({**config, "duration": SECONDS}), Run(motorway_scenes(SCENES))
    theirs.reset(seed=0)
    idle, steps, rates = theirs.action_type.actions_indexes["IDLE"], round(SECONDS / SEDAN.period), []
    for _ in range(ROUNDS):
        seconds = 0.0
        for _ in range(2 * steps):
            began = time.process_time()
            _, _, crashed, over, _ = theirs.step(idle)
            seconds += time.process_time() - began
            if crashed or over:
                theirs.reset()
        rates.append((2 * steps / seconds, ours.rate(5 * steps)))
    ours.rate(steps - 1)
    fewest = ours.world.truth["everyone"][..., 0].sum(-1).min().item()
    return dict(zip(("theirs", "ours"), np.median(rates, 0).tolist(), strict=True), fewest=fewest)


def cost(count, pieces):
    scenes, steps = motorway_scenes(count, pieces), round(SECONDS / SEDAN.period)
    run, packing = Run(scenes), []
    for _ in range(3):
        began = time.process_time()
        pack(scenes)
        packing.append(time.process_time() - began)
    return {"step": count / max(run.rate(steps) for _ in range(3)), "pack": min(packing), "memory": run.megabytes()}


def generated(each):
    """Every family, with the classical driver at the wheel. Only contacts between two lawful drivers are theirs."""
    scenes = generate(each * len(FAMILIES), seed=1)
    began = time.process_time()
    pack(scenes)
    packing = (time.process_time() - began) / len(scenes)
    run, base = Run(scenes), SEDAN.base(torch.zeros(1))
    truth, width = run.world.truth, run.world.truth["everyone"].shape[1]
    sizes, lawful = np.zeros((len(scenes), width, 2)), np.zeros((len(scenes), width), bool)
    for index, scene in enumerate(scenes):
        for seat, actor in enumerate(scene.actors):
            sizes[index, seat] = actor.length, actor.width
            lawful[index, seat] = isinstance(actor.motion, Driver) and actor.motion.obeys and not actor.motion.script
    crashes, rammed, metres, step = set(), torch.zeros(len(scenes), dtype=torch.bool), 0.0, 0
    while not truth["ended"].all():
        run.world.step(base.step(run.world.measured, torch.zeros(len(scenes), 0))[0])
        rammed |= (truth["collided"] > truth["at_fault"])[:, 0]
        everyone, step = truth["everyone"].numpy(), step + 1
        live = lawful & (everyone[..., 0] > 0) & (truth["ended"].numpy() == 0)
        metres += SEDAN.period * float(everyone[..., 4][live].sum())
        places = everyone[..., 1] + 1j * everyone[..., 2]
        near = live[:, :, None] & live[:, None] & (abs(places[:, :, None] - places[:, None]) < 15)
        scene, first, second = np.nonzero(np.triu(near, 1))
        poses = everyone[..., 1:4]
        hit = boxes_overlap(poses[scene, first], sizes[scene, first], poses[scene, second], sizes[scene, second])
        crashes.update(zip(scene[hit].tolist(), first[hit].tolist(), second[hit].tolist(), strict=True))
    mixed = Run([replace(scene, duration=min(scene.duration, 10.0)) for scene in scenes[:SCENES]]).rate(300)
    counts = {"crashes": len(crashes), "rammed": rammed.sum().item(), "scenes": len(scenes)}
    return {**counts, "kilometres": metres / 1000, "packing": packing, "rate": mixed}


def main():
    torch.set_num_threads(1)
    benchmark = Benchmark("traffic_speed")
    race = benchmark.part("highway-env", beside_highway_env)
    benchmark.row(f"highway-env, {ACTORS} vehicles, steps/s", race["theirs"])
    benchmark.row(f"traffic world, {ACTORS} drivers, {SCENES} scenes, steps/s", race["ours"])
    benchmark.row("fewest drivers left in a scene at its end", race["fewest"], least=ACTORS)
    benchmark.row("times highway-env", race["ours"] / race["theirs"], least=1000)

    # Growth is taken for linear while ten times the size costs at most half as much again for each part.
    for label, sizes in (("scenes", ((SCENES, 3), (10 * SCENES, 3))), ("map", ((16, 100), (16, 1000)))):
        small, large = (
            benchmark.part(f"{count} scenes, {pieces} pieces", cost, count, pieces) for count, pieces in sizes
        )
        for name, words in (("step", "time of a step"), ("pack", "time to pack"), ("memory", "memory")):
            benchmark.row(f"ten times the {label}: {words}, times", large[name] / small[name], most=15)

    mixed = benchmark.part("generated", generated, 80)
    benchmark.row("generated scenes: steps/s", mixed["rate"])
    benchmark.row("generated scenes: ms to pack one", 1000 * mixed["packing"])
    benchmark.row("km driven by lawful drivers", mixed["kilometres"])
    benchmark.row("contacts between them in 1,000 km", 1000 * mixed["crashes"] / mixed["kilometres"])
    benchmark.row("share of scenes in which base is hit, not at fault", mixed["rammed"] / mixed["scenes"])
    benchmark.finish()


if __name__ == "__main__":
    main()
