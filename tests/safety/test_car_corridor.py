import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from handrail.robots.car.frenet import FAR, Traffic
from handrail.robots.car.sight import LOOK_AHEAD, NextStop, RouteAhead
from handrail.safety.car.corridor import Band, Corridor, Stance

from . import reference_corridor as reference
from .reference_corridor import each, random_traffic
from .street import car

ROBOT = car(
    body={"length": 4.4, "width": 1.7, "front_axle": 1.15, "rear_axle": 1.45, "cornering": [17, 23]},
    limits={"allowance": 0.25},
    caution={"lane_room": 0.45, "passing_room": 3.2, "passing_speed": 9},
    randomisation={"friction": [0.7, 1.05]},
)
CORRIDOR, AHEAD = Corridor(ROBOT, np.zeros(1)), np.array(LOOK_AHEAD)
EXACT = Corridor(car(body={"length": 4, "width": 2}), np.zeros(1))
"""Its sizes add up without rounding, so a case can lie right on a threshold."""


def column(*values):
    return np.array(values, float).reshape(-1, 1)


def pairs(band):
    return np.concatenate(band, 1)


def route(offset=0.0, askew=0.0, left=5.0, right=2.0, bend=0.0):
    """As a car sees it that is `offset` m to its left, and turned `askew` rad to the left. Only its heading bends."""
    places = (AHEAD - 1j * offset) * np.exp(-1j * askew)
    columns = np.broadcast_arrays(places.real, places.imag, bend * AHEAD - askew, left, right, 40.0, np.abs(bend))
    return RouteAhead(*map(np.atleast_2d, columns))


def stance(speed, yaw_rate=0.0, **road):
    return CORRIDOR.stance(SimpleNamespace(speed=column(speed), yaw_rate=column(yaw_rate)), route(**road))


def lane(speed, turn=FAR, flag="", line=0.0, **road):
    stop = NextStop(column(line), *(column(name == flag) for name in NextStop._fields[1:]))
    right, left = CORRIDOR.lane(column(*np.atleast_1d(speed)), route(**road), column(turn), stop)
    assert right == approx(-left)
    return left[:, 0]


def aims(right, left, offset=0.0, drift=0.0):
    return pairs(CORRIDOR.aims(Stance(column(offset), column(drift), None), Band(column(right), column(left))))[0]


def alongside(*across, speed_across=0.0):
    """Cars of 1.9 m, abreast at 20 m/s. Each would touch the car at 1.8 m."""
    return Traffic(*np.broadcast_arrays(0.0, np.array([across]), 20.0, speed_across, 2.3, 0.95, 1.0))


def borderline(along=0.0, across=2.25, speed=2.5, alignment=1.0):
    return Traffic(*map(column, (along, across, speed, -np.sign(across), 2, 1, alignment)))


def random_routes(rng, count):
    slopes = rng.normal(0, 0.1, (2, count, len(AHEAD)))
    left, right = abs(rng.uniform(1, 6, (2, count, 1)) + np.cumsum(slopes * np.diff(AHEAD, prepend=0), -1))
    batch = route(left=left, right=right, bend=rng.uniform(0, 0.08, left.shape))
    return batch, [RouteAhead(*columns) for columns in np.stack(batch, 1).tolist()]


def test_a_band_holds_lines_and_other_bands_within_it():
    band = Band(column(-1, -1, -1), column(2, 2, 2))
    assert band.hold(column(-3, 0.5, 3)).tolist() == [[-1], [0.5], [2]]
    assert pairs(Band(column(-4, 0, 3), column(1, 5, 4)).within(band)).tolist() == [[-1, 1], [0, 2], [2, 2]]


@pytest.mark.parametrize("askew", [0, 0.3, -0.7, 2.5])
def test_the_stance_of_a_car_that_runs_straight(askew):
    corners = [(complex(x, y) * np.exp(1j * askew)).imag for x in (-2.2, 2.2) for y in (-0.85, 0.85)]
    assert pairs(stance(12, offset=0.6, askew=askew))[0] == approx([0.6, 0.7 * 12 * math.sin(askew), max(corners)])


@pytest.mark.parametrize(("speed", "bend"), [(4, 0.05), (25, -0.006)])
def test_a_car_that_follows_a_bend_on_slipping_tyres_does_not_drift(speed, bend):
    rear_slip = speed**2 * bend / (23 * 0.875 * 9.81)
    askew = -math.asin(1.45 * bend - rear_slip)
    assert stance(speed, speed * bend, askew=askew, bend=bend).drift == approx(0, abs=1e-9)


def test_a_car_that_misses_a_bend_drifts_by_half_of_what_going_straight_on_would_give():
    missed = math.hypot(500, 0.7 * 10) - 500
    assert stance(10, bend=1 / 500).drift == approx(-missed / 2, rel=1e-3)


def test_the_road_leaves_half_the_car_the_allowance_and_a_little_more_to_each_edge():
    assert pairs(CORRIDOR.road(column(10), route()))[0] == approx([-0.75, 3.75])


