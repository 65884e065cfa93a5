"""The guard as two pure functions: what it passes, what it refuses, and that it keeps the craft in."""

import itertools

import helpers
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from handrail.evaluation.episodes import run_batch
from handrail.formats.arrays import NUMPY
from handrail.robots.quadrotor.robot import GOAL
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

HOVER = [9.81, 0, 0, 0]
CALM = {
    "position": [0, 0, 2],
    "orientation": [0, 0, 0, 1],
    "linear_velocity": [0, 0, 0],
    "angular_velocity": [0, 0, 0],
    "goal_position": [0, 0, 2],
    "goal_velocity": [0, 0, 0],
    "goal_acceleration": [0, 0, 0],
}


class Bench:
    """One guard, fed by hand."""

    def __init__(self, **changes):
        self.guard = Guard(helpers.robot(**changes), GOAL)
        self.memory = self.guard.new_memory(1)

    def step(self, command=HOVER, times=1, **signals):
        rows = {name: np.array([value], np.float32) for name, value in {**CALM, **signals}.items()}
        for _ in range(times):
            self.memory, self.admitted = self.guard.admit(self.memory, rows)
            self.memory, sent, report = self.guard.check(self.memory, np.array([command], np.float32))
        self.sent = sent[0]
        return Rung(report.rung[0]), self.guard.causes[report.cause[0]]


def test_a_safe_command_passes_bit_for_bit():
    bench, command = Bench(), np.array([10.1, 0.3, -0.2, 0.1], np.float32)
    assert bench.step(command) == (Rung.POLICY, "none")
    assert bench.sent.tobytes() == command.tobytes()


def test_an_oversized_command_is_clipped():
    bench = Bench()
    assert bench.step([40, 0, 0, -9]) == (Rung.FILTER, "command_limit")
    assert bench.sent.tolist() == pytest.approx([16.8, 0, 0, -1])


@pytest.mark.parametrize(
    ("cause", "signals"),
    [
        ("fence", {"position": [2.4, 0, 2], "linear_velocity": [1.5, 0, 0]}),
        ("fence", {"position": [0, -2.4, 2], "linear_velocity": [0, -1.5, 0]}),
        ("floor", {"position": [0, 0, 0.6], "linear_velocity": [0, 0, -1.5]}),
        ("ceiling", {"position": [0, 0, 3.5], "linear_velocity": [0, 0, 1.5]}),
        ("speed", {"position": [-2.5, 0, 2], "linear_velocity": [3.5, 0, 0]}),
        ("tilt", {"position": [0, 2.5, 3], "orientation": [0.5, 0, 0, 0.866]}),
        ("spin", {"angular_velocity": [7, 0, 0], "position": [0, 2.5, 3]}),
    ],
)
def test_each_limit_calls_the_backup(cause, signals):
    bench = Bench()
    rung, found = bench.step(**signals)
    assert (rung, found) == (Rung.FILTER, cause)


def test_moving_away_from_a_near_wall_is_allowed():
    assert Bench().step(position=[2.6, 0, 2], linear_velocity=[-1.5, 0, 0])[0] == Rung.POLICY


def test_control_returns_only_after_the_dwell():
    bench = Bench()
    bench.step(position=[2.95, 0, 2])
    rungs = [bench.step()[0] for _ in range(12)]
    assert rungs == [Rung.FILTER] * 9 + [Rung.POLICY] * 3


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e30])
@pytest.mark.parametrize("name", [*CALM, "command"])
def test_no_bad_number_reaches_the_policy_or_the_robot(name, bad):
    bench = Bench()
    bench.step()
    rung, cause = bench.step(times=30, **{name: [bad, *CALM.get(name, HOVER)[1:]]})
    assert all(abs(value).max() < 10 for value in bench.admitted.values())
    assert all(np.isfinite(value).all() for value in (bench.sent, *bench.memory.values()))
    if name == "command" or name.startswith("goal"):
        assert (rung, cause) == (Rung.HOLD, f"{name.split('_')[0]}_invalid")
    else:
        assert (rung, cause) == (Rung.BLIND, f"{name}_lost")


