"""Generated scenes are repeatable, whole, fair at the start, and as varied as the manual says."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail.roads.area import area_of
from handrail.roads.generators import FAMILIES, generate
from handrail.roads.generators.crossroads import Junction
from handrail.roads.generators.parameters import pick
from handrail.roads.generators.walks import track_through
from handrail.roads.geometry import (
    box_corners,
    boxes_overlap,
    cross,
    direction,
    distinct,
    heading_at,
    points_at,
    project,
    wrap,
)
from handrail.roads.road_map import Rule
from handrail.roads.routing import locate
from handrail.roads.scene import Driver

CAR = (4.508, 1.61)


@pytest.fixture(scope="module")
def scenes():
    return generate(40 * len(FAMILIES), seed=11)


def first_boxes(scene):
    """x, y, heading, length and width of the ego, and of everybody who is there at the start."""
    boxes = [(*scene.start[:3], *CAR)]
    for actor in scene.actors:
        if isinstance(motion := actor.motion, Driver):
            centre = scene.road_map.lanes[motion.lanes[0]].centre
            pose = (*points_at(centre, motion.distance), heading_at(centre, motion.distance))
            boxes.append((*pose, actor.length, actor.width))
        elif motion.cue or motion.times[0] <= 0:
            boxes.append((*motion.states[0, :3], actor.length, actor.width))
    return np.array(boxes)


def essence(scene):
    return scene.name, scene.start, scene.finish, scene.route.points.tobytes(), first_boxes(scene).tobytes()


@settings(max_examples=8)
@given(seed=st.integers(0, 2**80), first=st.integers(0, 10**6))
def test_a_scene_depends_only_on_its_seed_and_its_number(seed, first):
    batch = generate(15, seed, first)
    assert [scene.family for scene in batch] == [FAMILIES[(first + place) % 13] for place in range(15)]
    assert essence(generate(1, seed, first + 14)[0]) == essence(batch[14])
    assert generate(1, seed + 1, first)[0].route.points.tobytes() != batch[0].route.points.tobytes()


def test_nobody_overlaps_at_the_start_and_the_ego_is_on_the_road(scenes):
    for scene in scenes:
        boxes = first_boxes(scene)
        overlaps = boxes_overlap(boxes[:, None, :3], boxes[:, None, 3:], boxes[:, :3], boxes[:, 3:])
        assert overlaps.sum() == len(boxes), scene.name
        assert area_of(scene.road_map).contains(box_corners(boxes[0, :3], CAR)).all(), scene.name


def test_every_scene_keeps_to_the_stated_bounds(scenes):
    for scene in scenes:
        assert len(scene.actors) <= 24, scene.name
        assert scene.start.progress + 15 < scene.finish <= scene.route.length - 60, scene.name
        assert 30 <= scene.duration <= 75, scene.name
        assert abs(scene.route.curvatures).max() < 1 / 5.5, scene.name
        assert len({actor.name for actor in scene.actors}) == len(scene.actors)


def test_the_ego_can_slow_for_every_bend_and_line_ahead_of_it(scenes):
    for scene in scenes:
        route, start = scene.route, scene.start
        ahead = np.arange(len(route.points)) - start.progress
        possible = np.minimum(route.speed_limits**2, 3 / (abs(route.curvatures) + 1e-9)) + 2 * 3 * (ahead + 1)
        assert start.speed**2 <= possible[ahead > -1].min(), scene.name
        for distance, line in route.stop_lines:
            if line.light is None or scene.road_map.lights[line.light].colour(0.0) != Rule.GREEN:
                assert start.speed**2 <= 2 * 3 * (distance - start.progress - CAR[0] / 2), scene.name


def test_lanes_meet_their_successors_and_lie_beside_their_neighbours(scenes):
    for road_map in {scene.road_map for scene in scenes}:
        for lane in road_map.lanes:
            heading = heading_at(lane.centre, 0.0)
            assert cross(direction(heading), lane.left[0] - lane.right[0]) > 0
            for following in (road_map.lanes[place] for place in lane.successors):
                assert np.allclose(lane.centre[-1], following.centre[0], atol=1e-6), lane.name
                assert abs(wrap(heading_at(following.centre, 0.0) - heading_at(lane.centre, lane.length))) < 0.15
            if lane.left_neighbour is not None:
                assert np.allclose(lane.left, road_map.lanes[lane.left_neighbour].right)
            if lane.right_neighbour is not None:
                assert np.allclose(lane.right, road_map.lanes[lane.right_neighbour].left)


def test_drivers_start_on_their_lanes_and_follow_links(scenes):
    for scene in scenes:
        lanes = scene.road_map.lanes
        for driver in (actor.motion for actor in scene.actors if isinstance(actor.motion, Driver)):
            assert 0 <= driver.distance <= lanes[driver.lanes[0]].length
            assert all(after in lanes[before].successors for before, after in pairwise(driver.lanes))


def test_the_hazard_of_a_critical_scene_is_never_crowded_out(scenes):
    hazards = {
        "standing_car": ["standing"],
        "braking_lead": ["lead"],
        "cut_in": ["cutting"],
        "cut_out": ["lead", "standing"],
        "hidden_pedestrian": ["parked", "pedestrian"],
        "red_light_runner": ["runner"],
        "unprotected_left": ["oncoming", "oncoming"],
    }
    for scene in (scene for scene in scenes if scene.family in hazards):
        expected = hazards[scene.family]
        assert [actor.name.split("_")[0] for actor in scene.actors[: len(expected)]] == expected, scene.name


def test_the_scenes_are_varied(scenes):
    highways = [scene for scene in scenes if scene.family == "highway"]
    shares = [scene.start.speed / scene.route.speed_limits[0] for scene in highways]
    assert min(shares) < 0.05
    assert max(shares) > 0.85
    assert max(len(scene.actors) for scene in highways) > 14
    stems = [{scene.road_map.lanes[lane].name.split(".")[0] for lane in scene.route.lanes} for scene in highways]
    assert {len(lanes) for lanes in stems} == {1, 2}
    assert {actor.kind for scene in scenes for actor in scene.actors} == {"vehicle", "cyclist", "pedestrian"}
    signed = [scene.route for scene in scenes if scene.family == "junction"]
    assert {round((route.headings[-1] - route.headings[0]) / (np.pi / 2)) for route in signed} == {-1, 0, 1}
    assert {line.rule for route in signed for _, line in route.stop_lines} == {Rule.STOP, Rule.GIVE_WAY}


@settings(max_examples=25)
@given(green=st.floats(3, 60), red=st.floats(13, 60), elapsed=st.floats(0, 1), limit=st.floats(3, 45))
def test_crossing_roads_never_have_the_light_together(green, red, elapsed, limit):
    junction = Junction(control="lights", green=green, red=red, elapsed=elapsed, speed_limit=limit)
    own, across = junction.build(np.random.default_rng(0)).road_map.lights
    times = np.arange(0, 300, 0.1)
    for delay in (-1.9, 0.0, 1.9):
        assert ((own.colour(times) == Rule.RED) | (across.colour(times + delay) == Rule.RED)).all()
    assert (across.colour(times) == Rule.GREEN).any()


@pytest.mark.parametrize("left_hand", [False, True])
def test_arms_keep_their_compass_names_on_either_side_of_the_road(left_hand):
    site = Junction(left_hand=left_hand).build(np.random.default_rng(0))
    assert site.way("north_out_1").pose(50)[1] > 50
    assert site.way("west_in_1").pose(50)[1] == pytest.approx(1.75 if left_hand else -1.75)


def test_floats_are_quantiles_and_anything_else_is_a_choice():
    rng = np.random.default_rng(0)
    assert np.quantile([pick(rng, (0.0, 0.9, 1.0)) for _ in range(2000)], [0.25, 0.75]) == pytest.approx(
        [0.45, 0.95], abs=0.04
    )
    assert np.bincount([pick(rng, (0, 0, 0, 2)) for _ in range(2000)]) == pytest.approx([1500, 0, 500], abs=60)


def test_a_walker_keeps_its_pace_between_stops_and_its_heading_at_them():
    track = track_through(np.array([[0, 0, 0], [1, 0, 0], [3, 0, 4], [5, 0, 4]], float))
    states = np.array([[np.interp(time, track.times, column) for column in track.states.T] for time in (0.5, 2, 4)])
    assert states == pytest.approx(np.array([[0, 0, np.pi / 2, 0], [0, 2, np.pi / 2, 2], [0, 4, np.pi / 2, 0]]))


def test_wanderers_drift_within_one_lane_and_face_the_way_they_go(scenes):
    found = [(scene, actor) for scene in scenes for actor in scene.actors if actor.name.startswith("wandering")]
    drifts = []
    for scene, actor in found:
        states, lanes = actor.motion.states, scene.road_map.lanes
        lane, _ = locate(scene.road_map, *states[0, :3])
        stem, width = lanes[lane].name.split(".")[0], np.hypot(*(lanes[lane].left - lanes[lane].right)[0])
        centre = np.concatenate(
            [one.centre for one in lanes if one.name.split(".")[0] == stem and one.use == "driving"]
        )
        drifts.append(abs(project(centre[distinct(centre)], states[:, :2])[1]).max())
        assert drifts[-1] <= (width - actor.width) / 2 + 0.02, scene.name
        steps = np.diff(states[:, :2], axis=0)
        assert abs(wrap(np.arctan2(steps[:, 1], steps[:, 0]) - states[1:, 2])).max() < 0.06, scene.name
    assert max(drifts) > 0.5
