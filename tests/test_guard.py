"""The guard in closed loop with the simulator: it keeps the craft in, and lands it. Its parts are in safety/."""

import itertools

import helpers
import numpy as np
import pytest
import torch
from helpers import at_corners

from handrail.evaluation.episodes import run_batch
from handrail.formats.arrays import NUMPY
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

HOVER = [9.81, 0, 0, 0]


def test_numpy_equals_torch_a_batch_equals_single_rows_and_nothing_is_changed_in_place(torch_guard):
    env = helpers.env(count=8, guard=True)
    robot, pilot = env.task.robot, env.task.robot.reckless(8, np.random.default_rng(0))
    guard, clock, rungs = Guard(robot, env.task.goals), np.zeros((8, 1), np.float32), set()
    for _ in range(120):
        before = {name: getattr(env, f"guard_{name}").numpy().copy() for name in guard.new_memory(1)}
        signals = {name: value.numpy().copy() for name, value in env.sense().items()}
        command, clock = pilot.step(signals, clock)
        report = env.step(torch.from_numpy(command)).report
        rungs |= set(report.rung.tolist())
        for rows in (slice(None), slice(3, 4)):
            memory = {name: value[rows] for name, value in before.items()}
            for value in memory.values():
                value.flags.writeable = False
            memory, _ = guard.admit(memory, {name: value[rows] for name, value in signals.items()})
            _, sent, found = guard.check(memory, command[rows])
            np.testing.assert_allclose(sent, env.sent[rows], atol=1e-3)
            assert found.cause.tolist() == report.cause[rows].tolist()
    assert Rung.FILTER in rungs


@pytest.mark.filterwarnings("error")
def test_a_small_fleet_is_guarded_as_a_large_one_and_as_silently(monkeypatch):
    small = helpers.env(count=8, guard=True)
    monkeypatch.setattr("handrail.tasks.env.LARGE_FLEET", 8)
    large, rungs = helpers.env(count=8, guard=True), set()
    assert isinstance(large.guard, Guard) and not isinstance(small.guard, Guard)
    command = torch.tensor([[16.0, 3, 0, 0]]).repeat(8, 1)
    command[0], command[1] = np.nan, np.inf
    for _ in range(60):
        for env in (small, large):
            env.world.measured["position"][2] = 1e30
        torch.testing.assert_close(small.sense(), large.sense(), atol=1e-3, rtol=1e-3, equal_nan=True)
        ours, theirs = (env.step(command).report for env in (small, large))
        torch.testing.assert_close((small.sent, *ours[:2]), (large.sent, *theirs[:2]), atol=1e-3, rtol=1e-3)
        rungs |= set(ours.rung.tolist())
    assert rungs >= {Rung.FILTER, Rung.HOLD, Rung.BLIND}


@pytest.mark.parametrize(
    "robot",
    [
        helpers.robot(),
        helpers.long(helpers.robot("iris")),
        helpers.robot(control="motor_speeds"),
        helpers.robot(fence={"x": [0, 2], "y": [5, 9], "z": [0.5, 2.5]}, period=0.02),
    ],
    ids=["crazyflie", "iris", "motors", "small fence at 50 Hz"],
)
def test_reckless_pilots_stay_inside_at_the_corners_of_the_ranges_but_not_without_the_guard(robot):
    guarded, free = (
        run_batch(at_corners(helpers.env(robot, 400, guard)), robot.reckless(400, np.random.default_rng(0)))
        for guard in (True, False)
    )
    assert not guarded.violated.any()
    assert (guarded.least_clearance < 0.5).mean() > 0.75
    assert free.violated.mean() > 0.9


def test_the_slowest_craft_that_a_file_may_describe_stays_inside():
    robot = helpers.robot(randomisation={"rotor_lag": [0.02, 0.15], "delay": [0, 0.04], "rate_gain": [7, 56]})
    episodes = run_batch(at_corners(helpers.env(robot, 400, True)), robot.reckless(400, np.random.default_rng(0)))
    assert not episodes.violated.any()
    assert (episodes.least_clearance < 1).mean() > 0.8


@pytest.mark.parametrize("every", [helpers.long(5), 10])
def test_a_state_that_arrives_just_within_its_time_out_keeps_the_craft_inside(every):
    robot = helpers.robot(timeouts={"state_periods": every})
    env, calls = at_corners(helpers.env(robot, 400, True)), itertools.count()
    sense = env.sense

    def sense_seldom():
        if next(calls) % every:
            for value in env.world.measured.values():
                value.fill_(np.nan)
        return sense()

    env.sense = sense_seldom
    episodes = run_batch(env, robot.reckless(400, np.random.default_rng(0)))
    assert not episodes.violated.any()
    assert (episodes.least_clearance < 0.5).mean() > 0.8


