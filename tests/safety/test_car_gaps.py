import numpy as np
import pytest
from pytest import approx

from handrail.robots.car.frenet import Traffic
from handrail.safety.car.gaps import Gaps, safe_gap
from handrail.safety.vehicle.grip import Grip

from .street import car

ROBOT = car(
    body={"length": 4.4},
    limits={"allowance": 0.25, "braking": 6.9, "comfortable_braking": 3.2},
    caution={"others_braking": 7.5, "standing_gap": 0.8},
    perception={"speed_noise": 0.12, "acceleration_noise": 0.35},
    randomisation={"delay": [0, 0.05]},
)
GRIP = Grip(ROBOT)
GAPS = Gaps(ROBOT, GRIP)
DEAD, HOLD, SURE, COMFORTABLE, HARDEST = 0.25, 0.3, 6.0, 3.2, 7.5
SPEED_DOUBT, BRAKING_DOUBT = 0.24, 0.7
TIMES = np.arange(0, 30, 0.002)


def traffic(room, speed, alignment=1.0):
    """Actors of 3.8 m, `room` m beyond the 3.25 m that the car keeps ahead of its centre."""
    room, speed, alignment = np.broadcast_arrays(*map(np.atleast_2d, (room, speed, alignment)))
    return Traffic(room + 1.9 + 3.25, None, speed, None, np.full(room.shape, 1.9), None, alignment)


def behind(speed, room, lead, acceleration=0.0):
    """`lead` is the least speed that the leader may truly have."""
    return GAPS.behind(np.full((1, 1), speed), traffic(room, lead + SPEED_DOUBT), np.full((1, 1), acceleration)).item()


def facing(speed, room, oncoming):
    return GAPS.facing(np.full((1, 1), speed), traffic(room, -oncoming, -1.0)).item()


def travel(speed, *phases):
    """m covered at each of TIMES by one who holds each (acceleration, until) in turn, and does not reverse."""
    gained, start = 0.0, 0.0
    for acceleration, until in phases:
        gained, start = gained + acceleration * (TIMES.clip(start, until) - start), until
    speeds = (speed + gained).clip(0, None)
    return np.append(0, np.cumsum(speeds[1:] + speeds[:-1]) * 0.001)


def obeying(speed, acceleration, braking):
    return travel(speed, (0, DEAD), (acceleration, DEAD + HOLD), (-braking, 30))


@pytest.mark.parametrize(("speed", "lead", "acceleration"), [(20, 20, 0), (25, 8, 1.5), (3, 0, 3), (5, 25, 1)])
def test_the_safe_gap_is_the_most_that_is_lost_when_both_brake(speed, lead, acceleration):
    lost = travel(speed, (acceleration, 0.7), (-5, 30)) - travel(lead, (-9, 30))
    assert safe_gap(np.array(speed), np.array(lead), 0.7, acceleration, 5, 9) == approx(lost.max(), abs=1e-3)


def test_the_room_is_from_bumper_to_bumper_less_the_allowance_and_the_standing_gap():
    assert GAPS.room(traffic([10, -1], 0)) == approx(np.array([[10, -1]]))


@pytest.mark.parametrize(("speed", "room", "lead"), [(20, 19, 20), (30, 40, 28), (10, 8, 11), (20, 12.63, 22)])
def test_the_car_can_just_stop_behind_a_leader_that_brakes_hardest(speed, room, lead):
    lost = obeying(speed, behind(speed, room, lead), SURE) - travel(lead, (-HARDEST, 30))
    assert lost.max() == approx(room, abs=1e-3)


@pytest.mark.parametrize(
    ("speed", "room", "lead", "slowing"), [(15, 44, 0, 0), (0, 0.5, 0, 0), (20, 53, 10, 2.5), (20, 40, 16, 4)]
)
def test_it_can_just_stop_in_comfort_behind_one_who_stands_or_will(speed, room, lead, slowing):
    lost = obeying(speed, behind(speed, room, lead, -slowing), COMFORTABLE) - travel(lead, (-slowing, 30))
    assert lost.max() == approx(room, abs=1e-3)


@pytest.mark.parametrize(("speed", "room", "lead", "slowing"), [(20, 12, 20, 0), (20, 10, 21, 0), (20, 14, 20, 1.5)])
def test_a_gap_that_is_too_short_loses_a_third_of_its_lack_a_second(speed, room, lead, slowing):
    acceleration = behind(speed, room, lead, -slowing - BRAKING_DOUBT * (slowing > 0))

    def lack(time):
        own, other = speed + acceleration * time, lead - slowing * time
        return own * (DEAD + HOLD) + own**2 / (2 * SURE) - other**2 / (2 * HARDEST) - room - (lead - speed) * time

    assert (lack(0) - lack(1e-6)) / 1e-6 == approx(lack(0) / 3, rel=1e-4)


