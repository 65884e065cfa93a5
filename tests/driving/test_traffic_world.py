"""The ego in the traffic world: what it is judged on, what it sees, and that worlds keep to themselves."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from traffic_bench import BRAKE, COAST, EXACT, Bench, drive, driver, scene_of, steady, straight

from handrail.formats.errors import UserError
from handrail.formats.settings import Range
from handrail.roads.generators import FAMILIES, generate
from handrail.roads.geometry import box_corners, boxes_overlap
from handrail.roads.road_map import Light, Rule, StopLine
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.lookout import Lookout
from handrail.robots.car.sight import MOST_ACTORS, actors_near
from handrail.robots.vehicle.robot import heading_of
from handrail.sim.traffic.packing import pack
from handrail.sim.traffic.world import TrafficWorld

SIZE = np.array([SEDAN.body.length, SEDAN.body.width])
ROAD = straight(3, length=200.0)


@pytest.fixture(scope="module")
def scenes():
    return generate(2 * len(FAMILIES), seed=5)


def in_order(actors):
    table = np.asarray(actors).reshape(MOST_ACTORS, -1)
    return table[np.lexsort(table[:, :3].T.round(1))]


def test_sight_matches_the_lookout(scenes):
    rng = np.random.default_rng(0)
    crowd = [steady(*rng.uniform((0, -30, -3, 0), (200, 30, 3, 3)), kind="cyclist") for _ in range(40)]
    scenes = [*scenes, scene_of(straight(length=160.0), *crowd, speed=8.0)]
    bench = Bench(*(replace(s, actors=tuple(replace(a, hidden_behind=None) for a in s.actors)) for s in scenes))
    lookouts = [Lookout(EXACT, scene.route, progress=scene.start.progress) for scene in scenes]
    truth, flags, compared = bench.truth, np.zeros(5), []
    for step in range(150):
        bench.step()
        poses = torch.cat([truth["position"][:, :2], heading_of(truth["orientation"])], -1).numpy()
        for index, (scene, lookout) in enumerate(zip(scenes, lookouts, strict=True)):
            speed = truth["speed"][index].item()
            if truth["ended"][index] or (step % 8 and speed > 0.1):
                continue
            looks = [(0, a.length, a.width, a.kind in ("pedestrian", "cyclist")) for a in scene.actors]
            everyone = truth["everyone"][index, : len(looks)].numpy()
            others = np.column_stack([everyone[:, 1:], np.reshape(looks, (-1, 4))])[everyone[:, 0] > 0]
            lights, time = scene.road_map.lights, (step + 1) * EXACT.period
            lines = [line for _, line in scene.route.stop_lines]
            rules = [line.rule if line.light is None else lights[line.light].colour(time) for line in lines]
            expected = lookout.look(poses[index], speed, others, rules)

            assert truth["progress"][index].item() == pytest.approx(lookout.progress, abs=0.02)
            np.testing.assert_allclose(truth["next_stop"][index], expected["next_stop"][0], atol=0.02)
            seen, wanted = (np.delete(in_order(rows), 5, 1) for rows in (truth["actors"][index], expected["actors"]))
            assert abs(seen[:, None] - wanted).max(-1).min(0).max() < 0.01
            assert seen[:, 0].sum() == wanted[:, 0].sum()
            if abs(2 * lookout.progress - round(2 * lookout.progress)) > 0.04:  # Else rounding picks the points.
                np.testing.assert_allclose(truth["route"][index], expected["route"][0], atol=0.02)
            flags += expected["next_stop"][0, 1:]
            compared.append(len(others))
        for name in ("route", "actors", "next_stop"):
            torch.testing.assert_close(bench.measured[name][:, :3], truth[name][:, :3], atol=0.01, rtol=0)
    assert (flags > 0).sum() >= 3
    assert len(compared) > 300


def test_late_sensors_report_the_past():
    late = replace(EXACT, randomisation=replace(EXACT.randomisation, delay=Range(0.2, 0.2)))
    lit = straight(lights=(Light("", ((Rule.GREEN, 1.0), (Rule.RED, 9.0))),), stop_lines=(StopLine(0, 90, light=0),))
    bench = Bench(scene_of(lit, driver(0, 40, 2.0), speed=6.0), robot=late, draw=1.0)
    truths = []
    for step in range(20):
        truths.append({name: bench.truth[name].clone() for name in ("route", "actors", "next_stop")})
        for name, value in truths[max(step - 2, 0)].items():
            torch.testing.assert_close(bench.measured[name], value, atol=1e-3, rtol=0)
        bench.step((1.0, 0.01))

    bench = Bench(scene_of(ROAD, steady(40, 0, speed=10.0)), robot=late, draw=0.75)
    bench.run(1.0)
    assert actors_near(bench.measured).x[0, 0].item() == pytest.approx(30 + 10 * (1 - 0.15), abs=0.01)


def test_noise_dropouts_and_range_are_as_the_robot_says():
    robot = replace(SEDAN, perception=replace(SEDAN.perception, dropout=0.2, range=50.0))
    bench = Bench(*[scene_of(ROAD, steady(40, 0), steady(61, 0))] * 3000, robot=robot)
    actors = actors_near(bench.measured)
    seen, perception = actors.valid[:, 0] > 0, robot.perception
    assert seen.float().mean().item() == pytest.approx(0.8, abs=0.02)
    assert not bench.measured["actors"][~seen].any()
    assert not actors.valid[:, 1:].any()
    columns = torch.stack([actors.x - 30, actors.y, actors.heading, actors.speed, actors.acceleration])[:, seen, 0]
    spreads = [perception.position_noise] * 2
    spreads += [perception.heading_noise, perception.speed_noise, perception.acceleration_noise]
    scaled = columns.numpy() / np.array(spreads)[:, None]
    np.testing.assert_allclose(scaled @ scaled.T / scaled.shape[1], np.eye(5), atol=0.08)


def test_a_hidden_actor_shows_when_the_line_of_sight_clears():
    walker = steady(44, -6, np.pi / 2, 1.0, kind="pedestrian", length=0.5, width=0.5, hidden_behind=1)
    log = drive(scene_of(ROAD, walker, steady(40, -4, length=6.0, width=2.0)), 5.0)
    seen = log["actors"].reshape(51, MOST_ACTORS, -1)[..., -1].any(-1)
    # From the ego at x = 10, the van's corners at (37, -5) and (43, -3) shade x = 44 from y = -6.3 to -3.09.
    np.testing.assert_array_equal(seen, log["everyone"][:, 0, 2] > -3 * 34 / 33)


def test_contacts_and_times_to_collision_match_stepping_the_boxes():
    rng = np.random.default_rng(1)
    others = rng.uniform((52, -6, -np.pi, 0, 0.5, 0.5), (75, 6, np.pi, 8, 9, 2.5), (250, 6))
    bench = Bench(*(scene_of(ROAD, steady(*o[:4], length=o[4], width=o[5]), at=40, speed=8) for o in others))
    log = bench.run(3.0, COAST)
    poses, times = np.pad(log["place"], ((0, 0), (0, 0), (0, 1))), 0.1 * np.arange(30)[:, None, None, None]
    theirs = log["everyone"][:, :, 0]
    velocity = theirs[..., 4:] * np.stack([np.cos(theirs[..., 3]), np.sin(theirs[..., 3]), 0 * theirs[..., 3]], -1)
    ahead = poses + times * log["speed"] * [1, 0, 0]
    overlaps = boxes_overlap(ahead, SIZE, theirs[..., 1:4] + times * velocity, others[:, 4:])

    first = overlaps[0] & (overlaps[0].cumsum(0) == 1)
    assert 30 < first.sum() < 220
    np.testing.assert_array_equal(log["collided"][..., 0] > 0, first)
    apart = theirs[..., 1:3] - log["place"] + (SEDAN.body.rear_axle, 0)
    counts = overlaps.any(0) & (abs(np.arctan2(apart[..., 1], apart[..., 0])) < np.radians(30))
    expected, before = np.where(counts, 0.1 * overlaps.argmax(0), 3.0), overlaps[0].cumsum(0) == 0
    assert (abs(log["time_to_collision"][..., 0] - expected)[before] > 1e-3).mean() < 0.001


@pytest.mark.parametrize(
    ("speed", "aside", "other", "at_fault"),
    [
        (0.0, 0.0, steady(60, 0, np.pi, 5.0), False),
        (10.0, 0.0, steady(60, 1.5), True),
        (10.0, 0.0, steady(50, 0, speed=5.0), True),
        (5.0, 0.0, steady(30, 0, speed=12.0), False),
        (10.0, 0.0, steady(39, 3.5, -0.1, 10.0), False),
        (10.0, 1.2, steady(39, 4.5, -0.1, 10.0), True),
        (30.0, 0.0, steady(43.5, 0, np.pi / 2, 0.5, kind="pedestrian", length=0.4, width=0.4), True),
    ],
    ids=["standing ego", "standing other", "front", "from behind", "side", "side, between lanes", "run over"],
)
def test_fault_follows_nuplan(speed, aside, other, at_fault):
    log = drive(scene_of(ROAD, other, at=40, speed=speed, aside=aside), 4.0, COAST)
    assert (log["collided"].sum(), log["at_fault"].sum()) == (1, at_fault)
    assert (log["clearance"].min() <= 0) == at_fault
    assert not log["ended"].any()


def test_the_edge_is_judged_by_the_worst_corner():
    for steering in (-0.02, 0.02):
        log = drive(scene_of(ROAD, speed=10.0), 8.0, (0.0, steering))
        across = box_corners(np.column_stack([log["place"], log["heading"]]), SIZE)[..., 1]
        clearance = 0.3 + np.minimum(across.min(-1) + 1.75, 8.75 - across.max(-1))
        np.testing.assert_allclose(log["clearance"], clearance, atol=0.11)
        np.testing.assert_array_equal(log["offroad"] > 0, log["clearance"] <= 0)
        np.testing.assert_allclose(log["offset"], log["place"][:, 1], atol=1e-3)
        assert (log["offroad"][-1], log["outside_lanes"][-1], log["outside_lanes"][0]) == (1, 1, 0)


def test_red_lights_and_stop_signs_count_once_as_the_centre_crosses():
    lights = (Light("red", ((Rule.RED, 9.0),)), Light("yellow", ((Rule.RED, 3.0), (Rule.YELLOW, 90.0)), offset=3.0))
    lines = (StopLine(0, 30.5, light=0), StopLine(0, 40.5, light=1), StopLine(0, 50.5))
    log = drive(scene_of(straight(lights=lights, stop_lines=lines), speed=10.0), 6.0, COAST)
    assert log["progress"][log["ran_red"] > 0] == pytest.approx([31], abs=0.1)
    assert log["progress"][log["ran_stop"] > 0] == pytest.approx([51], abs=0.1)

    log = drive(scene_of(straight(stop_lines=lines[2:]), speed=10.0), 25.0, None)
    assert (log["progress"][-1] > 60, log["ran_stop"].sum()) == (True, 0)


def test_each_ending_freezes_the_scene_until_its_reset():
    moving = driver(1, 100, 10.0)
    bench = Bench(
        scene_of(ROAD, moving, speed=10.0, finish=29.5),
        scene_of(ROAD, moving, speed=10.0, duration=3.0),
        scene_of(ROAD, moving, start=scene_of(ROAD, speed=10.0).start._replace(heading=1.5)),
        scene_of(ROAD, steady(100, 0), duration=500.0),
    )
    log = bench.run(185.0, COAST, ("time", "ended", "finished", "gained", "completion", "everyone", "place"))
    assert log["time"][-1, :, 0] == pytest.approx([2.0, 3.0, 3.1, 180.0], abs=0.01)
    assert log["finished"][-1, :, 0].tolist() == [1, 0, 0, 0]
    assert (log["gained"][:, 0].sum(), log["completion"][-1, 0, 0]) == pytest.approx((19.5, 1.0), abs=1e-3)
    np.testing.assert_array_equal(log["everyone"][31], log["everyone"][-1])
    np.testing.assert_array_equal(log["place"][0, 3], log["place"][-1, 3])
    bench.world.reset(torch.tensor([False, True, False, False]), *bench.episode)
    assert bench.truth["ended"][:, 0].tolist() == [1, 0, 1, 1]
    np.testing.assert_array_equal(bench.truth["everyone"][1], log["everyone"][0, 1])


def test_an_episode_depends_on_nothing_but_its_scene_and_seed(scenes):
    together = Bench(*scenes, robot=SEDAN)
    together.run(3.0, (1.0, 0.05))
    together.world.reset(torch.ones(len(scenes), dtype=torch.bool), *together.episode)
    together.run(8.0, COAST)
    for index in (0, 3, 5, 17):
        alone, other = (Bench(scenes[index], robot=SEDAN, seeds=[seed]) for seed in (index, 99))
        alone.run(8.0, COAST), other.run(8.0, COAST)
        for name, value in alone.measured.items():
            assert torch.equal(value[0], together.measured[name][index]), name
        assert torch.equal(alone.truth["everyone"][0], together.truth["everyone"][index, : len(scenes[index].actors)])
        assert not torch.equal(alone.measured["position"], other.measured["position"])


def test_the_state_dict_is_a_whole_checkpoint_without_the_scenes(scenes):
    first, second = Bench(*scenes, robot=SEDAN), Bench(*scenes, robot=SEDAN, seeds=[7] * len(scenes))
    first.run(4.0, None)
    assert not any("table" in name for name in first.world.state_dict())
    second.world.load_state_dict(first.world.state_dict())
    np.testing.assert_equal(second.run(4.0, None), first.run(4.0, None))


def test_wild_commands_and_starts_leave_every_number_finite(scenes):
    bench, rng = Bench(*scenes, robot=SEDAN), np.random.default_rng(2)
    bench.episode[0]["scene"][:3, 0] = torch.tensor([-5.0, 1e9, np.nan])
    bench.world.reset(torch.ones(len(scenes), dtype=torch.bool), *bench.episode)
    for _ in range(100):
        bench.step(rng.choice([np.nan, np.inf, -np.inf, 1e30, 3.0, 3.0, 3.0], (len(scenes), 2)))
        assert all(value.isfinite().all() for value in (*bench.truth.values(), *bench.measured.values()))


def test_a_shared_map_is_packed_once():
    one, many = (pack([scene_of(ROAD)] * count) for count in (1, 5))
    assert len(many["lane_points"]) == len(one["lane_points"])
    assert len(many["scenes"]) == 5


@pytest.mark.parametrize(
    ("actor", "cause"),
    [
        (driver(3, 10, 5.0), "3 lanes"),
        (driver(0, np.inf, 5.0), "distance"),
        (driver(0, 10, np.nan), "speeds"),
        (steady(0, 0, hidden_behind=-1), "hidden_behind"),
    ],
)
def test_an_actor_that_would_lead_the_kernel_astray_is_refused(actor, cause):
    with pytest.raises(UserError, match=f"scene 'test', actor .*{cause}"):
        pack([scene_of(ROAD, actor)])


def test_a_world_without_scenes_says_so():
    world = TrafficWorld(SEDAN, 1, torch.device("cpu"))
    with pytest.raises(RuntimeError, match="load scenes"):
        world.step(torch.zeros(1, 2))
    with pytest.raises(ValueError, match="at least one scene"):
        world.load([])


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(scenes):
    on_cpu, on_gpu = (Bench(*scenes, device=device).run(1.0, BRAKE) for device in ("cpu", "cuda"))
    for name in ("place", "everyone", "progress"):
        np.testing.assert_allclose(on_gpu[name], on_cpu[name], atol=0.01)
