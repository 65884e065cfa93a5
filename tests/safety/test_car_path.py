import math
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

from handrail.robots.car.frenet import FAR, Traffic
from handrail.robots.car.sight import ActorsNear
from handrail.safety.car.corridor import Stance
from handrail.safety.car.path import Path, Roles, roles

from . import reference_path as reference
from .reference_path import COMFORTABLE, GRIP, LENGTH, VAN, ceiling

PATH, NOSE = Path(VAN, GRIP), LENGTH / 2
OWN = {"speed": 15.0, "offset": 0.0, "drift": 0.0, "own_half_width": 0.95, "line": 0.0}
LEADER = {
    **{"along": 20.0, "across": 0.0, "speed_along": 5.0, "speed_across": 0.0, "half_length": 2.0, "half_width": 0.75},
    **{"present": True, "oncoming": False, "crossing": False, "walking": False, "alignment": 1.0},
    **{"following": -6.0, "converging": 0.0},
}
"""It touches the van's path within 2 m of the van's line, and is met in 1.54 s."""
NOSE_TO_TAIL = {"along": LENGTH, "half_length": NOSE}
BOX = {**dict.fromkeys(ActorsNear._fields, 0.0), "valid": 1.0, "length": 4.0, "width": 2.0}


def pick(kind, values):
    return kind(*(values[name] for name in kind._fields))


def single(values):
    return {name: np.array([[value]]) for name, value in values.items()}


def at(values, *place):
    return SimpleNamespace(**{name: value[place].item() for name, value in values.items()})


def along_the_route(values):
    stance = Stance(values["offset"], values["drift"], values["own_half_width"])
    others = pick(Traffic, values), pick(Roles, values), values["following"], values["converging"]
    return PATH.along_the_route(values["speed"], stance, values["line"], *others)


def along_the_arc(speed, steering, actors):
    motion = SimpleNamespace(speed=speed / 2, coming_speed=speed, steering=steering)
    return PATH.along_the_arc(motion, pick(ActorsNear, actors))


def before_the_bumper(own_speed, steering=0.0, **box):
    return along_the_arc(np.array([[own_speed]]), np.array([[steering]]), single(BOX | box)).item()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ""),
        ({"alignment": 0.9}, ""),
        ({"alignment": 0.89}, "crossing"),
        ({"alignment": -0.985}, "crossing"),
        ({"alignment": -0.99, "along": 30}, "oncoming"),
        ({"alignment": -0.99, "along": 31}, "oncoming crossing"),
        ({"along": 31}, ""),
        ({"alignment": 0, "speed": 0.41}, "crossing"),
        ({"alignment": 0, "speed": 0.4}, ""),
        ({"vulnerable": 1, "speed_along": 1.9}, "walking"),
        ({"vulnerable": 1, "speed_along": -1.9}, "walking"),
        ({"vulnerable": 1, "speed_along": 2}, ""),
        ({"vulnerable": 1, "speed_along": -2}, ""),
        ({"speed_along": 1}, ""),
    ],
)
def test_roles_go_by_heading_and_speed_and_by_the_turn_in_thirty_metres(changes, expected):
    values = single({**BOX, **LEADER, "speed": 5, **changes})
    who = roles(pick(ActorsNear, values), pick(Traffic, values), np.array([[30]]))
    assert [name for name, flag in who._asdict().items() if flag] == ["present", *expected.split()]


def test_a_row_that_is_not_valid_is_neither_present_nor_crossing():
    values = single({**BOX, **LEADER, "valid": 0, "speed": 5, "alignment": 0})
    assert not np.any(roles(pick(ActorsNear, values), pick(Traffic, values), np.array([[30]])))


CASES = {
    "in the path": ({"across": 1.99}, -6),
    "clear of the path": ({"across": 2}, FAR),
    "absent": ({"present": False}, FAR),
    "abreast": ({"along": 0}, FAR),
    "cutting in within 0.8 s": ({"across": 2.79, "speed_across": -1}, -6),
    "cutting in later": ({"across": 2.81, "speed_across": -1}, -COMFORTABLE),
    "cutting in within 1.5 s": ({"across": 3.49, "speed_across": -1}, -COMFORTABLE),
    "cutting in later still": ({"across": 3.51, "speed_across": -1}, FAR),
    "cutting in beside the car": ({**NOSE_TO_TAIL, "across": 2.1, "speed_across": -1}, -COMFORTABLE),
    "where the route is going": ({"across": 3, "converging": 1.01}, -COMFORTABLE),
    "beyond where the route is going": ({"across": 3, "converging": 1}, FAR),
    "where the car is drifting": ({"across": 3, "offset": 0.6, "drift": 0.5}, -6),
    "met before the car has moved back": ({"across": 3, "offset": 1.1, "along": 24.5}, -6),
    "met after the car has moved back": ({"across": 3, "offset": 1.1, "along": 24.6}, FAR),
    "near a car that is askew": ({"across": 2.3, "own_half_width": 1.3, "along": 9.7}, -6),
    "met after the car has straightened": ({"across": 2.3, "own_half_width": 1.3, "along": 9.9}, FAR),
    "crossing slowly": ({"crossing": True, "speed_across": 2.5}, -6),
    "across before the car is halfway": ({"crossing": True, "speed_across": 2.7}, FAR),
    "oncoming in the next lane": ({"oncoming": True, "across": 2.1, "converging": 1}, FAR),
    "standing on a route that the car has left": ({"walking": True, "offset": 3, "line": 3}, -6),
    "standing beside that route": ({"walking": True, "across": -2, "offset": 3, "line": 3}, FAR),
    "parked on a route that the car has left": ({"offset": 3, "line": 3}, FAR),
    "swerving away": ({"across": 0.5, "speed_across": 0.61, "following": 2}, -1.5),
    "drifting away": ({"across": 0.5, "speed_across": 0.6, "following": 2}, 2),
    "swerving away far ahead": ({"across": 0.5, "speed_across": 1, "following": 2, "along": 60}, 2),
}


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("case", CASES)
def test_who_is_followed_and_how_firmly(case, side):
    changes, expected = CASES[case]
    values = OWN | LEADER | changes
    mirrored = {name: side * values[name] for name in ("across", "speed_across", "offset", "drift", "line")}
    assert along_the_route(single(values | mirrored)).item() == approx(expected)


