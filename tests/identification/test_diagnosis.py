import numpy as np
import pytest
from helpers import long
from scipy.ndimage import gaussian_filter1d
from shaken import altered, shaken
from test_identify import CAR, CRAFT

from handrail.evaluation.diagnosis.diagnose import diagnose
from handrail.evaluation.diagnosis.patterns import patterns


def times(*factors):
    return lambda rows: rows * np.float32(factors)


def late(steps):
    return lambda rows: np.roll(rows, steps, 0)


def swapped(first, second):
    def swap(rows):
        rows[:, [first, second]] = rows[:, [second, first]]
        return rows

    return swap


def smooth_noise(rng, parts=5):
    values = gaussian_filter1d(rng.normal(size=(12, 100, parts)), 4, axis=1)
    return values / values.std()


@pytest.mark.parametrize("seed", range(10))
def test_each_pattern_is_told_from_the_others_through_noise(seed):
    rng = np.random.default_rng(seed)
    expected, (first, second) = smooth_noise(rng), sorted(rng.choice(5, 2, replace=False))
    seen, only = expected + 0.2 * rng.normal(size=expected.shape), np.arange(5) == first
    order = np.arange(5)
    order[[first, second]] = second, first
    cases = {
        ("flipped_sign", (first,)): seen * np.where(only, -1, 1),
        ("degrees", (first,)): seen * np.where(only, 57.3, 1),
        ("gain", (first,)): seen * np.where(only, 0.5, 1),
        ("frozen", (first,)): seen * ~only,
        ("swapped", (first, second)): seen[..., order],
        ("delay", (0, 1, 2, 3, 4)): np.roll(seen, 8, 1),
    }
    for wanted, recorded in cases.items():
        assert [found[:2] for found in patterns(recorded, expected, 0.01)] == [wanted]


@pytest.mark.parametrize("noise", [0.0, 0.3, 0.7, 1.5, 30.0])
def test_noise_on_either_side_is_no_pattern(noise):
    rng = np.random.default_rng(0)
    true = smooth_noise(rng)
    noisy = true + noise * smooth_noise(rng)
    assert patterns(noisy, true, 0.01) == patterns(true, noisy, 0.01) == []


@pytest.mark.parametrize("name", ["crazyflie", "sedan", long("f1tenth"), long("panda"), long("go2")])
def test_a_clean_log_has_no_finding(name):
    assert diagnose(shaken(name)).verdict == "clean"


def test_a_log_that_the_simulator_cannot_be_held_against_is_not_called_clean():
    assert diagnose(altered(shaken("crazyflie"), commands=times(0))).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("name", "fault", "channel", "cause", "parts"),
    [
        ("crazyflie", {"angular_velocity": times(1, -1, 1)}, "angular_velocity", "flipped_sign", ("y",)),
        ("crazyflie", {"commands": times(1, 1, -1, 1)}, "body_rates", "flipped_sign", ("y",)),
        ("crazyflie", {"linear_velocity": swapped(0, 1)}, "linear_velocity", "swapped", ("x", "y")),
        ("crazyflie", {"position": times(100)}, "position", "gain", ("x", "y", "z")),
        ("crazyflie", {"orientation": lambda rows: np.roll(rows, 1, 1)}, "orientation", "quaternion_order", ()),
        ("crazyflie", {"orientation": lambda rows: np.roll(rows, -1, 1)}, "orientation", "quaternion_order", ()),
        ("crazyflie", {"orientation": times(-1, -1, -1, 1)}, "orientation", "flipped_sign", ("x", "y", "z")),
        ("crazyflie", {"orientation": late(8)}, "orientation", "delay", ("x", "y", "z")),
        ("crazyflie", {"commands": times(1, -1, -1, -1)}, "body_rates", "flipped_sign", ()),
        ("crazyflie", {"commands": times(1, 57.3, 57.3, 57.3)}, "body_rates", "degrees", ()),
        ("crazyflie", {"commands": times(0.05, 1, 1, 1)}, "thrust", "out_of_range", ()),
        ("crazyflie", {"orientation": times(0)}, "orientation", "frozen", ("x", "y", "z")),
        ("sedan", {"speed": times(3.6)}, "speed", "gain", ()),
        ("sedan", {"speed": times(-1)}, "speed", "flipped_sign", ()),
        ("sedan", {"commands": times(-1, 1)}, "acceleration", "flipped_sign", ()),
        ("sedan", {"commands": times(1, 57.3)}, "steering", "degrees", ()),
        ("sedan", {"steering_angle": times(57.3)}, "steering_angle", "degrees", ()),
        ("sedan", {"commands": times(1, -1)}, "steering", "flipped_sign", ()),
        ("panda", {"commands": swapped(0, 2)}, "joint_rates", "swapped", ("panda_joint1", "panda_joint3")),
        (
            "panda",
            {"commands": swapped(0, 2), "rows": slice(70)},
            "joint_rates",
            "swapped",
            ("panda_joint1", "panda_joint3"),
        ),
    ],
)
def test_the_faulty_channel_is_named_and_no_other(name, fault, channel, cause, parts):
    (finding,) = diagnose(altered(shaken(name), **fault)).findings
    assert (finding.channel, finding.cause, finding.parts) == (channel, cause, parts)
    assert finding.text.startswith(channel)


@pytest.mark.parametrize(
    ("name", "hidden", "key"), [("crazyflie", CRAFT | {"delay": 0.06}, "delay"), ("sedan", CAR, "mass")]
)
def test_a_robot_outside_its_files_ranges_is_named_with_the_parameter(name, hidden, key):
    findings = {each.parts: each for each in diagnose(shaken(name, **hidden)).findings}
    assert findings[key,].cause == ("delay" if key == "delay" else "gain")
    assert findings[key,].amount == pytest.approx(0.03 if key == "delay" else 1.4 / 1.15, rel=0.1)
