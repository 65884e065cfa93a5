import csv

import numpy as np
import pytest
from commonroad_text import (
    busy,
    fork,
    initial,
    lanelet,
    light,
    obstacle,
    point,
    problem,
    rectangle,
    scenario,
    sign,
    state,
    straight,
    tag,
)

from handrail.formats.errors import UserError
from handrail.roads.area import area_of
from handrail.roads.commonroad import read_commonroad
from handrail.roads.geometry import box_corners, direction
from handrail.roads.road_map import Rule, StopLine
from handrail.roads.routing import start_on
from handrail.roads.scene import Driver


@pytest.fixture
def read(tmp_path):
    def read(*content, **header):
        (tmp_path / "case.xml").write_text(scenario(*content, **header))
        return read_commonroad(tmp_path / "case.xml")

    return read


def finish_of(scene):
    return start_on(scene.route, scene.finish, 0.0)[:2]


def says(source, words):
    return any(words in sentence for sentence in source.ignored)


def test_lanes_are_linked_from_either_end_and_only_to_neighbours_that_run_their_way(read):
    beside = tag("adjacentLeft", ref=3, drivingDir="opposite"), tag("adjacentRight", ref=4, drivingDir="same")
    road_map = read(
        lanelet(1, [(0, 0), (50, 0)], *beside, after=(77, 1)),
        lanelet(2, [(50, 0), (50, 0), (90, 0)], tag("predecessor", ref=1)),
        lanelet(3, [(50, 3.5), (0, 3.5)]),
        lanelet(4, [(0, -3.5), (50, -3.5)], tag("laneletType", "shoulder")),
        lanelet(5, [(0, -7), (50, -7)], tag("laneletType", "sidewalk")),
    ).road_map
    first, second, _, shoulder = road_map.lanes
    assert (first.successors, first.left_neighbour, first.right_neighbour) == ((1,), None, 3)
    assert (second.centre.tolist(), shoulder.use) == ([[50, 0], [90, 0]], "shoulder")
    assert says(road_map, "from a lanelet's end are ignored (1): 1")
    assert says(road_map, "(1): 77") and says(road_map, "pedestrians are left out (1): 5")


def test_bounds_with_unequal_numbers_of_points_keep_their_corners(read):
    left, right = tag("leftBound", point(0, 2), point(5, 3), point(10, 2)), tag("rightBound", point(0, 0), point(10, 0))
    assert read(tag("lanelet", left, right, id=1)).road_map.lanes[0].centre.tolist() == [[0, 1], [5, 1.5], [10, 1]]


@pytest.mark.parametrize("code", ["274", "R2-1", "r301", "B14"])
def test_a_speed_limit_holds_until_the_next_sign(read, code):
    road_map = read(
        lanelet(1, [(0, 0), (9, 0)], after=(2,)),
        lanelet(2, [(9, 0), (20, 0)], tag("trafficSignRef", ref=10), after=(3,)),
        lanelet(3, [(20, 0), (30, 0)], after=(4,)),
        lanelet(4, [(30, 0), (40, 0)], tag("speedLimit", 20)),
        sign(10, code, 8.5),
    ).road_map
    assert [lane.speed_limit for lane in road_map.lanes] == [8.5, 8.5, 8.5, 20]


@pytest.mark.parametrize(("tags", "speed", "limit"), [("urban", 5, 50), ("highway", 5, 120), ("urban", 21, 80)])
def test_an_assumed_limit_is_announced_and_makes_nobody_a_speeder(read, tags, speed, limit):
    road_map = read(tag("scenarioTags", tag(tags)), straight(), problem(initial((20, 0), speed=speed))).road_map
    assert road_map.lanes[0].speed_limit == pytest.approx(limit / 3.6)
    assert says(road_map, f"assumed {limit} km/h")


def test_crossing_lanes_are_a_junction_unless_they_are_long_enough_for_a_bridge(read):
    lanes = read(fork(), lanelet(7, [(150, -90), (150, 90)]), version="2018b").road_map.lanes
    assert [lane.name for lane in lanes if lane.in_junction] == ["2", "4", "6"]


