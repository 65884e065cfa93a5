import gc
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline

from handrail.formats.errors import UserError
from handrail.roads import geometry
from handrail.roads.area import area_of
from handrail.roads.geometry import lane_from_centre
from handrail.roads.road_map import RoadMap


def arc(radius, angles):
    return radius * geometry.direction(np.asarray(angles))


def road(*centres, width=3.5):
    lanes = (lane_from_centre(str(i), centre, width, speed_limit=10.0) for i, centre in enumerate(centres))
    return RoadMap(name="road", lanes=tuple(lanes))


def test_headings_are_exact_on_an_unevenly_sampled_arc_with_repeated_points():
    angles = np.array([2.9, 3.0, 3.0, 3.05, 3.2, 3.3, 3.3])
    assert geometry.headings_along(arc(20, angles)) == pytest.approx(angles + np.pi / 2 - 2 * np.pi, abs=1e-3)


def test_resampling_keeps_both_ends():
    assert geometry.resample([(0, 0), (0, 0), (5, 0)], 2.0)[:, 0] == pytest.approx([0, 5 / 3, 10 / 3, 5])


@given(st.floats(0.1, 2.9), st.floats(-5, 5))
def test_projection_undoes_an_offset(angle, left):
    along, found = geometry.project(arc(20, np.linspace(0, 3, 3000)), arc(20 - left, angle))
    assert (along, found) == pytest.approx((20 * angle, left), abs=0.01)


def test_a_repeated_point_does_not_flip_the_side():
    assert geometry.project([(0, 0), (0, 0), (9, 0)], [(0, -2), (0, 2)])[1] == pytest.approx([-2, 2])


def test_boxes_overlap_when_their_outlines_do():
    rng = np.random.default_rng(0)
    poses, sizes = rng.uniform(-3, 3, (2, 400, 3)), rng.uniform(0.3, 6, (2, 400, 2))
    outlines = geometry.box_corners(poses, sizes)[:, :, [0, 1, 2, 3, 0]]
    expected = [Outline(a).intersects_path(Outline(b)) for a, b in zip(*outlines, strict=True)]
    assert 100 < sum(expected) < 300
    assert geometry.boxes_overlap(poses[0], sizes[0], poses[1], sizes[1]).tolist() == expected


@pytest.mark.parametrize("tolerance", [0.0, 0.3, 9.0])
def test_the_area_of_a_ring_is_an_annulus(tolerance):
    middle = np.array([5e5, -4e6])
    area = area_of(road(middle + arc(30, np.linspace(0, 2 * np.pi, 2000))))
    points = np.random.default_rng(0).uniform(-45, 45, (50, 100, 2))
    outside = abs(np.hypot(points[..., 0], points[..., 1]) - 30) - 1.75 - tolerance
    assert (area.contains(middle + points, tolerance) == (outside < 0))[abs(outside) > 0.02].all()


@pytest.mark.parametrize(("gap", "is_road"), [(0.0, True), (0.01, True), (0.25, True), (0.5, False)])
def test_a_seam_is_road_but_the_outer_edge_does_not_grow(gap, is_road):
    area = area_of(road([(0, 0), (50, 0)], [(0, 3.5 + gap), (50, 3.5 + gap)]))
    assert area.contains([(20, 1.75 + share * gap) for share in (0.1, 0.5, 0.9)]).tolist() == [is_road] * 3
    assert area.contains([(20, -1.75), (20, -1.76), (0, 0), (50, 0), (50.01, 0)]).tolist() == [1, 0, 1, 1, 0]


def test_each_lane_at_a_point_is_listed_once_with_its_heading():
    area = area_of(road([(-12, 0), (12, 0)], [(0, -12), (0, 12)]))
    points, lanes, headings = area.lanes_at(np.array([(9, 9), (0, 0), (0, 6)]))
    assert (points.tolist(), lanes.tolist()) == ([1, 1, 2], [0, 1, 1])
    assert headings == pytest.approx([0, np.pi / 2, np.pi / 2])


def test_no_points_no_lanes_and_no_numbers_are_nowhere():
    area = area_of(road([(0, 0), (9, 0)]))
    assert area.contains(np.zeros((0, 3, 2))).shape == (0, 3)
    assert area.contains([(np.nan, 0), (np.inf, 0), (1e300, 0), (1, 0)]).tolist() == [0, 0, 0, 1]
    assert not area_of(road()).contains((0, 0))


@pytest.mark.parametrize(
    ("length", "width", "count", "message"),
    [(1e9, 3.5, 1, "limit of 5,000 km"), (5, 1e9, 1, "wider than the limit"), (5, 3.5, 2001, "limit of 2,000 other")],
)
def test_a_map_that_would_take_for_ever_is_refused(length, width, count, message):
    with pytest.raises(UserError, match=message):
        area_of(RoadMap(name="road", lanes=road([(0, 0), (length, 0)], width=width).lanes * count))


def test_an_area_lives_as_long_as_its_map():
    road_map = road([(0, 0), (9, 0)])
    area = weakref.ref(area_of(road_map))
    assert area_of(road_map) is area()
    del road_map
    gc.collect(0)
    assert area() is None
