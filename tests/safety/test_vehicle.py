"""What all vehicles' backups share, on the sedan."""

import math

import numpy as np
import pytest
from pytest import approx

from handrail.safety.conduct import Conduct
from handrail.safety.ladder import Rung
from handrail.safety.vehicle.estimator import Estimator, Shift
from handrail.safety.vehicle.grip import Grip

from .bench import NAN, row
from .street import Street, car, signals

GRIP, SURE = Grip(car()), 0.8 * 9.81 * math.sqrt(1 - 0.55**2)
STOP = ["stop_requested"]


def test_the_response_time_and_the_sure_braking_follow_from_the_robot_file():
    assert (GRIP.dead_time, GRIP.hold_time, GRIP.response_time, GRIP.sure_braking) == approx((0.3, 0.3, 0.6, SURE))
    slow = Grip(car(timeouts={"state_periods": 5}, randomisation={"delay": 0.2, "drive_lag": 0.4, "mass": 2}))
    assert (slow.response_time, slow.sure_braking) == approx((1.1, 4.0))


@pytest.mark.parametrize(("speed", "acceleration"), [(0, 3), (10, 0), (20, 2), (30, -1)])
def test_the_ceiling_is_the_acceleration_that_just_leaves_room_to_stop(speed, acceleration):
    room = 0.6 * speed + acceleration * 0.3**2 / 2 + (speed + 0.3 * acceleration) ** 2 / (2 * 4)
    assert GRIP.ceiling(row(speed), row(room), 4.0).item() == approx(acceleration)


def test_with_too_little_room_it_is_the_braking_that_is_needed_and_with_none_the_brake_stays_on():
    assert GRIP.ceiling(row(20), row(6 + 25), 4.0).item() == approx(-8)
    assert GRIP.ceiling(row(0), row(-1), 4.0).item() == -1


def test_a_command_is_held_to_the_friction_circle_steering_first():
    assert GRIP.within_circle(row(20), row([-20, 0.01])).tolist() == [[-8, 0.01]]
    braking, steering = GRIP.within_circle(row(20), row([-8, -1]))[0]
    sideways = 20**2 * math.tan(steering) / 2.579
    assert (sideways, math.hypot(braking, sideways)) == approx((-0.85 * 7.848, 7.848))
    assert GRIP.within_circle(row(0), row([9, 2])).tolist() == [[3, 1.066]]


def test_a_vehicle_that_understeers_needs_more_lock_and_turns_less():
    soft = car(body={"cornering": [10, 20]})
    assert math.tan(Grip(soft).steering_for(row(20), 4).item()) == approx(4 * (2.579 / 400 + 0.05 / 9.81))
    assert Estimator(soft).turning(row(20), Grip(soft).steering_for(row(20), 4)).item() == approx(4 / 20)


def test_odometry_composes_and_carries_points_into_the_new_frame():
    quarter = Shift(row(1), row(1), row(math.pi / 2))
    assert np.ravel(quarter.then(quarter)) == approx([0, 2, math.pi])
    assert np.ravel(quarter.carry(row(1), row(3))) == approx([2, 0])


def test_a_stop_brakes_comfortably_keeps_the_brake_on_and_parks_only_at_rest():
    street = Street()
    assert street.step((3, 0), 5, STOP, speed=2) == (Rung.PARK, "stop_requested")
    assert street.step((3, 0), 5, STOP)[0] is Rung.PARK
    assert street.acceleration == -3.5
    assert (street.step(alarms=STOP), street.acceleration) == ((Rung.CUT, "parked"), -8)


def test_without_any_speed_it_parks_only_long_after_the_heaviest_car_must_have_stopped():
    street = Street()
    street.step(speed=10)
    rungs = [street.step(speed=NAN, position=[NAN] * 3)[0] for _ in range(80)]
    assert rungs.index(Rung.CUT) / 10 == approx(0.3 + 10 / (6.8 / 1.15) + 5, abs=0.3)


def test_a_lost_speed_is_taken_from_the_position():
    street = Street()
    street.step(speed=5)
    for tick in range(1, 25):
        street.step(speed=NAN, x=0.6 * tick)
    # It expects the brake to work, so it reads somewhat under the true 6 m/s. Dead reckoning alone would say 0.
    assert 4 < street.view(speed=NAN, x=15).motion.speed.item() < 6


