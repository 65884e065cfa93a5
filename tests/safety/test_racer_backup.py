"""The racer's backup. `Stops` and `FreeSpace` are taken as right, and so is the odometry of one step."""

import numpy as np
import pytest
from pytest import approx

from handrail.formats.settings import parse
from handrail.robots.racer.builtin import F1TENTH
from handrail.robots.racer.robot import Racer
from handrail.safety.guard import Guard
from handrail.safety.ladder import Fault, Rung
from handrail.safety.racer.backup import RacerBackup, Sight
from handrail.safety.racer.free_space import FreeSpace
from handrail.safety.racer.stops import Car, Stops
from handrail.safety.vehicle.backup import Situation

from .bench import DOUBLE
from .reference_vehicle import batch, each, motion


def racer(**changes):
    usual = {"period": 0.04, "lidar": {"beams": 40, "range": 9}, "randomisation": {"delay": [0, 0.07]}}
    return parse(Racer, changes, parse(Racer, usual, F1TENTH))


ROBOT = racer()
BACKUP, STOPS, SPACE = (kind(ROBOT, DOUBLE) for kind in (RacerBackup, Stops, FreeSpace))
BODY, ANGLES, OFFSET = ROBOT.body, ROBOT.lidar.angles, ROBOT.lidar.offset
OLD, NEW = np.linspace(2, 3, 40), np.linspace(5, 4, 40)


def moving(count, memory=(), **changes):
    blank = {name: np.zeros((count, size)) for name, size in BACKUP.memory.items()}
    return motion(blank | {"scan": [OLD] * count} | dict(memory), **changes)


def look(scans, age=0.0, memory=(), **changes):
    now = moving(len(scans), memory, **changes)
    return BACKUP.look(now, {"scan": batch(scans)}, {"scan": batch([age] * len(scans))})


def wall(distance, bearing=0.0):
    return 1 / (np.cos(ANGLES - bearing) / distance).clip(1 / 9)


def facing(scans, speed, steering=0.0, memory=()):
    """A car that rolls straight along the lidar's axis, with the wheel just turned."""
    now = moving(len(scans), memory, speed=speed, steering=steering)
    zero = 0 * now.speed
    car = Car(zero - BODY.rear_axle - OFFSET, zero, zero, zero, now.speed, zero, now.steering, zero)
    return Situation(now, Sight(batch(scans), np.tile(zero, 3), zero, zero > 0, car))


def test_a_lost_or_empty_scan_holds_and_the_faults_of_every_vehicle_remain():
    assert (BACKUP.without["scan"], BACKUP.without["speed"]) == (Rung.HOLD, Rung.BLIND)
    assert BACKUP.faults["scan_empty"] == Fault(Rung.HOLD, ROBOT.timeouts.latch)
    assert set(BACKUP.symptoms(facing([NEW], 0), {}, {})) == set(BACKUP.faults) > {"contact"}


def test_a_noisy_scan_must_change_within_an_allowance_of_sure_travel():
    rates = BACKUP.restlessness(facing([NEW] * 3, [0, 0.2, 0.8]))
    assert set(rates) == {"position", "orientation", "scan"}
    assert (each(rates["scan"]), BACKUP.freezable["scan"]) == (approx([0, 0, 10]), ("scan",))


def test_a_scan_without_noise_may_repeat():
    exact = RacerBackup(racer(lidar={"noise": 0}), DOUBLE)
    assert set(exact.freezable) == set(exact.restlessness(facing([NEW], 1))) == {"position", "orientation"}


def test_a_scan_is_mended_and_kept_to_the_range():
    assert look([[4, 0, 4] + [30] * 37]).scan == approx(batch([[4, 4, 4] + [9] * 37]))


def test_a_scan_in_which_under_half_of_the_beams_read_is_empty_and_the_last_one_stays():
    sight = look([[0.5, 0] * 20, [0.5, 0] * 19 + [0, -1]])
    assert each(sight.empty) == [False, True]
    assert sight.scan == approx(batch([[0.5] * 40, OLD]))
    assert each(BACKUP.symptoms(Situation(moving(2), sight), {}, {})["scan_empty"]) == [False, True]


def test_a_new_scan_puts_the_car_back_at_the_origin_but_for_its_travel_since():
    one_beam_differs = [*OLD[:-1], 7]
    sight = look([NEW, one_beam_differs, OLD, 0 * NEW], 0.03, {"pose": [[1, -2, 0]] * 4}, speed=5)
    assert sight.pose == approx(batch([[0.15, 0, 0]] * 2 + [[1.2, -2, 0]] * 2))


