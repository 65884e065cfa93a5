from math import atan, exp
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from handrail.safety.racer.free_space import DRIFT
from handrail.safety.racer.stops import Car, Stops

from . import reference_racer as reference
from .reference_racer import SHARES, G, racer

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
"""A car at rest must not be divided by its speed."""

DOUBLE = np.zeros(0)
RANGES = {"mass": [0.85, 1.3], "friction": [0.7, 1.05], "steering_lag": [0.02, 0.07], "drive_lag": [0.04, 0.12]}
ROBOT = racer(randomisation=RANGES, body={"front_axle": 0.14, "rear_axle": 0.19, "cornering": [4, 6.5]})
STOPS, GRIP, WHEELBASE = Stops(ROBOT, DOUBLE), 0.7 * G, 0.33
UNDERSTEER, REAR_STIFFNESS = (1 / 4 - 1 / 6.5) / G, 6.5 * 0.875 * G
ROBOTS = {
    "usual": ROBOT,
    "flat": racer(body={"height": 0}),
    "weak brakes": racer(limits={"braking": 5, "comfortable_braking": 1}, randomisation=RANGES),
    "on ice": racer(randomisation={"friction": [0.15, 0.3]}),
    "sluggish": racer(body={"steering_rate": 0.6, "inertia": 0.3}, randomisation={"drive_lag": [0.1, 0.45]}),
}
each_robot = pytest.mark.parametrize("robot", ROBOTS.values(), ids=ROBOTS)


def column(values):
    return np.reshape(values, (-1, 1)).astype(float)


def rolling(speed, **others):
    return Car(*(column(({"speed": speed} | others).get(name, 0)) for name in Car._fields))


def after(seconds, car, acceleration=0, steering=0):
    found = STOPS.advance(car, column(acceleration), column(steering), column(seconds))
    return Car(*(part.item() for part in found))


def random_cars(count, rng):
    """A quarter each at rest, creeping, slow and fast."""
    parts = rng.uniform([-2, -2, -3, -0.2, 0.3, -3, -0.4, -9], [2, 2, 3, 0.2, 1, 3, 0.4, 6], (count, 8))
    parts[:, 4] *= np.resize([0, 0.2, 2, 9], count)
    return Car(*parts.T[..., None]), [SimpleNamespace(**Car(*part)._asdict()) for part in parts.tolist()]


@each_robot
def test_the_commands_equal_the_scalar_reference(robot):
    speeds = [0, 0.05, 0.15, 1, 2.5, 8]
    found = np.stack(np.broadcast_arrays(*Stops(robot, DOUBLE).commands(column(speeds))), -1)
    assert found == approx(np.array([[reference.command(robot, share, speed) for share in SHARES] for speed in speeds]))


@each_robot
def test_a_step_equals_the_scalar_reference(robot):
    rng = np.random.default_rng(0)
    batch, cars = random_cars(40, rng)
    orders = rng.uniform([-9, -0.4, 0], [6, 0.4, 0.3], (40, 3))
    orders[::5, 2] /= 1000
    expected = [vars(reference.advance(robot, car, *order)) for car, order in zip(cars, orders.tolist(), strict=True)]
    found = Stops(robot, DOUBLE).advance(batch, *orders.T[..., None])
    for name, values in found._asdict().items():
        assert values == approx(column([car[name] for car in expected])), name


@each_robot
def test_the_paths_equal_the_scalar_reference_and_end_at_rest(robot):
    batch, cars = random_cars(12, np.random.default_rng(1))
    stops = [reference.stop(robot, car, share) for car in cars for share in SHARES]
    expected = np.reshape([[(car.x, car.y, car.heading) for car in stop] for stop in stops], (12, 7, 10, 3))
    np.testing.assert_allclose(np.stack(Stops(robot, DOUBLE).paths(batch), -1), expected, atol=1e-6)
    assert not any(stop[-1].speed for stop in stops)


def test_a_turning_stop_brakes_with_what_the_turn_leaves_of_the_friction_circle():
    flat = racer(body={"height": 0}, randomisation={"mass": [1, 1], "friction": [0.7, 1]})
    acceleration, _ = Stops(flat, DOUBLE).commands(column(4))
    assert np.hypot(acceleration[0, 1:] / 0.95, GRIP * np.array(SHARES[1:])) == approx(GRIP)


def test_a_tall_car_brakes_only_until_its_rear_axle_would_let_go():
    tall = racer(body={"height": 0.3}, limits={"comfortable_braking": 0.5}, randomisation={"mass": [1, 1]})
    acceleration, _ = Stops(tall, DOUBLE).commands(column(4))
    front_axle = tall.body.front_axle
    rear_load = (G * front_axle + acceleration[0, 1:] * 0.3) / (G * front_axle)
    assert 0.95 * rear_load == approx(np.abs(SHARES[1:]))


def test_each_stop_steers_for_its_share_of_the_grip():
    speed = column([3, 7])
    sideways = speed * STOPS.steady_turn(speed, STOPS.commands(speed)[1], 0 * speed)
    assert sideways / GRIP == approx(np.array([SHARES] * 2))


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("speed", "tangent", "acceleration", "yaw_rate"),
    [
        (0, 0.4, 0, 0),
        (3, 0.1, 0, 0.3 / (WHEELBASE + 9 * UNDERSTEER)),
        (5, 0.4, 0, 0.95 * GRIP / 5),
        (5, 0.4, -4, 0.95 * GRIP / 5 * (1 - 4 * 0.074 / (G * 0.14))),
        (5, 0.4, 4, 0.95 * GRIP / 5 * (1 - 4 * 0.074 / (G * 0.14))),
        (5, 0.4, -20, 0),
    ],
    ids=["at rest", "as steered", "at the grip", "braking", "accelerating", "with an axle in the air"],
)
def test_the_steady_turn(side, speed, tangent, acceleration, yaw_rate):
    found = STOPS.steady_turn(column(speed), column(side * atan(tangent)), column(acceleration))
    assert found.item() == approx(side * yaw_rate)


