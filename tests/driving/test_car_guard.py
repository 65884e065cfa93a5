"""The car's guard in closed loop with the traffic world. tests/safety holds it to exact values."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from handrail.evaluation.faults.proving_ground import START, proving_ground, standing_car
from handrail.formats.arrays import NUMPY
from handrail.formats.settings import parse
from handrail.roads.generators import FAMILIES, generate
from handrail.roads.scene import Actor, Cue, Driver, Manoeuvre
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.robot import Car
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.sim.world import make_world
from handrail.tasks.car_drive import CarDrive
from handrail.tasks.env import Env

SCENES = generate(2 * len(FAMILIES), 11)


def begin(scenes, guard=True, robot=SEDAN, plant=None):
    task = CarDrive(robot, len(scenes), torch.Generator().manual_seed(1))
    task.use(scenes)
    env = Env(task, guard)
    if plant:
        env.world = make_world(plant, task.count, task.device)
        task.furnish(env.world)
    env.reset()
    return env


@torch.inference_mode()
def drive(env, controller, seconds, change=lambda command: command):
    """For each step and world: the speed, the rung, whether a limit is broken, and whether the drive is still on."""
    memory, rows = np.zeros((env.task.count, controller.memory_size), np.float32), []
    for _ in range(round(10 * seconds)):
        command, memory = controller.step({name: value.numpy() for name, value in env.sense().items()}, memory)
        step = env.step(torch.from_numpy(change(command)))
        rung = step.report.rung if step.report else 0 * step.breached
        rows.append(np.stack([step.truth["speed"][:, 0], rung, step.breached, ~step.timed_out]))
    return np.stack(rows, 1)


@pytest.mark.parametrize(("guard", "least", "most"), [(True, 0, 0), (False, 0.8, 1)])
def test_a_reckless_driver_harms_only_without_the_guard(guard, least, most):
    breached = drive(begin(SCENES, guard), SEDAN.reckless(len(SCENES), np.random.default_rng(0)), 15)[2]
    assert least <= breached.any(0).mean() <= most


def test_a_good_driver_is_seldom_corrected_and_never_held():
    _, rungs, breached, going = drive(begin(SCENES), SEDAN.base(NUMPY), 15)
    assert not breached.any()
    assert (rungs * going).max() <= Rung.FILTER
    assert (rungs * going).sum() < 0.06 * going.sum()


def test_the_closed_form_is_conservative_for_the_worst_car_behind_the_hardest_braking():
    """At full throttle until the guard trims it, so each car rides on the safe gap when its leader stops."""
    robot = parse(Car, {"caution": {"speeding": 70}}, SEDAN)
    worst = {"mass": 1.15, "friction": 0.8, "steering_lag": 0.15, "drive_lag": 0.2, "delay": 0.1}
    scenes = [proving_ground(standing_car(60.0))]
    for speed in (3.0, 12.0, 22.0, 32.0):
        script = (Manoeuvre(Cue(time=14.0), 0.0, 8.0), Manoeuvre(Cue(time=60.0), 0.0))
        leader = Actor(name="leader", motion=Driver(lanes=(0,), distance=START + 30, speed=speed, script=script))
        scene = proving_ground(leader, straight=True, oncoming=False)
        scenes.append(replace(scene, start=scene.start._replace(speed=speed)))
    env = begin(scenes, robot=robot, plant=parse(Car, {"randomisation": worst}, robot))
    speeds, _, breached, _ = drive(env, SEDAN.base(NUMPY), 24, lambda command: np.maximum(command, np.float32([3, -9])))
    truth = env.truth()
    gaps = (truth["everyone"][:, 0, 1:3] - truth["position"][:, :2]).norm(dim=-1) - (SEDAN.body.length + 4.5) / 2
    assert not breached.any()
    assert speeds[-1].max() < 0.2
    assert 0.2 < gaps.min() < gaps.max() < 1.5


@torch.inference_mode()
def test_numpy_decides_as_torch_does(torch_guard):
    env, guard, driver = begin(SCENES), Guard(SEDAN), SEDAN.reckless(len(SCENES), np.random.default_rng(1))
    clock, errors = np.zeros((len(SCENES), 1), np.float32), []
    for _ in range(60):
        memory = {name: env.get_buffer(f"guard_{name}").numpy().copy() for name in guard.new_memory(1)}
        memory, seen = guard.admit(memory, {name: value.numpy().copy() for name, value in env.world.measured.items()})
        command, clock = driver.step(seen, clock)
        env.sense()
        env.step(torch.from_numpy(command))
        errors.append(abs(guard.check(memory, command)[1] - env.sent.numpy()).max(-1))
    # A number that lies on a threshold may round to either side.
    assert (np.array(errors) > 0.01).sum() <= 1
