"""The arm's and the Go2's drivers in closed loop over DDS, and the simulator node with each."""

import math
import os
import uuid
from contextlib import contextmanager
from pathlib import Path

import helpers
import numpy as np
import pytest
import yaml
from handle import Handle, standing_in
from stand_ins.blank_policy import write_blank_policy

from handrail.real.recordings.loading import read_recording
from handrail.robots.arm.goals import OBJECT, TARGET
from handrail.robots.quadruped.robot import VELOCITY
from handrail.robots.robot_file import load_robot, robot_as_data

pytestmark = pytest.mark.ros

TASKS = {"panda": ("arm-reach", [TARGET]), "go2": ("quadruped-walk", [VELOCITY])}


def robot_file(folder, name, **changes):
    robot = robot_as_data(load_robot(name)) | changes
    # A test machine may stall a process for a while, and that must not latch as a fault.
    robot["timeouts"] |= {"latch": 2, "cut": 5, "command_periods": 10, "state_periods": 10}
    if name == "panda":  # The stand-in's position loops have no feed-forward.
        robot["limits"] |= {"lag": 0.1, "following_error": 0.2}
    (folder / "robot.yaml").write_text(yaml.safe_dump(robot))
    return str(folder / "robot.yaml")


def namespace():
    return f"test_{uuid.uuid4().hex[:8]}"


class Lab(Handle):
    def arm(self):
        assert self.truth["commands"] == 0
        self.console.arm()


@pytest.fixture
def lab(tmp_path, monkeypatch):
    from ros_helpers import console

    from handrail.ros_nodes.graph import Launch

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)

    @contextmanager
    def open_lab(robot, driver, section, shadow=False, policy=None, **changes):
        prefix = f"/{(space := namespace())}/robot"
        file = robot_file(tmp_path, robot, drivers={driver: {"prefix": prefix, **section}}, **changes)
        modules = {} if policy else {"policy": "stand_ins.base_policy"}
        policy = policy or write_blank_policy(tmp_path / "blank.onnx", load_robot(robot), *TASKS[robot])
        launch = Launch(policy, driver, file, space, shadow, log=str(tmp_path / "run.mcap"))
        with standing_in("joints", robot, prefix), console(launch, **modules) as operator:
            yield Lab(operator, prefix)

    return open_lab


def drawn(console):
    """A set that fills with the names of the markers."""
    from visualization_msgs.msg import MarkerArray

    names = set()
    console.node.create_subscription(MarkerArray, "markers", lambda m: names.update(one.ns for one in m.markers), 1)
    return names


def logged_torques(folder):
    """(periods, joints)"""
    return np.vstack([stretch.signals["joint_torques"] for stretch in read_recording(folder / "run.mcap").stretches])


@pytest.mark.parametrize("rate", [50, helpers.long(1000)])
def test_an_arm_reaches_a_goal_pose_and_stands_when_the_guard_is_killed(rate, lab, tmp_path):
    from geometry_msgs.msg import Point, Pose, PoseStamped

    with lab("panda", "ros2_control", {"rate": rate, "lag": 0.5}) as bench:
        console, truth, markers = bench.console, bench.truth, drawn(bench.console)
        goals = console.node.create_publisher(PoseStamped, "goal_pose", 1)

        def ask(x, y, z):
            goals.publish(PoseStamped(pose=Pose(position=Point(x=x, y=y, z=z))))

        bench.arm()
        console.wait(lambda: math.dist(truth["tool"], (0.5, -0.15, 0.35)) < 0.03, lambda: ask(0.5, -0.15, 0.35))
        console.wait(lambda: truth["fastest"] > 0.3, lambda: ask(0.4, 0.2, 0.3))
        console.kill("guard")
        console.wait(lambda: truth["fastest"] < 0.01)
        assert truth["largest_step"] < 0.2 and markers >= {"robot", "limits", "goal"}
    assert abs(logged_torques(tmp_path)).max() > 1


def test_a_go2_stands_up_steps_at_cmd_vel_and_sinks_at_the_remotes_stop_keys(lab, tmp_path):
    from geometry_msgs.msg import Twist, Vector3

    with lab("go2", "unitree", {"rate": 50}, sensors=["battery", "temperature"]) as bench:
        console, truth, markers = bench.console, bench.truth, drawn(bench.console)
        stick = console.node.create_publisher(Twist, "cmd_vel", 1)
        assert truth["position"][2] < 0.15
        bench.arm()
        assert truth["position"][2] > 0.22
        seen = console.listen("observation")
        console.wait(
            lambda: seen and seen[-1]["goal_velocity"][0, 0] == 0.5 and truth["fastest"] > 3,
            lambda: stick.publish(Twist(linear=Vector3(x=0.5))),
        )
        bench.order("press_l2_and_b")
        console.reach(phase="YIELDED", cause="control_lost")
        console.wait(lambda: truth["position"][2] < 0.15)
        assert truth["stiffness"] == truth["bad_crcs"] == 0 and "robot" in markers
    assert (logged_torques(tmp_path)[:, 2::3].max(0) > 3).all()  # Each knee has carried its share.


