"""The Crazyflie's gains: 6.43/s on attitude, 3.21/s on level and 5/s on vertical velocity, 0.964/s on position."""

import math

import numpy as np
import pytest
from pytest import approx

from handrail.safety.ladder import Rung
from handrail.safety.quadrotor.backup import QuadrotorBackup

from .bench import DOUBLE, GOALS, HOVER, STILL, G, craft, memory, pitched, plain, robot, row, rows

BACKUP, ENVELOPE = QuadrotorBackup(robot(), DOUBLE), robot().envelope
ATTITUDE_GAIN, POSITION_GAIN = 0.9 / 0.14, 0.3 * 0.45 / 0.14


def command(rung=Rung.HOLD, goal=(), backup=BACKUP, **changes):
    return plain(backup.command(craft(**changes), row(rung), rows(dict(goal))))


def lean(rates):
    """The angle through which these rates are meant to turn the craft."""
    return 2 * math.asin(math.hypot(*rates) / ATTITUDE_GAIN / 2)


def aim(rung, goal=(), velocity=(0, 0, 0), **changes):
    """The velocity that the backup steers a level craft towards, worked back from a command that is within limits."""
    thrust, roll, pitch, _ = command(rung, goal, velocity=velocity, **changes)
    level = thrust * math.tan(lean([roll, pitch])) / (math.hypot(roll, pitch) or 1)
    return (velocity + np.array([level * pitch, -level * roll, thrust - G]) / ENVELOPE.velocity_gains).tolist()


def remember(rung, **changes):
    return plain(BACKUP.remember(craft(**changes), row(HOVER), row(rung)))


def anchored(*point):
    return {"anchored": 1, "anchor": point}


def test_a_goal_near_the_fence_is_moved_in_and_stopped_along_that_axis():
    goal, acceptable = BACKUP.admit(rows({name: [1, 2, 3] for name in GOALS} | {"goal_position": [2.9, 1, 0]}))
    assert acceptable
    assert plain(goal) == {name: [0, 2, 0] for name in GOALS} | {"goal_position": approx([2.7, 1, 0.3])}


@pytest.mark.parametrize(("x", "acceptable"), [(3.14, True), (3.15, False), (-3.14, True), (-3.15, False)])
def test_a_goal_further_out_than_the_allowance_is_refused(x, acceptable):
    assert BACKUP.admit(rows({"goal_position": [x, 0, 2]}))[1] == acceptable


def test_a_goal_without_a_position_is_taken_as_it_is():
    goal, acceptable = BACKUP.admit(rows({"goal_velocity": [9, 0, 0]}))
    assert (plain(goal), acceptable) == ({"goal_velocity": [9, 0, 0]}, True)


@pytest.mark.parametrize("side", [1, -1])
def test_an_attitude_is_limited_by_its_angle_and_by_the_rate_that_it_asks_for(side):
    backup = QuadrotorBackup(robot(control="attitude"), DOUBLE)
    assert plain(backup.limit(craft(), row([G, 0.8 * side, -0.1, 0]))) == approx([G, 2 / 6 * side, -0.1, 0])
    assert plain(backup.limit(craft(rotation=pitched(0.8 * side)), row([G, 0, side, 0]))) == approx(
        [G, 0, 0.873 * side, 0]
    )


@pytest.mark.parametrize(
    ("changes", "thrust"),
    [
        ({}, G),
        ({"lift": 1.25}, G / 1.25),
        ({"drag": [0, 0, 1]}, G - 1),
        ({"velocity": [0, 0, -0.4]}, G + 2),
        ({"velocity": [0, 0, -3]}, 16.8),
        ({"velocity": [0, 0, 3]}, 5),
        ({"rotation": pitched(0.5)}, G / math.cos(0.5)),
        ({"rotation": pitched(1.4), "lift": 1.25}, 2 * G / 1.25),
        ({"rotation": [[0, 0, 1], [0, 1, 0], [-1, 0, 0]]}, 5),
        ({"rotation": pitched(3)}, 5),
    ],
)
def test_the_thrust_holds_the_height_within_its_limits_and_never_drives_the_craft_down(changes, thrust):
    assert command(**changes)[0] == approx(thrust)


def test_it_leans_into_the_wind():
    assert command(push=[G * math.tan(0.1), 0]) == approx([G, 0, -ATTITUDE_GAIN * 2 * math.sin(0.05), 0])


@pytest.mark.parametrize(("climb", "upward"), [(0, G), (-3, G + ENVELOPE.upward), (3, G - 3)])
def test_the_hardest_lean_is_one_that_the_weakest_craft_can_hold(climb, upward):
    rates = command(velocity=[3, 0, climb], rotation=pitched(-0.3))[1:]
    assert 0.3 + lean(rates) == approx(math.atan(ENVELOPE.sideways / upward))


