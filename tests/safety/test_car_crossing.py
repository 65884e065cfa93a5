import math

import numpy as np
import pytest
from pytest import approx

from handrail.formats.settings import parse
from handrail.robots.car.frenet import FAR
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, ActorsNear, RouteAhead
from handrail.safety.car.crossing import Crossing, Overlap
from handrail.safety.vehicle.grip import Grip

from . import reference_crossing as reference
from .bench import DOUBLE, row
from .street import car, other, route, walker

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# It has 0.26 s of dead time, holds a command for 0.24 s, and is sure to brake at 6 m/s².
ROBOT = car(
    period=0.08,
    body={"length": 4.6, "width": 1.9},
    limits={"braking": 7.5, "comfortable_braking": 3.2, "allowance": 0.3},
    randomisation={"mass": [0.9, 1.25], "delay": [0, 0.06]},
    perception={"acceleration_noise": 0.35},
)
GRIP = Grip(ROBOT)
CROSSING = Crossing(ROBOT, DOUBLE, GRIP)
BRAKING = -20.0
"""As the last ceiling, it leaves no braking to be built up."""


def columns(kind, tables):
    return kind(*np.moveaxis(np.array(tables, float), -1, 0))


def ceiling(speed, actor, before=BRAKING, road=None, lines=(0.0, 0.0), crossing=CROSSING):
    road, actors = columns(RouteAhead, [route() if road is None else road]), columns(ActorsNear, [[actor]])
    return crossing.ceilings(row(speed), road, tuple(map(row, lines)), actors, row(before)).item()


def overlap(actor, crossing=CROSSING):
    road, actors = columns(RouteAhead, [route()]), columns(ActorsNear, [[actor]])
    return Overlap(*(part.item() for part in crossing._overlap(road, 0 * road.x[:, :16], actors, row(0.5))))


def from_the_right(touch, comes, speed=10.0, **values):
    """A car whose course is `touch` m from the bumper, and which needs `comes` s to get to the car's way."""
    return other(touch + 2.3 + 0.9, -(comes * speed + 0.95 + 2.25), speed, math.pi / 2, **values)


def travelled(speed, acceleration, seconds):
    """By a car that answers after its dead time, and does not reverse."""
    times = (np.arange(2000) + 0.5) * seconds / 2000
    return (speed + acceleration * (times - 0.26).clip(0, None)).clip(0, None).mean() * seconds


def winding_road(rng):
    metres = np.arange(0, 125.1, 0.5)
    start, length = rng.uniform(-10, 40), rng.uniform(8, 30)
    bend = rng.choice([0, 0.02, 0.1]) * rng.uniform(-1, 1) * (abs(metres - start - length / 2) < length / 2)
    heading = rng.normal(0, 0.1) + 0.5 * np.cumsum(bend)
    places = 0.5 * np.cumsum(np.exp(1j * heading)) - 0.5 + rng.normal(0, 0.5) * 1j
    at = np.searchsorted(metres, LOOK_AHEAD)
    return np.stack(np.broadcast_arrays(places[at].real, places[at].imag, heading[at], 5, 2, 30, abs(bend[at])), -1)


def bound_for(road, speed, rng, count=12):
    """Actors that head for the road, at about the time when the car gets there."""
    metres, pace = (rng.uniform(0, rng.choice(most, count)) for most in ([10, 30, 75], [0.05, 3, 15, 15]))
    heading, seconds = rng.uniform(-math.pi, math.pi, count), (metres / (speed + 1)).clip(0, 6)
    place = np.interp(metres, LOOK_AHEAD, road[:, 0] + 1j * road[:, 1]) + rng.normal(0, 1.5, (count, 2)) @ [1, 1j]
    place -= np.exp(1j * heading) * pace * rng.normal(seconds + 1, 1.5)
    size, vulnerable = rng.uniform(0.5, [7, 2.5], (count, 2)).T, rng.random(count) < 0.3
    actors = other(place.real, place.imag, pace, heading, rng.normal(0, 1, count), size, vulnerable)
    return np.stack(np.broadcast_arrays(*actors), -1)