class Dead:
    memory_size = 0

    def step(self, signals, memory):
        return np.full((len(memory), 4), np.nan, np.float32), memory


@pytest.mark.parametrize("name", ["crazyflie", helpers.long("iris")])
def test_every_corner_craft_holds_still_then_lands_softly_and_cuts_its_motors(name):
    env = at_corners(helpers.env(helpers.robot(name), 200, guard=True))
    env.task.seconds = 15.0
    episodes = run_batch(env, Dead())
    assert not episodes.violated.any()
    assert env.sent.abs().max() == 0
    assert env.world.truth["touchdown_speed"].max() < 0.8
    for flight in episodes.flights:
        assert np.ptp(flight.truth["position"][350:500], axis=0).max() < 0.15
        assert flight.truth["position"][flight.rungs == Rung.CUT, 2].max() < 0.02


@pytest.mark.parametrize(("noise", "ground"), [(0.2, 0.0), (0.02, 0.5)], ids=["noisy velocity", "raised ground"])
@torch.inference_mode()
def test_a_touchdown_is_seen_and_power_is_cut_no_sooner(noise, ground):
    env = helpers.env(helpers.robot(noise={"linear_velocity": noise}, timeouts={"park": 0.1}), 96, guard=True)
    for _ in range(1300):
        env.world.measured["position"][:, 2] += ground
        env.sense()
        step = env.step(torch.full((96, 4), np.nan))
        assert not (step.truth["position"][step.report.rung == Rung.CUT, 2] > 0.02).any()
    assert (step.report.rung == Rung.CUT).all()


@pytest.mark.parametrize("name", ["crazyflie", helpers.long("iris")])
@torch.inference_mode()
def test_a_blind_descent_reaches_the_ground_slowly(name):
    env = helpers.env(helpers.robot(name), count=200, guard=True)
    base, memory = env.task.robot.base(torch.zeros(0)), torch.zeros(200, 3)
    for step in range(1800):
        if step >= 300:
            env.world.measured["position"].fill_(np.nan)
            env.world.measured["linear_velocity"].fill_(np.nan)
        command, memory = base.step(env.sense(), memory)
        report = env.step(command).report
    assert (report.rung == Rung.BLIND).all()
    assert env.world.truth["position"][:, 2].max() == 0
    assert env.world.truth["touchdown_speed"].quantile(0.9) < 2


@pytest.mark.parametrize("name", ["crazyflie", helpers.long("iris")])
@torch.inference_mode()
def test_a_blind_craft_that_lifts_far_more_than_was_learned_still_comes_down(name):
    env = helpers.env(helpers.robot(name, randomisation={"mass": [0.85, 0.9]}), count=20, guard=True)
    for _ in range(4000):  # Blind from its second period on, so it takes itself for the nominal craft.
        env.sense()
        env.step(torch.tensor([HOVER]).repeat(20, 1))
        env.world.measured["position"].fill_(np.nan)
    assert env.world.truth["position"][:, 2].max() == 0


@torch.inference_mode()
def test_a_craft_that_starts_outside_is_flown_back_in_and_handed_over():
    env = helpers.env(count=50, guard=True)
    begin = env.task.reset
    env.task.reset = lambda *args: begin(*args) | {"position": torch.tensor([[4.0, 0, 2]]).repeat(50, 1)}
    env.reset()
    assert env.sense()["position"][:, 0].min() > 3.9
    base, memory = env.task.robot.base(torch.zeros(0)), torch.zeros(50, 3)
    for _ in range(1200):
        command, memory = base.step(env.sense(), memory)
        step = env.step(command)
    assert (step.report.rung == Rung.POLICY).all()
    assert env.task.measure(step.truth).max() < 0.2


def test_motor_steering_and_its_inverse_agree():
    steering = helpers.robot(control="motor_speeds").steering(NUMPY)
    wanted, rates = np.array([[11, 1, -2, 0.3]], np.float32), np.array([[0.5, 0.1, 0]], np.float32)
    np.testing.assert_allclose(
        steering.from_command(steering.to_command(wanted, rates, None), rates, None), wanted, atol=1e-4
    )
