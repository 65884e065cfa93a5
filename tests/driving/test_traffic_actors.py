"""Everybody but the ego: tracks, scripts and reactive drivers."""

from dataclasses import replace

import numpy as np
import pytest
from traffic_bench import COAST, Bench, crashes, crossing, drive, driver, lane, scene_of, steady, straight

from handrail.roads.generators import FAMILIES, generate
from handrail.roads.geometry import lane_from_centre
from handrail.roads.opendrive import read_opendrive
from handrail.roads.road_map import Light, RoadMap, Rule, StopLine
from handrail.roads.scene import Actor, Cue, Driver, Manoeuvre, Track
from handrail.roads.town import scene_on
from handrail.sim.traffic.packing import pack

EXISTS, X, Y, HEADING, SPEED = range(5)
ROAD, WIDE_ROAD = straight(), straight(2)
ASIDE = {"lanes": (6,)}
"""Where the ego is out of everybody's way, on `crossing`."""


def watch(scene, seconds, command=(-8.0, 0.0)):
    """(actors, 5, steps + 1)"""
    everyone = Bench(scene).run(seconds, command, ["everyone"])["everyone"][:, 0]
    assert not crashes(scene, everyone)
    return everyone.transpose(1, 2, 0)


def hardest_braking(actor):
    return -10 * np.diff(actor[SPEED][actor[EXISTS] > 0]).min()


