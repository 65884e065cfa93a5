import numpy as np
import pytest
from pytest import approx

from handrail.safety.quadrotor.backup import QuadrotorBackup
from handrail.safety.screen import Screen, sane

from .bench import DOUBLE, NAN, SENSORS, STILL, plain, robot, rows

BODY = robot(sensors=["battery"])
SCREEN = Screen(BODY, QuadrotorBackup(BODY, DOUBLE))
NEW = {name: np.zeros((1, size)) for name, size in SCREEN.memory.items()}


def admit(memory=NEW, age=None, **signals):
    ages = None if age is None else rows(dict.fromkeys([*STILL, "battery"], age))
    return memory | SCREEN.admit(memory, rows(STILL | SENSORS | signals), ages)


def wait(memory, periods=1, **doubts):
    for _ in range(periods):
        memory = memory | SCREEN.age_by_a_period(memory, rows(doubts))
    return memory


def lost(memory):
    return {name for name, flag in SCREEN.lost(memory).items() if flag}


@pytest.mark.parametrize(
    ("value", "good"), [(999_999, True), (1e6, False), (-1e6, False), (NAN, False), (np.inf, False)]
)
def test_one_absurd_number_spoils_its_row_and_no_other(value, good):
    assert sane(np.array([[0, value], [0, 0]])).tolist() == [[good], [True]]


def test_every_signal_of_the_robot_is_lost_until_it_has_been_seen():
    assert (lost(NEW), lost(admit())) == ({*STILL, "battery"}, set())


def test_all_that_it_keeps_has_the_declared_size():
    memory = wait(admit(), position=False)
    memory |= SCREEN.frozen(memory, rows(dict.fromkeys(STILL, 1)))[0]
    assert {name: value.shape[1] for name, value in memory.items()} == SCREEN.memory


@pytest.mark.parametrize(("age", "taken"), [(-1e-9, False), (0, True), (0.0449, True), (0.045, False), (NAN, False)])
def test_a_measurement_from_the_future_or_past_its_time_out_gives_way_to_the_last_good_one(age, taken):
    memory = admit(wait(admit()), age, position=[1, 1, 1])
    assert plain(SCREEN.state(memory)["position"]) == ([1, 1, 1] if taken else [0, 0, 2])
    assert plain(SCREEN.ages(memory)["position"]) == approx(age if taken else 0.01)


@pytest.mark.parametrize(("length", "good"), [(0, False), (0.94, False), (0.96, True), (-1.04, True), (1.06, False)])
def test_a_quaternion_must_be_within_a_twentieth_of_unit_length(length, good):
    assert lost(admit(orientation=[0, 0.6 * length, 0, 0.8 * length])) == (set() if good else {"orientation"})


def test_a_silent_signal_is_lost_in_the_fifth_period_and_then_ages_no_further():
    assert (lost(wait(admit(), 4)), lost(wait(admit(), 5))) == (set(), set(STILL))
    assert plain(SCREEN.ages(wait(admit(), 50))) == approx(dict.fromkeys(STILL, 0.045) | {"battery": 0.5})


def test_a_discredited_signal_is_lost_at_once_and_stays_so_while_it_is_doubted():
    doubted = wait(admit(), position=True, orientation=False)
    assert lost(doubted) == lost(admit(doubted)) == {"position"}
    assert lost(admit(wait(doubted, position=False))) == set()


def repeats_until_frozen(restlessness, position=lambda period: [0, 0, 2]):
    memory = NEW
    for period in range(40):
        memory = admit(memory, position=position(period))
        changes, frozen = SCREEN.frozen(memory, rows({"position": restlessness}))
        memory = wait(memory | changes)
        if frozen["position"]:
            return period
    return None


@pytest.mark.parametrize(("restlessness", "repeats"), [(1000, 6), (12.5, 9), (3, 34), (0, None)])
def test_a_signal_is_frozen_once_it_has_outlasted_its_time_out_and_had_to_change(restlessness, repeats):
    assert repeats_until_frozen(restlessness) == repeats


def test_a_slow_sensor_one_part_that_changes_and_a_silent_sensor_are_not_frozen():
    assert repeats_until_frozen(1000, lambda period: [0, 0, 1 + period // 6]) is None
    assert repeats_until_frozen(1000, lambda period: [NAN if period else 0, 0, 2]) is None
