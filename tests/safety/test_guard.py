"""The guard as two pure functions: what it passes, what it refuses, and how it hands back."""

import numpy as np
import pytest
from pytest import approx

from handrail.robots.quadrotor.robot import GOAL
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

from .bench import BROKEN, GOALS, HOVER, NAN, STILL, Bench, G, plain, robot, row, rows

WELL, HANDING_OVER = (Rung.POLICY, "none"), (Rung.FILTER, "hand_over")
NO_ATTITUDE = {"orientation": [0, 0, 0, 0]}


def test_a_safe_command_passes_bit_for_bit():
    bench, command = Bench(), np.array([10.1, 0.3, -0.2, 0.1], np.float32)
    assert bench.step(command) == WELL
    assert bench.sent.tobytes() == command.tobytes()


def test_an_oversized_command_is_clipped():
    bench = Bench()
    assert bench.step([40, 0, 0, -9]) == (Rung.FILTER, "command_limit")
    assert bench.sent.tolist() == approx([16.8, 0, 0, -1])
    assert bench.step() == WELL


@pytest.mark.parametrize(("yaw_rate", "sent", "cause"), [(1.00019, 1.00019, "none"), (1.00021, 1, "command_limit")])
def test_a_ten_thousandth_of_the_range_too_much_is_rounding(yaw_rate, sent, cause):
    bench = Bench()
    assert (bench.step([G, 0, 0, yaw_rate])[1], bench.sent[3]) == (cause, approx(sent))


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
    assert bench.step([G, 0, 0, 0.5], **signals) == (Rung.FILTER, cause)
    assert bench.sent[3] == 0
    assert bench.report.margins[0, bench.guard.limits.index(cause)] < 0


def test_an_intervention_keeps_the_name_of_the_limit_that_began_it():
    bench = Bench()
    bench.step(position=[2.4, 0, 2], linear_velocity=[1.5, 0, 0])
    assert bench.step(position=[0, 0, 0.6], linear_velocity=[0, 0, -1.5]) == (Rung.FILTER, "fence")


def test_moving_away_from_a_near_wall_is_allowed():
    assert Bench().step(position=[2.6, 0, 2], linear_velocity=[-1.5, 0, 0]) == WELL


@pytest.mark.parametrize("margin", [0, NAN])
def test_a_margin_passes_only_if_it_is_positive(margin):
    bench = Bench()
    bench.guard.backup.margins = lambda estimate, command: row([1, margin, 1, 1, 1, 1])
    assert bench.step() == (Rung.FILTER, "speed")


def test_control_returns_only_after_a_tenth_of_a_second():
    bench = Bench()
    bench.step(position=[2.95, 0, 2])
    assert [bench.step() for _ in range(12)] == [(Rung.FILTER, "fence")] * 9 + [WELL] * 3


@pytest.mark.parametrize(
    ("limit", "needed"),
    [("spin", 0.6), ("speed", 0.1), ("tilt", 0.05), ("ceiling", 0.03), ("floor", 0.03), ("fence", 0.03)],
)
def test_it_takes_more_room_to_get_control_back_than_to_keep_it(limit, needed):
    bench = Bench()

    def rung_with(margin, times):
        bench.guard.backup.margins = lambda *_: row([margin if name == limit else 9 for name in bench.guard.limits])
        return bench.step(times=times)[0]

    rungs = [rung_with(0.001, 2), rung_with(-1, 1), rung_with(0.99 * needed, 12), rung_with(1.01 * needed, 10)]
    assert rungs == [Rung.POLICY, Rung.FILTER, Rung.FILTER, Rung.POLICY]
    assert [rung_with(-1, 1), rung_with(9, 9), rung_with(0.99 * needed, 1)] == [Rung.FILTER] * 3


def test_after_a_hold_the_backups_command_fades_into_the_policys():
    bench = Bench(timeouts={"hand_over": 0.04})
    bench.guard.backup.command = lambda *_: row([G, 0, 0, -0.2], np.float32)
    bench.step(BROKEN)
    verdicts, yaw_rates = zip(*((bench.step([G, 0, 0, 0.6]), bench.sent[3]) for _ in range(15)), strict=True)
    assert verdicts == (HANDING_OVER,) * 13 + (WELL,) * 2
    assert yaw_rates == approx([-0.2] * 10 + [0, 0.2, 0.4, 0.6, 0.6], abs=1e-6)


def test_the_shortest_hand_over_ends_one_period_after_the_dwell():
    bench = Bench(period=0.02, timeouts={"hand_over": 0.02})
    bench.step(BROKEN)
    assert [bench.step(times=5), bench.step()] == [HANDING_OVER, WELL]


