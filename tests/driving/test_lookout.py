"""What one car sees, against geometry worked by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.roads.geometry import distances_along, headings_along, points_at
from handrail.roads.road_map import Rule, StopLine
from handrail.roads.scene import Route
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.lookout import Lookout
from handrail.robots.car.sight import LOOK_AHEAD, MOST_ACTORS, actors_near, next_stop, route_ahead

NOBODY = np.zeros((0, 8))
AHEAD = np.array(LOOK_AHEAD)


def route_on(line, *stops):
    line = np.asarray(line, float)
    points = points_at(line, np.arange(int(distances_along(line)[-1]) + 1))
    headings, count = headings_along(points), len(points)
    return Route(
        points=points,
        headings=headings,
        curvatures=np.gradient(headings),
        edges=np.tile([5.0, 2.0], (count, 1)),
        own_side=np.full((count, 2), 2.0),
        speed_limits=np.full(count, 14.0),
        lanes=np.zeros(count, int),
        stop_lines=tuple((along, StopLine(0, along)) for along in stops),
    )


def straight(length=300, *stops):
    return route_on([[0, 0], [length, 0]], *stops)


def flags(signals):
    line = next_stop(signals)
    return round(line.distance.item(), 3), [name for name in line._fields[1:] if getattr(line, name).item()]


def car(x, y, heading=0.0):
    return [x, y, heading, 7.0, -1.0, 4.5, 1.8, 0.0]


def test_a_circle_is_seen_as_a_circle_without_a_jump_in_heading():
    radius, turns = 25.0, np.linspace(0, 6.2, 2000)
    lookout = Lookout(SEDAN, route_on(radius * np.column_stack([np.sin(turns), 1 - np.cos(turns)])))
    seen = route_ahead(lookout.look((radius * np.sin(1), radius * (1 - np.cos(1)), 1 - 4 * np.pi), 5, NOBODY, []))
    assert lookout.progress == pytest.approx(radius, abs=0.01)
    assert seen.x[0] == pytest.approx(radius * np.sin(AHEAD / radius), abs=0.02)
    assert seen.y[0] == pytest.approx(radius * (1 - np.cos(AHEAD / radius)), abs=0.02)
    assert seen.heading[0] == pytest.approx(AHEAD / radius, abs=0.002)
    assert seen.bend[0] == pytest.approx(1 / radius, abs=0.002)


@given(st.floats(-1e5, 1e5), st.floats(-1e5, 1e5), st.floats(-4, 4))
def test_moving_the_whole_world_changes_nothing(east, north, turn):
    def look(shift, turn):
        rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
        route = route_on([[0, 0], [60, 0], [90, 30]], 45.0)
        route = replace(route, points=route.points @ rotation + shift, headings=route.headings + turn)
        (x, y), other = np.array([[20.4, 0.7], [50, 3]]) @ rotation + shift
        return Lookout(SEDAN, route).look((x, y, 0.1 + turn), 5, [car(*other, 3 + turn)], [Rule.YELLOW])

    moved = look(np.array([east, north]), turn)
    for name, values in look(np.zeros(2), 0.0).items():
        assert moved[name] == pytest.approx(values, abs=1e-3)


def test_one_narrow_slow_metre_between_two_rows_shows_in_the_row_before_it():
    route = straight()
    route.edges[95], route.speed_limits[95], route.curvatures[95] = (1.0, 0.5), 3.0, -0.2
    seen = route_ahead(Lookout(SEDAN, route).look((0, 0, 0), 5, NOBODY, []))
    row = LOOK_AHEAD.index(88) == np.arange(len(AHEAD))
    for column, usual, worst in (
        (seen.left, 5, 1),
        (seen.right, 2, 0.5),
        (seen.speed_limit, 14, 3),
        (seen.bend, 0, 0.2),
    ):
        assert column[0] == pytest.approx(np.where(row, worst, usual))


@pytest.mark.parametrize("x", [-7.0, 3.5, 30.0])
def test_beyond_either_end_the_route_runs_straight(x):
    lookout = Lookout(SEDAN, straight(10))
    seen = route_ahead(lookout.look((x, 1, 0), 5, NOBODY, []))
    assert (lookout.progress, seen.x[0], seen.y[0]) == (pytest.approx(x), pytest.approx(AHEAD), pytest.approx(-1))


def test_progress_keeps_to_its_own_pass_of_a_crossing_and_a_lap_begins_at_its_start():
    turns = np.linspace(0, 2 * np.pi, 4000)
    route = route_on(np.column_stack([60 * np.sin(turns), 30 * np.sin(2 * turns)]))
    lookout = Lookout(SEDAN, route)
    for at in range(0, len(route.points), 3):
        side = 1.5 * np.array([-np.sin(route.headings[at]), np.cos(route.headings[at])])
        assert lookout.locate((*(route.points[at] + side), route.headings[at])) == pytest.approx(at, abs=0.3)
    assert Lookout(SEDAN, route).locate((0, 0, 0.75 * np.pi)) == pytest.approx(route.length / 2, abs=1)
    assert Lookout(SEDAN, route).locate((-0.5, -0.5, 0.25 * np.pi)) == pytest.approx(-0.7, abs=0.1)


def test_a_far_car_in_the_lane_is_kept_before_near_ones_far_to_the_side():
    beside = [car(0, 22 + number) for number in range(MOST_ACTORS)]
    seen = actors_near(Lookout(SEDAN, straight()).look((0, 0, 0), 5, [*beside, car(100, 0, 4), car(121, 0)], []))
    rows = sorted(np.vstack(seen).T.tolist(), key=lambda row: row[2])
    assert rows[0] == pytest.approx([1, *car(100, 0, 4 - 2 * np.pi)])
    assert [row[2] for row in rows[1:]] == list(range(22, 22 + MOST_ACTORS - 1))


def test_empty_rows_are_zeros_and_an_actor_without_a_place_spoils_the_signal():
    lookout = Lookout(SEDAN, straight())
    assert not lookout.look((0, 0, 0), 5, [car(9, 0)], [])["actors"][0, 9:].any()
    crowd = [car(9 + number, 0) for number in range(20)]
    assert np.isnan(lookout.look((0, 0, 0), 5, [*crowd, car(np.nan, 0)], [])["actors"]).any()


def test_a_stop_sign_gives_way_only_after_a_stop_close_to_it():
    lookout, rules = Lookout(SEDAN, straight(400, 30.0, 36.0, 300.0)), [Rule.STOP, Rule.STOP, Rule.RED]
    drive = [(20, 0), (26, 0.2), (26, 0), (28, 2), (31, 2), (37, 2), (200, 9)]
    assert [flags(lookout.look((x, 0, 0), speed, NOBODY, rules)) for x, speed in drive] == [
        (10, ["stop"]),
        (4, ["stop"]),
        (4, ["give_way"]),
        (2, ["give_way"]),
        (5, ["stop"]),
        (125, []),
        (100, ["red"]),
    ]


@pytest.mark.parametrize(
    ("x", "rule", "expected"),
    [
        (0, Rule.GREEN, (125, [])),
        (100, Rule.GREEN, (100, ["red"])),
        (100, Rule.YELLOW, (90, ["yellow"])),
        (195, Rule.GREEN, (5, ["red"])),
        (203, Rule.GREEN, (0, ["red"])),
    ],
)
def test_the_end_is_a_red_line_that_no_green_one_hides(x, rule, expected):
    assert flags(Lookout(SEDAN, straight(200, 190.0), stop_at_end=True).look((x, 0, 0), 5, NOBODY, [rule])) == expected