def test_it_damps_the_rates_that_it_sent_and_turns_at_up_to_twice_the_policys_limit():
    assert command(sent_rates=[1, -2, 0.5], rates_b=[3, 3, 3]) == approx([G, -0.2, 0.4, -0.1])
    assert command(rotation=pitched(2))[1:] == approx([0, -4, 0])


def test_without_an_attitude_it_neither_turns_nor_chases_the_height():
    changes = {"oriented": False, "rotation": pitched(0.5), "velocity": [1, 1, -1], "lift": 1.1}
    assert command(Rung.BLIND, **changes) == approx([G / 1.1, 0, 0, 0])
    levelling = QuadrotorBackup(robot(control="attitude"), DOUBLE)
    assert command(Rung.BLIND, backup=levelling, **changes) == approx([G / 1.1, 0, 0, 0])


def test_it_descends_when_parking_or_blind_and_sends_nothing_once_cut():
    thrusts = [command(rung)[0] for rung in (Rung.FILTER, Rung.HOLD, Rung.PARK, Rung.BLIND)]
    assert thrusts == approx([G, G, G - 5 * 0.5, G - 5 * 0.5])
    assert command(Rung.CUT, velocity=[1, 1, 1]) == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("rung", "changes", "wanted"),
    [
        (Rung.HOLD, {"velocity": [1, -0.5, 0.2]}, [0, 0, 0]),
        (Rung.HOLD, {"remembered": anchored(0.5, 0, 2.2)}, [0.5 * POSITION_GAIN, 0, 0.2 * POSITION_GAIN]),
        (Rung.HOLD, {"remembered": anchored(0, -2.5, 2)}, [0, -1.2, 0]),
        (Rung.HOLD, {"position": [3.2, 0, 2]}, [-0.5 * POSITION_GAIN, 0, 0]),
        (Rung.PARK, {"remembered": anchored(0.5, 0.5, 2)}, [0.5 * POSITION_GAIN, 0.5 * POSITION_GAIN, -0.5]),
        (Rung.FILTER, {"velocity": [1, 0, 0.2]}, [1, 0, 0.2]),
        (Rung.FILTER, {"velocity": [2, 0, 0]}, [1.2, 0, 0]),
        (Rung.FILTER, {"velocity": [1, 0, 0], "position": [2.2, 0, 2]}, [0.5 * POSITION_GAIN, 0, 0]),
    ],
    ids=["brake", "return", "cruise", "back inside", "land", "glide", "glide at cruise", "glide up to the fence"],
)
def test_where_it_steers(rung, changes, wanted):
    assert aim(rung, **changes) == approx(wanted, abs=1e-9)


@pytest.mark.parametrize(
    ("rung", "goal", "changes", "wanted"),
    [
        (Rung.FILTER, {"goal_position": [0, 0.3, 2]}, {}, [0, 0.3 * POSITION_GAIN, 0]),
        (Rung.FILTER, {"goal_position": [0, 0, 2], "goal_velocity": [0, 0.2, 0]}, {}, [0, 0.2, 0]),
        (Rung.FILTER, {"goal_position": [0, 0, 2], "goal_velocity": [0, 1, 0]}, {}, [0, 0.6, 0]),
        (Rung.FILTER, {"goal_position": [0, 0.6, 2]}, {}, [0, 0.3, 0]),
        (Rung.FILTER, {"goal_position": [0, 0.9, 2]}, {}, [0, 0, 0]),
        (Rung.FILTER, {"goal_position": [0, 0, 2]}, {"velocity": [1.6, 0, 0]}, [1, 0, 0]),
        (Rung.FILTER, {"goal_position": [0, 0, 2]}, {"velocity": [2, 0, 0]}, [1.2, 0, 0]),
        (Rung.HOLD, {"goal_position": [0, 0.3, 2]}, {}, [0, 0, 0]),
    ],
    ids=["near", "moving", "by 0.6 m/s at most", "fading", "far", "what braking leaves", "braking first", "held"],
)
def test_a_filtered_craft_is_nudged_towards_a_goal_within_a_fifth_of_the_fence(rung, goal, changes, wanted):
    assert aim(rung, goal, **changes) == approx(wanted, abs=1e-9)