def test_it_equals_the_scalar_reference():
    rng, count = np.random.default_rng(0), 120
    speeds = rng.uniform(0, rng.choice([2, 12, 25], count))
    lines, before = rng.normal(0, 1.5, (2, count)), rng.choice([BRAKING, BRAKING, -2, -0.3, 0, 0.5, 4], count)
    roads = [winding_road(rng) for _ in speeds]
    traffic = [bound_for(road, speed, rng) for road, speed in zip(roads, speeds, strict=True)]

    expected = []
    for speed, road, ends, actors, last in zip(speeds.tolist(), roads, lines.T.tolist(), traffic, before, strict=True):
        road = RouteAhead(*road.T.tolist())
        places, actors = reference.way(road, *ends), [ActorsNear(*actor) for actor in actors.tolist()]
        expected.append([reference.ceiling(ROBOT, GRIP, speed, places, road.bend, actor, last) for actor in actors])
    seen = columns(RouteAhead, roads), tuple(lines[..., None]), columns(ActorsNear, traffic)
    assert 0.2 < np.mean(np.array(expected) < FAR) < 0.8
    np.testing.assert_allclose(CROSSING.ceilings(speeds[:, None], *seen, before[:, None]), expected, 1e-3, 1e-3)


def test_the_overlap_at_a_right_angle():
    assert overlap(from_the_right(20, 1.5)) == approx(Overlap(19.5, 20, 20 + 1.8 + 4.6 + 0.5, 15, 21.4), abs=1e-3)


@pytest.mark.parametrize("degrees", [50, 75, 110, 130, -60, -125])
def test_the_overlap_at_a_slant_holds_every_place_where_the_boxes_meet(degrees):
    turn = np.exp(1j * math.radians(degrees))
    start, metres = 24 - 20 * turn, np.arange(0, 50, 0.01)
    corners = (metres[:, None] + np.array([2.3 + 0.95j, 2.3 - 0.95j, -2.3 + 0.95j, -2.3 - 0.95j]) - start) / turn
    clearance = np.maximum(corners.imag.min(1), -corners.imag.max(1)) - 0.9
    close, found = clearance < 0.5, overlap(other(start.real, start.imag, 10, math.radians(degrees)))
    assert found[:3] == approx((metres[close][0], metres[clearance < 0][0], metres[close][-1]), abs=0.02)
    assert found[3:] == approx((corners[close].real.min() - 2.25, corners[close].real.max() + 2.25), abs=0.02)


@pytest.mark.parametrize("side", [1, -1])
def test_a_parallel_course_is_touched_within_the_widths_and_entered_within_the_side_room(side):
    found = [overlap(other(-10, side * (1.85 + gap), 10))[:2] for gap in (-0.01, 0.01, 0.49, 0.51)]
    assert found == [(0, 0), (0, FAR), (0, FAR), (FAR, FAR)]


def test_a_course_that_the_route_joins_counts_for_two_and_a_half_lengths_and_no_bend_beyond_them_does():
    crossing = Crossing(parse(Car, {"body": {"length": 4.8}}, ROBOT), DOUBLE, GRIP)
    behind, road = other(-20 - 4.65, 2.1, 10), route(bend=0.2 * (np.array(LOOK_AHEAD) >= 12))
    assert overlap(behind, crossing) == approx(Overlap(0, FAR, 12, 20, 20 + 12 + 2 * 4.65), abs=1e-3)
    assert ceiling(10, behind, before=FAR, road=road, crossing=crossing) == FAR


def test_a_car_that_is_on_the_course_already_does_not_brake_for_one_from_behind():
    assert ceiling(10, other(-0.01, -3, 5, 1.0)) == FAR > ceiling(10, other(0, -3, 5, 1.0))


def test_a_route_that_is_a_micrometre_off_parallel_is_not_divided_by_zero():
    road = route()
    road[1:, 1] = -1e-6
    assert ceiling(5, other(-10, 0, 10), road=road) == FAR


def test_empty_rows_ask_nothing_of_a_car_at_rest():
    assert ceiling(0, [0] * 9) == FAR


def test_one_who_has_crossed_is_not_heeded():
    assert ceiling(0, from_the_right(3, -0.65)) == ceiling(10, from_the_right(3, -0.65)) == FAR


