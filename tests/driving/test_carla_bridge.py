import importlib.util
import math
import signal
import socket
import sys
from dataclasses import replace
from enum import Enum
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opendrive_samples import LEFT_TURN, crossroads, first_version

from handrail.evaluation.driving.carla_runner import drive_in_carla
from handrail.evaluation.driving.referee import judge
from handrail.evaluation.driving.verdict import Ending
from handrail.evaluation.subject import Subject
from handrail.formats.errors import UserError
from handrail.roads.carla_routes import read_routes
from handrail.roads.geometry import project
from handrail.roads.road_map import Rule
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.driver import IdmDriver

carla = pytest.importorskip("carla", reason="no carla wheel exists for this platform")

from carla_stand_in import Actor, Blueprint, StandIn  # noqa: E402

from handrail.sim.carla.frames import motion_of, pose_of, transform_at  # noqa: E402
from handrail.sim.carla.pedals import Pedals  # noqa: E402

pytestmark = pytest.mark.carla
BASE = Subject("base", None, "car-drive", SEDAN)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("carla")
    (folder / "Cross.xodr").write_text(crossroads())
    (folder / "routes.xml").write_text(f"<routes>{first_version(LEFT_TURN)}</routes>")
    return folder


@pytest.fixture(scope="module")
def busy(folder):
    return replace(read_routes(folder / "routes.xml", folder)[0], duration=1.0)


@pytest.fixture
def empty(busy):
    return replace(busy, actors=(), duration=40.0)


@pytest.fixture
def server(monkeypatch):
    server = StandIn("Cross", crossroads())
    monkeypatch.setattr(carla, "Client", lambda host, port: server)
    return server


def drive(*scenes, subject=BASE, seed=0, guard=False, timeout=10.0):
    """Only with the `server` fixture, which takes the client's place."""
    assert isinstance(carla.Client("", 1), StandIn)
    return list(drive_in_carla(subject, scenes, seed, guard, "stand-in", 1, timeout))


def at_tick(server, tick, action):
    server.before_tick = lambda: server.ticks == tick and action()


def place(server, kind, x, y, z=0.5, **attributes):
    return server.spawn_actor(Blueprint(kind, **attributes), carla.Transform(carla.Location(x, y, z)))


def car():
    return Actor(1, Blueprint("vehicle.any"), carla.Transform())


@given(st.floats(-500, 500), st.floats(-500, 500), st.floats(-3.1, 3.1))
def test_frames_agree_with_carlas_own_transform(x, y, heading):
    transform = transform_at(*np.float32([x, y, heading, 1]))
    assert pose_of(transform) == pytest.approx((x, y, heading), abs=1e-3)
    right = transform.get_right_vector()
    assert (right.x, -right.y) == pytest.approx((math.sin(heading), -math.cos(heading)), abs=1e-5)

    actor, box = Actor(1, Blueprint("any"), transform), carla.BoundingBox(carla.Location(1, 2, 0), carla.Vector3D())
    actor.speed, actor.turning, centre = 3.0, 90.0, transform.transform(carla.Location(1, 2, 0))
    expected = (centre.x, -centre.y, heading, 3, 0, -math.pi / 2, 1)
    assert motion_of(actor.state(), box) == pytest.approx(expected, abs=1e-3)


@given(st.lists(st.tuples(st.floats(width=32), st.floats(width=32), st.floats(-5, 70)), min_size=1, max_size=5))
def test_any_command_gives_controls_within_their_travel(commands):
    pedals = Pedals(SEDAN, car().get_physics_control(), 0.05)
    for acceleration, steering, speed in commands:
        control = pedals.control(acceleration, steering, np.float32(speed))
        assert 0 <= control.throttle <= 1 and 0 <= control.brake <= 1 and abs(control.steer) <= 1
        assert control.throttle * control.brake == 0
        assert control.brake == 1 or math.isfinite(acceleration + steering)


@pytest.mark.parametrize(("acceleration", "steering"), [(1.5, 0.05), (0.0, -0.2), (-3.0, 0.1)])
def test_the_car_comes_to_do_what_the_robot_would(acceleration, steering):
    actor = car()
    actor.speed, pedals = 12.0, Pedals(SEDAN, actor.get_physics_control(), 0.05)
    for _ in range(50):
        actor.control = pedals.control(acceleration, steering, actor.speed)
        actor.move(0.05)
    motion = motion_of(actor.state(), actor.bounding_box)
    assert motion.acceleration == pytest.approx(acceleration, abs=0.1)
    assert motion.yaw_rate / motion.speed == pytest.approx(math.tan(steering) / SEDAN.body.wheelbase, rel=0.01)


