from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.roads.area import area_of
from handrail.roads.geometry import direction, lane_from_centre, project, resample
from handrail.roads.road_map import RoadMap, Rule, StopLine
from handrail.roads.routing import lanes_between, locate, route_along, start_on


def lane(*centre, width=3.5, speed_limit=10.0, **fields):
    return lane_from_centre("lane", centre, width, speed_limit=speed_limit, **fields)


def road(*lanes, **fields):
    return RoadMap(name="road", lanes=lanes, **fields)


def motorway(joints, abreast=2, gap=0.0, **fields):
    """Lane `abreast * section + k` is the k-th from the right."""
    lanes, sections = [], len(joints) - 1
    for section in range(sections):
        for k in range(abreast):
            y, place = k * (3.5 + gap), len(lanes)
            links = {
                "successors": (place + abreast,) if section + 1 < sections else (),
                "left_neighbour": place + 1 if k + 1 < abreast else None,
                "right_neighbour": place - 1 if k else None,
            }
            lanes.append(lane((joints[section] + gap, y), (joints[section + 1], y), **links))
    return road(*lanes, **fields)


def test_a_straight_route_has_the_same_edges_from_its_first_point_to_its_last():
    oncoming, shoulder = lane((100, 7), (0, 7)), lane((0, -2.75), (100, -2.75), width=2.0, use="shoulder")
    route = route_along(road(*motorway([0, 100]).lanes, oncoming, shoulder), [0])
    assert route.points == pytest.approx(np.arange(101)[:, None] * [1, 0], abs=1e-9)
    assert route.edges == pytest.approx(np.tile([8.75, 3.75], (101, 1)))
    assert route.own_side == pytest.approx(np.tile([5.25, 1.75], (101, 1)))


def test_seams_are_no_edges_and_a_central_reservation_is():
    lanes = motorway([0, 30.05, 60], gap=0.1).lanes
    route = route_along(road(*lanes, lane((60, 8), (0, 8))), [0, 2])
    assert route.edges == pytest.approx(np.tile([5.35, 1.75], (len(route.points), 1)))


@pytest.mark.parametrize(("in_junction", "edge"), [(False, 1.75), (True, 10.0)])
def test_a_crossing_lane_is_road_in_a_junction_and_not_under_a_bridge(in_junction, edge):
    route = route_along(road(lane((0, 0), (40, 0)), lane((20, -20), (20, 20), in_junction=in_junction)), [0])
    assert route.edges[20] == pytest.approx([edge, edge])
    assert route.own_side[20] == pytest.approx([1.75, 1.75])


@pytest.mark.parametrize("radius", [6, 20, 100, 600])
def test_an_arc_keeps_its_place_and_curvature(radius):
    route = route_along(road(lane(*radius * direction(np.linspace(0, min(5, 200 / radius), 400)))), [0])
    assert np.hypot(*route.points.T) == pytest.approx(radius, abs=0.2)
    assert np.hypot(*np.diff(route.points, axis=0).T) == pytest.approx(1.0, abs=0.005)
    assert np.median(route.curvatures) == pytest.approx(1 / radius, rel=0.03)
    assert route.curvatures.max() < 1.15 / radius


def test_a_route_may_cross_itself():
    angles = np.linspace(-1, 5, 600)
    route = route_along(road(lane(*np.stack([60 * np.sin(angles), 30 * np.sin(2 * angles)], -1))), [0])
    assert abs(np.diff(route.headings)).max() < 0.1
    assert route.edges == pytest.approx(1.75, abs=0.3)


def test_a_noisy_motorway_can_be_driven_at_speed():
    centre = resample([(0, 0), (400, 0)], 3.0)
    centre[1:-1, 1] = np.random.default_rng(0).normal(0, 0.04, len(centre) - 2)
    route = route_along(road(lane(*np.repeat(centre, 2, 0))), [0])
    assert abs(route.curvatures).max() * 30**2 < 1.0
    assert abs(route.points[:, 1]).max() < 0.1


def test_a_kink_at_a_joint_is_rounded_within_decimetres():
    corner = [(0, 0), (30, 0), (58, 12)]
    route = route_along(road(lane(*corner[:2], successors=(1,)), lane(*corner[1:], speed_limit=5.0)), [0, 1])
    assert abs(project(corner, route.points)[1]).max() < 0.3
    assert abs(route.curvatures).max() < 0.11
    assert (route.lanes[[29, 31]].tolist(), route.speed_limits[[29, 31]].tolist()) == ([0, 1], [10, 5])


