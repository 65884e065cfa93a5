"""`--sim sumo`, against the real SUMO. Its drivers are judged on our map, from their recorded poses."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from opendrive_samples import ARM, crossroads, document, geometry, lane, road, section, signal
from traffic_bench import BRAKE, EXACT, Bench, crashes, drive, driver, scene_of, steady

from handrail.formats.errors import UserError
from handrail.roads.geometry import heading_at, points_at
from handrail.roads.loading import load_scenes
from handrail.roads.opendrive import read_opendrive
from handrail.roads.road_map import Rule
from handrail.roads.routing import locate
from handrail.roads.town import scene_on
from handrail.sim.sumo.conversion import net_of
from handrail.sim.sumo.guest import EGO, way_of
from handrail.sim.sumo.package import package
from handrail.sim.sumo.world import SumoWorld

LIMIT = '<type s="0" type="town"><speed max="36" unit="km/h"/></type>'


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    maps = {}

    def read(text):
        if text not in maps:
            (path := tmp_path_factory.mktemp("map") / "map.xodr").write_text(text)
            maps[text] = read_opendrive(path)
        return maps[text]

    return read


def place(road_map, name):
    return next(number for number, each in enumerate(road_map.lanes) if each.name == name)


def crossings(scene, everyone):
    """The stop line, actor and row of each time that a nose passed a line."""
    lengths = np.array([actor.length for actor in scene.actors])
    noses = everyone[..., 1] + 1j * everyone[..., 2] + lengths / 2 * np.exp(1j * everyone[..., 3])
    for line in scene.road_map.stop_lines:
        centre = scene.road_map.lanes[line.lane].centre
        past = (noses - points_at(centre, line.distance) @ [1, 1j]) * np.exp(-1j * heading_at(centre, line.distance))
        there = (everyone[..., 0] > 0) & (abs(past.imag) < 1.5) & (abs(past.real) < 4)
        for row, actor in np.argwhere(there[:-1] & there[1:] & (past.real[:-1] < 0) & (past.real[1:] >= 0)):
            yield line, actor, row


def colours_crossed(scene, everyone):
    lit = [(line, row) for line, _, row in crossings(scene, everyone) if line.light is not None]
    return [scene.road_map.lights[line.light].colour(row * EXACT.period) for line, row in lit]


def test_a_driver_keeps_our_limit_and_stops_sumos_gap_behind_the_ego(read):
    road_map = read(document(road(length=300, inner=LIMIT)))
    east = place(road_map, "1/0/-1")
    scene = scene_of(road_map, driver(east, 20.0, 5.0, pace=0.8), lanes=(east,), at=120.0)
    exists, x, y, heading, speed = drive(scene, 25, world=SumoWorld)["everyone"][:, 0].T
    assert exists.all() and (x[0], speed[0]) == pytest.approx((20, 5), abs=0.02)
    assert abs(y + 1.75).max() < 0.02 and abs(heading).max() < 1e-3
    assert speed.max() == pytest.approx(0.8 * 10, abs=0.05)
    assert 120 - EXACT.body.length / 2 - (x[-1] + 4.5 / 2) == pytest.approx(2.5, abs=0.15)


def test_the_policy_sees_sumos_drivers_and_sumo_sees_the_ego(read):
    road_map = read(document(road(length=300, inner=LIMIT)))
    east = place(road_map, "1/0/-1")
    bench = Bench(scene_of(road_map, driver(east, 60.0, 0.0), lanes=(east,), speed=9.0), world=SumoWorld)
    bench.run(1, (-3.0, 0.0))
    vehicle, x = package().libsumo.vehicle, bench.truth["position"][0, 0].item()
    (other,) = set(vehicle.getIDList()) - {EGO}
    assert vehicle.getLanePosition(EGO) == pytest.approx(x + EXACT.body.length / 2, abs=0.05)
    assert vehicle.getSpeed(EGO) == pytest.approx(bench.truth["speed"].item(), abs=0.4)
    ahead = vehicle.getPosition(other)[0] - 4.5 / 2 - x
    seen = (1, ahead, 0, 0, vehicle.getSpeed(other), vehicle.getAcceleration(other), 4.5, 1.8, 0)
    assert bench.measured["actors"][0, :9].tolist() == pytest.approx(seen, abs=0.03) and seen[4] > 1


@pytest.mark.parametrize("controllers", [(), ((0, 2), (1, 3))])
def test_drivers_obey_the_lights_that_the_referee_judges_by(read, controllers):
    road_map = read(crossroads(controllers=controllers))
    queues = [driver(place(road_map, f"{arm}/0/-1"), at, 0.0) for arm in range(4) for at in (25.0, 40.0, 55.0)]
    scene = scene_of(road_map, *queues, lanes=(place(road_map, "0/0/-1"),))
    everyone = drive(scene, 60, world=SumoWorld)["everyone"][:, 0 : len(queues)]
    colours = colours_crossed(scene, everyone)
    assert len(colours) == len(queues) and Rule.RED not in colours
    assert not crashes(scene, everyone)


def test_a_light_far_from_any_junction_is_obeyed_too(read):
    road_map = read(document(road(length=300, inner=f"{LIMIT}<signals>{signal(1, 1000001, 150)}</signals>")))
    east = place(road_map, "1/0/-1")
    scene = scene_of(road_map, driver(east, 110.0, 10.0), driver(east, 10.0, 5.0), lanes=(place(road_map, "1/0/1"),))
    everyone = drive(scene, 35, world=SumoWorld)["everyone"]
    assert [round(row * EXACT.period) for _, _, row in crossings(scene, everyone)] == [4, 31]


def test_a_stop_sign_stops_only_those_that_it_faces(read):
    road_map = read(crossroads(lambda arm: signal(f"20{arm}", 206, ARM - 3) * (arm % 2)))
    arriving = [driver(place(road_map, f"{arm}/0/-1"), at, 10.0) for arm, at in ((1, 45.0), (2, 10.0))]
    straight_on = tuple(place(road_map, name) for name in ("2/0/-1", "121/0/-1", "0/0/1"))
    arriving[1] = replace(arriving[1], motion=replace(arriving[1].motion, lanes=straight_on))
    scene = scene_of(road_map, *arriving, lanes=(place(road_map, "0/0/-1"),))
    everyone = drive(scene, 16, world=SumoWorld)["everyone"]
    ((_, actor, row),) = crossings(scene, everyone)
    assert actor == 0 and everyone[:row, 0, 4].min() < 0.1
    assert everyone[:, 1, 4].min() > 8 and everyone[-1, 1, 1] < -40


@pytest.mark.parametrize("rule", ["RHT", "LHT"])
def test_lanes_lie_where_ours_do_beside_a_median_and_under_a_projection(read, rule):
    sides = lane(3, "sidewalk") + lane(2) + lane(1, "median"), lane(-1) + lane(-2)
    plan = geometry(200, '<arc curvature="0.01"/>', at=500 + 300j, heading=1.0)
    text = document(road(length=200, plan=plan, lanes=section(*sides), more=f'rule="{rule}"'))
    road_map = read(text.replace("</header>", '<offset x="40" y="7" z="0" hdg="0"/></header>'))
    net = net_of(road_map)
    assert len(net.lanes) == 3
    for x, y, heading in net.index.poses[::20]:
        found, distance = locate(road_map, x, y, heading)
        assert points_at(road_map.lanes[found].centre, distance) == pytest.approx((x, y), abs=0.1)


def test_the_seed_alone_decides_the_drive(read):
    scene = scene_on(read(crossroads()), 0)
    first, other, again = (drive(scene, 5, None, seeds=[seed], world=SumoWorld)["everyone"] for seed in (1, 2, 1))
    assert np.array_equal(first, again) and not np.allclose(first, other, atol=0.1)


def test_traffic_is_kept_up_as_ours_is_and_comes_out_of_sight(read):
    road_map = read(document(road(length=1500, inner=LIMIT)))
    east = place(road_map, "1/0/-1")
    far_off = [driver(east, 900.0 + 20 * number, 0.0, pace=0.9) for number in range(16)]
    scene = scene_of(road_map, *far_off, lanes=(east,), speed=9.0, refill=True)
    counts = []
    for world in ({}, {"world": SumoWorld}):
        log = Bench(scene, **world).run(50, None, ("everyone", "place"))
        exists, away = (
            log["everyone"][:, 0, :, 0] > 0,
            np.linalg.norm(log["everyone"][:, 0, :, 1:3] - log["place"], axis=-1),
        )
        came = exists[1:] & ~exists[:-1]
        assert came.sum() > 10 and away[1:][came].min() > EXACT.perception.range
        counts.append((exists & (away < 100))[250:].sum(-1).mean())
    assert counts[1] == pytest.approx(counts[0], rel=0.25)


def test_an_older_world_is_not_stepped_in_a_newer_ones_traffic(read):
    scene = scene_on(read(crossroads()), 0)
    older, _ = Bench(scene, world=SumoWorld), Bench(scene, world=SumoWorld)
    with pytest.raises(RuntimeError, match="one scene at a time"):
        older.step(BRAKE)


def test_a_route_may_start_and_end_inside_a_junction(read):
    road_map = read(crossroads())
    scene = scene_of(road_map, lanes=(place(road_map, "102/0/-1"),), at=2.0, speed=3.0, finish=14.0)
    assert drive(scene, 4, None, world=SumoWorld)["finished"][-1]


def test_a_map_that_netconvert_cannot_convert_is_refused_with_the_reason(tmp_path, monkeypatch):
    (path := tmp_path / "map.xodr").write_text(document(road()))
    scene = scene_on(read_opendrive(path), 0)
    path.write_text(document(road().replace('length="100.0" junction', 'length="long" junction')))
    with pytest.raises(UserError, match="netconvert cannot read it: Error"):
        SumoWorld.require(EXACT, [scene])
    monkeypatch.setattr("handrail.sim.sumo.conversion.LONGEST_RUN", 0.001)
    with pytest.raises(UserError, match="netconvert did not finish"):
        SumoWorld.require(EXACT, [scene])


def test_what_sumo_cannot_build_is_refused_and_not_scored_against_the_policy(handrail, tmp_path):
    left = road(2, plan=geometry(100, at=50j), more='rule="LHT"')
    (path := tmp_path / "border.xodr").write_text(document(road(), left))
    message = handrail.refusal("eval", "zoo:car-drive", "--sim", "sumo", "--scenarios", path)
    assert "'border'" in message and "only 50%" in message and "left on some roads" in message


def test_a_driver_who_starts_in_a_junction_is_refused(read):
    road_map = read(crossroads())
    scene = scene_of(road_map, driver(place(road_map, "102/0/-1"), 5.0, 4.0), lanes=(place(road_map, "1/0/-1"),))
    with pytest.raises(UserError, match="starts in a junction"):
        SumoWorld.require(EXACT, [scene])


def test_eval_takes_any_path(handrail, tmp_path):
    (folder := tmp_path / "maps, new; $(old)").mkdir()
    (folder / "-short.xodr").write_text(document(road(length=60)))
    words = ["base", "--task", "car-drive", "--sim", "sumo", "--episodes", 2, "--guard", "off", "--scenarios", folder]
    result = handrail.json("eval", *words)
    assert (result["sim"], result["episodes"], result["success_rate"]) == ("sumo", 2, 1.0)


def test_loading_sumo_prints_nothing_that_would_spoil_json():
    command = [sys.executable, "-c", "from handrail.sim.sumo.package import package; package()"]
    assert subprocess.run(command, capture_output=True, check=True).stdout == b""


def test_scenes_without_an_opendrive_file_are_refused(handrail, tmp_path):
    (path := tmp_path / "mine.yaml").write_text("format: 1\nfamily: cut_in\n")
    assert "--sim sumo needs --scenarios" in handrail.refusal("eval", "zoo:car-drive", "--sim", "sumo")
    message = handrail.refusal("eval", "zoo:car-drive", "--sim", "sumo", "--scenarios", path)
    assert "OpenDRIVE" in message and "mine" in message


@pytest.mark.parametrize("actor", [steady(50, 0), driver(0, 50.0, 0.0, obeys=False)])
def test_actors_that_play_a_part_are_refused(read, actor):
    with pytest.raises(UserError, match=f"{actor.name}' has waypoints or a script, or does not obey"):
        SumoWorld.require(EXACT, [scene_of(read(crossroads()), actor)])


@pytest.mark.parametrize("missing", ["libsumo", "sumo"])
def test_without_a_package_eval_says_how_to_install_it(handrail, monkeypatch, tmp_path, missing):
    package()
    monkeypatch.setitem(sys.modules, missing, None)
    package.cache_clear()
    assert "pip install '.[sumo]'" in handrail.refusal(
        "eval", "zoo:car-drive", "--sim", "sumo", "--scenarios", tmp_path
    )


@pytest.mark.long
@pytest.mark.public_data
def test_sumo_has_a_way_for_every_longest6_route(public_data):
    found = load_scenes([public_data / "carla_routes" / "longest6.xml"], public_data / "opendrive")
    scenes = [scene for scene in found if hasattr(scene, "route")]
    assert len(scenes) == 24
    for scene in scenes:
        assert len(way_of(net_of(scene.road_map), scene)) > 3


@pytest.mark.long
@pytest.mark.public_data
@pytest.mark.parametrize("town", ["Town01", "Town04", "multi_intersections"])
def test_in_public_maps_nobody_runs_a_red_light(public_data, town):
    scene = scene_on(read_opendrive(public_data / "opendrive" / f"{town}.xodr"), 3)
    colours = colours_crossed(scene, drive(scene, 60, None, world=SumoWorld)["everyone"])
    assert len(colours) >= 10 and Rule.RED not in colours
