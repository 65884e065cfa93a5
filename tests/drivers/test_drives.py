"""Each vehicle's driver in closed loop over DDS, on a ring road, and the simulator node with each kind of vehicle."""

import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from handle import standing_in, truth_of

from handrail.robots.robot_file import load_robot, robot_as_data

pytestmark = pytest.mark.ros

HERE = Path(__file__).parent
POLICIES = {"sedan": "zoo:car-drive", "f1tenth": "zoo:car-race"}
STOP_MODE, AUTONOMOUS, DRIVE, PARK = 1, 2, 2, 22


def robot_file(folder, name, **changes):
    robot = robot_as_data(load_robot(name)) | changes
    # A test machine may stall a process for a while, and that must not latch as a fault.
    robot["timeouts"] |= {"latch": 2, "cut": 5, "command_periods": 4, "state_periods": 5}
    (folder / "robot.yaml").write_text(yaml.safe_dump(robot))
    return str(folder / "robot.yaml")


@pytest.fixture(autouse=True)
def stand_ins(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(HERE), prepend=os.pathsep)


def report(handrail):
    """The policy's steps differ in the replay, since the classical controller made them."""
    found = handrail.json("replay", "drive.mcap", status=1)
    assert found["guard"]["compared"] > 20 and found["guard"]["different"] == 0
    assert "command_stale" in [cause["cause"] for cause in found["causes"]]
    return Path("drive.html").read_text()


@pytest.fixture
def ring_road(tmp_path):
    """Gives the console, and the stand-in's truth, once the policy drives."""
    from ros_helpers import console

    from handrail.ros_nodes.graph import Launch

    @contextmanager
    def drive(robot, driver, interface, section, *options):
        namespace = f"test_{uuid.uuid4().hex[:8]}"
        prefix = f"/{namespace}/vehicle"
        file = robot_file(tmp_path, robot, drivers={driver: {"prefix": prefix, **section}})
        launch = Launch(POLICIES[robot], driver, file, namespace, log=str(tmp_path / "drive.mcap"))
        with (
            standing_in("vehicle", prefix, interface, robot, *options),
            console(launch, policy="stand_ins.base_policy") as operator,
        ):
            truth = truth_of(operator, prefix)
            operator.reach(phase="DISARMED", preflight="")
            assert truth["commands"] == 0
            operator.arm()
            yield operator, truth
            assert truth["slowest_wanted"] == 0 and truth["widest"] < 0.8

    return drive


def test_an_f1tenth_car_stops_when_its_policy_is_killed(ring_road, handrail):
    with ring_road("f1tenth", "ackermann", "f1tenth", {}) as (console, truth):
        console.wait(lambda: truth["along"] > 3 and truth["speed"] > 1)
        console.kill("policy")
        console.reach(cause="command_stale")
        console.wait(lambda: truth["speed"] == truth["wanted_speed"] == 0)
    assert "■</b> scan" in report(handrail)


def test_autoware_is_engaged_stops_when_its_policy_is_killed_and_is_parked(ring_road, handrail):
    from visualization_msgs.msg import MarkerArray

    with ring_road("sedan", "autoware", "autoware", {"road": {"latched": True}}) as (console, truth):
        drawn = set()
        console.node.create_subscription(MarkerArray, "markers", lambda m: drawn.update(one.ns for one in m.markers), 1)
        console.wait(lambda: truth["speed"] > 3 and drawn >= {"robot", "route", "edges", "actors", "red"})
        assert (truth["mode"], truth["gear"]) == (AUTONOMOUS, DRIVE)
        console.kill("policy")
        console.wait(lambda: truth["speed"] == truth["wanted_speed"] == 0)
        console.insist("stop")
        console.wait(lambda: (truth["mode"], truth["gear"]) == (STOP_MODE, PARK))
        assert truth["along"] < 30
    page = report(handrail)
    assert "■</b> actors" in page and "speed (m/s)" in page and "rows of" not in page


def test_in_carlas_bridge_the_guard_stops_a_manual_driver_short_of_a_parked_car(ring_road):
    section = {"message": "carla", "wall_stamps": False, "origin": "centre", "road": {"latched": True}}
    section["topics"] = {"command": "ackermann_cmd"}
    with ring_road("sedan", "ackermann", "carla", section, "--parked-at=10") as (console, truth):

        def floor_it():
            console.publish("manual", acceleration=3, steering=0.086)

        console.wait(lambda: truth["speed"] > 1.5, floor_it)
        console.wait(lambda: truth["speed"] < 0.5, floor_it)
        console.spin(0.5, floor_it)
        assert truth["along"] < 10 - 4.5


def test_a_twist_is_steered_and_kill_stops_it(ring_road):
    with ring_road("f1tenth", "twist", "twist", {}) as (console, truth):
        console.wait(lambda: truth["along"] > 4 and truth["speed"] > 1)
        console.insist("kill")
        console.wait(lambda: truth["speed"] == truth["wanted_speed"] == 0)


def test_the_simulator_goes_from_scene_to_scene_and_the_guard_takes_no_jump_for_a_fault(tmp_path, handrail):
    from ros_helpers import console

    from handrail.ros_nodes.graph import Launch

    namespace, log = f"test_{uuid.uuid4().hex[:8]}", str(tmp_path / "drive.mcap")
    launch = Launch(POLICIES["sedan"], robot=robot_file(tmp_path, "sedan"), namespace=namespace, log=log)
    with console(launch, sim="stand_ins.short_scenes") as operator:
        states = operator.listen("sim/state")
        operator.wait(lambda: states and states[-1]["episode"] >= 3)
        assert operator.status["phase"] == "ACTIVE"
        assert not {"position_jumped", "contact"} & {event.cause for event in operator.watcher.events}
    found = handrail.json("replay", log)
    assert found["verdict"] == "agrees" and found["policy_steps"]["compared"] > 20


def test_launch_races_and_parks(tmp_path, handrail):
    words = ["--robot", robot_file(tmp_path, "f1tenth"), "--namespace", f"test_{uuid.uuid4().hex[:8]}", "--duration", 1]
    _, out, err = handrail.run("launch", POLICIES["f1tenth"], "--driver", "sim", *words)
    assert "DISARMED CUT    parked                speed  0.00 m/s" in out, (out, err)
