import numpy as np
import pytest
from pytest import approx

from handrail.safety.quadrotor.estimator import Estimator

from . import reference
from .bench import DOUBLE, NOISELESS, STILL, G, memory, plain, robot, row, rows

FOLLOWED = {"position": [0, 0, 2], "known": 1, "tracking": 1}
FRESH, LOST = dict.fromkeys(STILL, 0), 0.045
GIVEN_UP = (5 - 0.51) * 0.01
ESTIMATOR = Estimator(robot(noise=NOISELESS), DOUBLE)


def correct(remembered=(), ages=(), **state):
    return ESTIMATOR.correct(memory(**FOLLOWED | dict(remembered)), rows(STILL | state), rows(FRESH | dict(ages)))


def test_it_equals_the_scalar_reference_whatever_is_fresh_late_or_lost():
    body, rng, seen = robot(), np.random.default_rng(0), set()
    estimator = Estimator(body, DOUBLE)
    for _ in range(400):
        sizes = {"position": 3, "velocity": 3, "sent_rates": 3, "push": 2, "discord": 3}
        before = {name: rng.normal(0, 2, size).tolist() for name, size in sizes.items()} | {
            **{"tracking": rng.choice([0, 0.5, 1, 1]), "known": rng.choice([0, 1, 1]), "unseen": rng.uniform(0, 0.03)},
            **{"extra_lift": rng.uniform(-0.5, 1), "extra_thrust": rng.normal()},
            **{"unplaced": rng.choice([0, 0, 0.02, 0.2]), "sample_ages": rng.choice([0, 0.02, 0.04, LOST], 2).tolist()},
        }
        turn, command = rng.normal(size=4), rng.normal([G, 0, 0, 0]).tolist()
        state = {
            "position": rng.normal(before["position"], 0.15).tolist(),
            "orientation": (turn / np.linalg.norm(turn)).tolist(),
            "linear_velocity": rng.normal(before["velocity"], 0.5).tolist(),
            "angular_velocity": rng.normal(size=3).tolist(),
        }
        ages = {name: rng.choice([0, 0.01, 0.01, 0.02, 0.04, LOST]) for name in state}

        expected = reference.estimate(body, before, state, ages)
        found = estimator.correct(memory(**before), rows(state), rows(ages))
        for name, value in vars(expected).items():
            assert np.allclose(plain(getattr(found, name)), value), name
        after = plain(estimator.predict(found, row(command)))
        for name, value in reference.predict(body, before, expected, command).items():
            assert after[name] == approx(value), name
        seen.add((expected.jumped, expected.struck))
    assert len(seen) == 4


@pytest.mark.parametrize(("age", "fresh"), [(0.0149, True), (0.015, False)])
def test_a_measurement_corrects_the_prediction_for_a_period_and_a_half(age, fresh):
    found = correct(ages={"position": age, "linear_velocity": age})
    assert (plain(found.located), plain(found.paced)) == (fresh, fresh)


@pytest.mark.parametrize(
    ("was", "age", "new"), [(0.03, 0.03, True), (0.03, 0.0349, True), (0.03, 0.036, False), (LOST, LOST, False)]
)
def test_a_late_measurement_is_used_unless_it_is_the_last_one_grown_older(was, age, new):
    found = correct({"sample_ages": [was, was]}, {"position": age, "linear_velocity": age})
    assert (plain(found.located), plain(found.paced)) == (new, new)


@pytest.mark.parametrize(("x", "jumped"), [(0.69, False), (0.71, True)])
def test_after_a_gap_of_a_fifth_of_a_second_a_position_may_be_40_cm_further_off(x, jumped):
    assert plain(correct({"unplaced": 0.2}, position=[x, 0, 2]).jumped) == jumped


@pytest.mark.parametrize(("age", "usable"), [(0.0448, True), (GIVEN_UP, False)])
def test_it_is_given_up_just_before_its_time_out(age, usable):
    found = correct(ages=dict.fromkeys(STILL, age), angular_velocity=[1, 0, 0])
    assert [plain(flag) for flag in (found.tracked, found.oriented)] == [usable] * 2
    assert plain(found.rates_b) == [usable, 0, 0]


@pytest.mark.parametrize(("age", "speed"), [(0.0448, 0), (GIVEN_UP, 0.08)])
def test_without_a_velocity_a_miss_of_a_centimetre_stands_in_for_it(age, speed):
    assert plain(correct(ages={"linear_velocity": age}, position=[0.01, 0, 2]).velocity) == approx([speed, 0, 0])


@pytest.mark.parametrize(("gap", "speed"), [(0.0448, 0.08), (GIVEN_UP, 0)])
def test_the_miss_after_a_lost_position_says_nothing_of_the_velocity(gap, speed):
    found = correct({"unplaced": gap}, {"linear_velocity": LOST}, position=[0.01, 0, 2])
    assert plain(found.velocity) == approx([speed, 0, 0])


@pytest.mark.parametrize(("x", "jumped", "believed"), [(0.3, False, 0.3), (0.301, True, 0)])
def test_a_position_more_than_30_cm_from_its_prediction_is_left_out(x, jumped, believed):
    found = correct(position=[x, 0, 2])
    assert (plain(found.jumped), plain(found.position)) == (jumped, [believed, 0, 2])


def test_the_first_position_and_velocity_are_believed_wherever_they_are():
    found = correct({"known": 0, "tracking": 0}, position=[9, 0, 2], linear_velocity=[5, 0, 0])
    assert (plain(found.jumped), plain(found.struck), plain(found.position)) == (False, False, [9, 0, 2])


@pytest.mark.parametrize(("speed", "struck", "push"), [(0.5, False, 1.5), (0.501, True, 0)])
def test_a_blow_is_reported_and_not_learned_as_wind(speed, struck, push):
    found = correct(linear_velocity=[speed, 0, 0])
    assert (plain(found.struck), plain(found.push)) == (struck, [push, 0])


@pytest.mark.parametrize(("height", "learned"), [(0, 1), (-0.01, 1.002)])
def test_a_blind_craft_that_should_have_landed_is_taken_to_lift_ever_more(height, learned):
    found = correct({"position": [0, 0, height], "tracking": 0}, {"position": LOST, "linear_velocity": LOST})
    assert (plain(found.learned_lift), plain(found.lift)) == approx((learned, 1.02 * learned))


@pytest.mark.parametrize("lift", [0.8, 1.25])
def test_lift_and_wind_are_learned_within_two_seconds(lift):
    """The craft keeps its height, and a wind carries it off at 1 m/s²."""
    estimator, remembered = Estimator(robot(body={"drag": [0, 0, 0]}), DOUBLE), memory(extra_thrust=G / lift - G)
    for step in range(200):
        state = STILL | {"position": [(step / 100) ** 2 / 2, 0, 2], "linear_velocity": [step / 100, 0, 0]}
        found = estimator.correct(remembered, rows(state), rows(FRESH))
        remembered = estimator.predict(found, row([G / lift, 0, 0, 0]))
    assert [plain(found.lift), *plain(found.push)] == approx([lift, 1, 0], abs=0.01)