def test_a_signal_that_was_never_seen_counts_as_lost():
    assert Bench().step(position=[np.nan] * 3) == (Rung.BLIND, "position_lost")


def test_one_bad_sample_is_bridged_and_a_short_gap_never_cuts_the_motors():
    bench = Bench()
    bench.step()
    assert bench.step(orientation=[0, 0, 0, 0]) == (Rung.POLICY, "none")
    assert bench.step(orientation=[0, 0, 0, 0], times=20) == (Rung.BLIND, "orientation_lost")
    assert bench.sent.tolist() == pytest.approx(HOVER, abs=1)
    assert bench.step(times=15)[0] == Rung.POLICY


def test_power_is_cut_only_after_a_whole_unbroken_second_without_attitude():
    bench = Bench()
    for _ in range(3):
        bench.step()
        assert bench.step(orientation=[0, 0, 0, 0], times=103) == (Rung.BLIND, "orientation_lost")
    assert bench.step(orientation=[0, 0, 0, 0]) == (Rung.CUT, "orientation_gone")
    assert bench.step(times=50) == (Rung.CUT, "orientation_gone")
    assert bench.sent.tolist() == [0] * 4


def test_nan_from_the_backup_is_not_sent_and_not_hidden():
    bench = Bench()
    bench.guard.backup.command = lambda estimate, rung, goal: np.full((1, 4), np.nan, np.float32)
    assert bench.step([np.nan] * 4, times=2) == (Rung.BLIND, "backup_failed")
    assert bench.sent.tolist() == pytest.approx(HOVER)


def test_opposite_quaternions_are_the_same_attitude():
    first, second, turned = Bench(), Bench(), np.array([0.2, 0.1, 0.3, 0.9274])
    first.step([np.nan] * 4, orientation=turned)
    second.step([np.nan] * 4, orientation=-turned)
    assert first.sent.tolist() == second.sent.tolist()


@pytest.mark.parametrize(("periods", "after"), [(24, Rung.POLICY), (25, Rung.HOLD)])
def test_a_fault_latches_at_a_quarter_second(periods, after):
    bench = Bench()
    bench.step([np.nan] * 4, times=periods)
    assert bench.step(times=50)[0] == after


@pytest.mark.parametrize("healthy", [1, 3, 8])
def test_a_flickering_fault_still_latches(healthy):
    bench = Bench()
    for _ in range(150):
        bench.step([np.nan] * 4)
        bench.step(times=healthy)
    assert bench.step(times=50)[0] >= Rung.HOLD


def test_holding_turns_into_parking_after_five_seconds():
    bench = Bench()
    assert bench.step([np.nan] * 4, times=500) == (Rung.HOLD, "command_invalid")
    assert bench.step() == (Rung.PARK, "held_too_long")


def test_a_goal_at_the_fence_is_moved_in_and_one_beyond_it_is_refused():
    bench = Bench()
    assert bench.step(goal_position=[2.9, 0, 0], goal_velocity=[1, 1, -1])[0] == Rung.POLICY
    assert bench.admitted["goal_position"][0].tolist() == pytest.approx([2.7, 0, 0.3])
    assert bench.admitted["goal_velocity"][0].tolist() == [0, 1, 0]
    assert bench.step(goal_position=[5, 0, 2]) == (Rung.HOLD, "goal_invalid")
    assert bench.admitted["goal_position"][0].tolist() == pytest.approx([2.7, 0, 0.3])


ANY = st.floats(width=32)


TURNS = st.tuples(*[st.floats(-1, 1)] * 4).map(lambda parts: np.divide(parts, max(np.linalg.norm(parts), 1e-9)))


@given(st.lists(ANY, min_size=13, max_size=13), TURNS, st.sampled_from(["body_rates", "motor_speeds"]))
def test_whatever_comes_in_the_output_is_finite_and_in_range(numbers, orientation, control):
    bench = Bench(control=control)
    state = {"position": numbers[:3], "linear_velocity": numbers[3:6], "angular_velocity": numbers[6:9]}
    assert bench.step(numbers[9:], times=3, orientation=orientation, **state)[1] != "backup_failed"
    low, high = ([0, -6, -6, -1], [16.81, 6, 6, 1]) if control == "body_rates" else (0, 2500.3)
    assert ((bench.sent >= low) & (bench.sent <= high)).all()
    assert all(np.isfinite(value).all() for value in bench.memory.values())


