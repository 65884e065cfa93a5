from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import long, robot
from shaken import altered, shaken

from handrail.evaluation.identification.estimates import estimate
from handrail.evaluation.identification.fit import Fit
from handrail.evaluation.identification.identify import identify
from handrail.evaluation.identification.revision import revised
from handrail.evaluation.twins.twin import twin_for
from handrail.formats.errors import UserError
from handrail.real.recordings.loading import read_recording
from handrail.real.recordings.recording import Stretch

CRAFT = {"mass": 1.25, "thrust": 1.0, "rotor_lag": 0.1, "rate_gain": 25.0, "delay": 0.04}
CAR = {"mass": 1.4, "steering_lag": 0.18, "delay": 0.125}
JOINTED = {"mass": 1.0, "stiffness": 1.25, "damping": 0.8, "delay": 0.03}
MAP = Path(__file__).parents[2] / "examples" / "nanobench_map.yaml"


@pytest.mark.parametrize(
    ("name", "hidden", "weighed"),
    [
        ("crazyflie", CRAFT, 0.0375),
        ("sedan", CAR, None),
        long("f1tenth", {"mass": 1.25, "steering_lag": 0.08, "drive_lag": 0.1, "delay": 0.05}, None),
        ("panda", {"stiffness": 1.25, "damping": 0.8, "delay": 0.03}, None),
        ("go2", {"stiffness": 1.25, "damping": 0.8, "delay": 0.03, "mass": 1.0, "friction": 0.6}, None),
    ],
)
def test_the_robot_file_holds_the_hidden_values_in_narrow_ranges(name, hidden, weighed):
    found = identify([shaken(name, **hidden)], mass=weighed)
    assert found.sound
    ranges = found.revised().randomisation
    for key in hidden:
        low, high = getattr(ranges, key)
        assert low <= hidden[key] <= high, key
        assert high - low < (3 * found.twin.robot.period if key == "delay" else 0.4 * hidden[key]), key
    assert all(each.explained > found.before[channel].explained - 0.02 for channel, each in found.check.items())


def test_a_craft_that_was_not_weighed_gets_its_thrust_over_mass_and_no_mass():
    found = identify([shaken("crazyflie", **CRAFT)])
    assert found.estimates["thrust"].value == pytest.approx(1 / 1.25, rel=0.02)
    assert "mass" in found.as_data()["undetermined"]
    assert found.revised().body.inertia == robot().body.inertia
    assert found.revised().randomisation.lift == pytest.approx((0.76, 0.84), abs=0.02)


@pytest.mark.long
def test_torques_tell_a_quadrupeds_mass_from_its_gains():
    found = identify([shaken("go2", torques=True, **JOINTED | {"mass": 1.2, "friction": 0.9})])
    assert [found.estimates[key].value for key in ("mass", "stiffness")] == pytest.approx([1.2, 1.25], rel=0.05)


def test_tyres_that_never_slide_leave_the_friction_as_it_was():
    found = identify([shaken("sedan", **CAR)])
    assert not found.estimates["friction"].determined
    assert "slide" in found.estimates["friction"].note
    assert found.revised().randomisation.friction == robot("sedan").randomisation.friction


def test_a_sagging_battery_is_told_from_the_thrust_and_widens_its_range():
    """The commands rise as the voltage falls, so that the craft moves as it did."""
    flight = shaken("crazyflie", **CRAFT)
    volts = np.linspace(4.0, 3.4, flight.stretches[0].steps, dtype=np.float32)[:, None]
    flight = altered(flight, lambda rows: rows * np.where(np.arange(4) == 0, 3.7 / volts, 1))
    flight.stretches[0].signals["voltage"] = volts
    found = identify([flight])
    assert found.values["voltage_effect"] == pytest.approx(1.0, abs=0.1)
    assert found.revised().randomisation.thrust == pytest.approx((0.705, 0.9), abs=0.02)