def test_a_close_cut_in_is_answered_with_no_more_than_comfortable_braking():
    assert behind(20.0, 9, 14) == approx(-COMFORTABLE)


def test_it_brakes_as_hard_as_is_needed_not_to_hit_a_slower_leader():
    # 10 m/s are to be shed in the 10 m that the dead time leaves, and even a steady leader is taken to slow a little.
    assert behind(25.0, 12.5, 15) == approx(-5 - 0.3)


def test_braking_within_the_noise_is_not_believed():
    steady = behind(25.0, 12.5, 15)
    assert [behind(25.0, 12.5, 15, seen) for seen in (2, -0.69, -0.71)] == approx([steady, steady, -5 - 0.71])


def test_a_reversing_car_is_taken_to_stand():
    assert behind(10.0, 20, -3) == approx(behind(10.0, 20, 0))


def test_one_who_drives_away_is_faced_as_if_standing():
    assert facing(10.0, 22, -5) == approx(facing(10.0, 22, 0))
    assert obeying(10, facing(10.0, 22, 0), COMFORTABLE)[-1] == approx(22, abs=1e-3)


@pytest.mark.parametrize(("speed", "room", "oncoming"), [(15, 60, 10), (8, 32, 12), (20, 50, 1)])
def test_hard_braking_has_the_car_standing_in_good_time_for_oncoming_traffic(speed, room, oncoming):
    braking = -facing(speed, room, oncoming)
    arrival = (room - travel(speed, (0, DEAD), (-braking, 30))[-1]) / oncoming
    assert braking > COMFORTABLE
    assert arrival == approx(DEAD + HOLD + speed / braking + 0.5, abs=1e-3)


def ceiling(speed, room, braking):
    return float(GRIP.ceiling(np.array(speed), np.array(room), braking))


def test_at_the_safe_gap_behind_a_faster_leader_the_car_may_not_gain_speed():
    gap = 27 * (DEAD + HOLD) + 27**2 / (2 * SURE) - 32**2 / (2 * HARDEST)
    found = GAPS.behind(np.array([[27.0]]), traffic([gap, gap - 1], 32 + SPEED_DOUBT), np.zeros((1, 2)))
    assert found[0] == approx([0, 0], abs=1e-6)


def plain_behind(speed, room, seen_speed, seen_slowing):
    lead, believed = max(seen_speed - SPEED_DOUBT, 0), max(seen_slowing - BRAKING_DOUBT, 0)
    leaders_stop = lead**2 / (2 * HARDEST)
    lack = max(max(speed * (DEAD + HOLD) + speed**2 / (2 * SURE) - leaders_stop, 0) - room, 0)
    recovering = -(speed - lead + lead * believed / HARDEST + lack / 3) / (DEAD + HOLD + speed / SURE)
    responsible = max(ceiling(speed, room + leaders_stop, SURE), min(recovering, 0), -COMFORTABLE)

    slowing = seen_slowing if believed else 0.3
    most = min(responsible, ceiling(speed, room + lead**2 / (2 * slowing), COMFORTABLE))
    if speed > lead > 0 and 2 * room / (speed - lead) < lead / slowing:
        return min(most, ceiling(speed - lead, room, max(COMFORTABLE - slowing, 0.3)) - slowing)
    return most


def plain_facing(speed, room, seen_speed):
    oncoming = max(-seen_speed, 0)
    room -= oncoming * (DEAD + HOLD + 0.5)
    needed = (speed**2 / 2 + speed * oncoming) / max(room - speed * DEAD, 0.05)
    return max(ceiling(speed, room - oncoming * speed / COMFORTABLE, COMFORTABLE), -max(needed, COMFORTABLE))


@pytest.mark.parametrize(("fastest", "furthest"), [(30, 80), (30, 12), (3, 4)])
def test_it_equals_the_scalar_reference(fastest, furthest):
    rng, shape = np.random.default_rng(0), (25, 8)
    speed, room = rng.uniform(0, fastest, (25, 1)), furthest * rng.uniform(-0.2, 1, shape)
    lead = speed + fastest * rng.normal(-0.1, 0.3, shape)
    alignment, acceleration = rng.uniform(0.5, 1, shape), rng.normal(-1.5, 2.5, shape)
    expected = np.vectorize(plain_behind, [float])(speed, room, lead, -acceleration * alignment)
    assert GAPS.behind(speed, traffic(room, lead, alignment), acceleration) == approx(expected)
    expected = np.vectorize(plain_facing, [float])(speed, room, -lead / 2)
    assert GAPS.facing(speed, traffic(room, -lead / 2)) == approx(expected)