def test_the_command_that_is_checked_is_the_one_that_is_sent():
    bench, checked = Bench(period=0.02, timeouts={"hand_over": 0.08}), []
    bench.guard.backup.margins = lambda estimate, command: checked.append(plain(command)) or row([9] * 6)
    bench.step(BROKEN)
    bench.step(times=4)
    for _ in range(6):
        bench.step([40, 1, 0, 0])
        assert bench.sent.tolist() == checked[-1]


@pytest.mark.parametrize("name", [*STILL, *GOALS, "command"])
def test_no_bad_number_reaches_the_policy_or_the_robot(name):
    bench = Bench()
    bench.step()
    for bad in (NAN, np.inf, -np.inf, 1e30):
        verdict = bench.step(times=3, **{name: [bad, *(STILL | GOALS).get(name, HOVER)[1:]]})
        assert {key: plain(bench.admitted[key]) for key in STILL | GOALS} == STILL | GOALS
        assert all(np.isfinite(value).all() for value in (bench.sent, bench.report.margins, *bench.memory.values()))
    assert verdict == ((Rung.BLIND, f"{name}_lost") if name in STILL else (Rung.HOLD, f"{name.split('_')[0]}_invalid"))


@pytest.mark.parametrize("control", ["body_rates", "attitude", "motor_speeds"])
def test_whatever_comes_in_the_output_is_finite_and_in_range(control):
    guard, rng, count = Guard(robot(control=control), GOAL), np.random.default_rng(0), 400
    memory, sizes = guard.new_memory(count), [0, 1e-40, 1e-3, 1, 3, 1e3, 9e5, 1e38, np.inf, NAN]

    def wild(size):
        return (rng.uniform(-1, 1, (count, size)) * rng.choice(sizes, (count, 1))).astype(np.float32)

    for _ in range(8):
        turns = rng.normal(size=(count, 4)).astype(np.float32)
        signals = {name: wild(3) for name in STILL | GOALS} | {
            "orientation": turns / np.linalg.norm(turns, axis=1)[:, None]
        }
        memory, sent, _ = guard.check(guard.admit(memory, signals)[0], wild(4))
        assert not memory["backup_failed"].any()
        assert all(np.isfinite(value).all() for value in memory.values())
        low, high = (
            (0, 2500.3) if control == "motor_speeds" else ([4.99, -4.01, -4.01, -1.01], [16.81, 4.01, 4.01, 1.01])
        )
        assert ((sent >= low) & (sent <= high)).all()


def test_a_new_memory_has_the_shapes_that_a_period_leaves():
    bench = Bench()
    bench.step()
    shapes = [{name: value.shape for name, value in each.items()} for each in (bench.memory, bench.guard.new_memory(1))]
    assert shapes[0] == shapes[1]


@pytest.mark.parametrize(("age", "stale"), [(-1e-9, True), (0.0, False), (0.0249, False), (0.025, True), (NAN, True)])
def test_a_command_is_stale_half_a_period_before_its_third(age, stale):
    assert Bench().step(age=[age]) == ((Rung.HOLD, "command_stale") if stale else WELL)


def test_a_signal_that_was_never_seen_counts_as_lost():
    assert Bench().step(position=[NAN] * 3) == (Rung.BLIND, "position_lost")


def test_one_bad_sample_is_bridged_and_a_short_gap_never_cuts_the_motors():
    bench = Bench()
    bench.step()
    assert bench.step(**NO_ATTITUDE) == WELL
    assert bench.step(times=20, **NO_ATTITUDE) == (Rung.BLIND, "orientation_lost")
    assert bench.sent.tolist() == approx(HOVER)
    assert bench.step() == HANDING_OVER


def test_power_is_cut_only_after_an_unbroken_time_without_attitude():
    bench = Bench(timeouts={"cut": 0.1})
    for _ in range(3):
        bench.step()
        assert bench.step(times=4 + 9, **NO_ATTITUDE) == (Rung.BLIND, "orientation_lost")
    assert bench.step(**NO_ATTITUDE) == bench.step(times=5) == (Rung.CUT, "orientation_gone")
    assert bench.sent.tolist() == [0] * 4


def test_a_frozen_velocity_discredits_the_position_too_and_nothing_else():
    bench = Bench(noise={"position": 0, "orientation": 0, "angular_velocity": 0})
    assert bench.step([G + 6, 0, 0, 0], times=6, linear_velocity=[0.01, 0, 0]) == WELL
    assert bench.step([G + 6, 0, 0, 0], linear_velocity=[0.01, 0, 0]) == (Rung.BLIND, "linear_velocity_frozen")
    bench.step(linear_velocity=[0, 0, 0.1])
    assert set(bench.guard.named(bench.report.present)) == {"linear_velocity_lost", "position_lost"}


