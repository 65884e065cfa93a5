"""An average over T seconds reaches the share s of a step after -T ln(1 - s) seconds."""

import math

import numpy as np
import pytest
from pytest import approx

from handrail.safety.conduct import Conduct

from .bench import HOVER, G, robot

ROBOT = robot(period=0.02, randomisation={"delay": [0, 0.02]})


def onsets(command, overruled=lambda time: False, seconds=8):
    """When each alarm and warning first appears."""
    conduct, found = Conduct(ROBOT), {}
    for time in np.arange(1, 50 * seconds) / 50:
        conduct.watch(np.array(command(time), float), overruled(time))
        found = dict.fromkeys([*conduct.alarms, *conduct.warnings], time) | found
    return found


def test_a_policy_that_manoeuvres_hard_but_smoothly_is_left_alone():
    assert onsets(lambda time: [G + 4 * math.sin(time), 2 * math.sin(6 * time), 0, 0]) == {}


@pytest.mark.parametrize("command", [[16.8, 0, 0, 0], [G, -1.97, 0, 0], [G, 0, 1e5, 0], [G, 0, 0, -1e5]])
def test_a_command_within_a_hundredth_of_an_end_of_its_range_saturates(command):
    assert onsets(lambda time: command) == {"command_saturated": approx(-2 * math.log(1 - 0.8), abs=0.03)}


@pytest.mark.parametrize("rate", [1.95, -1.95])
def test_one_just_further_in_does_not(rate):
    assert onsets(lambda time: [G, rate, 0, 0]) == {}


@pytest.mark.parametrize(("share", "alarms"), [(0.26, set()), (0.29, {"command_oscillating"})])
def test_a_command_that_flips_every_period_may_swing_by_about_a_quarter_of_its_range(share, alarms):
    assert onsets(lambda time: [G, 4 * share * (-1) ** round(50 * time), 0, 0]).keys() == alarms


@pytest.mark.parametrize("side", [1, -1])
def test_what_lies_beyond_the_range_is_no_swing(side):
    assert onsets(lambda time: [G, 0, 0, side * (1e5 if round(50 * time) % 2 else 0.9)]) == {}


def test_a_wide_swing_is_caught_within_two_seconds():
    # The trend follows 20% of each flip, which leaves (1 - 0.2) / (1 - 0.1) of a swing of 0.45 ranges.
    expected = -2 * math.log(1 - 0.25 / (0.45 * 0.8 / 0.9))
    assert onsets(lambda time: [G, 1.8 * (-1) ** round(50 * time), 0, 0]) == {
        "command_oscillating": approx(expected, abs=0.03)
    }


def test_leaning_on_the_guard_is_a_warning_and_then_an_alarm():
    expected = {"often_filtered": -10 * math.log(1 - 0.25), "leaning_on_guard": -10 * math.log(1 - 0.5)}
    assert onsets(lambda time: HOVER, lambda time: True) == approx(expected, abs=0.03)


def test_being_overruled_a_fifth_of_the_time_is_neither():
    assert onsets(lambda time: HOVER, lambda time: time % 1 < 0.2, seconds=30) == {}
