"""The task car-drive, its network, and the classical driver."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.arrays import NUMPY
from handrail.formats.errors import UserError
from handrail.formats.signals import Signals
from handrail.policies.checkpoint import Run
from handrail.policies.policy import Policy
from handrail.policies.trainer import Trainer
from handrail.real.policy_file import PolicyFile
from handrail.roads.generators import FAMILIES, generate
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.frenet import Frenet
from handrail.robots.car.sight import LOOK_AHEAD, MOST_ACTORS, ActorsNear, NextStop, RouteAhead, route_ahead
from handrail.robots.robot_file import load_robot
from handrail.tasks.car_drive import HARD_WEIGHT, INFRACTION, LATE, ROUTE_REWARD, SHY, TAILGATING, CarDrive
from handrail.tasks.env import Env, Purpose, seeded_generator


def view(speed, bend=1e-6, actors=(), **line) -> Signals:
    """A car on the centre of an arc with a limit of 15 m/s. Each actor is x, y, heading and speed."""
    turn, ones = bend * np.array(LOOK_AHEAD), np.ones(len(LOOK_AHEAD))
    route = RouteAhead(
        np.sin(turn) / bend, (1 - np.cos(turn)) / bend, turn, 5 * ones, 2 * ones, 15 * ones, abs(bend) * ones
    )
    rows = np.zeros((MOST_ACTORS, len(ActorsNear._fields)))
    for row, actor in zip(rows, actors, strict=False):
        row[:] = (1, *actor, 0, 4.5, 1.8, 0)
    stop = [line.get(name, 0) for name in NextStop._fields]
    signals = {"speed": speed, "route": np.stack(route, -1), "actors": rows, "next_stop": stop}
    signals |= dict.fromkeys(("yaw_rate", "steering_angle", "last_acceleration"), 0)
    return {name: np.array(value, np.float32).reshape(1, -1) for name, value in signals.items()}


def base(*arguments, **keywords):
    return SEDAN.base(NUMPY).step(view(*arguments, **keywords), np.zeros((1, 0), np.float32))[0][0]


def make_env(count, scenes=None):
    task = CarDrive(SEDAN, count, seeded_generator(Purpose.TRAINING, 0))
    if scenes:
        task.use(scenes)
    return Env(task)


@given(st.floats(0, 50), st.floats(-4, 4), st.sampled_from([-1 / 40, -1 / 300, 1 / 300, 1 / 40]))
def test_a_place_beside_an_arc_is_found_again(along, across, bend):
    radius = 1 / bend - across
    x, y = (
        np.array([[v]], np.float32) for v in (radius * np.sin(along * bend), 1 / bend - radius * np.cos(along * bend))
    )
    place = Frenet(NUMPY).place(route_ahead(view(0, bend)), x, y)
    assert place.along.item() == pytest.approx(along, abs=0.5)
    assert place.across.item() == pytest.approx(across, abs=0.1)
    assert place.heading.item() == pytest.approx(along * bend, abs=0.02)


def test_the_route_runs_straight_on_at_both_ends():
    x, y = np.array([[-30, 200]], np.float32), np.array([[2, -3]], np.float32)
    place = Frenet(NUMPY).place(route_ahead(view(0)), x, y)
    np.testing.assert_allclose([place.along[0], place.across[0]], [[-30, 200], [2, -3]], atol=0.03)


@pytest.mark.parametrize("bend", [-0.05, 0.02])
def test_pure_pursuit_steers_a_bend_as_its_geometry_asks(bend):
    # The view has the car's heading along the arc, and a real car's points a little outside it.
    assert base(8, bend)[1] == pytest.approx(np.arctan(SEDAN.body.wheelbase * bend), rel=0.35)


@pytest.mark.parametrize(
    ("situation", "brakes"),
    [
        ({}, False),
        ({"bend": 0.05}, True),
        ({"actors": [(25, 0, 0, 0)]}, True),
        ({"actors": [(25, 3.5, 0, 0)]}, False),
        ({"actors": [(-8, 0, 0, 14)]}, False),
        ({"actors": [(25, 3.5, np.pi, 12)]}, False),
        ({"actors": [(25, -20, np.pi / 2, 10)]}, True),
        ({"actors": [(25, 20, np.pi / 2, 10)]}, False),
        ({"distance": 30, "red": 1}, True),
        ({"distance": 30, "stop": 1}, True),
        ({"distance": 30, "green": 1}, False),
        ({"distance": 30, "yellow": 1}, True),
        ({"distance": 10, "yellow": 1}, False),
    ],
)
def test_base_brakes_for_what_is_in_its_way_and_for_nothing_else(situation, brakes):
    assert (base(12, **situation)[0] < 0) == brakes


def test_the_policy_heeds_neither_the_order_of_actors_nor_rows_that_are_not_valid():
    policy, memory = PolicyFile("zoo:car-drive"), np.zeros((1, 2), np.float32)
    actors = [(25, 0, 0, 2), (5, 3.5, 0, 9), (40, -15, 1.5, 8)]
    signals, shuffled = view(12, actors=actors), view(12, actors=actors[::-1])
    shuffled["actors"][0, -8:] = (10, 0, 0, 0, 0, 4, 2, 0)
    command = policy.step(signals, memory)[0]
    np.testing.assert_allclose(policy.step(shuffled, memory)[0], command, atol=1e-5)
    assert command[0, 0] < -1 < 0 < policy.step(view(12), memory)[0][0, 0]


def test_a_full_stop_is_never_smoothed():
    task = CarDrive(SEDAN, 1, seeded_generator(Purpose.TRAINING, 0))
    signals = {name: torch.from_numpy(value) for name, value in view(12).items()}
    hard, gentle = (task.act(torch.tensor([[pedal, 0.0]]), signals)[0, 0] for pedal in (-1.0, 0.5))
    assert (hard, gentle) == pytest.approx((-SEDAN.limits.braking, 0.375))


def test_the_reward_is_the_share_of_the_route_times_each_factor():
    scenes = generate(1, 0)
    env = make_env(5, scenes)
    good = {"gained": 2, "lane_half_width": 2, "speed": 10, "speed_limit": 10, "time_to_collision": 3}
    truth = {name: torch.full_like(value, good.get(name, 0)) for name, value in env.truth().items()}
    truth["offset"][1], truth["speed"][2], truth["outside_lanes"][3] = -1.0, 10 + 2.23 / 4, 1.0
    whole = ROUTE_REWARD * 2 / (scenes[0].finish - scenes[0].start.progress)
    reward = env.task.reward(truth, torch.arange(5) == 4)
    np.testing.assert_allclose(reward, [whole, whole / 2, 0.75 * whole, 0, whole - INFRACTION], atol=1e-6)


@pytest.mark.parametrize(
    ("speed", "situation", "cost"),
    [
        (12, {"actors": [(8, 0, 0, 0)]}, 5 * TAILGATING),
        (12, {"actors": [(8, 3.5, 0, 0), (60, 0, 0, 12)]}, 0),
        (12, {"distance": 1, "yellow": 1}, LATE),
        (0, {"distance": 8, "stop": 1}, SHY),
        (0, {"distance": 4, "stop": 1}, 0),
    ],
)
def test_the_costs_beyond_carl(speed, situation, cost):
    env = make_env(1, generate(1, 0))
    truth = {name: torch.zeros_like(value) for name, value in env.truth().items()} | {
        "lane_half_width": torch.ones(1, 1)
    }
    truth |= {name: torch.from_numpy(value) for name, value in view(speed, **situation).items()}
    assert env.task.reward(truth, torch.tensor([False])).item() == pytest.approx(-cost)


def test_scenes_that_fail_are_drawn_more_often():
    task = make_env(16).task
    everywhere, draws = torch.ones(16, dtype=torch.bool), []
    for _ in range(600):
        task.reset(everywhere, torch.ones(()))
        task.lost.copy_(task.scene % len(FAMILIES) == 0)
        draws.append(task.lost.float().mean())
    assert np.mean(draws[200:]) == pytest.approx(HARD_WEIGHT / (HARD_WEIGHT + len(FAMILIES) - 1), abs=0.03)


def test_the_network_is_blind_to_the_order_of_a_set_before_any_training():
    env = make_env(13, generate(13, 0))
    env.reset()
    policy, signals = Policy(env.task, env.task.train_settings.policy), env.sense()
    turned = {**signals, "actors": signals["actors"].unflatten(1, (MOST_ACTORS, -1)).roll(5, 1).flatten(1)}
    first, second, empty = (
        policy.network(policy.observe(seen, torch.zeros(13, policy.memory_size)))
        for seen in (signals, turned, {**signals, "actors": 0 * signals["actors"]})
    )
    torch.testing.assert_close(first, second)
    assert not torch.allclose(first, empty)


def test_a_restored_run_goes_on_as_an_unbroken_one_and_exports(tmp_path):
    settings = CarDrive.train_settings
    run = Run("car-drive", SEDAN, replace(settings, ppo=replace(settings.ppo, worlds=8, horizon=64, minibatches=2)))
    whole, restored = (Trainer(run, torch.device("cpu")) for _ in range(2))
    for _ in range(3):
        whole.iterate()
    restored.restore(whole.checkpoint())
    for trainer in (whole, restored, whole, restored):
        trainer.iterate()
    torch.testing.assert_close(restored.learner.state_dict(), whole.learner.state_dict(), atol=0, rtol=0)
    restored.export(tmp_path / "policy.onnx", {})
    assert [signal.name for signal in PolicyFile(tmp_path / "policy.onnx").metadata.signals] == list(CarDrive.inputs)


def test_a_policy_for_another_lidar_is_refused_with_both_sizes():
    racer, policy = load_robot("f1tenth"), PolicyFile("zoo:car-race")
    with pytest.raises(UserError, match=rf"its scan is \[{racer.lidar.beams}\], and the robot's \[55\]"):
        policy.require_fit(replace(racer, lidar=replace(racer.lidar, beams=55)))
