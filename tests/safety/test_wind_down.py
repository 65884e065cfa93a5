"""A healthy policy keeps the robot for a moment after a stop is due, and is told to halt. The quadruped needs that."""

import numpy as np
import pytest
from pytest import approx

from handrail.safety.ladder import Rung

from .bench import NAN
from .kennel import DEFAULT, OFF, Kennel, command

STRIDE, AHEAD = command(DEFAULT + 0.2), {"goal_velocity": [1, 0, 0]}
STOP = ["stop_requested"]


def walking(**changes):
    kennel = Kennel(**changes)
    kennel.step(STRIDE, 15, **AHEAD)
    return kennel


def obeys(kennel):
    return kennel.sent.tolist() == STRIDE.astype(np.float32).tolist()


@pytest.mark.parametrize(
    ("alarm", "rung"), [("stop_requested", Rung.PARK), ("deadman_released", Rung.HOLD), ("tick_overrun", Rung.HOLD)]
)
def test_the_stop_is_reported_at_once_and_the_backup_takes_over_after_the_stop_time(alarm, rung):
    kennel, told = walking(limits={"stop_time": 0.4}), []
    for _ in range(20):
        assert kennel.step(STRIDE, alarms=[alarm], **AHEAD) == (rung, alarm)
        assert obeys(kennel)
        told.append(kennel.told[0])
    assert told == approx([max(1 - 0.08 * period, 0) for period in range(20)], abs=1e-6)
    assert kennel.step(STRIDE, **AHEAD) == (rung, alarm)
    assert not obeys(kennel)


@pytest.mark.parametrize(
    "alarm", ["paused", "starting", "command_saturated", "policy_replaced", "leaning_on_guard", "guard_failed"]
)
def test_a_policy_that_is_in_doubt_loses_the_robot_at_once(alarm):
    kennel = walking()
    kennel.step(STRIDE, alarms=[*STOP, alarm])
    assert not obeys(kennel)


def test_so_does_one_that_has_left_the_fence():
    kennel = Kennel(sensors=["position"])
    kennel.step(STRIDE, 2, position=[2.9, 0, 0])
    assert kennel.step(STRIDE, position=[3.1, 0, 0]) == (Rung.PARK, "fence_crossed")
    assert not obeys(kennel)


def test_so_does_one_under_which_the_legs_give_way():
    kennel = walking()
    kennel.memory["posture"] += 1
    assert kennel.step(STRIDE) == (Rung.PARK, "sagging")
    assert not obeys(kennel)


def test_so_does_one_that_repeats_itself_in_mid_stride():
    kennel = Kennel(strict=True)
    assert kennel.step(STRIDE, 6, **AHEAD) == (Rung.POLICY, "none")
    assert kennel.step(STRIDE, **AHEAD) == (Rung.HOLD, "command_repeated")
    assert not obeys(kennel)


def test_one_bad_command_ends_the_grace_for_good():
    kennel = walking()
    kennel.step(STRIDE, alarms=STOP)
    kennel.step(NAN * STRIDE)
    kennel.step(STRIDE)
    assert not obeys(kennel)
    assert kennel.memory["grace"] == 0


def test_a_latched_fault_of_the_policy_counts_although_it_is_gone():
    kennel = walking()
    kennel.memory["counters"][0, list(kennel.guard.faults).index("command_stale")] = 99
    kennel.step(STRIDE)
    assert not obeys(kennel)


def test_there_is_no_grace_before_the_policy_has_had_the_robot_to_itself():
    fresh, handed_over = Kennel(), Kennel()
    handed_over.step(alarms=["starting"])
    handed_over.step(STRIDE, 25, **AHEAD)
    assert handed_over.told == [0, 0, 0]
    for kennel in (fresh, handed_over):
        kennel.step(STRIDE, alarms=STOP)
        assert kennel.memory["blend"] == 25


def test_a_fault_that_clears_within_the_grace_needs_no_hand_over():
    kennel = walking()
    assert kennel.step(STRIDE, 3, goal_velocity=[NAN, 0, 0]) == (Rung.HOLD, "goal_invalid")
    assert kennel.step(STRIDE, **AHEAD) == (Rung.POLICY, "none")
    assert (kennel.memory["grace"], kennel.memory["halting"]) == (50, 0)


def test_the_limits_still_apply_meanwhile():
    kennel = walking()
    assert kennel.step(command(DEFAULT + np.eye(12)[0], 100), alarms=STOP) == (Rung.PARK, "stop_requested")
    assert kennel.sent[[0, 12, 13]] == approx([1, 23.7, 100])


def test_the_grace_counts_towards_the_time_on_hold():
    kennel = walking(timeouts={"park": 0.2})
    assert kennel.step(STRIDE, 10, ["deadman_released"]) == (Rung.HOLD, "deadman_released")
    assert kennel.step(STRIDE) == (Rung.PARK, "held_too_long")


def test_a_backup_that_has_failed_is_noticed_before_it_is_needed(monkeypatch):
    kennel = walking()
    with monkeypatch.context() as patch:
        patch.setattr(kennel.guard.backup, "command", lambda *_: NAN * STRIDE[None])
        kennel.step(STRIDE)
    assert kennel.step(STRIDE) == (Rung.BLIND, "backup_failed")
    assert kennel.sent == approx(OFF)