def test_the_hover_point_follows_the_craft_until_it_has_stopped_and_then_stays():
    moving, stopped = (remember(Rung.HOLD, position=[2.9, 1, 2], velocity=[0, speed, 1]) for speed in (0.3, 0.29))
    assert (moving["anchored"], stopped["anchored"], stopped["anchor"]) == (0, 1, approx([2.7, 1, 2]))
    pushed = remember(Rung.HOLD, remembered=anchored(1, 1, 1), velocity=[2, 0, 0])
    assert (pushed["anchored"], pushed["anchor"]) == (1, [1, 1, 1])
    assert remember(Rung.FILTER, remembered=anchored(1, 1, 1))["anchored"] == 0


def test_only_a_spin_during_an_intervention_is_remembered_as_ringing():
    assert [remember(rung, rates_b=[4, 0, 0])["ringing"] for rung in (Rung.POLICY, Rung.FILTER)] == [0, 2]


SINKING_THRUST = (G - 1) / robot().randomisation.lift.high


@pytest.mark.parametrize(
    ("rung", "changes", "still"),
    [
        (Rung.PARK, {}, 0.11),
        (Rung.BLIND, {}, 0.11),
        (Rung.HOLD, {}, 0),
        (Rung.PARK, {"position": [0, 0, 0.2]}, 0),
        (Rung.PARK, {"position": [0, 0, 1], "thrust": SINKING_THRUST}, 0),
        (Rung.PARK, {"position": [0, 0, 1], "thrust": SINKING_THRUST - 0.01}, 0.1025),
        (Rung.BLIND, {"paced": False}, 0.1),
    ],
)
def test_stillness_counts_on_the_ground_a_quarter_as_fast_on_raised_ground_and_only_if_measured(rung, changes, still):
    assert remember(rung, remembered={"still": 0.1}, **{"position": [0, 0, 0.199], **changes})["still"] == approx(still)


@pytest.mark.parametrize(("average", "speed", "still"), [(0.149, 0.149, True), (0.15, 0.15, False), (0, 1.4, True)])
def test_stillness_is_judged_on_the_speed_averaged_over_a_tenth_of_a_second(average, speed, still):
    after = remember(Rung.PARK, remembered={"creep": [0, 0, average]}, position=[0, 0, 0], velocity=[0, 0, speed])
    assert (after["creep"][2], after["still"] > 0) == (approx(0.9 * average + 0.1 * speed), still)


def test_it_is_parked_after_three_tenths_of_a_second_of_stillness():
    assert [plain(BACKUP.parked(craft({"still": seconds}))) for seconds in (0.29, 0.3)] == [False, True]


@pytest.mark.parametrize(
    ("changes", "problems"),
    [
        ({"position": [2.69, -2.69, 0.19], "linear_velocity": [0.29, 0, 0]}, []),
        ({"position": [0, 0, 0.2]}, ["at z = 0.20 m"]),
        ({"position": [0, 0, -0.2]}, ["at z = -0.20 m"]),
        ({"linear_velocity": [0, 0.3, 0]}, ["moves at 0.30 m/s"]),
        ({"position": [1, -2.71, 0]}, ["x = 1.00, y = -2.71 m is outside"]),
        ({"orientation": [0, 0, 1.01, 0]}, []),
        ({"orientation": [math.sin(0.149), 0, 0, math.cos(0.149)]}, []),
        ({"orientation": [math.sin(0.151), 0, 0, math.cos(0.151)]}, ["17° of tilt"]),
        ({"position": [5, 0, 1], "orientation": [1.01, 0, 0, 0]}, ["must rest", "outside", "180° of tilt"]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_craft_must_stand_still_and_level_on_the_ground_inside_the_fence(changes, problems):
    found = BACKUP.misplaced(rows(STILL | {"position": [0, 0, 0]} | changes))
    assert all(words in problem for words, problem in zip(problems, found, strict=True))


@pytest.mark.parametrize(("height", "inside"), [(1.5, 1.5), (9, 3.7)])
def test_a_take_off_goes_straight_up_and_stays_under_the_ceiling(height, inside):
    backup = QuadrotorBackup(robot(limits={"takeoff_height": height}), DOUBLE)
    assert plain(backup.start(rows({"position": [1, -2, 0]}))) == {"anchor": approx([1, -2, inside]), "anchored": 1}


@pytest.mark.parametrize(("miss", "speed", "started"), [(0.19, 0.29, True), (0.2, 0, False), (0, 0.3, False)])
def test_a_take_off_ends_near_its_hover_point_and_slow(miss, speed, started):
    assert BACKUP.started(memory(anchor=[0, 0, 1], position=[miss, 0, 1], velocity=[0, 0, speed])) == started


def test_its_place_is_what_it_measures():
    assert plain(BACKUP.places(rows({"position": [1.0, 2.0, 3.0]}))) == {"position": [1, 2, 3]}
