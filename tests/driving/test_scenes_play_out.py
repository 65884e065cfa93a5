"""Driven in the traffic world, generated and written scenes do what they are meant to."""

from pathlib import Path

import numpy as np
import pytest
import torch

from handrail.formats.arrays import NUMPY
from handrail.roads.generators import DEFINITIONS, FAMILIES, generate
from handrail.roads.generators.critical import Critical
from handrail.roads.scenario_file import read_scenarios
from handrail.robots.car.builtin import SEDAN
from handrail.sim.traffic.world import TrafficWorld

EXAMPLES = Path(__file__).parents[2] / "examples" / "scenarios"
EVENTS = ("collided", "at_fault", "offroad", "ran_red", "ran_stop", "finished")
CRITICAL = [name for name, family in DEFINITIONS.items() if issubclass(family, Critical)]
BASE = SEDAN.base(NUMPY)


def alert(signals):
    return BASE.step(signals, np.zeros((len(signals["speed"]), 0), np.float32))[0]


def blind(signals):
    return alert({**signals, "actors": 0 * signals["actors"]})


def braking(signals):
    return np.c_[np.full(len(signals["speed"]), -SEDAN.limits.braking, np.float32), alert(signals)[:, 1]]


def drive(scenes, driver, seconds=75.0):
    """For each of `EVENTS`, (scenes,) whether it ever happened."""
    count, generator = len(scenes), torch.Generator().manual_seed(0)
    world, places = TrafficWorld(SEDAN, count, torch.device("cpu")), torch.arange(count)
    world.load(scenes)
    start = {"scene": places[:, None].float(), "speed": torch.tensor([[scene.start.speed] for scene in scenes])}
    world.reset(places >= 0, start, torch.rand(count, world.draws, generator=generator), places)
    happened, command = {event: np.zeros(count, bool) for event in EVENTS}, torch.zeros(count, 2)
    for _ in range(round(seconds / SEDAN.period)):
        going = world.truth["ended"][:, 0] == 0
        if not going.any():
            break
        command[going] = torch.from_numpy(
            driver({name: value[going].numpy() for name, value in world.measured.items()})
        )
        world.step(command)
        for event in EVENTS:
            happened[event] |= world.truth[event][:, 0].numpy() > 0
    return happened


@pytest.fixture(scope="module")
def scenes():
    return generate(16 * len(FAMILIES), seed=21)


def by_family(scenes, values):
    families = np.array([scene.family for scene in scenes])
    return {family: values[families == family].mean() for family in set(families)}


def test_a_driver_who_ignores_others_collides_in_most_critical_scenes(scenes):
    critical = [scene for scene in scenes if scene.family in CRITICAL]
    rates = by_family(critical, drive(critical, blind)["collided"])
    assert len(rates) == 7
    assert min(rates.values()) > 0.75, rates


def test_an_alert_driver_gets_through_most_scenes_of_every_family_in_time(scenes):
    happened = drive(scenes, alert)
    clean = happened.pop("finished") & ~np.any(list(happened.values()), axis=0)
    assert min(by_family(scenes, clean).values()) > 0.75, by_family(scenes, clean)


def test_every_start_can_be_survived(scenes):
    happened = drive(scenes, braking, seconds=6.0)
    assert not any(happened[event].any() for event in EVENTS)


def test_the_hazards_of_the_examples_meet_the_ego():
    scenes = [
        scene
        for name in ("cut_in_and_brake", "child_after_turn")
        for scene in read_scenarios(EXAMPLES / f"{name}.yaml")
    ]
    assert drive(scenes, blind)["collided"].all()
    happened = drive(scenes, alert)
    assert happened["finished"].all()
    assert (~happened["collided"]).reshape(2, -1).any(axis=1).all()
