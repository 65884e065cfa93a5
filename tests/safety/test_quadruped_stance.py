import numpy as np
import pytest
from pytest import approx

from handrail.safety.ladder import Rung
from handrail.safety.quadruped.stance import LIFTING, TUCKING, Stance

from .bench import DOUBLE, plain, row
from .kennel import CROUCH, DEFAULT, OFF, command, folded, legs, robot

STANCE = Stance(robot(), DOUBLE)
SLOW = 1 / 75
"""The share of the way between the crouch and the default pose that one period covers."""


def at(pose, **remembered):
    return legs({"stance": command(pose, 60, 3), "known": 1, **remembered})


def own(state, rung, stance=STANCE):
    return stance.command(state, row(float(rung)))[0]


def remember(state, rung, sent=None):
    return plain(STANCE.remember(state, row(own(state, rung) if sent is None else sent), row(float(rung))))


def test_with_no_memory_it_holds_the_measured_pose_and_the_gains_rise_from_zero():
    state = legs(joint_positions=folded(0.9))
    assert own(state, Rung.HOLD) == approx(command(folded(0.9), 12, 0.6))
    assert remember(state, Rung.HOLD)["known"] == 1


@pytest.mark.parametrize(("times", "gains"), [((2, 4), (50, 2.4)), ((20, 50), (100, 6))])
def test_its_gains_scale_with_the_robots_own_up_to_the_limits(times, gains):
    stance = Stance(robot(limits=dict(zip(("stand_stiffness", "stand_damping"), times, strict=True))), DOUBLE)
    assert own(at(DEFAULT), Rung.HOLD, stance) == approx(command(DEFAULT, 48 + gains[0] / 5, 2.4 + gains[1] / 5))


@pytest.mark.parametrize(
    ("rung", "remembered", "change"),
    [
        (Rung.HOLD, {}, 0),
        (Rung.HOLD, {"rising": TUCKING}, SLOW),
        (Rung.HOLD, {"rising": LIFTING}, -SLOW),
        (Rung.HOLD, {"walked": 1, "caught": 0.6}, -0.08 / 1.18),
        (Rung.HOLD, {"walked": 1, "caught": 0.59}, -0.08 / 1.18),
        (Rung.FILTER, {}, -0.08 / 1.18),
        (Rung.PARK, {"walked": 1, "caught": 0.59}, -0.08 / 1.18),
        (Rung.PARK, {"walked": 1, "caught": 0.6}, SLOW),
        (Rung.PARK, {"rising": LIFTING}, SLOW),
        (Rung.PARK, {}, SLOW),
    ],
)
def test_where_it_takes_the_legs_and_how_fast(rung, remembered, change):
    assert own(at(folded(0.5), **remembered), rung) == approx(command(folded(0.5 + change), 60, 3))


@pytest.mark.parametrize(("lean", "fold"), [([0.05, 0], 0), ([0.06, -0.08], 0.3), ([0, 0.15], 0.6), ([0.3, 0], 0.6)])
def test_it_ducks_as_it_tips(lean, fold):
    state = legs(
        {"stance": command(folded(fold + 0.01), 60, 3), "known": 1, "walked": 1}, orientation=[*lean, 0.6, 0.8]
    )
    assert own(state, Rung.HOLD)[:12] == approx(folded(fold))


def test_the_last_step_does_not_overshoot():
    assert own(at(folded(SLOW / 2), rising=LIFTING), Rung.HOLD)[:12] == approx(DEFAULT)


@pytest.mark.parametrize(
    ("rung", "state", "limp"),
    [
        (Rung.BLIND, at(DEFAULT, walked=1), True),
        (Rung.CUT, at(DEFAULT), True),
        (Rung.PARK, at(CROUCH + 0.0009), True),
        (Rung.PARK, at(CROUCH - 0.0011 * np.eye(12)[5]), False),
        (Rung.PARK, at(DEFAULT, limp=0.01), True),
        (Rung.PARK, at(CROUCH, walked=1), False),
        (Rung.HOLD, at(CROUCH, limp=0.01), False),
    ],
)
def test_it_damps_when_blind_or_cut_and_once_it_has_crouched(rung, state, limp):
    assert (own(state, rung).tolist() == OFF.tolist()) == limp


def test_it_follows_a_policy_but_keeps_the_targets_within_reach_of_its_own_gains():
    found = remember(at(CROUCH, caught=9), Rung.FILTER, command(DEFAULT + [-2, 0.1, 2] * 4, 20, 1))
    assert found["stance"] == approx(command(DEFAULT + [-23.7 / 60, 0.1, 35.55 / 60] * 4, 20, 1))
    assert (found["walked"], found["caught"], found["limp"]) == (1, 0, 0)


@pytest.mark.parametrize(("rung", "blend"), [(Rung.FILTER, 1), (Rung.HOLD, 0)])
def test_on_hold_and_during_a_hand_over_it_goes_its_own_way(rung, blend):
    state = at(folded(0.5), blend=blend, walked=1)
    assert remember(state, rung, command(CROUCH))["stance"] == approx(own(state, rung))


@pytest.mark.parametrize("walked", [0, 1])
def test_on_hold_it_counts_the_time_and_remembers_whether_it_has_walked(walked):
    found = remember(at(DEFAULT, walked=walked, caught=0.1), Rung.HOLD)
    assert (found["walked"], found["caught"]) == approx((walked, 0.12))


@pytest.mark.parametrize(("rung", "gain"), [(Rung.PARK, 0.02 / 1.5), (Rung.BLIND, 0.02 / 3)])
def test_while_limp_it_settles_and_would_go_on_from_the_measured_pose(rung, gain):
    found = remember(legs({"limp": 0.5}, joint_positions=folded(0.3)), rung)
    assert (found["limp"], found["stance"]) == (approx(0.5 + gain), approx(command(folded(0.3), 0, 3)))


@pytest.mark.parametrize(("limp", "stiffness"), [(0.03, 60), (0.031, 0)])
def test_after_a_moment_of_blindness_it_has_its_gains_back_at_once(limp, stiffness):
    assert remember(at(DEFAULT, limp=limp), Rung.BLIND)["stance"][12] == stiffness


@pytest.mark.parametrize(
    ("share", "rising", "after", "stood"),
    [
        (0.9, TUCKING, TUCKING, 0),
        (0.99, TUCKING, LIFTING, 0),
        (1, 0, 0, 0),
        (0.1, LIFTING, LIFTING, 0),
        (0.01, LIFTING, LIFTING, 0.12),
        (0, 0, 0, 0),
    ],
)
def test_the_stages_of_standing_up(share, rising, after, stood):
    found = remember(at(folded(share), rising=rising, stood=0.1), Rung.HOLD)
    assert (found["rising"], found["stood"]) == approx((after, stood))
