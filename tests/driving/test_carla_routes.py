import math
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from opendrive_samples import (
    LEFT_TURN,
    LEFT_TURN_LENGTH,
    crossroads,
    cubic,
    document,
    first_version,
    geometry,
    lane,
    road,
    second_version,
    section,
)

from handrail.formats.errors import UserError
from handrail.roads.carla_routes import read_routes
from handrail.roads.geometry import points_at, project
from handrail.roads.opendrive import read_opendrive
from handrail.roads.scene import Scene
from handrail.roads.town import VEHICLES, scene_on


@pytest.fixture(scope="module")
def maps(tmp_path_factory):
    folder = tmp_path_factory.mktemp("towns")
    raised = f"<elevationProfile>{cubic('elevation', 6, s=0)}</elevationProfile>"
    bridge = road(2, 300, geometry(300, at=150 - 150j, heading=math.pi / 2), inner=raised)
    towns = {
        "Cross": crossroads(),
        "Wide": document(road(length=600, lanes=section(lane(1), lane(-1) + lane(-2) + lane(-3)))),
        "Bridge": document(road(length=300), bridge),
        "Short": document(road(length=10)),
        "Broken": document(road(length=-1)),
    }
    for name, text in towns.items():
        (folder / f"{name}.xodr").write_text(text)
    return folder


def read(maps, *routes, seed=0):
    (maps / "routes.xml").write_text(f"<routes>{''.join(routes)}</routes>")
    return read_routes(maps / "routes.xml", None, seed)


def starts(scene):
    drivers = [actor.motion for actor in scene.actors]
    return np.array([points_at(scene.road_map.lanes[each.lanes[0]].centre, each.distance) for each in drivers])


def test_both_versions_give_the_same_left_turn_and_their_own_time(maps):
    first, second = read(maps, first_version(LEFT_TURN), second_version(LEFT_TURN, id=1))
    assert first.road_map is second.road_map
    for scene in (first, second):
        assert scene.start[:4] == pytest.approx((-60, -1.75, 0, 0), abs=0.01)
        assert scene.finish == pytest.approx(LEFT_TURN_LENGTH, abs=1.2)
        assert points_at(scene.route.points, scene.finish) == pytest.approx((1.75, 40), abs=1.2)
        assert [round(at) for at, _ in scene.route.stop_lines] == [49]
    assert (first.name, first.road_map.name, first.ignored) == ("routes/0", "Cross", ())
    assert first.duration == int(0.8 * first.finish + 5)
    assert second.duration == pytest.approx(300 + second.finish, abs=1)
    assert second.ignored == ("Scenario triggers are ignored (1): Accident", "Weather is ignored (1)")


def test_a_point_that_several_lanes_share_is_settled_by_the_next(maps):
    (scene,) = read(maps, second_version([LEFT_TURN[0], (-8.0, 1.75, 0), LEFT_TURN[1]]))
    assert scene.finish == pytest.approx(LEFT_TURN_LENGTH, abs=1.2)


def test_a_route_changes_lane_to_reach_its_points(maps):
    (scene,) = read(maps, first_version([(10, 1.75, 0), (300, 8.75, 0)], "Wide"))
    assert scene.route.points[[0, int(scene.finish)], 1] == pytest.approx((-1.75, -8.75), abs=0.05)
    assert abs(scene.route.curvatures).max() < 0.02


@pytest.mark.parametrize(
    ("route", "words"),
    [
        (first_version(LEFT_TURN, "Town99"), "no Town99.xodr in"),
        (first_version(LEFT_TURN, "../Cross"), "its town is absent"),
        (first_version(LEFT_TURN, "Broken"), 'Broken.xodr: <road id="1">'),
        (first_version(LEFT_TURN[:1]), "needs from 2 to"),
        (first_version([LEFT_TURN[0]] * 2), "shorter than 5 m"),
        (first_version(LEFT_TURN[::-1]), "no lanes of Cross lead from waypoint 1 to waypoint 2"),
        (first_version([LEFT_TURN[0], (50, 50, 0)]), "waypoint 2 lies over 5 m from every lane"),
        (first_version([LEFT_TURN[0], ("east", 0, 0)]), "waypoint 2: <waypoint> x: 'east'"),
    ],
    ids=range(8),
)
def test_a_bad_route_is_named_and_the_others_are_read(maps, route, words):
    (name, reason), scene = read(maps, route, first_version(LEFT_TURN, id=1))
    assert name == "routes/0" and 'routes.xml: <route id="0">' in reason and words in reason
    assert isinstance(scene, Scene)


