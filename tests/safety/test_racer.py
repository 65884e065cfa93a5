"""The racer's backup, among walls that are made by hand."""

import numpy as np
import pytest

from handrail.formats.arrays import NUMPY
from handrail.formats.settings import parse
from handrail.robots.racer.builtin import F1TENTH
from handrail.robots.racer.robot import Racer
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.racer.free_space import FreeSpace
from handrail.safety.racer.stops import TURNING, Car, Path, Stops

LIDAR, BODY, GRIP = F1TENTH.lidar, F1TENTH.body, 0.8 * 9.81
NOSE = BODY.length / 2 - LIDAR.offset
NOISELESS = {"noise": {"position": 0, "heading": 0}, "lidar": {"noise": 0}}


def walls(ahead=np.inf, left=np.inf, right=np.inf):
    """The scan of straight walls, so many m from the lidar."""
    cos, sin = np.cos(LIDAR.angles), np.sin(LIDAR.angles)
    return 1 / np.max([cos / ahead, sin / left, -sin / right, 0 * cos + 1 / LIDAR.range], 0)


def state(scan, speed=0.0, x=0.0, yaw_rate=0.0, steering_angle=0.0):
    values = {"position": [x, 0, 0], "orientation": [0, 0, 0, 1], "speed": [speed], "scan": scan}
    values |= {"yaw_rate": [yaw_rate], "steering_angle": [steering_angle]}
    return {name: np.array([value], np.float32) for name, value in values.items()}


class Bench:
    def __init__(self, **changes):
        self.guard = Guard(parse(Racer, NOISELESS | changes, F1TENTH))
        self.memory, self.x = self.guard.new_memory(1), 0.0

    def step(self, scan, speed, command=(0, 0), lost=(), **others):
        signals = state(scan, speed, self.x, **others)
        self.memory, _ = self.guard.admit(self.memory, signals | {name: signals[name] * np.nan for name in lost})
        self.memory, sent, report = self.guard.check(self.memory, np.array([command], np.float32))
        self.sent, self.margin, self.x = sent[0], report.margins.item(), self.x + speed * F1TENTH.period
        return Rung(report.rung[0]), self.guard.causes[report.cause[0]]


def rolling(speed, **changes):
    return Car(*np.zeros((8, 1, 1)))._replace(
        **{k: np.full((1, 1), float(v)) for k, v in (changes | {"speed": speed}).items()}
    )


def straight_path(length, steps=9):
    x = np.linspace(0, length, steps + 1)[None, None] - BODY.rear_axle - LIDAR.offset
    return Path(x, 0 * x, 0 * x)


@pytest.mark.parametrize("speed", [0.0, 1.0, 4.0, 8.0])
def test_the_straight_stop_is_as_long_as_the_weakest_cars(speed):
    path = Stops(F1TENTH, np.zeros(0)).paths(rolling(speed))
    least = speed**2 / (2 * GRIP)
    assert least + 0.04 * speed <= path.x[0, 0, -1] <= least + 0.12 * speed
    assert not path.y[0, 0].any()


@pytest.mark.parametrize("start", [{}, {"effort": 6}, {"yaw_rate": 2, "slip": 0.15, "steering": 0.2, "effort": 6}])
@pytest.mark.parametrize("speed", [0.5, 3.0, 8.0])
def test_every_path_ends_about_where_many_small_steps_come_to_rest(speed, start):
    stops, car = Stops(F1TENTH, np.zeros(0)), rolling(speed, **start)
    path = stops.paths(car)
    for _ in range(300):
        car = stops.advance(car, *stops.commands(car.speed), np.full((1, len(TURNING)), 0.01))
    assert not car.speed.any()
    assert np.hypot(path.x[..., -1] - car.x, path.y[..., -1] - car.y).max() < 0.02 + 0.1 * np.hypot(car.x, car.y).min()


def test_no_stop_asks_for_more_than_the_grip_unless_it_is_straight():
    acceleration, steering = Stops(F1TENTH, np.zeros(0)).commands(np.full((1, 1), 4.0))
    assert acceleration[0, 0] == -F1TENTH.limits.braking
    assert np.hypot(acceleration, np.array(TURNING) * GRIP)[0, 1:].max() < 1.001 * GRIP
    assert (np.sign(steering[0]) == np.sign(TURNING)).all()


def test_the_room_is_what_lies_between_the_car_and_the_wall():
    space, reach = FreeSpace(F1TENTH, np.zeros(0)), BODY.width / 2**0.5 + F1TENTH.limits.allowance
    assert space.room(walls(left=0.5)[None], straight_path(0.0)).item() == pytest.approx(0.5 - reach, abs=0.002)
    ahead = 1 - (NOSE - BODY.width / 2) - reach
    assert space.room(walls(ahead=1.0)[None], straight_path(0.0)).item() == pytest.approx(ahead, abs=0.002)