@pytest.mark.parametrize(
    ("wrong", "periods", "verdict"),
    [
        ({"speed": 17}, 1, (Rung.HOLD, "contact")),
        ({"speed": 18}, 1, (Rung.POLICY, "none")),
        ({"position": [6, 1.0, 0]}, 1, (Rung.BLIND, "position_jumped")),
        ({"position": [6, 0.7, 0]}, 1, (Rung.POLICY, "none")),
        ({"position": [8, 0, 0]}, 1, (Rung.POLICY, "none")),
        ({"position": [9, 0, 0]}, 1, (Rung.BLIND, "position_jumped")),
        ({"steering_angle": 0.05}, 4, (Rung.HOLD, "skidding")),
        ({"steering_angle": 0.015}, 20, (Rung.POLICY, "none")),
        ({"battery": 0.1}, 10, (Rung.PARK, "battery_low")),
        ({"battery": 0.1}, 9, (Rung.POLICY, "none")),
        ({"temperature": 71}, 10, (Rung.PARK, "overheated")),
        ({"second_position": [0, 9, 0]}, 5, (Rung.BLIND, "position_drifted")),
    ],
)
def test_each_symptom_and_what_falls_just_short_of_it(wrong, periods, verdict):
    street = Street(sensors=["battery", "temperature", "second_position"])
    street.step(times=3, speed=20)
    assert street.step(times=periods, **{"speed": 20, **wrong}) == verdict


@pytest.mark.parametrize(("share", "cause"), [(1 / 1.15, "none"), (0.4, "brakes_weak")])
def test_brakes_are_weak_only_beyond_the_robot_file(share, cause):
    street, speed = Street(), 30.0
    for _ in range(25):
        found = street.step((-6, 0), speed=speed)[1]
        speed += 0.1 * share * street.memory["effort"].item()
    assert found == cause


def test_a_speed_that_the_position_contradicts_is_distrusted():
    street = Street()
    assert "speed_inconsistent" in [street.step(speed=5, x=0.9 * tick)[1] for tick in range(10)]


def test_a_position_that_repeats_in_motion_is_frozen_and_not_jumped_and_at_rest_is_neither():
    noisy = {"noise": {"position": 0.03, "heading": 0.002}}
    street = Street(**noisy)
    assert [street.step(speed=20, x=1)[1] for _ in range(5)] == ["none"] * 4 + ["position_frozen"]
    assert Street(**noisy).step(times=30) == (Rung.POLICY, "none")


def test_arming_needs_rest_and_a_level_body_and_the_start_holds_the_brake_for_a_second():
    street = Street()
    backup = street.guard.backup
    assert (backup.misplaced(signals()), backup.start(signals()), backup.admit({})) == ([], {}, ({}, True))
    assert "moves at 0.20 m/s" in backup.misplaced(signals(0.2))[0]
    assert "180° of tilt" in backup.misplaced(signals(orientation=[1, 0, 0, 0]))[0]
    started = [street.step(alarms=["starting"]) and backup.started(street.memory) for _ in range(10)]
    assert started == [False] * 9 + [True]


@pytest.mark.parametrize(
    ("commands", "alarms"),
    [
        ([(-8, 0)], set()),
        ([(3, 0)], set()),
        ([(3, 0)] * 15 + [(-8, 0)] * 15, set()),
        ([(0, 1.066)], {"command_saturated"}),
        ([(2.8, 0), (-7.8, 0)], {"command_oscillating"}),
    ],
)
def test_a_car_may_stand_on_a_pedal_but_not_on_its_lock_and_may_not_thrash(commands, alarms):
    conduct = Conduct(car(), Street().guard.backup.may_saturate)
    for tick in range(100):
        conduct.watch(np.array(commands[tick % len(commands)]), False)
    assert conduct.alarms == alarms


def test_a_tenth_of_the_range_is_a_trifle():
    conduct = Conduct(car())
    assert [conduct.differs(np.array([1.0, 0]), np.array([sent, 0])) for sent in (0, -0.2)] == [False, True]
