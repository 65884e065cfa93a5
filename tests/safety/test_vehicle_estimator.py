import cmath
import math

import numpy as np
import pytest
from pytest import approx

from handrail.safety.vehicle.estimator import MEMORY, Estimator, Shift

from .bench import plain, row, rows
from .street import car

ESTIMATOR = Estimator(
    car(
        period=0.08,
        timeouts={"state_periods": 4},
        body={"front_axle": 1.1, "rear_axle": 1.4, "cornering": [10, 20], "steering_rate": 0.5},
        limits={"allowance": 0.3, "braking": 7},
        noise={"position": 0.02},
        randomisation={
            "mass": [0.9, 1.25],
            "delay": [0.02, 0.06],
            "drive_lag": [0.1, 0.3],
            "steering_lag": [0.05, 0.11],
        },
    )
)
GIVEN_UP, LOST = ESTIMATOR.youth(0.0), 0.28
STATE = {"position": [0, 0, 9], "orientation": [0, 0, 0, 1], "speed": 10, "yaw_rate": 0, "steering_angle": 0}
FOLLOWED = {"known": 1, "tracking": 1, "speed": 10, "sample": [-0.8, -0.1]}


def correct(remembered=(), ages=(), **state):
    """Unless changed: it passes the origin eastwards at 10 m/s, as predicted."""
    memory = {name: np.zeros((1, size)) for name, size in MEMORY.items()} | rows(FOLLOWED | dict(remembered))
    return ESTIMATOR.correct(memory, rows(STATE | state), rows(dict.fromkeys(STATE, 0) | dict(ages)))


def predict(motion, acceleration=0, steering=0):
    return plain(ESTIMATOR.predict(motion, row([acceleration, steering])))


def facing(heading):
    return [0, 0, math.sin(heading / 2), math.cos(heading / 2)]


def off_by(miss, remembered=(), ages=(), **state):
    """It is predicted at (30, -20) with a heading of 2 rad, and measured `miss` from there: ahead + 1j * left."""
    place = 30 - 20j + miss * cmath.exp(2j)
    state = {"position": [place.real, place.imag, 9], "orientation": facing(2), **state}
    return correct({"position": [30, -20], **dict(remembered)}, ages, **state)


def rolled(speed, yaw_rate, seconds, acceleration=0, heading=0):
    """The way of the centre, by integrating that of the rear axle."""
    times = (np.arange(200) + 0.5) / 200 * seconds
    axle = ((speed + acceleration * times) * np.exp(1j * yaw_rate * times)).mean() * seconds
    centre = (axle + 1.4 * (cmath.exp(1j * yaw_rate * seconds) - 1)) * cmath.exp(1j * heading)
    return [centre.real, centre.imag, heading + yaw_rate * seconds]


def test_a_shift_carries_points_into_the_present_frame():
    x, y = Shift(row(3), row(-2), row(0.7)).carry(row([5, -1]), row([4, 6]))
    assert (x + 1j * y)[0] == approx((np.array([5 + 4j, -1 + 6j]) - (3 - 2j)) * cmath.exp(-0.7j))


def test_two_shifts_in_one_carry_as_one_after_the_other():
    first, second, x, y = np.random.default_rng(0).normal(size=(4, 3, 5, 1))
    first, second, points = Shift(*first), Shift(*second), (x[0], y[0])
    assert np.allclose(first.then(second).carry(*points), second.carry(*first.carry(*points)))


@pytest.mark.parametrize(("speed", "yaw_rate"), [(12, 0), (12, 0.4), (3, -0.6)])
def test_odometry_follows_the_rear_axle_along_its_arc(speed, yaw_rate):
    assert np.ravel(ESTIMATOR.shift(row(speed), row(yaw_rate), 0.2)) == approx(rolled(speed, yaw_rate, 0.2), abs=1e-3)