@pytest.mark.parametrize(("code", "rule", "priority"), [(206, Rule.STOP, -1), (205, Rule.GIVE_WAY, -1), (306, None, 1)])
def test_signs_set_stop_lines_and_the_priority_through_the_junction(read, code, rule, priority):
    road_map = read(fork(tag("trafficSignRef", ref=10)), sign(10, code)).road_map
    assert road_map.stop_lines == ((StopLine(0, 60.0, rule=rule),) if rule else ())
    assert [lane.priority for lane in road_map.lanes] == [priority, priority, 0, priority, 0, 0]


@pytest.mark.parametrize("start", [0, 25])
def test_a_light_starts_its_cycle_at_its_time_offset(read, start):
    line = tag("stopLine", point(55, 1.75), point(55, -1.75), tag("trafficLightRef", ref=20))
    cycle = light(20, offset=10, green=30, yellow=10, red=50, redYellow=10)
    (scene,) = read(fork(line), cycle, problem(initial((20, 0), time=start))).scenes
    ((at, stop_line),) = scene.route.stop_lines
    assert at - scene.start.progress == pytest.approx(35, abs=0.01)
    colours = scene.road_map.lights[stop_line.light].colour(np.array([0.95, 1.05, 3.95, 4.05, 5.05]) - start / 10)
    assert colours.tolist() == [Rule.RED, Rule.GREEN, Rule.GREEN, Rule.YELLOW, Rule.RED]


def test_each_way_on_obeys_its_own_lights_and_a_green_arrow_beats_red(read):
    lamps = light(20, green=50, red=50), light(21, "left", 70, green=20, inactive=80)
    file = read(fork(tag("trafficLightRef", ref=20), tag("trafficLightRef", ref=21)), *lamps)
    times, road_map = np.array([1.0, 6.0, 8.0, 9.5]), file.road_map
    colours = {
        road_map.lanes[s.lane].name: road_map.lights[s.light].colour(times).tolist() for s in road_map.stop_lines
    }
    red, green = Rule.RED, Rule.GREEN
    assert colours == {"2": [green, red, red, red], "4": [green, red, green, red]}
    assert file.traffic_lights == 2


def test_a_light_that_is_off_means_give_way(read):
    road_map = read(fork(tag("trafficLightRef", ref=20)), light(20, active="false", red=10)).road_map
    assert road_map.lights[0].colour(3.0) == Rule.GIVE_WAY


def test_uncertain_states_are_taken_at_their_middle_and_headings_do_not_jump(read):
    first = initial(rectangle(1, 1, (50, 1)), (3.0, 3.2), (8, 10), time=2)
    file = read(straight(), obstacle(5, first, state((49, 1), -3.1, 9, time=4)))
    track = file.actors[0].motion
    assert (track.times, file.recording, track.stays) == (pytest.approx([0.2, 0.4]), 0.4, False)
    assert track.states == pytest.approx(np.array([[50, 1, 3.1, 9], [49, 1, 2 * np.pi - 3.1, 9]]))


def test_a_missing_heading_and_speed_come_from_the_motion(read):
    states = [state((50, step / 5), None, 0.0, time=step) for step in (1, 2)]
    (walker,) = read(straight(), obstacle(5, initial((50, 0), None, None), *states, kind="pedestrian")).actors
    assert walker.kind == "pedestrian"
    assert walker.motion.states[:, 2:] == pytest.approx(np.tile([np.pi / 2, 2.0], (3, 1)))


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        (tag("circle", tag("radius", 0.5)), (50, 0, 0, 1, 1)),
        (rectangle(4, 2, (1, 0.5), 0.25), (49.5, 1, 0.25, 4, 2)),
        (tag("rectangle", tag("length", 4), tag("width", 2), tag("originXShift", -1)), (50, 1, 0, 4, 2)),
        (tag("polygon", *(point(*corner) for corner in box_corners((2, 0, 0.5), (6, 1)))), (50, 2, 0.5, 6, 1)),
        (rectangle(2, 2, (-3, 0)) + rectangle(4, 2, (2, 0)), (50, 0, 0, 8, 2)),
    ],
)
def test_any_shape_becomes_a_box_that_turns_with_its_obstacle(read, shape, expected):
    standing = obstacle(5, initial((50, 0), np.pi / 2), shape=shape, kind="unknown", name="staticObstacle")
    (actor,) = read(straight(), standing).actors
    x, y, heading, speed = actor.motion.states[0]
    assert (x, y, heading - np.pi / 2, actor.length, actor.width) == pytest.approx(expected, abs=1e-3)
    assert (actor.kind, speed, actor.motion.stays) == ("object", 0, True)