@pytest.mark.parametrize(
    ("joints", "abreast", "lanes"),
    [([0, 200], 2, [0, 1]), ([0, 200], 3, [2, 1, 0]), ([0, 50, 52, 100], 2, [0, 2, 3, 5])],
)
def test_a_change_of_lane_is_gentle_however_short_its_lane(joints, abreast, lanes):
    road_map = motorway(joints, abreast)
    route = route_along(road_map, lanes)
    ends = [road_map.lanes[lanes[0]].centre[0], road_map.lanes[lanes[-1]].centre[-1]]
    assert route.points[[0, -1], 1] == pytest.approx([end[1] for end in ends], abs=1e-6)
    assert abs(route.curvatures).max() * 10**2 < 2.0
    assert route.edges[:, 1] == pytest.approx((route.points[:, 1] + 1.75) / np.cos(route.headings), abs=0.02)


def test_a_change_of_lane_waits_until_the_lane_has_opened():
    pocket = lane((0, 1.75), (60, 1.75), (80, 3.5), (130, 3.5), width=np.array([0, 0, 3.5, 3.5]), right_neighbour=0)
    route = route_along(road(lane((0, 0), (130, 0), left_neighbour=1), pocket), [0, 1])
    assert route.edges.min() > 1.6
    assert route.points[-1, 1] == pytest.approx(3.5, abs=0.01)


@given(st.floats(0, 80), st.floats(0, 80), st.floats(-0.5, 0.5))
def test_a_stop_line_across_two_lanes_lands_once_wherever_the_lane_is_changed(begin, distance, stagger):
    lines = (StopLine(0, distance + 1, rule=Rule.STOP), StopLine(1, distance + 1 + stagger, rule=Rule.STOP))
    route = route_along(motorway([0, 100], stop_lines=lines), [0, 1], min(begin, distance))
    ((at, _),) = route.stop_lines
    assert start_on(route, at, 0.0).x == pytest.approx(distance + 1, abs=0.55)


def test_stop_lines_before_the_beginning_and_on_other_lanes_are_left_out():
    lines = (StopLine(2, 50.0), StopLine(0, 5.0), StopLine(0, 50.0), StopLine(1, 30.0))
    route = route_along(motorway([0, 50, 100], stop_lines=lines), [0, 2], begin=10.0)
    assert route.stop_lines == ((pytest.approx(40), lines[2]), (pytest.approx(90), lines[0]))


@given(st.floats(-5, 60), st.floats(-5, 60), st.sampled_from([[0], [0, 1], [0, 2], [0, 1, 0], [0, 1, 3, 2]]))
def test_any_beginning_and_end_give_a_finite_route(begin, end, lanes):
    route = route_along(motorway([0, 50, 50.5]), lanes, begin, end)
    assert len(route.points) >= 2
    assert all(np.isfinite(rows).all() for rows in (route.points, route.headings, route.curvatures, route.edges))
    assert area_of(motorway([-2, 53])).contains(route.points).all()
    assert abs(route.headings).max() < np.pi / 2 + 1e-6


def test_lanes_that_are_not_linked_are_a_mistake():
    with pytest.raises(ValueError, match="neither follows"):
        route_along(motorway([0, 50, 100]), [0, 3])


def test_the_way_between_lanes_changes_lane_where_there_is_most_room():
    road_map = motorway([0, 5, 100, 105])
    assert lanes_between(road_map, 0, 5) == [0, 2, 3, 5]
    assert lanes_between(road_map, 0, {4, 5}) == [0, 2, 4]
    assert (lanes_between(road_map, 2, 2), lanes_between(road_map, 2, 0)) == ([2], None)
    closed = road(road_map.lanes[0], replace(road_map.lanes[1], use="shoulder"), *road_map.lanes[2:])
    assert lanes_between(closed, 0, 1) is None


def test_a_car_is_located_by_its_heading_too():
    road_map = road(lane((0, 0), (40, 0)), lane((20, -20), (20, 20)))
    assert locate(road_map, 20.5, 0.2, 0.1) == (0, pytest.approx(20.5))
    assert locate(road_map, 20.5, 0.2, 1.5 - 2 * np.pi) == (1, pytest.approx(20.2))
    assert locate(road_map, 5, 0, np.pi) is None
    assert locate(road_map, 5, 9, 0) is None
