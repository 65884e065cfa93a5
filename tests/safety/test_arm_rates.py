import numpy as np
import pytest

from handrail.safety.arm.rates import Rates, excess

from .bench import DOUBLE, plain, row
from .reference_arm import ACCELERATIONS, PERIOD, SPEEDS, crane

RATES = Rates(crane(), DOUBLE)


def test_the_excess_is_that_of_the_worst_joint_and_at_least_one():
    assert excess(np.array([[[1.0, -6.0], [0.5, 0.5]]]), np.array([1.0, 2.0])).tolist() == [[[3.0], [1.0]]]


@pytest.mark.parametrize(
    ("before", "wanted", "sent"),
    [
        ([0.1, 0.1, 0.1], [0.4, 0.0, 0.05], [0.4, 0.0, 0.05]),
        ([0, 0, 0], [0.4, -0.8, 0.2], [0.1, -0.2, 0.05]),
        ([2.0, 0.5, 0], [8.0, 2.4, 0.2], [2.0, 0.6, 0.05]),
        ([1.0, 0, 0], [-1.0, 0.5, 0], [0.6, 0.1, 0]),
    ],
)
def test_speed_and_acceleration_are_limited_as_vectors(before, wanted, sent):
    assert plain(RATES.limit(row(wanted), row(before))) == pytest.approx(sent)


def test_a_stop_is_as_hard_as_the_slowest_joint_allows_keeps_its_line_and_ends_on_zero():
    rates, seen = row([0.5, -0.5, 0.05]), []
    for _ in range(4):
        seen.append(rates := RATES.brake(rates))
    assert np.concatenate(seen[:2]) == pytest.approx(np.array([[0.3, -0.3, 0.03], [0.1, -0.1, 0.01]]))
    assert not np.any(seen[2:])


@pytest.mark.parametrize("braking", [0.3, 1.0])
def test_the_travel_is_the_sum_of_the_rates_of_a_stop(braking):
    all_rates = SPEEDS * np.random.default_rng(0).uniform(-1, 1, (60, 3)) * np.linspace(0.01, 1, 60)[:, None]
    found = Rates(crane(limits={"braking": braking}), DOUBLE).travel(all_rates)
    for rates, travel in zip(all_rates, found, strict=True):
        seconds = max(abs(rates) / (braking * ACCELERATIONS))
        assert travel == pytest.approx(sum(PERIOD * rates * max(0, 1 - step * PERIOD / seconds) for step in range(30)))