def test_the_older_version_tells_static_from_dynamic_by_role(read):
    parts = [obstacle(id, initial((50, 0)) + tag("role", id), name="obstacle") for id in ("static", "dynamic")]
    parked, driving = read(straight(), *parts, version="2018b").actors
    assert parked.motion.stays
    assert driving.motion == Driver(lanes=(0,), distance=50.0, speed=10.0)


def test_without_a_trajectory_or_a_lane_an_obstacle_stands(read):
    (scene,) = read(straight(), obstacle(5, initial((50, 20))), problem()).scenes
    assert scene.actors[0].motion.states.tolist() == [[50, 20, 0, 0]]
    assert says(scene, "stand still (1): 5")


def test_each_problem_is_a_scene_on_its_own_clock(read):
    early = obstacle(5, initial((50, 0)), state((51, 0), time=1))
    late = obstacle(6, initial((70, 0)), state((80, 0), time=10))
    first, second = read(straight(), early, late, problem(id=1), problem(initial((20, 0), time=5), id=2)).scenes
    assert (first.name, first.duration, len(first.actors)) == ("case/1", 4.0, 2)
    assert (second.name, second.duration, len(second.actors)) == ("case/2", 3.5, 1)
    assert second.actors[0].motion.times == pytest.approx([0, 0.5])
    assert second.actors[0].motion.states[:, 0] == pytest.approx([75, 80])


@pytest.mark.parametrize(
    ("goal", "speed", "finish"),
    [
        ("", 10, (60, 0)),
        ("", 0, (28, 0)),
        (tag("lanelet", ref=1), 0, (28, 0)),
        (rectangle(4, 3, (20, 0)), 10, (60, 0)),
        (rectangle(4, 3, (70, 50)), 10, (70, 50)),
        (tag("lanelet", ref=5), 10, (70, 13)),
        (tag("lanelet", ref=6), 10, (60, 0)),
        (rectangle(4, 3, (199, 0)), 10, (194, 0)),
    ],
    ids=["time", "time_from_rest", "own_lanelet", "underfoot", "shape", "lanelet", "unreachable", "end_of_map"],
)
def test_the_finish_is_the_goal_unless_parking_would_meet_it(read, goal, speed, finish):
    (scene,) = read(fork(), problem(initial((20, 0.4), speed=speed), goal)).scenes
    assert finish_of(scene) == pytest.approx(finish, abs=1.0)
    assert start_on(scene.route, scene.start.progress, 0.0)[:2] == pytest.approx((20, 0), abs=0.01)
    assert (scene.start[:2], scene.recorded, scene.duration) == ((20, 0.4), True, 4.0)
    assert scene.route.length >= scene.finish + 6


def test_the_route_runs_on_past_the_goal_and_goes_straight_at_a_fork(read):
    (scene,) = read(fork(), problem()).scenes
    assert scene.route.points[-1] == pytest.approx([200, 0], abs=1.0)


def test_the_route_leaves_a_lane_that_ends(read):
    ramp = lanelet(1, [(0, 0), (90, 0)], tag("adjacentLeft", ref=2, drivingDir="same"))
    (scene,) = read(
        ramp, lanelet(2, [(0, 3.5), (90, 3.5)], after=(3,)), lanelet(3, [(90, 3.5), (150, 3.5)]), problem()
    ).scenes
    assert scene.route.points[-1] == pytest.approx([150, 3.5], abs=1.0)