def test_in_a_sharp_turn_the_odometry_errs_only_in_its_length():
    (forward, left, _), (x, y, _) = np.ravel(ESTIMATOR.shift(row(3), row(2), 0.25)), rolled(3, 2, 0.25)
    assert left / forward == approx(y / x, rel=1e-4) and forward == approx(x, rel=0.02)


def test_a_steady_turn_needs_the_angle_of_its_bend_and_more_for_the_understeer():
    radius = 20 / plain(ESTIMATOR.turning(row(20), row(0.3)))
    assert math.tan(0.3) == approx(2.5 / radius + (1 / 10 - 1 / 20) * 20**2 / radius / 9.81)


def test_the_odometry_since_a_new_sample_spans_its_age_at_the_present_yaw_rate():
    motion = correct({"effort": -6, "yaw_rate": 0.5}, yaw_rate=0.1)
    assert np.ravel(ESTIMATOR.since(motion, row(True), row(0.2))) == approx(rolled(11.2, 0.1, 0.2, -6), abs=1e-3)


def test_without_a_new_sample_it_spans_a_period_at_the_mean_yaw_rate():
    motion = correct({"effort": 2.5, "yaw_rate": 0.5}, yaw_rate=0.1)
    assert np.ravel(ESTIMATOR.since(motion, row(False), row(0.2))) == approx(rolled(9.8, 0.3, 0.08, 2.5), abs=1e-3)


@pytest.mark.parametrize(("speed", "effort", "forward"), [(0, -6, 0), (0.1, 3, 0), (0.1, -6, 0.14)])
def test_odometry_neither_creeps_on_the_brake_nor_reverses(speed, effort, forward):
    assert plain(ESTIMATOR.since(correct({"effort": effort}, speed=speed), row(True), row(0.2)).forward) == approx(
        forward
    )


@pytest.mark.parametrize(("age", "new"), [(0, True), (0.279, True), (0.2794, False), (GIVEN_UP, False)])
def test_a_sample_is_given_up_just_before_its_time_out_of_three_and_a_half_periods(age, new):
    assert plain(ESTIMATOR.is_new(row(age), row(0))) == new


@pytest.mark.parametrize(("age", "new"), [(0.02, True), (0.1, True), (0.139, True), (0.141, False), (0.18, False)])
def test_a_late_sample_is_new_unless_it_is_the_last_one_grown_older(age, new):
    assert plain(ESTIMATOR.is_new(row(age), ESTIMATOR.youth(row(0.1)))) == new


@pytest.mark.parametrize("old", ["position", "orientation", "speed", "steering_angle"])
def test_only_the_signal_that_has_grown_older_gives_way_to_its_prediction(old):
    before = predict(correct()) | {"position": [0, 0], "heading": 0.1, "steering": 0.2}
    found = correct(before, {old: 0.08}, position=[0.3, 0.4, 9], orientation=facing(-0.1), speed=11, steering_angle=0.3)
    assert plain(found.position) == ([0, 0] if old == "position" else [0.3, 0.4])
    assert plain(found.heading) == approx(0.1 if old == "orientation" else -0.1)
    assert plain(found.speed) == (10 if old == "speed" else 11)
    assert plain(found.steering) == (0.2 if old == "steering_angle" else 0.3)
    assert (plain(found.located), plain(found.timed)) == (old != "position", old != "speed")


def test_a_late_pose_is_brought_up_to_date():
    ages = {"position": 0.15, "orientation": 0.2}
    found = correct({"known": 0}, ages, position=[7, 4, 9], orientation=facing(0.5), yaw_rate=0.3)
    assert plain(found.heading) == approx(0.56)
    assert plain(found.position) == approx([7 + 1.5 * math.cos(0.56), 4 + 1.5 * math.sin(0.56)])
    assert plain(found.sample) == [7, 4]