def test_a_narrowing_moves_the_car_over_to_the_route_and_no_further():
    # At 10 m/s it has 31 - 12.24 m in which to move over, at 0.6 m/s.
    narrowing = route(left=np.where(AHEAD < 31, 5, 0.5), right=0.5)
    assert pairs(CORRIDOR.road(column(10), narrowing))[0] == approx([0, 1.1256])


def test_the_road_equals_the_scalar_reference():
    rng = np.random.default_rng(0)
    speed, (batch, routes) = rng.uniform(0, 20, (60, 1)), random_routes(rng, 60)
    expected = [reference.road(ROBOT, *one) for one in zip(speed[:, 0], routes, strict=True)]
    assert pairs(CORRIDOR.road(speed, batch)) == approx(np.array(expected))


def test_a_turn_is_the_first_tight_bend_where_the_road_is_wider_by_a_car():
    bend, left, right = column(0.026, 0.026, 0.024, 0.026), column(1.8, 0.9, 1.8, 1.6), column(0, 0.9, 0, 0)
    roads = route(bend=bend * (AHEAD >= 12), left=5 + left * (AHEAD >= 22), right=2 + right * (AHEAD >= 31))
    assert CORRIDOR.next_turn(roads).tolist() == [[22], [31], [FAR], [FAR]]


def test_only_a_slow_car_may_leave_its_lane():
    assert lane([0, 9, 9.5, 11, 30]) == approx([3.65, 3.65, 2.85, 0.45, 0.45])


@pytest.mark.parametrize("flag", NextStop._fields[1:])
def test_the_lane_tapers_towards_a_stop_line(flag):
    # At 4 m/s it aims 8.94 m ahead, and it must be back 15 m before the line.
    assert lane(4, flag=flag, line=37) == approx(0.45 + 0.12 * (37 - 15 - 8.94))
    assert lane(4, flag=flag, line=20) == approx(0.45)


def test_the_nearest_of_a_turn_a_crossroads_and_a_stop_line_counts():
    def crossroads(distance):
        return {"left": 5 + 1.8 * (distance <= AHEAD), "right": 2 + 1.8 * (distance <= AHEAD)}

    expected = approx(lane(4, flag="red", line=31))
    assert lane(4, turn=31, flag="red", line=44, **crossroads(37)) == expected
    assert lane(4, turn=37, flag="red", line=44, **crossroads(31)) == expected
    assert lane(4, turn=44, flag="red", line=31, **crossroads(37)) == expected


def test_a_crossroads_opens_by_a_car_to_both_sides():
    left, right = column(1.8, 1.6, 1.8) * (AHEAD >= 12), column(1.6, 1.8, 1.8) * (AHEAD >= 12)
    assert lane(4, left=5 + left, right=2 + right) == approx([3.65, 3.65, 0.45])


@pytest.mark.parametrize(
    ("traffic", "band"),
    [
        (alongside(3.5, -3), [-0.55, 1.05]),
        (alongside(2), [-FAR, -0.45]),
        (alongside(3.5, -3, speed_across=-0.4), [-0.55, 0.45]),
        (alongside(2.4, -2), [0.2, 0.2]),
    ],
    ids=["clear of both", "pushed off the route", "one veers", "midway when squeezed"],
)
def test_the_car_keeps_clear_of_those_beside_it(traffic, band):
    everyone = np.ones(traffic.along.shape, bool)
    assert pairs(CORRIDOR.neighbours(column(20), stance(20), traffic, everyone, ~everyone))[0] == approx(band)


def test_the_neighbours_equal_the_scalar_reference():
    rng = np.random.default_rng(1)
    speed, offset = rng.uniform(0, 20, (500, 1)), rng.normal(0, 1.2, (500, 1))
    (traffic, present), too_near = random_traffic(rng, speed, 8), rng.random((500, 3)) < 0.5
    cars = zip(speed[:, 0], offset[:, 0], each(**traffic._asdict(), present=present, too_near=too_near), strict=True)
    expected = np.array([reference.neighbours(ROBOT, *one) for one in cars])
    assert pairs(CORRIDOR.neighbours(speed, Stance(offset, None, None), traffic, present, too_near)) == approx(expected)


def test_a_ramp_converges_on_those_at_its_side_and_a_corner_does_not():
    # 3.5 s at 20 m/s reach into the stretch that ends at 74 m.
    roads = route(left=np.stack([9 - 0.04 * AHEAD, np.where(AHEAD < 22, 9, 5)]))
    assert CORRIDOR.converging(column(20, 20), roads, alongside(3.5, -3.5)) == approx(np.array([[2.96, 0], [0, 0]]))


def test_converging_equals_the_scalar_reference():
    rng = np.random.default_rng(2)
    speed, (batch, routes) = rng.uniform(0, 15, (60, 1)), random_routes(rng, 60)
    traffic, _ = random_traffic(rng, speed, 8)
    cars = zip(speed[:, 0], routes, each(**traffic._asdict()), strict=True)
    expected = [[reference.converging(own, road, actor) for actor in actors] for own, road, actors in cars]
    assert CORRIDOR.converging(speed, batch, traffic) == approx(np.array(expected))