def test_a_track_is_blended_the_short_way_round_and_exists_only_in_its_time():
    track = Track(times=np.array([1.0, 3.0]), states=np.array([[50, 10, 3.0, 2], [46, 12, -3.0, 4]]))
    actors = Actor(name="", motion=track), Actor(name="", motion=replace(track, stays=True))
    everyone = drive(scene_of(ROAD, *actors), 4.0)["everyone"]
    assert np.flatnonzero(everyone[:, 0, EXISTS]).tolist() == list(range(10, 31))
    assert everyone[15, 0] == pytest.approx([1, 49, 10.5, 3 + (2 * np.pi - 6) / 4, 2.5], abs=1e-4)
    assert everyone[-1, 1] == pytest.approx([1, 46, 12, -3, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("cue", "seconds"),
    [(Cue(time=1.5), 1.5), (Cue(progress=29.5), 2.0), (Cue(progress=29.5, lead=1), 1.0), (Cue(gap=40.5, lead=2), 3.0)],
)
def test_a_track_stands_until_its_cue(cue, seconds):
    track = Track(times=np.array([0.0, 9.0]), states=np.array([[100, 0, 0, 1], [109, 0, 0, 1]]), cue=cue)
    (actor,) = watch(scene_of(ROAD, Actor(name="", motion=track), speed=10.0), 4.0, COAST)
    assert actor[X] == pytest.approx(100 + (np.arange(41) / 10 - seconds).clip(0), abs=1e-3)
    assert actor[SPEED].argmax() == round(10 * seconds)


def test_a_script_runs_to_the_letter_and_then_the_driver_drives_on():
    script = Manoeuvre(Cue(time=1), 10.0, lanes=1, seconds=2.0), Manoeuvre(Cue(time=1), 2.0, acceleration=4.0)
    (actor,) = watch(scene_of(WIDE_ROAD, driver(0, 50, 10.0, script=script)), 30.0)
    assert actor[Y][[10, 20, 30]] == pytest.approx([0, 1.75, 3.5], abs=1e-3)
    assert actor[SPEED][[0, 40, 50, 60, 300]] == pytest.approx([10, 10, 6, 2, 15], abs=0.01)
    travel = np.diff(actor[X]) + 1j * np.diff(actor[Y])
    np.testing.assert_allclose(np.angle(travel), (actor[HEADING][1:] + actor[HEADING][:-1]) / 2, atol=0.01)


def test_following_matches_the_intelligent_driver_model():
    times = np.arange(401) / 10
    speeds = 8 + 4 * np.sin(times / 3)
    places = 90 + 8 * times + 12 * (1 - np.cos(times / 3))
    lead = Actor(name="", motion=Track(times=times, states=np.column_stack([places, 0 * times, 0 * times, speeds])))
    _, follower = watch(scene_of(ROAD, lead, driver(0, 40, 12.0, headway=1.2, pace=0.9)), 40.0)

    place, speed = 40.0, 12.0
    for step in range(400):
        assert (follower[X][step], follower[SPEED][step]) == pytest.approx((place, speed), abs=0.05)
        wanted_gap = 2 + max(1.2 * speed + speed * (speed - speeds[step]) / (2 * (1.5 * 2) ** 0.5), 0)
        acceleration = 1.5 * min(1 - (speed / 13.5) ** 4, 1 - (wanted_gap / (places[step] - place - 4.5)) ** 2)
        place, speed = place + 0.1 * speed + 0.005 * acceleration, speed + 0.1 * acceleration


def test_a_driver_stops_behind_the_ego_and_for_a_pedestrian_about_to_cross():
    log = drive(scene_of(ROAD, driver(0, 10, 15.0), at=120), 30.0)
    assert not log["collided"].any()
    assert log["everyone"][-1, 0, [X, SPEED]] == pytest.approx([120 - 4.5 - 2, 0], abs=0.2)

    walker = steady(100, -6, np.pi / 2, 1.4, kind="pedestrian", length=0.5, width=0.5)
    car, _ = watch(scene_of(ROAD, driver(0, 36, 15.0), walker), 12.0)
    assert (car[SPEED].min() < 8, car[X][-1] > 110, hardest_braking(car) < 5) == (True, True, True)


def test_braking_is_bounded_even_when_that_means_a_crash():
    scene = scene_of(ROAD, driver(0, 50, 15.0), steady(62, 0))
    everyone = drive(scene, 3.0)["everyone"]
    assert crashes(scene, everyone)
    assert hardest_braking(everyone[:, 0].T) == pytest.approx(7.0, abs=0.01)


def test_a_driver_slows_before_a_bend_and_leaves_at_a_dead_end():
    angles = np.linspace(0, np.pi / 2, 30)
    arc = np.column_stack([200 + 15 * np.sin(angles), 15 - 15 * np.cos(angles)])
    lanes = lane((0, 0), (200, 0), successors=(1,)), lane_from_centre("", arc, 3.5, speed_limit=15.0)
    (car,) = watch(scene_of(RoadMap(name="", lanes=lanes), driver(0, 30, 15.0)), 25.0)
    assert 1.5 < (car[SPEED][car[X] > 200] ** 2 / 15).max() < 3.2
    assert (car[EXISTS][-1], hardest_braking(car) < 3) == (0, True)


def test_a_driver_overtakes_only_if_it_may_and_there_is_room():
    slow = steady(100, 0, speed=5.0)
    for changes in (True, False):
        car, lead = watch(scene_of(WIDE_ROAD, driver(0, 40, 12.0, changes_lanes=changes), slow), 25.0)
        assert (car[X][-1] > lead[X][-1], car[Y][-1] > 3) == (changes, changes)

    car, _, passing = watch(scene_of(WIDE_ROAD, driver(0, 80, 5.0), slow, driver(1, 50, 15.0)), 25.0)
    assert passing[SPEED].min() > 14.9
    assert car[Y][-1] > 3


def test_a_driver_pulls_out_round_a_parked_car_once_the_other_lane_is_free():
    stream = [steady(100 - 25 * place, 3.5, speed=12.0) for place in range(12)]
    car, *_ = watch(scene_of(WIDE_ROAD, driver(0, 60, 10.0), steady(120, 0), *stream), 40.0)
    assert (car[SPEED].min() < 0.5, car[X][-1] > 140) == (True, True)


def test_everybody_gets_out_of_a_lane_that_ends():
    lanes = lane((0, 0), (300, 0), left_neighbour=1), lane((0, 3.5), (300, 3.5), right_neighbour=0, successors=(2,))
    road_map = RoadMap(name="", lanes=(*lanes, lane((300, 3.5), (2000, 3.5))))
    cars = [driver(side, 30 + 28 * row, 12.0, changes_lanes=False) for side in (0, 1) for row in range(7)]
    everyone = watch(scene_of(road_map, *cars, lanes=(1,)), 90.0)
    assert everyone[:, X, -1].min() > 320


def test_lights_and_signs_stop_only_those_who_obey():
    light = Light("", ((Rule.GREEN, 1.0), (Rule.YELLOW, 3.0), (Rule.RED, 16.0), (Rule.GREEN, 99.0)))
    road_map = straight(lights=(light,), stop_lines=(StopLine(0, 100, light=0), StopLine(0, 300)))
    too_near, stopping = watch(scene_of(road_map, driver(0, 70, 15.0), driver(0, 30, 15.0)), 60.0)
    assert too_near[SPEED][:40].min() > 14.9
    assert (100 - 2.25 - stopping[X][199], stopping[SPEED][199]) == pytest.approx((0.8, 0), abs=0.3)
    for car in (too_near, stopping):
        assert car[SPEED][(car[X] > 293) & (car[X] < 298)].min() < 0.1
        assert (car[X][-1] > 310, hardest_braking(car) < 3.5) == (True, True)
    (runner,) = watch(scene_of(road_map, driver(0, 30, 15.0, obeys=False)), 25.0)
    assert runner[SPEED].min() > 14.9


@pytest.mark.parametrize("lead", range(-24, 25, 6))
def test_the_minor_road_gives_way(lead):
    major, minor = watch(scene_of(crossing(), driver(0, 130, 10.0), driver(3, 130 + lead, 10.0), **ASIDE), 20.0)
    assert major[SPEED].min() > 9.9
    assert (minor[Y][-1] > 20, hardest_braking(minor) < 3) == (True, True)


def test_drivers_give_way_to_the_ego_but_do_not_wait_for_one_that_stands():
    log = drive(scene_of(crossing(), driver(3, 130, 10.0), lanes=(0, 1, 2), at=130, speed=10.0), 20.0, COAST)
    assert (log["collided"].any(), log["everyone"][:, 0, SPEED].min() < 7) == (False, True)
    (car,) = watch(scene_of(crossing(), driver(3, 130, 10.0), lanes=(0, 1, 2), at=190), 12.0)
    assert car[SPEED].min() > 9.9


def test_a_driver_keeps_out_of_a_junction_that_it_could_not_leave():
    queue, late = steady(0, 9, np.pi / 2), driver(0, 20, 10.0)
    waiting, _, crossing_car = watch(scene_of(crossing(), driver(3, 150, 10.0), queue, late, **ASIDE), 25.0)
    assert waiting[Y][-1] < -4
    assert crossing_car[SPEED].min() > 9.9


def test_conflicts_are_found_from_both_sides_and_only_one_gives_way():
    conflicts = pack([scene_of(crossing())])["conflicts"]
    assert (conflicts["other"].tolist(), conflicts["gives_way"].tolist()) == ([4, 1], [0, 1])
    assert conflicts["own_span"].ravel() == pytest.approx([4.5, 11.5] * 2)


def test_refill_keeps_traffic_near_the_ego_and_moves_it_only_out_of_sight():
    road_map = RoadMap(name="", lanes=(lane((0, 0), (3000, 0)), lane((3000, 3.5), (0, 3.5))))
    oncoming = [driver(1, 2800 + 30 * place, 10.0) for place in range(4)]
    for refill in (True, False):
        log = drive(scene_of(road_map, *oncoming, speed=15.0, refill=refill), 100.0, COAST)
        everyone = log["everyone"]
        distance = np.where(everyone[..., EXISTS] > 0, abs(everyone[..., X] - log["place"][:, :1]), np.inf)
        assert ((distance[300:] < 120).sum(-1).mean() > 1) == refill
        jumps = (abs(np.diff(everyone[..., X], axis=0)) > 3) | (np.diff(everyone[..., EXISTS], axis=0) != 0)
        assert (np.minimum(distance[1:], distance[:-1])[jumps] > 120).all()
        assert not crashes(scene_of(road_map, *oncoming), everyone)


def test_lawful_drivers_keep_clear_of_each_other_in_every_family():
    scenes = generate(8 * len(FAMILIES), seed=2)
    everyone = Bench(*scenes).run(30.0, None, ["everyone"])["everyone"]
    for index, scene in enumerate(scenes):
        lawful = [isinstance(a.motion, Driver) and a.motion.obeys and not a.motion.script for a in scene.actors]
        if any(lawful):
            assert not [pair for pair in crashes(scene, everyone[::2, index]) if all(lawful[a] for a in pair)]


@pytest.mark.public_data
@pytest.mark.parametrize("town", ["Town01", "Town03"])
def test_a_town_flows_for_ten_minutes(public_data, town):
    road_map = read_opendrive(public_data / "opendrive" / f"{town}.xodr")
    scene = scene_on(road_map, 0)
    # The ego circles slowly, far from the town, since one that stood would end the drive.
    scene = replace(scene, duration=700.0, refill=False, start=scene.start._replace(x=5000.0, y=5000.0, speed=0.2))
    route = replace(scene.route, points=scene.route.points - scene.route.points[0] + 5000.0)
    scene = replace(scene, route=replace(route, stop_lines=()), finish=1e4)
    bench = Bench(scene)
    everyone = np.stack([bench.run(0.5, (0.0, 1.0), ["everyone"])["everyone"][-1, 0] for _ in range(1200)])
    assert not bench.truth["ended"].item()
    assert not crashes(scene, everyone)
    staying = everyone[-1, :, EXISTS] > 0
    assert staying.sum() > 14
    assert (everyone[-240:, staying, SPEED].max(0) > 3).all()