@pytest.mark.parametrize(("speed", "touch", "comes"), [(12, 22, 1.1), (15, 35, 2), (20, 45, 1.5)])
def test_a_car_that_yields_reaches_the_side_room_half_a_second_after_the_other_has_gone(speed, touch, comes):
    most = ceiling(speed, from_the_right(touch, comes))
    assert travelled(speed, most, comes + 0.64 + 0.5) == approx(touch - 0.5 - 0.3, abs=0.01)


def test_it_brakes_harder_than_is_comfortable_only_to_miss_the_other():
    assert ceiling(15, from_the_right(22, 0.8, speed=10)) == approx(-3.2)
    most = ceiling(15, from_the_right(18, 0.8, speed=10))
    assert most < -3.2 and travelled(15, most, 0.8 + 0.64) == approx(18 - 0.3, abs=0.01)


def test_one_who_could_still_give_way_is_worth_only_comfortable_braking_unless_on_a_bicycle():
    assert ceiling(15, from_the_right(25, 1.5, speed=5)) == approx(-3.2)
    assert ceiling(15, from_the_right(25, 1.5, speed=5, vulnerable=1)) < -4


@pytest.mark.parametrize(("before", "lead"), [(FAR, 0.5), (0.0, 0.5), (-0.1, 1.0)])
def test_it_goes_first_with_half_a_second_to_spare_or_twice_that_once_it_has_begun_to_yield(before, lead):
    passed = (30 + 1.8 + 4.6 + 0.5) / 15
    assert ceiling(15, from_the_right(30, passed + lead + 0.01), before) == FAR
    assert ceiling(15, from_the_right(30, passed + lead - 0.01), before) < 0


def test_a_car_that_cannot_stop_clears_the_way_if_it_can_at_all():
    passed = (5 + 1.8 + 4.6 + 0.5) / 15
    assert ceiling(15, from_the_right(5, passed + 0.01)) == FAR
    assert ceiling(15, from_the_right(5, passed - 0.01)) < -6


def test_a_bend_before_the_crossing_makes_the_car_late():
    actor = from_the_right(30, 4)
    assert ceiling(15, actor) == FAR > ceiling(15, actor, road=route(bend=0.1))


def test_it_looks_six_seconds_and_sixty_two_metres_ahead():
    assert ceiling(5, from_the_right(40, 5.99)) < FAR == ceiling(5, from_the_right(40, 6.01))
    assert ceiling(15, from_the_right(62.4, 4)) < FAR == ceiling(15, from_the_right(62.6, 4))


def test_a_pedestrian_is_left_twice_the_room():
    assert ceiling(0, walker(2.3 + 0.3 + 0.95, -3)) < 0 < ceiling(0, walker(2.3 + 0.3 + 1.45, -3))


def test_a_pedestrian_who_sets_off_from_rest_is_not_counted_on_to_give_way():
    assert ceiling(15, from_the_right(25, 0, speed=0, acceleration=1.5, size=(0.6, 0.6), vulnerable=1)) < -4


def test_an_acceleration_of_up_to_twice_the_noise_is_not_believed():
    steady, noisy, braking = (ceiling(15, from_the_right(35, 2, acceleration=each)) for each in (0, -0.7, -0.71))
    assert steady == noisy > braking


def test_braking_builds_up_faster_the_sooner_the_other_comes():
    assert ceiling(15, from_the_right(30, 2.2), before=FAR) == approx(-7 * 0.08)
    assert ceiling(15, from_the_right(15, 1), before=-1) == approx(-1 - 21 * 0.08, abs=1e-3)


def test_the_way_that_counts_is_the_one_to_the_backups_line():
    oncoming = other(40, 3.5, 10, math.pi)
    assert ceiling(10, oncoming) == FAR > ceiling(10, oncoming, lines=(0.0, 3.0))


@pytest.mark.parametrize("heading", [0, 3e-7, -3e-7, 5e-7, 1e-5])
def test_a_distant_course_that_is_all_but_parallel_is_not_braked_for(heading):
    assert ceiling(10, other(5, -10, 10, heading)) == FAR