def test_without_a_new_scan_a_steady_turn_takes_the_rear_axle_round_a_circle():
    speed, rate = np.array([3.0, 2.0]), np.array([1.5, -2.0])
    slip = STOPS.slip_after(batch([0, 0]), batch(speed), batch(rate), 10.0)
    memory = {"slip": slip, "yaw_rate": rate}
    for _ in range(20):
        now = moving(2, memory, speed=speed, yaw_rate=rate)
        sight = BACKUP.look(now, {"scan": batch([OLD] * 2)}, {"scan": batch([0, 0])})
        memory |= BACKUP.keep(Situation(now, sight), np.zeros((2, 2)), batch([0, 0]))
    # The centre's velocity is the rear axle's, and the swing of the body about it.
    velocity = speed * np.exp(-1j * slip[:, 0]) + 1j * rate * BODY.rear_axle
    place = velocity * (np.exp(0.8j * rate) - 1) / (1j * rate)
    assert sight.pose == approx(np.stack([place.real, place.imag, 0.8 * rate], -1), abs=0.02)


def test_the_slip_follows_the_yaw_rate_for_a_period():
    sight = look([NEW] * 2, memory={"slip": [0.1, 0]}, speed=[4, 6], yaw_rate=[0, -1])
    assert sight.slip == approx(STOPS.slip_after(batch([0.1, 0]), batch([4, 6]), batch([0, -1]), 0.04))


def test_the_car_is_its_rear_axle_as_the_lidar_saw_it():
    car = look([OLD] * 2, memory={"pose": [[1, 2, 0], [1, 2, np.arctan2(0.8, -0.6)]]}).car
    assert each(car.x) == approx([1 - OFFSET - BODY.rear_axle, 1 - OFFSET + 0.6 * BODY.rear_axle])
    assert each(car.y) == approx([2, 2 - 0.8 * BODY.rear_axle])


def test_the_car_goes_on_under_the_last_command_for_the_longest_delay_with_any_more_throttle_at_once():
    sent, now = batch([[3, 0.2], [-5, -0.1]]), {"speed": [4, 2], "yaw_rate": [0.5, -1], "steering": [0.05, -0.15]}
    sight = look([NEW] * 2, memory={"sent": sent}, effort=[-2, 1], **now)
    zero, measured = batch([0, 0]), map(batch, now.values())
    car = Car(zero - BODY.rear_axle - OFFSET, zero, zero, sight.slip, *measured, effort=batch([3, 1]))
    assert np.array(sight.car) == approx(np.array(STOPS.advance(car, batch([3, -5]), batch([0.2, -0.1]), zero + 0.07)))


def test_it_remembers_what_it_declares():
    state = {"position": [0, 0, 0], "orientation": [0, 0, 0, 1], "speed": 1, "yaw_rate": 0, "steering_angle": 0}
    state = {name: batch([value]) for name, value in (state | {"scan": NEW}).items()}
    situation = BACKUP.estimate(moving(1).memory, state, dict.fromkeys(state, batch([0])))
    memory = BACKUP.remember(situation, batch([[2, 0.1]]), batch([Rung.POLICY]))
    assert {name: value.shape[1] for name, value in memory.items()} == dict(BACKUP.memory)
    assert (each(memory["scan"]), each(memory["sent"])) == ([NEW.tolist()], [[2, 0.1]])


def test_the_turn_that_is_lacking_either_way_is_averaged_over_half_a_second():
    steering, shares = np.array([0.1, -0.1, 0.1, -0.4]), np.array([1, 0.25, 1.5, -1])
    steady = STOPS.steady_turn(batch([3] * 4), batch(steering), batch([-4] * 4))[:, 0]
    now = moving(4, {"lacking": 2}, speed=3, steering=steering, effort=-4, yaw_rate=shares * steady)
    kept = BACKUP.keep(Situation(now, look([NEW] * 4)), np.zeros((4, 2)), batch([0] * 4))
    assert each(kept["lacking"]) == approx(0.92 * 2 + 0.08 * 3 * abs(steady) * (1 - shares))


def test_with_the_wheel_straight_no_turn_is_lacking():
    now = moving(2, speed=3, yaw_rate=[0, 1])
    assert each(BACKUP.keep(Situation(now, look([NEW] * 2)), np.zeros((2, 2)), batch([0, 0]))["lacking"]) == [0, 0]


def test_it_skids_when_it_lacks_four_tenths_of_the_grip_and_never_for_a_mere_slide():
    situation = facing([NEW] * 3, 3, memory={"lacking": [3.13, 3.15, -9], "slide": 9})
    assert each(BACKUP.symptoms(situation, {}, {})["skidding"]) == [False, True, False]


def test_it_may_brake_fully_in_a_turn_but_not_speed_or_steer_to_no_use():
    sent = BACKUP.limit(facing([NEW] * 3, [4, 8, 0]), batch([[-9.5, 0.2], [5, -0.4], [9, 0.3]]))
    assert sent == approx(batch([[-9.5, 0.2], [0, -ROBOT.useful_lock(np.array(8.0))], [6, 0.3]]))


def test_the_margin_is_the_room_of_the_best_stop_after_a_period_of_the_command():
    situation = facing([wall(2), wall(0.8, 1), wall(1, -0.7)], [4, 3, 5])
    car = STOPS.advance(situation.view.car, batch([5, -3, 0]), batch([0, 0.2, -0.1]), batch([0.04] * 3))
    best = [max(rooms) for rooms in each(SPACE.room(situation.view.scan, STOPS.paths(car)))]
    assert each(BACKUP.margins(situation, batch([[5, 0], [-3, 0.2], [0, -0.1]]))) == approx(best)