def test_a_position_that_jumps_is_not_flown_to():
    bench = Bench(continuous=True)
    bench.step()
    assert bench.step(position=[1, 0, 2]) == (Rung.BLIND, "position_jumped")
    assert bench.sent[1:].tolist() == [0, 0, 0]


def test_nan_from_the_backup_is_not_sent_and_not_hidden():
    bench = Bench()
    bench.guard.backup.command = lambda *_: row(BROKEN, np.float32)
    assert bench.step(BROKEN, times=2) == (Rung.BLIND, "backup_failed")
    assert bench.sent.tolist() == approx(HOVER)


def test_opposite_quaternions_are_the_same_attitude():
    first, second, turned = Bench(), Bench(), np.array([0.2, 0.1, 0.3, 0.9274])
    first.step(BROKEN, orientation=turned)
    second.step(BROKEN, orientation=-turned)
    assert first.sent.tolist() == second.sent.tolist()


@pytest.mark.parametrize(("periods", "after"), [(24, HANDING_OVER), (25, (Rung.HOLD, "command_invalid"))])
def test_a_fault_latches_at_a_quarter_second(periods, after):
    bench = Bench()
    bench.step(BROKEN, times=periods)
    assert bench.step() == after


def test_an_unbroken_hold_turns_into_parking_and_then_a_cut_but_a_start_does_not():
    bench = Bench(timeouts={"park": 0.1})
    assert bench.step(alarms=["starting"], times=15) == (Rung.HOLD, "starting")
    bench.step(alarms=["paused"], times=9)
    bench.step()
    assert bench.step(alarms=["paused"], times=10) == (Rung.HOLD, "paused")
    assert bench.step() == (Rung.PARK, "held_too_long")
    assert bench.step(position=[0, 0, 0], times=32) == (Rung.CUT, "parked")


def test_forgiving_clears_only_the_named_latches_and_with_the_last_starts_the_wait_for_parking_anew():
    bench = Bench(timeouts={"park": 0.1})
    bench.step(alarms=["policy_replaced", "tick_overrun"], times=9)
    bench.memory = bench.guard.forgive(bench.memory, ["tick_overrun"])
    assert bench.guard.latched(bench.memory) == ("policy_replaced",)
    assert plain(bench.memory["held"]) == 9
    bench.memory = bench.guard.forgive(bench.memory, ["policy_replaced"])
    assert [bench.step(alarms=["paused"], times=times)[0] for times in (10, 1)] == [Rung.HOLD, Rung.PARK]


def test_a_goal_at_the_fence_is_moved_in_and_one_beyond_it_is_refused():
    bench = Bench()
    assert bench.step(goal_position=[2.9, 0, 0]) == WELL
    assert bench.step(goal_position=[5, 0, 2]) == (Rung.HOLD, "goal_invalid")
    assert plain(bench.admitted["goal_position"]) == approx([2.7, 0, 0.3])


def test_a_guard_without_goals_judges_none():
    assert Bench(goals=()).step(goal_position=[NAN] * 3) == WELL


@pytest.mark.parametrize("spin", [6, 9e5])
def test_a_craft_that_rang_during_an_intervention_is_given_more_room_for_a_while(spin):
    approach, rang = {"position": [2.25, 0, 2], "linear_velocity": [1.2, 0, 0]}, Bench()
    rang.step(angular_velocity=[spin, 0, 0], times=3)
    assert rang.step(times=15) == Bench().step(**approach) == WELL
    assert rang.step(**approach) == (Rung.FILTER, "fence")
    rang.step(times=120)
    assert rang.step(**approach) == WELL


def test_one_robot_gets_the_unrolled_guard_if_its_backup_allows_and_the_same_answer():
    guard, answers = Guard(robot(), GOAL), []
    signals, ages = rows(STILL | GOALS | {"linear_velocity": [3.5, 0, 0]}), rows(dict.fromkeys(STILL, 0.01))
    for unrolled in (True, False):
        admit, check = guard.for_one_robot()
        assert (check != guard.check) == unrolled
        memory, _ = admit(guard.new_memory(1), signals, ages)
        _, sent, report = check(memory, row(HOVER), row(0), row([False] * 12, bool))
        answers.append([*plain(sent), *plain(report.margins), plain(report.rung), plain(report.cause)])
        guard.backup.unrollable = False
    assert answers[0] == approx(answers[1], abs=1e-5)