@pytest.mark.parametrize("guard", [False, True])
def test_base_waits_for_green_and_finishes_without_a_fault(server, empty, guard):
    server.light.state = carla.TrafficLightState.Red
    at_tick(server, 300, lambda: setattr(server.light, "state", carla.TrafficLightState.Green))
    (found,) = drive(empty, guard=guard)
    verdict, red = judge(found), found.rules[:, 0] == Rule.RED
    assert (verdict.ending, verdict.infractions, verdict.offroad) == (Ending.FINISHED, (), False)
    assert red.sum() == 141 and -16 < found.ego[red, 0].max() < -11 - found.size[0] / 2
    assert abs(project(empty.route.points, found.ego[:, :2])[1]).max() < 0.6
    assert found.size == pytest.approx((4.9, 1.84)) and (found.rungs is not None) == guard
    assert server.ego.type_id == "vehicle.lincoln.mkz_2020" and server.as_found


def test_the_lights_are_those_of_the_servers_map(server, empty, tmp_path, folder):
    (tmp_path / "Cross.xodr").write_text(crossroads(lambda arm: ""))
    (unlit,) = read_routes(folder / "routes.xml", tmp_path)
    (found,) = drive(replace(unlit, duration=0.5))
    assert (len(unlit.route.stop_lines), len(found.scene.route.stop_lines), found.rules.shape) == (0, 1, (6, 1))


@pytest.mark.parametrize("guard", [False, True])
def test_the_guard_keeps_full_throttle_off_a_standing_car(server, empty, monkeypatch, guard):
    monkeypatch.setattr(IdmDriver, "step", lambda self, signals, memory: (np.float32([[3, 0]]), memory))
    at_tick(server, 0, lambda: place(server, "vehicle.audi.tt", -25, 1.75))
    (found,) = drive(replace(empty, duration=10.0), guard=guard)
    assert judge(found).collided != guard and found.ego[:, 0].max() > -35


def test_traffic_is_seeded_and_left_to_the_traffic_manager(server, busy):
    def cast(seed):
        first = len(server.spawned)
        (found,) = drive(busy, seed=seed)
        cars = [actor for actor in server.spawned[first:] if actor.autopilot]
        assert len(cars) == len(busy.actors) == found.actors.shape[1] and server.as_found
        return server.manager.seed, [actor.type_id for actor in cars]

    first, again, other = cast(0), cast(0), cast(1)
    assert first == again and first[0] != other[0] and first[1] != other[1]
    assert "vehicle.fuso.rosa" not in first[1]


def test_road_users_are_told_apart_and_those_on_a_bridge_left_out(server, empty):
    def appear():
        place(server, "walker.pedestrian.0001", -40, 6)
        place(server, "vehicle.bh.crossbike", -30, 6, base_type="bicycle")
        place(server, "vehicle.audi.tt", -55, 1.75, z=8)
        place(server, "traffic.stop", -20, 6)

    at_tick(server, 25, appear)
    (found,) = drive(replace(empty, duration=1.0))
    assert found.actor_kinds == ("pedestrian", "cyclist") and not found.actors[:3].any()
    assert found.actors[3, 0] == pytest.approx((1, -39.9, -6, 0, 0))


def test_late_and_disordered_frames_change_nothing(server, busy):
    (prompt,) = drive(busy)
    server.lateness = (2, 1, 3)
    (late,) = drive(busy)
    assert late.failure is None and prompt.ego[-1, 3] > 0.1 and np.array_equal(late.ego, prompt.ego)


def test_a_contact_counts_at_its_own_frame_however_late_it_comes(server, empty):
    def report():
        first = server.frame - server.ticks + 20
        server.collide(first + 9, SimpleNamespace(id=0, type_id="static.pole"))
        server.collide(first + 4, place(server, "vehicle.audi.tt", 0, 50))
        server.collide(first + 6, SimpleNamespace(id=0, type_id="static.sidewalk"))

    at_tick(server, 35, report)
    assert drive(replace(empty, duration=1.0))[0].layout_contacts == (2, 5)


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        (lambda server: setattr(server, "frame", server.frame + 1), "Is another client ticking it?"),
        (lambda server: setattr(server, "lateness", [1] * 10_000), "did not arrive within 0.05 s"),
        (lambda server: server.actors.pop(server.ego.id), "CARLA removed the car"),
        (lambda server: setattr(server.ego, "x", math.nan), "finite numbers"),
    ],
)
def test_a_server_that_misbehaves_fails_the_drive_and_is_handed_back(server, busy, trouble, words):
    at_tick(server, 30, lambda: trouble(server))
    (found,) = drive(busy, timeout=0.05)
    assert words in found.failure and len(found.ego) == 6 and judge(found).ending == Ending.BROKEN
    assert server.as_found


def test_after_a_hung_tick_the_other_scenes_fail_at_once(server, busy):
    at_tick(server, 30, lambda: setattr(server, "dead", True))
    with pytest.warns(UserWarning, match="restart CARLA"):
        first, second = drive(busy, busy)
    assert "time-out" in first.failure and "no longer answers" in second.failure
    assert judge(second).ending == Ending.BROKEN


def test_a_policy_that_raises_fails_only_its_drive(server, busy, monkeypatch):
    monkeypatch.setattr(IdmDriver, "step", lambda *arguments: 1 / 0)
    assert ["the policy failed" in found.failure for found in drive(busy, busy)] == [True, True] and server.as_found