@pytest.mark.parametrize("distance", np.arange(0.5, 3.4, 0.13))
def test_a_pole_of_one_beam_is_found_anywhere_between_two_samples(distance):
    scan = walls()
    scan[LIDAR.beams // 2 + 1] = distance
    assert FreeSpace(F1TENTH, np.zeros(0)).room(scan[None], straight_path(6.0)).item() < 0


def test_a_path_into_a_shadow_has_no_room_although_no_return_is_near():
    scan, space = np.where(LIDAR.angles > 0.3, 2.0, LIDAR.range)[None], FreeSpace(F1TENTH, np.zeros(0))
    path = straight_path(6.0)
    assert space.room(scan, path).item() > 0
    assert space.room(scan, path._replace(y=(path.x - 3).clip(0))).item() < 0


def test_a_longer_path_must_keep_further_from_a_wall():
    space, scan = FreeSpace(F1TENTH, np.zeros(0)), walls(left=0.4)[None]
    assert space.room(scan, straight_path(2.0)).item() > 0 > space.room(scan, straight_path(5.0)).item()


def test_a_path_that_is_not_a_number_has_no_room():
    assert not FreeSpace(F1TENTH, NUMPY).room(walls()[None], straight_path(np.nan)).item() > 0


def test_a_command_with_room_to_stop_goes_out_unchanged():
    bench = Bench()
    assert bench.step(walls(8, 1, 1), 5, (3, 0.01)) == (Rung.POLICY, "none")
    assert bench.sent == pytest.approx([3, 0.01])


def test_in_a_blind_alley_the_backup_brakes_straight_and_hard():
    bench = Bench()
    assert bench.step(walls(2.6, 0.4, 0.4), 5, (3, 0)) == (Rung.FILTER, "obstacle")
    assert bench.sent == pytest.approx([-F1TENTH.limits.braking, 0])


def test_the_margin_shrinks_with_speed_throttle_and_delay():
    def margin(speed=4, acceleration=0, **changes):
        bench = Bench(**changes)
        bench.step(walls(2, 1, 1), speed, (acceleration, 0))
        return bench.margin

    assert margin() > max(margin(speed=4.2), margin(acceleration=6), margin(randomisation={"delay": [0, 0.1]}))


@pytest.mark.parametrize("side", [1, -1])
def test_the_backup_turns_away_from_a_wall_that_it_is_heading_for(side):
    bench, scan = Bench(), 1 / (np.sin(side * LIDAR.angles + 0.4) / 0.55).clip(0.1)
    assert bench.step(scan, 4) == (Rung.FILTER, "obstacle")
    assert bench.sent[0] < -4
    assert side * bench.sent[1] < -0.05


def test_speed_and_steering_are_limited():
    bench = Bench()
    assert bench.step(walls(), 8, (5, -0.4)) == (Rung.FILTER, "command_limit")
    assert bench.sent == pytest.approx([0, -F1TENTH.useful_lock(np.array([8.0])).item()], abs=1e-6)
    assert -0.1 < bench.sent[1] < -0.05


@pytest.mark.parametrize("scan", [0 * walls(), -walls(), walls() * (np.arange(LIDAR.beams) % 3 == 0)])
def test_an_empty_scan_holds_and_the_stop_goes_on_in_the_last_good_one(scan):
    bench = Bench()
    bench.step(walls(left=0.6), 3)
    assert bench.step(scan, 3) == (Rung.HOLD, "scan_empty")
    assert bench.sent[0] <= -4
    assert bench.memory["scan"][0] == pytest.approx(walls(left=0.6))
    assert bench.memory["pose"][0] == pytest.approx([3 * F1TENTH.period, 0, 0], abs=0.01)


def test_a_stale_scan_uses_up_the_room_and_then_holds():
    bench = Bench()
    bench.step(walls(ahead=2.4), 4)
    fresh = bench.margin
    assert bench.step(walls(), 4, lost=["scan"])[0] < Rung.HOLD
    assert bench.margin < fresh - 0.1
    assert [bench.step(walls(), 4, lost=["scan"]) for _ in range(3)][-1] == (Rung.HOLD, "scan_lost")


def test_a_scan_that_freezes_in_motion_holds():
    moving, standing = Bench(lidar={"noise": 0.01}), Bench(lidar={"noise": 0.01})
    assert [moving.step(walls(), 2) for _ in range(6)][-1] == (Rung.HOLD, "scan_frozen")
    assert [standing.step(walls(), 0) for _ in range(6)][-1] == (Rung.POLICY, "none")


def test_a_blind_sector_counts_as_occupied_but_a_dropout_does_not():
    assert Bench().step(walls() * (abs(LIDAR.angles) > 0.05), 1) == (Rung.POLICY, "none")
    assert Bench().step(walls() * (abs(LIDAR.angles) > 0.2), 1) == (Rung.FILTER, "obstacle")


def test_without_a_position_it_makes_the_same_stop():
    blind, held, scan = Bench(), Bench(), 1 / (np.sin(LIDAR.angles + 0.4) / 0.55).clip(0.1)
    assert blind.step(scan, 4, lost=["position"])[0] is Rung.BLIND
    assert held.step(scan, 4, (np.nan, 0))[0] is Rung.HOLD
    assert blind.sent == pytest.approx(held.sent)


def test_at_rest_the_wheel_stays_where_it_is():
    bench = Bench()
    bench.step(walls(), 0, (0, 0.3))
    assert bench.step(walls(left=0.4), 0, (np.nan, 0))[0] is Rung.HOLD
    assert bench.sent[1] == pytest.approx(0.3)


@pytest.mark.parametrize(("yaw_rate", "skids"), [(1.8, False), (0.3, True)])
def test_running_wide_is_a_skid_only_below_the_weakest_grip(yaw_rate, skids):
    backup, zero = Bench().guard.backup, np.zeros((1, 1), np.float32)
    memory, signals = Bench().memory, state(walls(), 4, yaw_rate=yaw_rate, steering_angle=0.25)
    ages = dict.fromkeys(signals, zero)
    for _ in range(20):
        estimate = backup.estimate(memory, signals, ages)
        memory |= backup.remember(estimate, np.array([[0, 0.25]], np.float32), zero)
    assert backup.symptoms(estimate, signals, ages)["skidding"].item() is skids


def test_preflight_names_what_is_in_the_way():
    backup = Bench().guard.backup
    assert backup.misplaced(state(walls(NOSE + 0.07, 0.22))) == []
    assert "in the way" in backup.misplaced(state(walls(NOSE + 0.05)))[0]
    assert len(backup.misplaced(state(0 * walls(), speed=1))) == 2