@pytest.mark.parametrize(("age", "measured"), [(0.279, True), (GIVEN_UP, False)])
def test_the_steering_stands_in_for_a_lost_yaw_rate(age, measured):
    found = correct(ages={"yaw_rate": age}, yaw_rate=0.7, steering_angle=0.1)
    assert plain(found.yaw_rate) == (0.7 if measured else plain(ESTIMATOR.turning(row(10), row(0.1))))


def test_a_speed_below_zero_is_a_standstill():
    found = correct(ages={"position": 0.2}, speed=-0.5)
    assert (plain(found.speed), plain(found.position)) == (0, [0, 0])


# At rest 2.5 allowances and 7 deviations: 0.89 m. At 10 m/s, 0.12 m more for slip, and ahead 0.8 m for jitter.
# Half a second unplaced adds 0.875 m for unforeseen braking, and 0.75 m of slip.
@pytest.mark.parametrize(
    ("speed", "gap", "along", "across"), [(0, 0, 0.89, 0.89), (10, 0, 1.81, 1.01), (10, 0.5, 3.435, 2.635)]
)
def test_a_position_too_far_from_its_prediction_is_left_out(speed, gap, along, across):
    for most in (along, -along, 1j * across, -1j * across):
        near, far = (off_by(share * most, {"unplaced": gap}, speed=speed) for share in (0.999, 1.001))
        assert (plain(near.jumped), plain(near.located)) == (False, True)
        assert (plain(far.jumped), plain(far.located), plain(far.position)) == (True, False, [30, -20])


@pytest.mark.parametrize("position", [[ESTIMATOR.jump, 0, 9], [0, ESTIMATOR.jump, 9]])
def test_a_miss_of_exactly_the_bound_is_a_jump(position):
    assert plain(correct(position=position, speed=0).jumped)


def test_the_first_position_is_believed_wherever_it_is_and_says_nothing_of_the_speed():
    found = correct({"known": 0}, {"speed": LOST}, position=[500, -70, 9])
    assert (plain(found.jumped), plain(found.position)) == (False, [500, -70])
    assert (plain(found.speed), plain(found.paced), plain(found.discord)) == (10, False, 0)


@pytest.mark.parametrize(
    ("before", "located"),
    [({}, False), ({"speed": 0.1}, False), ({"speed": 0}, True), ({"known": 0}, True), ({"sample": [0, 0.1]}, True)],
)
def test_in_motion_a_position_that_repeats_tells_nothing(before, located):
    assert plain(correct({"sample": [0, 0], **before}).located) == located


def test_a_frozen_position_is_no_jump():
    assert not plain(correct({"sample": [0, 0], "position": [50, 0]}).jumped)


@pytest.mark.parametrize(("was", "miss", "speed"), [(10, 0.6 + 0.2j, 12), (10, -0.3, 9), (0.5, -0.3, 0)])
def test_the_position_corrects_a_lost_speed_and_is_not_held_against_it(was, miss, speed):
    found = off_by(miss, {"speed": was}, {"speed": GIVEN_UP})
    assert plain(found.speed) == approx(speed)
    assert [plain(each) for each in (found.timed, found.paced, found.discord, found.surprise)] == [False, True, 0, 0]


@pytest.mark.parametrize(("gap", "miss", "speed"), [(0.279, 0.3, 11), (GIVEN_UP, 0.3, 10), (0, 5, 10)])
def test_the_miss_after_a_lost_position_or_in_a_jump_says_nothing_of_the_speed(gap, miss, speed):
    assert plain(off_by(miss, {"unplaced": gap}, {"speed": LOST}).speed) == approx(speed)


@pytest.mark.parametrize(("miss", "gap", "added"), [(0.3 + 0.2j, 0, 0.3), (-0.4, 0, -0.4), (5, 0, 0), (0.3, LOST, 0)])
def test_believed_misses_along_the_way_add_up_and_fade_in_a_second(miss, gap, added):
    found = off_by(miss, {"discord": 2, "unplaced": gap})
    assert plain(found.discord) == predict(found)["discord"] == approx(2 * 0.92 + added)
    assert (plain(found.speed), plain(found.paced)) == (10, True)