def test_along_the_route_it_equals_the_scalar_reference():
    rng, cars, shape = np.random.default_rng(0), 200, (200, 12)
    ranges = {"speed": (0, 15), "offset": (-2, 2), "drift": (-1, 1), "own_half_width": (0.95, 2), "line": (-2, 2)}
    own = {name: rng.uniform(*span, (cars, 1)) for name, span in ranges.items()}
    ranges = {
        **{"across": (-5, 5), "speed_across": (-2.5, 2.5), "half_length": (0.3, 3), "half_width": (0.3, 1.3)},
        **{"following": (-8, 4), "alignment": (-1, 1)},
    }
    chances = {"present": 0.9, "oncoming": 0.2, "crossing": 0.3, "walking": 0.2}
    others = {
        **{name: rng.uniform(*span, shape) for name, span in ranges.items()},
        **{name: rng.random(shape) < chance for name, chance in chances.items()},
        "along": rng.exponential(12, shape) - 1,
        "speed_along": own["speed"] - rng.normal(1, 4, shape),
        "converging": rng.uniform(-2, 2, shape).clip(0, None),
    }
    expected = [reference.along_the_route(at(own, car, 0), at(others, car, one)) for car, one in np.ndindex(shape)]
    np.testing.assert_allclose(along_the_route(own | others).ravel(), expected, atol=1e-9)


@pytest.mark.parametrize(("room", "expected"), [(0.19, -6), (0.21, FAR)])
def test_a_car_that_does_not_close_in_is_taken_to_do_so_at_a_tenth_of_a_metre_a_second(room, expected):
    changes = {"along": NOSE + 2 + room, "across": 3, "offset": 1.1, "speed_along": 16}
    assert along_the_route(single(OWN | LEADER | changes)).item() == expected


def test_along_the_arc_it_finds_the_first_touch_of_the_outlines():
    rng, shape = np.random.default_rng(1), (100, 10)
    speed, steering = rng.uniform(0, 10, (100, 1)), rng.uniform(-0.8, 0.8, (100, 1))
    ranges = {"x": (-1, 10), "y": (-5, 5), "heading": (-math.pi, math.pi), "speed": (-2, 8)}
    ranges |= {"length": (0.5, 6), "width": (0.5, 2.5), "acceleration": (-3, 3), "vulnerable": (0, 1)}
    actors = {name: rng.uniform(*span, shape) for name, span in ranges.items()}
    actors["valid"] = 1.0 * (rng.random(shape) < 0.9)
    expected = [
        reference.along_the_arc(speed[car, 0], steering[car, 0], at(actors, car, one)) for car, one in np.ndindex(shape)
    ]
    assert 0.2 < np.mean(np.less(expected, FAR)) < 0.8
    np.testing.assert_allclose(along_the_arc(speed, steering, actors).ravel(), expected, rtol=1e-6, atol=1e-6)


def test_the_arc_reaches_a_metre_and_six_tenths_of_a_second_ahead():
    # Of the 6.9 m, 0.3 are the allowance and 3 go by before the brakes answer.
    assert before_the_bumper(10.0, x=NOSE + 2 + 6.9) == approx(-(10**2) / (2 * 3.6))
    assert before_the_bumper(10.0, x=NOSE + 2 + 7.1) == FAR


@pytest.mark.parametrize("side", [1, -1])
@pytest.mark.parametrize("heading", [0, math.pi / 2, math.pi])
def test_a_box_square_to_the_car_is_struck_or_missed_to_within_a_centimetre(heading, side):
    square = {"x": NOSE + 1 + 6, "heading": heading, "length": 2}
    assert before_the_bumper(10.0, y=side * 2.09, **square) == approx(ceiling(10, 5.7, COMFORTABLE))
    assert before_the_bumper(10.0, y=side * 2.1065, **square) == FAR


@pytest.mark.parametrize("side", [1, -1])
def test_a_long_lorry_that_is_barely_askew_is_struck_where_its_side_enters_the_path(side):
    # Its side meets the edge of the path abreast of its centre, 5 m ahead.
    lorry = {"x": NOSE + 5, "y": side * 2.1, "heading": -side * 0.0015, "length": 9}
    assert before_the_bumper(10.0, **lorry) == approx(ceiling(10, 4.7, COMFORTABLE), rel=1e-2)


def test_a_turning_car_heeds_the_inside_of_its_turn_and_not_what_is_straight_ahead():
    inside, ahead = ({"x": NOSE + 2.5, "y": y, "length": 0.5, "width": 0.5} for y in (2.5, 0))
    assert [before_the_bumper(5.0, 0.4, **post) < 0 for post in (inside, ahead)] == [True, False]
    assert [before_the_bumper(5.0, 0.0, **post) < 0 for post in (inside, ahead)] == [False, True]
