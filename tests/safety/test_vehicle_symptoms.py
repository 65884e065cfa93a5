"""Each symptom of the van, from both sides of its threshold."""

import numpy as np
import pytest
from pytest import approx

from handrail.safety.ladder import Ladder, Rung
from handrail.safety.vehicle.estimator import Estimator
from handrail.safety.vehicle.grip import Grip
from handrail.safety.vehicle.symptoms import Symptoms

from .bench import DOUBLE
from .reference_vehicle import GRIP, SURE_BRAKING, batch, each, motion, turning, van

JUMP = 2.5 * 0.3 + 7 * 0.04
"""m by which a position may be off: allowances and noise."""
SENSORS = ["battery", "temperature", "second_position"]
ALWAYS = {"brakes_weak", "skidding", "contact", "position_jumped", "speed_inconsistent"}


def symptoms(**changes):
    robot = van(**changes)
    return Symptoms(robot, Estimator(robot), Grip(robot))


PLAIN, EQUIPPED = symptoms(), symptoms(sensors=SENSORS)


def found(name, **changes):
    return each(PLAIN.find(motion(**changes), {}, {})[name])


def sensed(sensor, values, age=0.0, **changes):
    flags = symptoms(sensors=[sensor]).find(motion(**changes), {sensor: batch(values)}, {sensor: np.array(age)})
    return {name: each(flag) for name, flag in flags.items() if name not in ALWAYS}


def around(threshold):
    return [0.999 * threshold, 1.001 * threshold, -0.999 * threshold, -1.001 * threshold]


def test_a_sound_van_has_no_symptoms():
    state = {"battery": batch([0.9]), "temperature": batch([30]), "second_position": batch([[0, 0, 0]])}
    flags = EQUIPPED.find(motion(speed=20), state, {"second_position": batch([0])})
    assert {name: each(flag) for name, flag in flags.items()} == {name: [False] for name in EQUIPPED.faults}


def test_without_optional_sensors_it_has_none_of_their_faults():
    assert set(PLAIN.faults) == set(PLAIN.find(motion(), {}, {})) == ALWAYS


def test_brakes_are_weak_when_they_lack_three_tenths_of_the_sure_braking():
    assert found("brakes_weak", memory={"shortfall": around(0.3 * SURE_BRAKING)}) == [False, True, False, False]


def test_a_slide_of_four_tenths_of_the_grip_either_way_is_a_skid():
    assert found("skidding", memory={"slide": around(0.4 * GRIP)}) == [False, True, False, True]


def test_a_change_of_speed_that_neither_the_brakes_nor_noise_explain_is_contact():
    assert found("contact", surprise=around(3 * 0.05 * 7.5 + 14 * 0.06)) == [False, True, False, True]


def test_a_jump_of_the_position_is_passed_on():
    assert found("position_jumped", jumped=[False, True]) == [False, True]


@pytest.mark.parametrize("speed", [0, 20])
def test_the_speed_may_differ_from_the_position_by_a_jump_a_period_and_a_tenth(speed):
    discord = around(JUMP + (0.05 + 0.1) * speed)
    assert found("speed_inconsistent", speed=speed, discord=discord) == [False, True, False, True]


def test_a_battery_under_its_upper_level_is_falling_and_under_its_lower_one_is_low():
    expected = {"battery_falling": [False, True, True, True], "battery_low": [False, False, False, True]}
    assert sensed("battery", [0.45, 0.44, 0.15, 0.14]) == expected


def test_a_temperature_over_its_lower_level_is_hot_and_over_its_upper_one_is_overheated():
    expected = {"running_hot": [False, True, True, True], "overheated": [False, False, False, True]}
    assert sensed("temperature", [55, 56, 75, 76]) == expected


@pytest.mark.parametrize("age", [0, 0.3])
def test_a_second_position_may_be_off_by_a_jump_and_the_travel_since_at_any_height(age):
    places = [[5 + 0.6 * gap, -2 - 0.8 * gap, 40] for gap in around(JUMP + 12 * age)]
    flags = sensed("second_position", places, age, speed=12, position=[[5, -2]] * 4)
    assert flags == {"position_drifted": [False, True, False, True]}


def test_a_second_position_that_is_lost_does_not_discredit_the_first():
    assert sensed("second_position", [[90, 0, 0]] * 2, [[0.49], [0.5]]) == {"position_drifted": [True, False]}


