import numpy as np
import pytest
from pytest import approx

from handrail.formats.settings import parse
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.frenet import FAR
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, NextStop, RouteAhead
from handrail.safety.car.corridor import Stance
from handrail.safety.car.rules import Rules
from handrail.safety.vehicle.grip import Grip

from .bench import DOUBLE
from .street import car

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

# It has 0.26 s of dead time and holds a command for 0.24 s, so it responds in 0.5 s. It is sure to brake at 6 m/s².
ROBOT = car(
    period=0.08,
    body={"length": 4.6, "width": 1.9},
    limits={"speed": 45, "braking": 7.5, "comfortable_braking": 3.2, "allowance": 0.3},
    randomisation={"mass": [0.9, 1.25], "delay": [0, 0.06]},
    caution={"speeding": 0.7, "lane_room": 0.6, "passing_speed": 9},
)
SIDEWAYS = 0.55 * 0.8 * 9.81


def rules(robot=ROBOT, **changes):
    robot = parse(Car, changes, robot)
    return Rules(robot, DOUBLE, Grip(robot))


RULES = rules()


def column(*values):
    return np.array(values, float)[:, None]


def road(left=5.0, right=2.0, limit=70.0, bend=0.0):
    """Each is a number, one for each row, or a table with a line for each car."""
    return RouteAhead(*np.broadcast_arrays(np.array([LOOK_AHEAD]), 0.0, 0.0, left, right, limit, bend))


def from_on(metres, before, after):
    return np.where(np.array(LOOK_AHEAD) < metres, before, after)


def stop(distance, flag="red"):
    return NextStop(distance, *(np.full_like(distance, name == flag) for name in NextStop._fields[1:]))


def top_speed(rules):
    """At rest the ceiling gains the whole of the allowed speed in one response time."""
    return rules.speed_limit(column(0), road(), column(0)).item() * rules._grip.response_time


def test_the_speed_limit_and_its_tolerance_are_reached_in_one_response_time():
    found = RULES.speed_limit(column(10, 14.7, 15.2), road(limit=14.0), column(0, 0, 0))
    assert found == approx(column(9.4, 0, -1))


def test_speeding_is_only_eased_off():
    assert RULES.speed_limit(column(30), road(limit=14.0), column(0)) == approx(-1.5)


def test_a_negative_limit_allows_no_speed():
    assert RULES.speed_limit(column(0), road(limit=-9.0), column(0)) == 0


def test_it_eases_off_in_time_for_a_lower_limit_ahead():
    # 20 m/s go on for 10 m, and 1.5 m/s² then leave 13 m/s after 77 m more. From 8 m/s, 7 m/s take 4 m and 5 m.
    limits = [from_on(88, 30, 12.3), from_on(9.5, 30, 6.3)]
    found = RULES.speed_limit(column(20, 8), road(limit=limits), column(0, 0))
    assert found == approx(column(403**0.5 - 20, 65.5**0.5 - 8) / 0.5)


@pytest.mark.parametrize(
    ("sight", "room"), [(60, 60 - 2.3 - 0.3 - 6), (300, 125 - 2.3 - 0.3 - 6), (12, 6)], ids=["range", "route", "short"]
)
def test_from_its_top_speed_it_stops_for_a_lorry_that_comes_into_sight(sight, room):
    speed = top_speed(rules(perception={"range": sight}))
    assert 0.5 * speed + speed**2 / (2 * 6) == approx(room)


def test_the_top_speed_is_the_documented_one_or_the_robots_own_limit():
    assert top_speed(rules(SEDAN)) == approx(34.5, abs=0.05)
    assert top_speed(rules(limits={"speed": 21})) == approx(21)


@pytest.mark.parametrize("side", [1, -1])
def test_out_of_its_lane_it_may_not_gain_on_the_passing_speed_but_is_not_braked_for_it(side):
    speeds, offsets = column(8.4, 12, 12, 12, 15.2, 1), side * column(1.21, 1.21, 1.2, 1.19, 3, 3)
    assert RULES.speed_limit(speeds, road(limit=14.0), offsets) == approx(column(2.5, 0, 5.4, 5.4, -1, 27.4))


def edges(speed, offset, drift):
    """For a car and its mirror image, on a road with 3 m to that side and 7 m to the other, which widens ahead."""
    near, other = from_on(1, 3.0, 9.0), from_on(1, 7.0, 11.0)
    stance = Stance(column(offset, -offset), column(drift, -drift), column(1.1, 1.1))
    return RULES.edges(column(speed, speed), road(left=[near, other], right=[other, near]), stance)


@pytest.mark.parametrize(("past", "expected"), [(-0.2, 6.4), (0.1, 1.6), (0.2, 0), (0.3, -1.6), (0.4, -3.2), (1, -3.2)])
def test_the_braking_grows_to_comfortable_as_the_side_drifts_from_two_to_four_decimetres_over_the_edge(past, expected):
    assert edges(10, 3 - 0.95 - 1.2 + past, 1.2) == approx(expected, abs=1e-9)


def test_a_car_that_is_already_over_the_edge_is_slowed_only_for_drifting_further():
    assert edges(10, 4, 0.25) == approx(-0.8)
    assert edges(10, 4, 0.1) == approx(1.6)
    assert (edges(10, 4, -0.5) > 10).all()


@pytest.mark.parametrize(("speed", "expected"), [(0, 4), (2, 0), (2.5, -1)])
def test_it_may_always_creep_back(speed, expected):
    assert edges(speed, 4, 1) == approx(expected)


def test_a_bend_is_taken_at_55_percent_of_the_least_friction():
    speeds = (SIDEWAYS * column(20, 100)) ** 0.5
    assert RULES.bends(speeds + column(-1, 0.5), road(bend=1 / column(20, 100))) == approx(column(2, -1))


def test_a_straight_allows_more_than_any_car_can_do():
    assert RULES.bends(column(70), road()) > 15


@pytest.mark.parametrize("metres", [18, 52, 125])
def test_the_heaviest_car_slows_for_a_bend_on_the_comfortable_command(metres):
    slowing = 3.2 / 1.25
    speed = max(np.roots([1 / (2 * slowing), 0.5, -SIDEWAYS * 10 / (2 * slowing) - metres]))
    assert RULES.bends(column(speed), road(bend=from_on(metres, 0, 1 / 10))) == approx(0, abs=1e-9)


def test_a_bend_gets_no_more_than_the_sure_braking():
    assert RULES.bends(column(30), road(bend=0.1)) == approx(-6)


@pytest.mark.parametrize("flag", ["red", "stop"])
def test_it_stops_with_its_nose_at_the_line(flag):
    # 12 m/s go on for 6 m and take 22.5 m to brake comfortably. Late, it is 3.12 m and then 4 m/s² for 18 m.
    found = RULES.stop_line(column(12, 12, 0), stop(2.3 + column(6 + 22.5, 3.12 + 18, 0), flag))
    assert found == approx(column(0, -4, -1), abs=1e-9)


@pytest.mark.parametrize("flag", ["yellow", "green", "give_way", None])
def test_other_lines_are_left_to_the_policy(flag):
    assert RULES.stop_line(column(12), stop(column(25), flag)) == FAR


def test_a_car_that_cannot_stop_with_its_centre_before_the_line_drives_on():
    able, unable = RULES.stop_line(column(12, 12), stop(3.12 + 12 + column(0.01, -0.01)))[:, 0]
    assert able < -6 and unable == FAR


def test_stop_lines_can_be_switched_off():
    assert rules(caution={"stop_lines": False}).stop_line(column(12), stop(column(25))) == FAR