def test_the_policy_gets_control_back_with_two_centimetres_to_spare():
    guard = Guard(racer(lidar={"noise": 0}, noise={"position": 0, "heading": 0}), like=DOUBLE)
    touching = BODY.length / 2 - OFFSET + BODY.width * (0.5**0.5 - 0.5) + ROBOT.limits.allowance
    state = {signal.name: np.zeros((2, signal.size)) for signal in ROBOT.signals}
    state["orientation"][:, 3], memory = 1, guard.new_memory(2)
    for spare in [[-0.01, -0.01]] + [[0.015, 0.025]] * 5:
        memory, _ = guard.admit(memory, state | {"scan": batch([wall(touching + gap) for gap in spare])})
        memory, _, report = guard.check(memory, np.zeros((2, 2)))
    assert report.rung.tolist() == [Rung.FILTER, Rung.POLICY]


def test_it_takes_the_stop_with_the_most_room_up_to_ample_and_then_the_least_steering():
    rng = np.random.default_rng(0)
    scans = [wall(*place) for place in rng.uniform([0.5, -1.5], [2.5, 1.5], (200, 2))]
    situation = facing(scans, rng.uniform(0.5, 4, 200), rng.uniform(-0.4, 0.4, 200))
    car = situation.view.car
    (brakings,), angles = STOPS.commands(car.speed)
    expected = []
    for rooms, wheels, wheel in zip(
        SPACE.room(batch(scans), STOPS.paths(car)), angles, each(car.steering), strict=True
    ):
        worth = [min(room, 0.3) - 0.01 * abs(angle - wheel) for room, angle in zip(rooms, wheels, strict=True)]
        best = worth.index(max(worth))
        expected.append([brakings[best], wheels[best]])
    assert np.hstack(BACKUP.steer(situation, batch([Rung.HOLD] * 200))) == approx(batch(expected))


def test_it_turns_away_from_a_wall_and_stops_straight_in_the_open():
    _, steering = BACKUP.steer(facing([wall(0.6, 1.1), wall(0.6, -1.1), wall(8)], 4), batch([Rung.HOLD] * 3))
    assert each(np.sign(steering)) == [-1, 1, 0]


def test_all_but_at_rest_the_wheel_stays_where_it_was_sent():
    situation = facing([wall(8)] * 3, [0, 0.2, 0.21], memory={"sent": [[-4, 0.3]] * 3})
    assert each(BACKUP.steer(situation, batch([Rung.HOLD] * 3))[1]) == [0.3, 0.3, 0]


def test_blind_it_keeps_to_the_stop_that_it_checked_and_cut_it_brakes_fully():
    situation, rungs = facing([wall(0.6, 1.1)] * 3, 4), batch([Rung.HOLD, Rung.BLIND, Rung.CUT])
    braking, steering = (each(part)[0] for part in BACKUP.steer(situation, rungs))
    assert braking > -0.85 * 9.5
    assert BACKUP.command(situation, rungs, {}) == approx(batch([[braking, steering]] * 2 + [[-9.5, steering]]))


def preflight(scan, speed=0.0):
    return BACKUP.misplaced({"scan": batch([scan]), "speed": batch([speed]), "orientation": batch([[0, 0, 0, 1]])})


@pytest.mark.parametrize("beam", [0, 6, 13, 17, 20, 25, 33, 39])
def test_preflight_wants_an_allowance_all_round_the_body(beam):
    lengths = np.arange(0, 1, 0.001)
    points = OFFSET + lengths * np.exp(1j * ANGLES[beam])
    edge = lengths[(abs(points.real) < 0.29 + 0.06) & (abs(points.imag) < 0.155 + 0.06)][-1]
    problems = [preflight(np.where(np.arange(40) == beam, edge + gap, 5)) for gap in (-0.002, 0.002)]
    assert [len(found) for found in problems] == [1, 0]


def test_preflight_looks_behind_the_body_too():
    all_round = RacerBackup(racer(lidar={"field_of_view": 6.28}), DOUBLE)
    state = {"speed": batch([0]), "orientation": batch([[0, 0, 0, 1]])}
    scans = [batch([[OFFSET + behind] + [5] * 39]) for behind in (0.34, 0.36)]
    assert [len(all_round.misplaced(state | {"scan": scan})) for scan in scans] == [1, 0]


def test_preflight_passes_over_a_dropout_and_names_a_blind_sector_after_the_other_problems():
    assert preflight([5] * 10 + [0] * 4 + [5] * 26) == []
    rolling, blocked = preflight([5] * 10 + [0] * 7 + [5] * 23, speed=1)
    assert preflight([5] * 40, speed=1) == [rolling]
    assert blocked == (
        "something is in the way: 3 beams, the first at -52°, give no reading or end within 0.06 m of the body"
    )
