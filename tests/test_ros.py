"""The nodes, as separate processes on real rclpy. Nothing here asserts a latency."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path

import helpers
import numpy as np
import pytest

from handrail.formats.errors import UserError
from handrail.real.logs.reader import Log
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import robot_file_text
from handrail.ros_nodes.graph import Launch, nodes

pytestmark = pytest.mark.ros

PATIENCE = 180
TOLERANT = {"command_periods": 10, "state_periods": 10, "latch": 1.5, "cut": 3, "deadman": 3, "manual": 1}
"""A test machine may stall a process for a while; that must not count as a fault."""


@pytest.fixture
def launch(request, tmp_path):
    """Makes a `Launch` with a robot file, a namespace and a log of its own."""

    def make(policy="zoo:drone-hover", park=30, **more):
        path = tmp_path / "it's: a #robot.yaml"
        path.write_text(robot_file_text(helpers.robot(timeouts=TOLERANT | {"park": park})), encoding="utf-8")
        namespace = f"test_{os.getpid()}_{abs(hash(request.node.name))}"
        return Launch(policy, robot=str(path), namespace=namespace, log=str(tmp_path / "log.mcap"), **more)

    return make


@pytest.fixture
def console():
    import ros_helpers

    return ros_helpers.console


@contextmanager
def launched(launch, *options):
    command = [sys.executable, "-m", "handrail", "launch", launch.policy, "--driver", "sim", "--json", *options]
    command += ["--robot", launch.robot, "--namespace", launch.namespace, "--log", launch.log]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(process, status=0):
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, err
    assert "Traceback" not in err
    return json.loads(out)


def landing(result):
    assert (result["parked"], result["violation"]) == (True, False)
    assert result["final_state"]["position"][2] == 0
    assert result["final_state"]["touchdown_speed"][0] < 1
    return [(event["rung"], event["cause"]) for event in result["events"]]


def height(console):
    return console.watcher.truth.get("position", np.full((1, 3), np.nan))[0, 2]


def lands_softly(console):
    console.wait(lambda: height(console) == 0)
    assert console.watcher.truth["touchdown_speed"].item() < 1.5
    assert not console.watcher.violated


def take_off(console):
    """A stall while the driver engages calls the start off, as it should."""
    while console.status.get("phase") not in ("STARTING", "ACTIVE"):
        console.insist("reset")
        console.insist("arm")
        console.wait(lambda: console.watcher.armed or console.status["latched"])
    console.reach(phase="ACTIVE", rung="POLICY")


def test_killing_the_policy_in_mid_air_ends_in_a_soft_landing_and_a_log_that_explains_it(launch, handrail):
    launch = launch(park=2)
    with launched(launch, "--kill-policy-after", "4") as process:
        result = outcome(process)
    expected = [("POLICY", "none"), ("HOLD", "command_stale"), ("PARK", "held_too_long"), ("CUT", "parked")]
    remaining = iter(landing(result))
    assert all(event in remaining for event in expected), result["events"]
    state = result["final_state"]
    assert np.linalg.norm(np.subtract(state["position"], state["goal_position"])[:2]) < 0.4
    assert (result["log"], result["log_dropped"]) == (launch.log, 0)
    assert "held_too_long" in json.dumps(handrail.json("replay", launch.log))


def test_a_broken_rule_ends_in_a_landing_and_a_log_that_holds_the_spec(launch, tmp_path):
    launch, spec = launch(park=0.2), tmp_path / "my.rules"
    spec.write_text("high: always[0.3, inf](height > 50)", encoding="utf-8")
    with launched(launch, "--spec", str(spec)) as process:
        result = outcome(process, status=1)
    assert ("HOLD", "rule:high") in landing(result)
    assert Log(launch.log).setup.spec == spec.read_text(encoding="utf-8")


def test_ctrl_c_lands_before_it_exits_even_with_the_terminal_gone(launch, monkeypatch):
    monkeypatch.setenv("HANDRAIL_EXECUTOR", "plain")
    with launched(launch("zoo:drone-track")) as process:
        next(line for line in process.stderr if "POLICY" in line)
        process.stderr.close()
        process.send_signal(signal.SIGINT)
        result = json.load(process.stdout)
    assert ("PARK", "stop_requested") in landing(result)


def test_a_whole_flight_by_services_and_topics(launch, console):
    from geometry_msgs.msg import PoseStamped
    from std_msgs.msg import Bool
    from visualization_msgs.msg import MarkerArray

    with console(launch(disarmed=True)) as console:
        node, commands, markers = console.node, console.listen("sim/command"), []
        node.create_subscription(MarkerArray, "markers", lambda message: markers.extend(message.markers), 10)
        console.reach(phase="DISARMED", preflight="")
        console.wait(lambda: console.watcher.truth)
        console.spin(0.5)
        assert (commands, height(console)) == ([], 0)
        take_off(console)
        assert height(console) == pytest.approx(1, abs=0.4)
        assert "not at rest" in console.call("disarm").message

        goal, poses = PoseStamped(), node.create_publisher(PoseStamped, "goal_pose", 1)
        goal.pose.position.x, goal.pose.position.y, goal.pose.position.z = 0.5, -0.5, 1.5
        console.wait(
            lambda: np.linalg.norm(console.watcher.truth["position"] - [0.5, -0.5, 1.5]) < 0.2,
            lambda: poses.publish(goal),
        )

        def climb():
            console.publish("manual", thrust=16.0, body_rates=[0, 0, 0])
            time.sleep(0.005)

        console.reach(climb, phase="MANUAL", cause="ceiling")
        console.reach(phase="PAUSED")
        console.insist("arm")
        console.reach(phase="ACTIVE", rung="POLICY")

        deadman = node.create_publisher(Bool, "deadman", 1)
        console.reach(lambda: deadman.publish(Bool(data=False)), rung="HOLD", cause="deadman_released")
        assert "still present: deadman_released" in console.call("reset").message
        console.wait(lambda: any(re.match(r"HOLD: deadman_released\nmargin \w+ -?\d", each.text) for each in markers))
        console.insist("stop")
        console.reach(phase="DISARMED", cause="parked")
        lands_softly(console)
        assert "reset first" in console.call("arm").message
    assert all(np.isfinite(part).all() for command in commands for part in command.values())
    assert {marker.ns for marker in markers} == {"limits", "robot", "status", "goal"}


def test_a_policy_that_is_suspended_stalls_or_is_restarted_gets_the_robot_back_only_by_reset_and_arm(launch, console):
    def resume():
        assert console.status["rung"] == "HOLD"
        console.insist("reset")
        console.reach(phase="PAUSED")
        console.insist("arm")
        console.reach(phase="ACTIVE", rung="POLICY", latched="")

    def stall():
        policy.send_signal(signal.SIGSTOP)
        console.spin(0.3)
        policy.send_signal(signal.SIGCONT)
        console.spin(0.05)

    with console(launch()) as console:
        policy = console.processes["policy"]
        console.reach(rung="POLICY")
        loaded = Path(f"/proc/{console.processes['guard'].pid}/maps")
        assert not loaded.exists() or not re.search("libtorch|onnxruntime", loaded.read_text())

        policy.send_signal(signal.SIGSTOP)
        console.reach(latched="command_stale")
        policy.send_signal(signal.SIGCONT)
        console.spin(1.0)
        resume()
        console.reach(stall, latched="command_stale")
        resume()
        console.kill("policy")
        console.restart("policy")
        console.wait(lambda: "policy_replaced" in console.status["latched"])
        resume()
        assert not console.watcher.violated


def test_a_guard_that_is_killed_leaves_the_robot_to_its_watchdog_and_comes_back_disarmed(launch, console, handrail):
    launch = launch(disarmed=True)
    with console(launch) as console:
        take_off(console)
        console.publish("goal", goal_position=[0, 0, 2])
        console.spin(1.0)
        console.kill("guard")
        console.spin(0.5)
        commands = console.listen("sim/command")
        console.restart("guard")
        console.reach(phase="DISARMED", cause="disarmed")
        lands_softly(console)
        assert commands == []
    assert "STARTING" in json.dumps(handrail.json("replay", launch.log)), "the killed guard's log must be whole"
    assert Path(launch.log).with_stem("log-2").exists()


def test_a_second_publisher_stops_arming_and_holds_a_robot_in_motion(launch, console):
    from std_msgs.msg import Float64MultiArray

    with console(launch(disarmed=True)) as console:
        rival = console.node.create_publisher(Float64MultiArray, "sim/command", 1)
        console.wait(lambda: "publishers: " in console.status.get("preflight", ""))
        assert all("sim/command" in console.call("arm").message for _ in range(3))
        console.node.destroy_publisher(rival)
        take_off(console)
        console.node.create_publisher(Float64MultiArray, "sim/command", 1)
        console.reach(rung="HOLD", latched="second_publisher")


@contextmanager
def without_the_simulator(console, launch, monkeypatch):
    import ros_helpers

    monkeypatch.setattr(ros_helpers, "nodes", lambda launch: [node for node in nodes(launch) if node.name != "sim"])
    with console(launch) as opened:
        yield opened


def test_mismatched_qos_is_named_and_nothing_arms(launch, console, monkeypatch):
    from std_msgs.msg import Float64MultiArray

    with without_the_simulator(console, launch(), monkeypatch) as console:
        console.node.create_subscription(Float64MultiArray, "sim/command", lambda message: None, 1)
        console.wait(
            lambda: re.search("qos: .*sim/command: Best effort .* reliable", console.status.get("preflight", ""))
        )
        console.wait(lambda: "position_lost" in console.status["preflight"])
        assert "qos: " in console.call("arm").message
        assert console.watcher.events == []


def test_simulated_time_that_is_absent_paused_and_rewound(launch, console):
    from rosgraph_msgs.msg import Clock

    with console(launch(sim_time=True)) as console:
        clock, commands, now = (
            console.node.create_publisher(Clock, "/clock", 1),
            console.listen("sim/command"),
            [100_000],
        )

        def advance():
            """Slower than real time."""
            now[0] += 2
            message = Clock()
            message.clock.sec, message.clock.nanosec = now[0] // 1000, now[0] % 1000 * 10**6
            clock.publish(message)
            time.sleep(0.003)

        console.wait(lambda: "nothing has been heard on /clock" in console.status.get("preflight", ""))
        assert console.status["phase"] == "DISARMED"
        console.reach(advance, rung="POLICY")

        console.spin(0.5)
        sent = len(commands)
        console.spin(2 * TOLERANT["latch"])
        assert (len(commands), console.status["latched"]) == (sent, "")
        console.wait(lambda: len(commands) > sent + 50, advance)
        console.reach(advance, rung="POLICY")

        observations, states, now[0] = console.listen("observation"), console.listen("sim/state"), 1000
        console.wait(lambda: any(seen["number"] < 20 for seen in observations), advance)
        sent = len(commands)
        console.wait(lambda: len(commands) > sent + 100, advance)
        console.reach(advance, phase="ACTIVE", rung="POLICY", latched="")
        assert not console.watcher.violated and states[-1]["episode"] == 1


def test_a_shadow_run_sends_nothing_and_reports_what_it_would_have(launch, tmp_path):
    from handrail.ros_nodes.watcher import watching

    launch, margins = launch(), json.loads(PolicyFile("zoo:drone-hover").margins().to_json())
    margins["margins"][0] |= {"passes": 0.0, "fails": 0.01, "harms": 0.02}
    (tmp_path / "frail.json").write_text(json.dumps(margins))
    with (
        launched(launch, "--shadow", "--duration", "2", "--margins", tmp_path / "frail.json") as process,
        watching(helpers.robot(), launch.namespace) as seen,
    ):
        (watcher, executor), publishers = seen, set()
        while process.poll() is None:
            executor.spin_once(timeout_sec=0.05)
            publishers.add(watcher.node.count_publishers("sim/command"))
        result = outcome(process)
    assert (publishers, result["final_state"]) == ({0}, {})
    assert result["shadow"]["commands"] > 20
    assert 5 <= result["shadow"]["least"]["thrust"][0] <= result["shadow"]["mean"]["thrust"][0] <= 16.8
    assert any(line.startswith("placement: ") for line in result["preflight"])
    assert "margins: `randomisation.delay` goes to 30 ms, and a limit was broken at 20 ms" in result["preflight"]


def test_a_real_driver_with_no_robot_never_arms_and_says_why(launch, handrail):
    launch = launch()
    words = ["--robot", launch.robot, "--namespace", launch.namespace, "--duration", 1]
    result = handrail.json("launch", launch.policy, "--driver", "px4", *words, status=1)
    assert (result["problem"], result["events"], result["violation"]) == ("it was never armed", [], None)
    assert {"thrust_map", "autopilot", "position_lost", "rates"} <= {line.split(":")[0] for line in result["preflight"]}
    assert Path(result["log"]).is_file()


@pytest.mark.parametrize(
    ("node", "order", "problem", "parked"),
    [
        ("policy", signal.SIGKILL, "the policy node exited with status -9", True),
        ("sim", signal.SIGSTOP, "the guard went to CUT at .* for orientation_gone", False),
    ],
)
def test_a_fault_that_nobody_asked_for_is_a_problem(node, order, problem, parked, launch, monkeypatch):
    from handrail.ros_nodes import launcher

    launch = launch(park=2)
    with launcher.running(nodes(launch)) as processes:
        monkeypatch.setattr(launcher, "running", lambda nodes: nullcontext(processes))

        def strike(watcher):
            if watcher.seconds > 1:
                processes[node].send_signal(order)

        result = launcher.fly(launch, helpers.robot(), launcher.Plan(60), strike)
        for process in processes.values():
            process.kill()
    assert re.fullmatch(problem, result["problem"])
    assert result["parked"] == parked


@pytest.mark.parametrize(
    ("parameters", "message"),
    [("driver:=px4 arm:=true", "only a simulation arms by itself"), ("driver:=crazyswarm2", "cannot carry body_rates")],
)
def test_the_guard_node_refuses_by_itself_what_the_launcher_would(parameters, message, tmp_path):
    words = [word for parameter in ("robot:=crazyflie", *parameters.split()) for word in ("-p", parameter)]
    command = [sys.executable, "-m", "handrail.ros_nodes.guard_node", "--ros-args", *words]
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, cwd=tmp_path)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_a_node_that_cannot_start_ends_the_launch(launch):
    from handrail.ros_nodes import launcher

    unwritable = launch()._replace(log="/dev/null/log.mcap")
    with pytest.raises(UserError, match="a node could not start"):
        launcher.fly(unwritable, helpers.robot(), launcher.Plan(), lambda watcher: None)


def test_a_second_launch_in_one_namespace_is_refused(launch, handrail):
    launch = launch()
    with launched(launch) as process:
        next(line for line in process.stderr if "POLICY" in line)
        words = ("launch", launch.policy, "--driver", "sim", "--namespace", launch.namespace)
        assert "another launch is using" in handrail.refusal(*words)


def test_a_terminal_that_takes_no_more_does_not_stop_a_node():
    script = """