@pytest.mark.parametrize(("age_before", "surprise"), [(0, -3), (LOST, 0)])
def test_a_speed_surprises_only_after_one_that_was_measured(age_before, surprise):
    assert plain(correct(predict(correct(ages={"speed": age_before})), speed=7).surprise) == surprise


@pytest.mark.parametrize(("effort", "coming"), [(2, 10.72), (0.5, 10.18), (-4, 10)])
def test_acceleration_under_way_counts_for_the_longest_delay_and_lag_but_braking_does_not(effort, coming):
    assert plain(correct({"effort": effort}).coming_speed) == approx(coming)


# The mean lag and delay are three periods, so the effort goes a quarter of the way.
@pytest.mark.parametrize(("was", "sent", "effort", "speed"), [(1, 3, 1.5, 10.12), (-4, -8, -5, 9.68)])
def test_it_predicts_the_nominal_vehicle_s_acceleration_and_the_heaviest_one_s_braking(was, sent, effort, speed):
    after = predict(correct({"effort": was}), sent)
    assert (after["effort"], after["speed"]) == approx((effort, speed))


def test_braking_does_not_reverse_the_prediction():
    assert predict(correct({"effort": -7}, speed=0.2), -7)["speed"] == 0


@pytest.mark.parametrize(("sent", "angle"), [(0.15, 0.12), (0.02, 0.068), (0.9, 0.14), (-0.9, 0.06)])
def test_the_steering_follows_its_command_with_a_lag_and_no_faster_than_its_rate(sent, angle):
    assert predict(correct(steering_angle=0.1), steering=sent)["steering"] == approx(angle)


def test_the_pose_is_predicted_along_the_arc():
    after, (x, y, heading) = predict(off_by(0, {"effort": 3}, yaw_rate=0.3), 3), rolled(10, 0.3, 0.08, 3, heading=2)
    assert [*after["position"], after["heading"]] == approx([30 + x, -20 + y, heading], abs=1e-3)
    assert (after["sample"], after["yaw_rate"]) == ([30, -20], 0.3)


@pytest.mark.parametrize(("miss", "age", "unplaced"), [(0, 0, 0), (0, LOST, 0.24), (9, 0, 0.16)])
def test_time_without_a_position_widens_the_bound_but_time_in_a_jump_does_not(miss, age, unplaced):
    assert predict(off_by(miss, {"unplaced": 0.16}, {"position": age}))["unplaced"] == approx(unplaced)


@pytest.mark.parametrize(("was", "age", "known"), [(0, LOST, 0), (0, 0, 1), (1, LOST, 1)])
def test_the_place_is_known_from_the_first_position_on(was, age, known):
    assert predict(correct({"known": was}, {"position": age}))["known"] == known


def test_each_vehicle_of_a_batch_is_estimated_as_if_alone_in_the_memory_that_is_declared():
    rng, count = np.random.default_rng(0), 12
    memory = {name: rng.choice([0, 0.3], (count, size)) for name, size in MEMORY.items()}
    state = {name: rng.choice([0, 0.3, 2], (count, np.size(value))) for name, value in STATE.items()}
    ages, sent = {name: rng.choice([0, 0, LOST], (count, 1)) for name in STATE}, rng.normal(size=(count, 2))

    def after(cars):
        given = ({name: value[cars] for name, value in each.items()} for each in (memory, state, ages))
        return ESTIMATOR.predict(ESTIMATOR.correct(*given), sent[cars])

    together, alone = after(slice(None)), [after([each]) for each in range(count)]
    assert {name: value.shape for name, value in together.items()} == {name: (count, n) for name, n in MEMORY.items()}
    for name, value in together.items():
        assert np.allclose(value, [each[name][0] for each in alone]), name