def test_a_ring_is_followed_only_as_far_as_needed(read):
    ring = lanelet(1, 20 * direction(np.linspace(0, 2 * np.pi, 60)), after=(1,))
    (scene,) = read(ring, problem(initial((0, 20), np.pi))).scenes
    assert scene.finish - scene.start.progress == pytest.approx(40)
    assert 190 < scene.route.length < 230


def test_an_ego_that_starts_in_the_oncoming_lane_is_led_back_to_its_own(read):
    (scene,) = read(straight(), lanelet(2, [(300, 3.5), (0, 3.5)]), problem(initial((20, 3.5)))).scenes
    assert finish_of(scene) == pytest.approx((60, 0), abs=0.01)


def test_a_start_on_the_rim_of_the_map_is_on_the_road(read):
    (scene,) = read(straight(), problem(initial((0, 0)))).scenes
    assert area_of(scene.road_map).contains(box_corners(scene.start[:3], (5, 2))).all()


@pytest.mark.parametrize(("place", "cause"), [((20, 30), "where no lanelet"), ((297, 0), "less than 8 m of road")])
def test_a_problem_that_cannot_be_driven_leaves_the_others(read, place, cause):
    (name, reason), scene = read(straight(), problem(initial(place), id=1), problem(id=2)).scenes
    assert (name, scene.name) == ("case/1", "case/2")
    assert 'case.xml: <planningProblem id="1">' in reason and cause in reason


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<x>200.0</x>", "<x>NaN</x>", "<lanelet id=\"3\">: <leftBound>: <x>: 'NaN' is not a finite number"),
        ("<x>200.0</x>", "<x>9e8</x>", "longer in all than the limit"),
        ("<y>120.0</y>", "", '<lanelet id="5">: <leftBound>: <point> has no <y>'),
        ("rightBound", "bound", '<lanelet id="1"> has no <rightBound>'),
        ('<lanelet id="3"', '<lanelet id="2"', '<lanelet id="2">: this id is given twice'),
        ("<exact>2</exact>", "<exact>1</exact>", '"40">: <state> number 2: its <time> is not later'),
        ("<radius>1<", "<radius>-1<", '<dynamicObstacle id="41">: <circle>: its size must be above zero'),
        (">yellow<", ">amber<", "<trafficLight id=\"20\">: unknown <color> 'amber'"),
        (">13.5<", ">0<", '<trafficSign id="10">: <additionalValue>: a speed limit must be above zero'),
        ("2020a", "2017a", "unknown commonRoadVersion '2017a'"),
        ('timeStepSize="0.1"', 'timeStepSize="0"', "timeStepSize must be between"),
    ],
)
def test_a_broken_file_is_refused_with_the_element_and_the_cause(tmp_path, old, new, message):
    (tmp_path / "case.xml").write_text(busy().replace(old, new))
    with pytest.raises(UserError) as refusal:
        read_commonroad(tmp_path / "case.xml")
    assert "case.xml: " in str(refusal.value) and message in str(refusal.value)


@pytest.mark.public_data
def test_public_scenarios_read_as_the_formats_own_library_reads_them(public_data):
    with (public_data / "commonroad" / "expected.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert rows
    for row in rows:
        file = read_commonroad(public_data / "commonroad" / row["file"])
        (scene,) = file.scenes
        counts = len(file.road_map.lanes), len(file.actors), bool(file.traffic_lights)
        obstacles = int(row["dynamic_obstacles"]) + int(row["static_obstacles"])
        assert counts == (int(row["lanelets"]), obstacles, row["has_traffic_lights"] == "1"), row["file"]
        figures = float(row["duration_s"]), float(row["ego_speed"])
        assert (file.recording, scene.start.speed) == pytest.approx(figures, abs=0.0051), row["file"]
        assert scene.start.progress + 2 <= scene.finish <= scene.route.length - 6, row["file"]
        assert area_of(scene.road_map).contains(scene.route.points[1:-1]).all(), row["file"]