def test_gaps_cost_only_the_windows_that_they_touch():
    whole = shaken("crazyflie", **CRAFT)
    (stretch,) = whole.stretches
    parts = [
        Stretch(
            at / 100,
            {name: value[at : at + 500] for name, value in stretch.signals.items()},
            stretch.commands[at : at + 500],
        )
        for at in (0, 550, 1100)
    ]
    assert identify([replace(whole, stretches=parts)]).values["rotor_lag"] == pytest.approx(0.1, rel=0.05)


def test_a_log_with_a_payload_is_not_outvoted_in_silence():
    light = replace(shaken("crazyflie", **CRAFT | {"mass": 1.05}), source="light")
    found = identify([shaken("crazyflie", **CRAFT), shaken("crazyflie", **CRAFT), light])
    assert "light" in found.strangers
    assert found.revised().randomisation.thrust == pytest.approx((0.95 / 1.25, 1.05 / 1.05), abs=0.04)


def test_a_delay_just_past_a_whole_period_is_not_taken_for_a_lag():
    found = identify([shaken("sedan", delay=0.125, steering_lag=0.05, drive_lag=0.1)])
    assert [found.values["delay"], found.values["steering_lag"]] == pytest.approx([0.125, 0.05], rel=0.1)


def test_a_friction_far_above_the_files_is_never_called_determined():
    friction = twin_for([shaken("sedan", **CAR)]).parameters[4]
    found = [estimate(friction, Fit({"friction": at}, {"friction": 0.01}), 30, 0.1, False) for at in (0.5, 1.8)]
    assert [each.determined for each in found] == [True, False]


def test_a_car_cannot_be_weighed_since_that_would_pin_its_drives_gain():
    with pytest.raises(UserError, match="--mass does not apply"):
        identify([shaken("sedan", **CAR)], mass=1100)


def test_the_check_is_on_other_data_than_the_fit():
    other = shaken("crazyflie", **CRAFT | {"rotor_lag": 0.02, "rate_gain": 150.0, "delay": 0.0, "mass": 0.9})
    found = identify([shaken("crazyflie", **CRAFT)], [other])
    assert found.values["rotor_lag"] == pytest.approx(0.1, rel=0.05)
    assert not found.sound


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": slice(400)}, "a fit needs 8"),
        ({"rows": slice(100)}, "it has no 1.8 s on end"),
        ({"position": lambda rows: 0 * rows}, "never flies"),
        ({"commands": lambda rows: 0 * rows}, "never flies"),
    ],
)
def test_a_log_that_shows_too_little_is_refused(change, message):
    with pytest.raises(UserError, match=message):
        identify([altered(shaken("crazyflie", **CRAFT), **change)])


def test_a_craft_at_the_edge_of_what_the_guard_takes_gets_ranges_without_margins():
    edge = robot().randomisation
    found = identify([shaken("crazyflie", mass=1.0, thrust=1.0, rotor_lag=0.078, rate_gain=196.0, delay=0.0)])
    assert found.estimates["rate_gain"].range.high > edge.rate_gain.high
    assert found.revised().randomisation.rate_gain == pytest.approx((196, 196), abs=4)


def test_a_range_is_cut_at_the_files_bounds_but_a_robot_past_them_is_refused():
    assert revised(robot(), {"randomisation": {"rotor_lag": (0.0005, 0.01)}}).randomisation.rotor_lag == (0.001, 0.01)
    with pytest.raises(UserError, match="rotor_lag must be at most"):
        revised(robot(), {"randomisation": {"rotor_lag": (0.2, 0.3)}})


@pytest.mark.public_data
def test_two_real_flights_predict_a_third_and_one_on_the_ground_is_refused(flights):
    circle, eight, ramp, star = (
        read_recording(path, robot(control="motor_speeds"), MAP) for path in sorted(flights.glob("*.csv"))
    )
    found = identify([circle, eight], [star])
    assert found.check["vertical_acceleration"].explained > 0.8
    assert 0.03 < found.values["rotor_lag"] + found.values["delay"] < 0.08
    with pytest.raises(UserError, match="never flies"):
        identify([ramp])