def test_any_other_error_leaves_the_server_as_found(server, busy):
    at_tick(server, 5, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        drive(busy)
    assert server.spawned and server.as_found


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_acts_only_once_the_server_is_as_found(server, empty, number):
    seen = []
    previous = signal.signal(number, lambda *_: seen.append(server.as_found))
    at_tick(server, 30, lambda: signal.raise_signal(number))
    try:
        with pytest.raises(KeyboardInterrupt):
            drive(empty)
    finally:
        signal.signal(number, previous)
    assert seen == [True] and server.ticks == 32


def test_scenes_that_carla_cannot_drive_are_named(server, busy):
    elsewhere, generated = replace(busy, road_map=replace(busy.road_map, name="Town99")), replace(busy, family="merge")
    failures = [found.failure for found in drive(elsewhere, generated, busy)]
    assert "has no Town99. It has: Cross" in failures[0] and "kind merge" in failures[1] and failures[2] is None
    with pytest.raises(UserError, match="Give --scenarios"):
        drive(generated)


def test_a_silent_server_gives_one_message(busy):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = silent.getsockname()[1]
        with pytest.raises(UserError, match=f"no CARLA server answered at 127.0.0.1:{port} within 0.3 s"):
            next(drive_in_carla(BASE, [busy], 0, False, "127.0.0.1", port, timeout=0.3))


def test_a_missing_client_names_the_extra(server, busy, monkeypatch):
    monkeypatch.setitem(sys.modules, "carla", None)
    with pytest.raises(UserError, match=r"\.\[carla\]"):
        drive(busy)


def test_eval_scores_a_route_file_in_carla(handrail, server, folder):
    at_tick(server, 0, lambda: [server.actors.pop(each.id) for each in server.spawned if each.autopilot])
    words = "--scenarios", folder / "routes.xml", "--maps", folder, "--host", "stand-in", "--port", 1
    found = handrail.json("eval", "base", "--task", "car-drive", "--sim", "carla", *words)
    assert (found["episodes"], found["metrics"]["driving_score"]) == (1, 100) and server.as_found


class FirstVersion:
    def __init__(self, path_to_conf_file):
        self.setup(path_to_conf_file)

    def set_global_plan(self, global_plan_gps, global_plan_world_coord):
        self._global_plan_world_coord = global_plan_world_coord[::50]


class SecondVersion(FirstVersion):
    def __init__(self, carla_host, carla_port, debug=False):
        pass


def agent_class(monkeypatch, server, base):
    """As the leaderboard finds it, with stand-ins for the leaderboard's own modules."""
    agents = SimpleNamespace(AutonomousAgent=base, Track=Enum("Track", "SENSORS MAP"))
    monkeypatch.setitem(sys.modules, "leaderboard.autoagents.autonomous_agent", agents)
    monkeypatch.setitem(
        sys.modules, "srunner.scenariomanager.carla_data_provider", SimpleNamespace(CarlaDataProvider=server)
    )
    spec = importlib.util.find_spec("handrail.sim.carla.agent")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return getattr(module, module.get_entry_point())


@pytest.mark.parametrize("base", [FirstVersion, SecondVersion])
def test_the_agent_drives_the_leaderboards_plan(server, empty, monkeypatch, tmp_path, base):
    (config := tmp_path / "agent.yaml").write_text("format: 1\npolicy: base\n")
    poses = np.column_stack([empty.route.points, empty.route.headings])[: int(empty.finish)]
    plan, made = [(transform_at(*pose, 0.0), None) for pose in poses], agent_class(monkeypatch, server, base)
    agent = made(str(config)) if base is FirstVersion else made("stand-in", 1, False)
    agent.set_global_plan([], plan)
    if base is SecondVersion:
        agent.setup(str(config))
    assert agent.track.name == "MAP" and [sensor["type"] for sensor in agent.sensors()] == ["sensor.speedometer"]

    server.settings, server.manager.synchronous = carla.WorldSettings(True, False, 0.05), True
    ego = place(server, "vehicle.lincoln.mkz_2020", *LEFT_TURN[0][:2], role_name="hero")
    while ego.y > -40 and server.ticks < 600:
        server.tick(1.0)
        ego.control = agent.run_step({}, 0.05 * server.ticks)
    assert (ego.x, ego.y, ego.yaw) == pytest.approx((1.75, -40, -90), abs=0.6)


@pytest.mark.parametrize(
    ("text", "words"),
    [("polcy: base", "Did you mean 'policy'"), ("policy: base\nrobot: iris", "kind car"), ("format: 2", "format")],
)
def test_the_agents_file_is_checked(server, monkeypatch, tmp_path, text, words):
    (config := tmp_path / "agent.yaml").write_text(text)
    with pytest.raises(UserError, match=words):
        agent_class(monkeypatch, server, FirstVersion)(str(config))