import os
from handrail.ros_nodes.console import lossy_stderr
with lossy_stderr():
    for _ in range(1000):
        try:
            os.write(2, b"x" * 1000)
        except BlockingIOError:
            pass
"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE) as process:
        assert process.wait(PATIENCE) == 0
        assert 0 < len(process.stderr.read()) < 1_000_000


def test_each_topic_may_set_only_its_own_signals():
    import rclpy
    from geometry_msgs.msg import PoseStamped

    from handrail.real.events import Setup
    from handrail.robots.quadrotor.robot import GOAL
    from handrail.ros_nodes.inputs import Inputs
    from handrail.ros_nodes.messages import pack

    context, heard = rclpy.Context(), []
    rclpy.init(args=[], context=context)
    node = rclpy.create_node("guard", context=context)
    Inputs(node, Setup(helpers.robot(sensors=["battery"]), GOAL[:1]), lambda: 0, heard.append)
    topics = {topic.topic_name: topic.callback for topic in node.subscriptions}
    for topic in ("/goal", "/sensors"):
        topics[topic](pack({"position": [0, 0, 3], "goal_position": [0, 0, 1], "battery": 1}))
    elsewhere = PoseStamped()
    elsewhere.header.frame_id = "base_link"
    topics["/goal_pose"](elsewhere)
    node.destroy_node()
    rclpy.shutdown(context=context)
    assert [list(event.signals) for event in heard] == [["goal_position"], ["battery"]]