@pytest.mark.parametrize(
    ("name", "rung", "acts", "latches", "discredits"),
    [
        ("brakes_weak", Rung.HOLD, 0.5, 0.5, ()),
        ("skidding", Rung.HOLD, 0.05, 0.05, ()),
        ("contact", Rung.HOLD, 0.05, 0.05, ()),
        ("position_jumped", Rung.BLIND, 0.05, 0.35, ("position",)),
        ("speed_inconsistent", Rung.BLIND, 0.05, 0.05, ("speed",)),
        ("position_drifted", Rung.BLIND, 0.35, 0.35, ("position",)),
        ("battery_low", Rung.PARK, 1.0, 1.0, ()),
        ("overheated", Rung.PARK, 1.0, 1.0, ()),
    ],
)
def test_when_a_lasting_fault_acts_and_when_it_latches(name, rung, acts, latches, discredits):
    ladder, counters = Ladder({name: EQUIPPED.faults[name]}, 0.05, DOUBLE), batch([0])
    for tick in range(1, 25):
        counters, reached, _ = ladder.step(counters, batch([1]) > 0)
        assert reached.item() == (rung if tick >= round(acts / 0.05) else Rung.POLICY)
        assert ladder.latched(counters).item() == (tick >= round(latches / 0.05))
    assert EQUIPPED.faults[name].discredits == discredits


@pytest.mark.parametrize("name", ["battery_falling", "running_hot"])
def test_a_warning_neither_acts_nor_latches_in_a_year(name):
    ladder = Ladder({name: EQUIPPED.faults[name]}, 0.05, DOUBLE)
    counters, rung, _ = ladder.step(batch([365 * 86400 / 0.05]), batch([1]) > 0)
    assert (rung.item(), ladder.latched(counters).item()) == (Rung.POLICY, False)


def test_a_frozen_position_discredits_the_whole_state_and_a_frozen_orientation_only_itself():
    whole = ("position", "orientation", "speed", "yaw_rate", "steering_angle")
    assert PLAIN.freezable == {"position": whole, "orientation": ("orientation",)}


@pytest.mark.parametrize(("exact", "left"), [("position", "orientation"), ("heading", "position")])
def test_a_signal_without_noise_may_repeat(exact, left):
    quiet = symptoms(noise={exact: 0})
    assert set(quiet.freezable) == set(quiet.restlessness(motion())) == {left}


def test_the_position_must_change_within_an_allowance_of_sure_travel():
    assert each(PLAIN.restlessness(motion(speed=[0, 0.2, 0.5, 3.2]))["position"]) == approx([0, 0, 1, 10])


def test_the_orientation_must_change_within_a_twentieth_of_a_radian_of_sure_turning():
    assert each(PLAIN.restlessness(motion(yaw_rate=[0, -0.03, 0.08, -0.53]))["orientation"]) == approx([0, 0, 1, 10])


def lacking(**changes):
    """m/s² that the shortfall is heading for."""
    return each(PLAIN.remember(motion(**changes))["shortfall"] * 0.7 / 0.05)


def test_the_shortfall_is_the_braking_that_did_not_show_in_the_speed():
    assert lacking(speed=10, effort=-4, surprise=[0, 0.1, -0.05]) == approx([0, 2, -1])


def test_braking_beyond_what_the_weakest_van_has_is_not_missed():
    weakest = 0.05 * (7.5 / 1.25 - SURE_BRAKING)
    assert lacking(speed=10, effort=-7.5, surprise=[weakest, weakest + 0.1]) == approx([0, 2], abs=1e-5)


def test_only_a_van_that_rolls_and_brakes_shows_anything_about_its_brakes():
    assert lacking(speed=[0.5, 0.51, 10, 10], effort=[-4, -0.1, 0, 0.5], surprise=0.1) == approx([0, 2, 0, 0])


def test_the_slide_is_the_sideways_acceleration_that_the_steering_does_not_explain():
    speed, steering, excess = np.array([5, 20, 30]), np.array([0.3, -0.02, 0.01]), np.array([0, 2, -3])
    moving = motion(speed=speed, steering=steering, yaw_rate=(turning(speed, steering) + excess) / speed)
    assert each(PLAIN.remember(moving)["slide"] * 0.5 / 0.05) == approx(excess)


def test_the_shortfall_fades_in_seven_tenths_of_a_second_and_the_slide_in_five():
    memory = PLAIN.remember(motion(memory={"shortfall": [1.4, -2.8], "slide": [3, -1]}))
    assert each(memory["shortfall"]) == approx([1.3, -2.6])
    assert each(memory["slide"]) == approx([2.7, -0.9])