def test_numpy_equals_torch_a_batch_equals_single_rows_and_nothing_is_changed_in_place():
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


def at_corners(env):
    """Every parameter at one end of its range."""
    reset = env.world.reset
    env.world.reset = lambda mask, start, draws, seeds: reset(
        mask, start, torch.cat([draws[:, :7].round(), draws[:, 7:]], 1), seeds
    )
    return env


@pytest.mark.parametrize(
    "robot",
    [
        helpers.robot(),
        helpers.robot("iris"),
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


@pytest.mark.parametrize("every", [5, 10])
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


@pytest.mark.parametrize("name", ["crazyflie", "iris"])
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
def test_a_touchdown_is_seen_and_power_is_cut_no_sooner(noise, ground):
    env = helpers.env(helpers.robot(noise={"linear_velocity": noise}, timeouts={"park": 0.1}), 100, guard=True)
    for _ in range(1300):
        env.world.measured["position"][:, 2] += ground
        env.sense()
        step = env.step(torch.full((100, 4), np.nan))
        assert not (step.truth["position"][step.report.rung == Rung.CUT, 2] > 0.02).any()
    assert (step.report.rung == Rung.CUT).all()


@pytest.mark.parametrize("name", ["crazyflie", "iris"])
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


@pytest.mark.parametrize("name", ["crazyflie", "iris"])
def test_a_blind_craft_that_lifts_far_more_than_was_learned_still_comes_down(name):
    env = helpers.env(helpers.robot(name, randomisation={"mass": [0.85, 0.9]}), count=20, guard=True)
    for _ in range(4000):  # Blind from its second period on, so it takes itself for the nominal craft.
        env.sense()
        env.step(torch.tensor([HOVER]).repeat(20, 1))
        env.world.measured["position"].fill_(np.nan)
    assert env.world.truth["position"][:, 2].max() == 0


def test_a_craft_that_starts_outside_is_flown_back_in_and_handed_over():
    env = helpers.env(count=50, guard=True)
    env.world.truth["position"][:, 0] = 4.0
    base, memory = env.task.robot.base(torch.zeros(0)), torch.zeros(50, 3)
    for _ in range(1200):
        command, memory = base.step(env.sense(), memory)
        step = env.step(command)
    assert (step.report.rung == Rung.POLICY).all()
    assert env.task.measure(step.truth).max() < 0.2


@pytest.mark.parametrize("spin", [6, 9e5])
def test_a_craft_that_rang_during_an_intervention_is_given_more_room_for_a_while(spin):
    approach = {"position": [1.9, 0, 2], "linear_velocity": [1.2, 0, 0]}
    calm, rang = Bench(), Bench()
    rang.step(angular_velocity=[spin, 0, 0], times=3)
    rang.step(times=15)
    assert calm.step(**approach) == (Rung.POLICY, "none")
    assert rang.step() == (Rung.POLICY, "none")
    assert rang.step(**approach) == (Rung.FILTER, "fence")
    rang.step(times=120)
    assert rang.step(**approach) == (Rung.POLICY, "none")


@pytest.mark.parametrize(("goal_x", "follows"), [(0.3, True), (2.5, False)])
def test_a_filtered_craft_is_steered_to_a_goal_only_if_that_is_near(goal_x, follows):
    bench = Bench()
    assert bench.step(position=[0, 0, 0.1], goal_position=[goal_x, 0, 0.3]) == (Rung.FILTER, "floor")
    assert (bench.sent[2] > 0.1) == follows


def test_motor_steering_and_its_inverse_agree():
    steering = helpers.robot(control="motor_speeds").steering(NUMPY)
    wanted, rates = np.array([[11, 1, -2, 0.3]], np.float32), np.array([[0.5, 0.1, 0]], np.float32)
    np.testing.assert_allclose(
        steering.from_command(steering.to_command(wanted, rates, None), rates, None), wanted, atol=1e-4
    )