@pytest.mark.parametrize("executor", ["plain", "events"])
@pytest.mark.parametrize("failsafe", [False, True])
def test_the_watcher_catches_up_and_allows_a_landing_by_the_failsafe_of_a_dead_guard(failsafe, executor, monkeypatch):
    from std_msgs.msg import Float64MultiArray

    from handrail.ros_nodes.messages import EVERY, SIM_TRUTH, pack
    from handrail.ros_nodes.watcher import catch_up, watching

    monkeypatch.setenv("HANDRAIL_EXECUTOR", executor)
    with watching(helpers.robot(), f"test_{os.getpid()}") as (watcher, spinner):
        watcher.status = {"phase": "ACTIVE", "rung": "POLICY"}
        truth = watcher.node.create_publisher(Float64MultiArray, SIM_TRUTH, EVERY)
        while not watcher.truth:
            truth.publish(pack({"position": [0, 0, 1], "touchdown_speed": 0, "failsafe": False}))
            spinner.spin_once(timeout_sec=0.05)
        for z in np.linspace(1, 0, 150):
            truth.publish(pack({"position": [0, 0, z], "touchdown_speed": 0.5, "failsafe": failsafe}))
        catch_up(spinner)
    assert {name: value.tolist() for name, value in watcher.truth.items()} == {
        "position": [[0, 0, 0]],
        "touchdown_speed": [[0.5]],
    }
    assert watcher.violated != failsafe