@pytest.mark.long
def test_sport_mode_stops_arming_and_a_go2_lies_down_when_its_policy_is_killed(lab, handrail):
    with lab("go2", "unitree", {}) as bench:
        console, truth = bench.console, bench.truth
        bench.order("start_sport_mode")
        console.wait(lambda: "robot/lowcmd" in console.status["preflight"])
        assert not console.call("arm").success
        bench.order("release_sport_mode")
        bench.arm()
        console.kill("policy")
        console.reach(phase="DISARMED", cause="parked")
        assert truth["position"][2] < 0.15
    found = handrail.json("replay", "run.mcap", status=1)  # The classical controller made the policy's steps.
    assert found["guard"]["compared"] > 20 and found["guard"]["different"] == 0
    assert "■</b> RR_calf_joint" in Path("run.html").read_text()


@pytest.mark.long
@pytest.mark.public_data
def test_an_imported_policy_walks_the_go2_through_its_driver_and_lies_down(lab, handrail, public_data):
    from geometry_msgs.msg import Twist, Vector3

    source = public_data / "policies" / "go2" / "himloco"
    handrail.json(
        "import", source / "himloco.onnx", "--config", source / "config.yaml", "--robot", "go2", "--out", "p.onnx"
    )
    with lab("go2", "unitree", {"rate": 100}, policy="p.onnx") as bench:
        console, truth = bench.console, bench.truth
        stick = console.node.create_publisher(Twist, "cmd_vel", 1)
        bench.arm()
        console.wait(lambda: truth["position"][0] > 2, lambda: stick.publish(Twist(linear=Vector3(x=0.7))))
        assert abs(truth["position"][1]) < 1 and truth["position"][2] > 0.2
        console.insist("stop")
        console.reach(phase="DISARMED", cause="parked")
    assert handrail.json("replay", "run.mcap")["verdict"] == "agrees"


@pytest.mark.long
@pytest.mark.parametrize(("robot", "driver"), [("panda", "ros2_control"), ("go2", "unitree")])
def test_in_the_shadow_nothing_reaches_the_robot(robot, driver, lab):
    with lab(robot, driver, {}, shadow=True) as bench:
        bench.console.wait(lambda: bench.console.watcher.shadow.as_data()["commands"] > 20)
        assert bench.truth["commands"] == 0 and "controller" not in bench.console.status["preflight"]


@pytest.mark.long
def test_launch_walks_at_a_fixed_velocity_and_says_how_fast(tmp_path, handrail):
    words = ["--robot", robot_file(tmp_path, "go2"), "--namespace", namespace(), "--duration", 5]
    result = handrail.json("launch", "zoo:quadruped-walk", "--driver", "sim", *words, "--velocity", 0.5, 0, 0)
    assert result["parked"] and result["walk"]["distance"] > 1
    np.testing.assert_allclose(result["walk"]["velocity"], [0.5, 0, 0], atol=0.25)
    assert handrail.json("replay", result["log"])["verdict"] == "agrees"


@pytest.mark.long
def test_launch_reaches_and_parks(tmp_path, handrail):
    words = ["--robot", robot_file(tmp_path, "panda"), "--namespace", namespace(), "--duration", 4]
    result = handrail.json("launch", "zoo:arm-reach", "--driver", "sim", *words)
    assert result["parked"] and math.dist(*map(result["final_state"].get, ("position", "goal_position"))) < 0.03
    assert handrail.json("replay", result["log"])["verdict"] == "agrees"


@pytest.mark.long
def test_the_simulator_tracks_the_cube_while_the_user_says_where_it_goes(tmp_path, monkeypatch):
    from geometry_msgs.msg import Point, Pose, PoseStamped
    from ros_helpers import console

    from handrail.ros_nodes.graph import Launch

    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    policy = write_blank_policy(tmp_path / "blank.onnx", load_robot("panda"), "arm-pick", [TARGET, *OBJECT])
    files = {"robot": robot_file(tmp_path, "panda"), "log": str(tmp_path / "run.mcap")}
    launch = Launch(policy, namespace=namespace(), disarmed=True, **files)
    with console(launch, policy="stand_ins.base_policy") as operator:
        markers, goals = drawn(operator), operator.node.create_publisher(PoseStamped, "goal_pose", 1)
        goal = PoseStamped(pose=Pose(position=Point(x=0.45, y=-0.2, z=0.02)))
        operator.wait(lambda: operator.call("arm").success, lambda: (goals.publish(goal), operator.spin(0.1)))
        operator.wait(
            lambda: math.dist(operator.watcher.truth["object_position"][0], (0.45, -0.2, 0.02)) < 0.02,
            lambda: goals.publish(goal),
        )
        assert "object" in markers and not operator.watcher.violated