@pytest.mark.parametrize(
    ("across", "speed_across", "converging", "urgency"),
    [(3, -1, 0, 0.3), (-3, 1, 0, 0.3), (3, -4, 0, 2), (3, 0, 1.7, 0.5), (3, 0, 5, 1), (1, -4, 5, 0)],
)
def test_a_neighbour_is_let_by_as_urgently_as_it_would_overlap(across, speed_across, converging, urgency):
    traffic = alongside(across, speed_across=speed_across)
    assert CORRIDOR.squeezing(column(20), stance(20), traffic, column(1) > 0, column(converging)) == approx(urgency)


def test_squeezing_equals_the_scalar_reference():
    rng = np.random.default_rng(3)
    speed, offset = rng.uniform(0, 15, (300, 1)), rng.normal(0, 1.2, (300, 1))
    (traffic, present), converging = random_traffic(rng, speed, 4), rng.normal(0, 2, (300, 3)).clip(0, None)
    everyone = each(**traffic._asdict(), present=present, converging=converging)
    cars = zip(speed[:, 0], offset[:, 0], everyone, strict=True)
    expected = [max(reference.squeezing(ROBOT, own, aside, actor) for actor in actors) for own, aside, actors in cars]
    urgency = CORRIDOR.squeezing(speed, Stance(offset, None, None), traffic, present, converging)
    assert urgency == approx(column(*expected))


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(
    ("band", "offset", "drift", "expected"),
    [
        ((-0.6, 0.8), 0, 0, (-0.6, 0.8)),
        ((-0.6, 0.8), 0, 0.3, (-0.6, 0.5)),
        ((-0.6, 0.2), 0, 0.9, (-0.6, 0)),
        ((-0.9, -0.05), 0, 0.5, (-0.9, -0.2)),
        ((-0.9, -0.3), 0, 0.2, (-0.9, -0.5)),
        ((-0.5, -0.4), 0, 0.5, (-0.7, -0.7)),
        ((-5, 5), 0.3, 0, (-0.7, 1.3)),
    ],
    ids=["steady", "drifting", "route kept", "route just outside", "route outside", "no room", "within a metre"],
)
def test_the_aims_leave_room_for_the_drift(band, offset, drift, expected, side):
    mirrored = sorted(side * edge for edge in band)
    assert aims(*mirrored, side * offset, side * drift) == approx(sorted(side * edge for edge in expected))


def test_the_aim_that_is_nearer_to_the_car_is_at_most_a_metre_and_a_half_away():
    assert aims(3, 4, offset=0.3)[0] == approx(1.8)
    assert aims(-4, -3, offset=0.3)[1] == approx(-1.2)


@pytest.mark.parametrize(
    ("traffic", "offset", "left"),
    [
        (borderline(along=5), 0, FAR),
        (borderline(along=-8, speed=3.5), 0, FAR),
        (borderline(along=-6.5, speed=4.5), 0, 0),
        (borderline(alignment=0.9), 0, 0),
        (borderline(across=2 - 0.4), 0, FAR),
        (borderline(across=2), 1, FAR),
    ],
)
def test_a_borderline_neighbour_does_not_move_the_car_off_the_route(traffic, offset, left):
    yes = column(1) > 0
    assert EXACT.neighbours(column(2.5), stance(0, offset=offset), traffic, yes, ~yes).left == left


@pytest.mark.parametrize("edge", [{"along": 5}, {"along": -2}, {"speed": 2}, {"across": 2 - 0.4}, {"alignment": 0.9}])
def test_a_borderline_neighbour_need_not_be_let_by(edge):
    assert EXACT.squeezing(column(2.5), stance(0), borderline(**edge), column(1) > 0, column(0)) == 0


def test_a_borderline_road_has_no_junction_and_no_merge():
    opening, no_stop = 2.0 * (AHEAD >= 12), NextStop(*np.zeros((6, 1, 1)))
    assert (EXACT.next_turn(route(left=5 + column(1, 2) * opening, bend=column(0.03, 0.025))) == FAR).all()
    assert EXACT.lane(column(4), route(left=5 + opening, right=2 + opening), column(FAR), no_stop).left == 4
    ramps = route(left=np.stack([0.3 * (AHEAD <= 3), 0.1 * (AHEAD <= 7)]))
    assert not EXACT.converging(column(2, 2), ramps, borderline()).any()
    assert EXACT.converging(column(9), route(left=9 - 0.04 * AHEAD), borderline(speed=2)) == 0


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize(("away", "line"), [(1.4, 1.4), (2.5, 1.5)])
def test_a_far_band_is_steered_for_alike_on_either_side(side, away, line):
    assert aims(*sorted([side * away, side * 3])) == approx((side * line, side * line))