def test_the_slip_grows_until_the_rear_tyres_carry_the_turn():
    speed, yaw_rate, start = column([2, 6]), column([1.5, -0.8]), column([-0.02, 0.05])
    slip = start
    for _ in range(1000):
        course_rate = REAR_STIFFNESS * slip / speed
        slip = slip + 0.00005 * (yaw_rate - course_rate)
    assert STOPS.slip_after(start, speed, yaw_rate, 0.05) == approx(slip, abs=1e-4)
    assert REAR_STIFFNESS * STOPS.slip_after(start, speed, yaw_rate, 9) == approx(speed * yaw_rate)


def test_at_rest_the_slip_is_gone_within_a_period():
    assert STOPS.slip_after(column(0.2), column(0), column(0), 0.05).item() == approx(0, abs=1e-6)


def test_the_drive_and_the_steering_follow_with_their_longest_lags():
    assert after(0.12, rolling(3), acceleration=2).effort == approx(2 * (1 - exp(-1)))
    assert after(0.07, rolling(3), steering=0.1).steering == approx(0.1 * (1 - exp(-1)))


def test_the_steering_is_no_faster_than_its_rate():
    assert after(0.02, rolling(3, steering=0.3), steering=-0.4).steering == approx(0.3 - 0.02 * 3.2)


@pytest.mark.parametrize(
    ("effort", "slip", "push"),
    [
        (3, 0, 3 / 0.85),
        (-3, 0, -3 / 1.3),
        (-9.5, 0, -GRIP),
        (-9.5, 0.6 * GRIP / REAR_STIFFNESS, -0.8 * GRIP),
        (-9.5, -0.3, -0.5 * GRIP),
    ],
    ids=["the lightest car drives", "the heaviest brakes", "up to the grip", "less in a turn", "half in a slide"],
)
def test_the_speed_changes_as_the_worst_cars_would(effort, slip, push):
    assert after(0.1, rolling(4, effort=effort, slip=slip), effort).speed == approx(4 + 0.1 * push)


def test_the_brakes_stop_the_car_and_do_not_reverse_it():
    car = after(5, rolling(3, effort=-2.6), -2.6)
    assert (car.speed, car.x, car.y) == approx((0, 3**2 / (2 * 2), 0))


@pytest.mark.parametrize("effort", [0, -5])
def test_a_car_at_rest_stays_put_however_it_steers(effort):
    assert after(1, rolling(0, x=1, y=2, heading=3, effort=effort), effort, 0.4)[:5] == approx((1, 2, 3, 0, 0))


def test_a_step_of_no_time_changes_next_to_nothing():
    car = rolling(4, x=1, y=2, heading=3, slip=0.1, yaw_rate=1.5, steering=0.2, effort=2)
    assert after(0, car, -5, -0.3) == approx([part.item() for part in car], abs=0.01)


def test_in_a_steady_turn_the_rear_axle_keeps_to_a_circle():
    radius, slip = 3, 3**2 / 3 / REAR_STIFFNESS
    steering = atan((WHEELBASE + UNDERSTEER * 3**2) / radius)
    car = after(0.1, rolling(3, heading=slip, slip=slip, yaw_rate=1, steering=steering), 0, steering)
    assert (car.x, car.y) == approx((radius * np.sin(0.1), radius * (1 - np.cos(0.1))), abs=2e-4)
    assert (car.heading, car.slip, car.yaw_rate) == approx((slip + 0.1, slip, 1))


def test_past_the_grip_the_body_yaws_but_the_path_does_not_follow():
    car = after(0.1, rolling(6, heading=0.2, slip=0.2, yaw_rate=3, steering=0.4), 0, 0.4)
    assert car.heading > 0.2 + 0.3
    assert car.heading - car.slip == approx(0.1 * GRIP / 6)


@pytest.mark.parametrize("friction", [0.7, 0.3])
@pytest.mark.parametrize("effort", [-9.5, 0, 6])
def test_the_straight_stop_is_as_long_as_the_worst_cars_by_integration(effort, friction):
    stops = Stops(racer(randomisation=RANGES | {"friction": [friction, 1.05]}), DOUBLE)
    speeds, times = column([0, 0.5, 2, 5, 8]), np.arange(0.0005, 4, 0.001)
    efforts = -9.5 + (effort + 9.5) * np.exp(-times / 0.12)
    pushes = np.where(efforts > 0, efforts / 0.85, efforts / 1.3).clip(-friction * G)
    lengths = 0.001 * (speeds + 0.001 * pushes.cumsum()).clip(0).sum(1)
    assert stops.paths(rolling(speeds, effort=effort)).x[:, 0, -1] == approx(lengths, rel=DRIFT, abs=0.02)


def test_the_stops_fan_out_alike_to_both_sides():
    x, y, heading = (part[0] for part in STOPS.paths(rolling(5)))
    assert np.stack([x, -y, -heading])[:, 1::2] == approx(np.stack([x, y, heading])[:, 2::2])
    assert (np.diff(y[::2, -1]) > 0).all()
