"""The weakest van's grip. Its speed answers after 0.25 s, and a command may stand for 0.4 s."""

import numpy as np
import pytest
from pytest import approx

from handrail.safety.vehicle.grip import Grip, stopping_distance

from .reference_vehicle import GRIP, SURE_BRAKING, batch, each, turning, van

WEAKEST = Grip(van())


@pytest.fixture(autouse=True)
def _finite_arithmetic():
    with np.errstate(all="raise"):
        yield


def draw(*ranges):
    rng = np.random.default_rng(0)
    return [rng.uniform(low, high, (200, 1)) for low, high in ranges]


def travel(speed, *phases):
    """m covered through phases of (acceleration, s), in small steps."""
    distance = 0
    for acceleration, seconds in phases:
        for _ in range(20):
            distance = distance + (speed + acceleration * seconds / 40) * seconds / 20
            speed = speed + acceleration * seconds / 20
    return distance


def test_the_response_is_the_longest_delay_and_lag_and_the_time_out_of_a_measurement():
    assert (WEAKEST.dead_time, WEAKEST.hold_time, WEAKEST.response_time) == approx((0.08 + 0.17, 8 * 0.05, 0.65))


def test_the_sure_braking_is_what_a_bend_leaves_of_the_grip():
    assert (WEAKEST.sideways, WEAKEST.sure_braking) == approx((0.55 * GRIP, SURE_BRAKING))
    assert np.hypot(WEAKEST.sideways, WEAKEST.sure_braking) == approx(WEAKEST.most)


def test_the_sure_braking_is_no_more_than_the_brakes_give_the_heaviest_van():
    assert Grip(van(limits={"braking": 5})).sure_braking == approx(4)


def test_holding_the_ceiling_and_then_braking_uses_up_the_room_exactly():
    speed, braking, harder = draw((3, 35), (1, 7), (0, 9))
    acceleration = harder - braking
    slowing = (speed + 0.4 * acceleration) / braking
    room = travel(speed, (0, 0.25), (acceleration, 0.4), (-braking, slowing))
    assert WEAKEST.ceiling(speed, room, braking) == approx(acceleration)


def test_a_standing_van_may_pull_away_as_far_as_it_can_stop_again():
    room = travel(0, (2, 0.4), (-4, 0.2))
    assert each(WEAKEST.ceiling(batch([0]), batch([room]), 4.0)) == approx([2])


def test_with_too_little_room_the_ceiling_is_the_steady_braking_that_is_needed():
    speed, braking, harder = draw((1.8, 12), (1, 7), (0, 9))
    needed = braking + harder
    room = travel(speed, (0, 0.25), (-needed, speed / needed))
    assert WEAKEST.ceiling(speed, room, braking) == approx(-needed)


def test_a_fast_van_with_no_room_is_asked_for_more_than_its_brakes_have():
    assert (WEAKEST.ceiling(batch([20, 20, 20]), batch([6, 5, -30]), 4.0) < -7.5).all()


def test_in_the_last_ten_centimetres_the_brake_stays_on():
    *held, free = each(WEAKEST.ceiling(batch([0, 0, 0.1, 0]), batch([-2, 0.09, 0.12, 0.11]), 4.0))
    assert held == [-1, -1, -1]
    assert free > 0


def test_holding_never_eases_a_harder_stop():
    assert each(WEAKEST.ceiling(batch([0.6]), batch([0.25 * 0.6 + 0.09]), 1.0)) == approx([-(0.6**2) / 0.18])


def test_the_needed_braking_stops_the_van_at_the_end_of_the_room():
    speed, braking = draw((1, 35), (1, 7))
    assert WEAKEST.needed_braking(speed, travel(speed, (-braking, speed / braking))) == approx(braking)


def test_less_than_five_centimetres_of_room_count_as_five():
    assert each(WEAKEST.needed_braking(batch([1, 1, 1, 1]), batch([0.08, 0.05, 0, -3]))) == approx([6.25, 10, 10, 10])


def test_the_steering_for_a_sideways_acceleration_gives_it():
    (speed,) = draw((4, 40))
    assert turning(speed, WEAKEST.steering_for(speed, 3.0)) == approx(3)


def test_a_slow_or_standing_van_may_use_its_whole_lock():
    assert each(WEAKEST.steering_for(batch([0, 0.01, 3]), 3.0)) == [0.6] * 3


def test_a_command_within_its_range_and_the_circle_is_unchanged():
    command = [[2.4, 0.5], [-7.4, -0.01], [-4, 0.04], [1, -0.04]]
    assert each(WEAKEST.within_circle(batch([0, 20, 20, 20]), batch(command))) == command


def test_a_command_is_kept_to_its_range():
    assert each(WEAKEST.within_circle(batch([0, 1]), batch([[9, 2], [-20, -2]]))) == [[2.5, 0.6], [-7.5, -0.6]]


def test_a_drive_that_is_stronger_than_the_brakes_does_not_widen_their_range():
    lively = Grip(van(limits={"acceleration": 9}))
    assert each(lively.within_circle(batch([5, 5]), batch([[20, 0], [-20, 0]]))) == [[9, 0], [-7.5, 0]]


def test_steering_is_served_first_with_up_to_85_percent_of_the_grip():
    speed = batch([8, 30])
    braking, steering = WEAKEST.within_circle(speed, batch([[-7.5, 0.6], [-7.5, -0.6]])).T
    sideways = turning(speed[:, 0], steering)
    assert sideways == approx([0.85 * GRIP, -0.85 * GRIP])
    assert braking == approx(-np.sqrt(GRIP**2 - sideways**2))


@pytest.mark.parametrize("pedal", [7.5, -7.5])
def test_the_pedals_are_eased_only_in_a_turn_harder_than_a_bend(pedal):
    lively, shares = Grip(van(limits={"acceleration": 9})), np.array([0.54, -0.54, 0.56, -0.8])
    steering = np.arctan(shares * GRIP / turning(15, np.pi / 4))
    sent = lively.within_circle(batch([15] * 4), batch([[pedal, angle] for angle in steering]))
    assert sent[:, 1] == approx(steering)
    assert sent[:2, 0] == approx(pedal)
    assert sent[2:, 0] == approx(np.sign(pedal) * GRIP * np.sqrt(1 - shares[2:] ** 2))


def test_the_stopping_distance_of_one_who_accelerates_and_then_brakes():
    speed, acceleration, braking = draw((3, 30), (-3, 3), (1, 9))
    distance = travel(speed, (acceleration, 0.7), (-braking, (speed + 0.7 * acceleration) / braking))
    assert stopping_distance(speed, 0.7, acceleration, braking) == approx(distance)