def test_a_file_without_routes_is_refused(maps):
    with pytest.raises(UserError, match="must hold from 1 to"):
        read(maps)


COORDINATES = st.sampled_from([0, 1.75, -1.75, 5, -9, 60, -60, 89.9, -90, 1e9, "", "inf"])


@given(st.lists(st.tuples(COORDINATES, COORDINATES, COORDINATES), max_size=3), st.booleans())
@settings(max_examples=60)
def test_any_points_give_a_drivable_route_or_a_reason(maps, points, second):
    (found,) = read(maps, (second_version if second else first_version)([LEFT_TURN[0], *points]))
    if isinstance(found, Scene):
        assert 5 <= found.finish <= found.route.length and found.route.edges.min() > 1
    else:
        assert "routes.xml" in found[1]


def test_traffic_is_seeded_spread_out_and_near_the_route(maps):
    route = first_version([(10, 1.75, 0), (500, 1.75, 0)], "Wide", id=5)
    (scene,), (_, again), (other,) = (
        read(maps, route),
        read(maps, first_version(LEFT_TURN), route),
        read(maps, route, seed=1),
    )
    places = starts(scene)
    assert scene.refill and len(places) == VEHICLES
    assert np.array_equal(places, starts(again)) and not np.array_equal(places, starts(other))
    assert min(math.dist(*pair) for pair in combinations([*places, scene.start[:2]], 2)) >= 9
    assert np.median(places[:, 0]) < 200


def test_a_route_passes_under_a_bridge_that_traffic_does_not_reach(maps):
    (scene,) = read(maps, first_version([(10, 1.75, 0), (250, 1.75, 0)], "Bridge"))
    stacked = scene.road_map.stacked
    assert stacked & set(scene.route.lanes.tolist())
    assert not stacked & {place for each in scene.road_map.lanes for place in each.successors}
    assert not stacked & {actor.motion.lanes[0] for actor in scene.actors}


def test_a_bare_map_gets_a_route_that_ends_before_the_road_does(maps):
    road_map = read_opendrive(maps / "Cross.xodr")
    scenes = [scene_on(road_map, seed) for seed in (0, 0, 1, 2, 3)]
    assert scenes[0].start == scenes[1].start and len({scene.start for scene in scenes}) > 1
    assert all(150 < scene.finish <= scene.route.length - 5 and scene.actors for scene in scenes)
    with pytest.raises(UserError, match="Short: found no 25 m"):
        scene_on(read_opendrive(maps / "Short.xodr"), 0)


@pytest.mark.public_data
def test_longest6_is_driven_through_every_waypoint(public_data):
    path = public_data / "carla_routes" / "longest6.xml"
    found = read_routes(path, public_data / "opendrive", 0)
    assert [isinstance(each, Scene) for each in found] == [True] * 24 + [False] * 12
    for scene, element in zip(found[:24], ElementTree.parse(path).getroot(), strict=False):
        points = np.array([(float(each.get("x")), -float(each.get("y"))) for each in element.iter("waypoint")])
        misses, direct = abs(project(scene.route.points, points)[1]), np.hypot(*np.diff(points, axis=0).T).sum()
        # A change of lane may come before the waypoint that asks for it.
        assert np.median(misses) < 0.35 and misses.max() < 4, scene.name
        assert direct < scene.finish < 1.15 * direct and scene.route.edges[: int(scene.finish)].min() > 1.5