def test_signals_survive_the_wire_and_a_broken_message_holds_nothing():
    from rclpy.serialization import deserialize_message, serialize_message

    from handrail.ros_nodes.messages import pack, unpack

    message = pack({"number": 2**40, "restart": True, "thrust": np.float32([[1.5]]), "rates": np.array([[1, 2, 3]])})
    found = unpack(deserialize_message(serialize_message(message), type(message)))
    expected = {"number": [[2**40]], "restart": [[1]], "thrust": [[1.5]], "rates": [[1, 2, 3]]}
    assert {name: value.tolist() for name, value in found.items()} == expected
    message.data.pop()
    assert unpack(message) == {}


def test_serialised_messages_equal_rclpys_own_while_their_layout_comes_and_goes():
    from rclpy.serialization import deserialize_message, serialize_message
    from std_msgs.msg import Float64MultiArray

    from handrail.ros_nodes.messages import pack, unpack
    from handrail.ros_nodes.raw import RawPacker, RawUnpacker

    packer, unpacker, rng = RawPacker(), RawUnpacker(), np.random.default_rng(0)
    for layout in [{"a": 1, "bc": 3}, {"a": 3, "bc": 1}, {"a": 3, "bd": 1}, {"empty": 0}, {}, {"a": 1, "bc": 3}]:
        for _ in range(3):
            signals = {name: rng.normal(size=(1, size)).astype(np.float32) for name, size in layout.items()}
            for found in (
                unpack(deserialize_message(packer(signals), Float64MultiArray)),
                unpacker(packer(signals)),
                RawUnpacker()(serialize_message(pack(signals))),
            ):
                np.testing.assert_equal(found, signals)
