"""The nodes, as separate processes on real rclpy. Nothing here asserts a latency."""

import json
import os
import re
import runpy
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, nullcontext
from pathlib import Path
from types import SimpleNamespace

import helpers
import numpy as np
import pytest

from handrail.real.policy_file import PolicyFile
from handrail.robots.quadrotor.robot import GOAL
from handrail.robots.robot_file import robot_file_text
from handrail.ros_nodes.graph import simulated_nodes

PATIENCE = 180


@pytest.fixture
def robot_file(tmp_path):
    """A test machine may stall a process for a while; that must not latch as a fault."""
    path = tmp_path / "it's: a #robot.yaml"
    path.write_text(robot_file_text(helpers.robot(timeouts={"latch": 1.5, "cut": 3, "park": 2})), encoding="utf-8")
    return path


@pytest.fixture
def namespace(request):
    return f"test_{os.getpid()}_{abs(hash(request.node.name))}"


@contextmanager
def launched(policy, robot_file, namespace, *options):
    command = [sys.executable, "-m", "handrail", "launch", policy, "--driver", "sim", "--json", *options]
    command += ["--robot", str(robot_file), "--namespace", namespace]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def outcome(process):
    out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, err
    assert "Traceback" not in err
    result = json.loads(out)
    assert (result["parked"], result["violation"]) == (True, False)
    assert result["final_state"]["position"][2] == 0
    assert result["final_state"]["touchdown_speed"][0] < 1
    return result, [(event["rung"], event["cause"]) for event in result["events"]]


@pytest.mark.ros
def test_killing_the_policy_in_mid_air_ends_in_a_soft_landing_under_the_goal(robot_file, namespace):
    with launched("zoo:drone-hover", robot_file, namespace, "--kill-policy-after", "4") as process:
        result, events = outcome(process)
    expected = [("POLICY", "none"), ("HOLD", "command_stale"), ("PARK", "held_too_long"), ("CUT", "parked")]
    remaining = iter(events)
    assert all(event in remaining for event in expected), events
    state = result["final_state"]
    assert np.linalg.norm(np.subtract(state["position"], state["goal_position"])[:2]) < 0.4


@pytest.mark.ros
def test_ctrl_c_lands_before_it_exits(robot_file, namespace):
    with launched("zoo:drone-track", robot_file, namespace) as process:
        next(line for line in process.stderr if "POLICY" in line)
        process.send_signal(signal.SIGINT)
        _, events = outcome(process)
    assert ("PARK", "stop_requested") in events


@pytest.mark.ros
def test_a_suspended_policy_does_not_stop_the_guard(robot_file, namespace):
    from handrail.ros_nodes import launcher

    policy = PolicyFile("zoo:drone-hover")
    nodes = simulated_nodes(policy.source, str(robot_file), "drone-hover", policy.goals, namespace)
    with launcher.running(nodes) as processes, launcher.watching(helpers.robot(), namespace) as (watcher, executor):

        def reaches(rung):
            deadline = time.monotonic() + PATIENCE
            while not (watcher.events and watcher.events[-1].rung == rung) and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.1)
            return watcher.events[-1].rung == rung

        assert reaches("POLICY")
        memory_map = Path(f"/proc/{processes['guard'].pid}/maps")
        assert not memory_map.exists() or not any(
            name in memory_map.read_text() for name in ("libtorch", "onnxruntime")
        )
        processes["policy"].send_signal(signal.SIGSTOP)
        assert reaches("PARK")
        processes["policy"].send_signal(signal.SIGCONT)
        assert reaches("CUT"), "a policy that wakes up must not get the robot back"
        assert not watcher.violated
    assert [process.returncode for process in processes.values()] == [0, 0, 0]


@pytest.mark.ros
@pytest.mark.parametrize(
    ("node", "order", "problem", "parked"),
    [
        ("policy", signal.SIGKILL, "the policy node exited with status -9", True),
        ("sim", signal.SIGSTOP, "the guard went to CUT at .* for orientation_gone", False),
    ],
)
def test_a_fault_that_nobody_asked_for_is_a_problem(node, order, problem, parked, robot_file, namespace, monkeypatch):
    from handrail.ros_nodes import launcher

    nodes = simulated_nodes("zoo:drone-hover", str(robot_file), "drone-hover", GOAL[:1], namespace)
    with launcher.running(nodes) as processes:
        monkeypatch.setattr(launcher, "running", lambda nodes: nullcontext(processes))

        def strike(watcher):
            if watcher.seconds > 1:
                processes[node].send_signal(order)

        result = launcher.fly(nodes, helpers.robot(), namespace, 60, None, strike)
        for process in processes.values():
            process.kill()
    assert re.fullmatch(problem, result["problem"])
    assert result["parked"] == parked


@pytest.mark.ros
def test_a_goal_cannot_pass_for_a_measurement():
    import rclpy

    from handrail.ros_nodes.guard_node import GuardNode
    from handrail.ros_nodes.messages import pack

    context = rclpy.Context()
    rclpy.init(args=["--ros-args", "-p", "robot:=crazyflie", "-p", "goals:='goal_position:3'"], context=context)
    node = rclpy.create_node("guard", context=context)
    guard = GuardNode(node)
    on_goal = next(topic.callback for topic in node.subscriptions if topic.topic_name == "/goal")
    on_goal(pack({"position": [0, 0, 3], "goal_position": [0, 0, 1]}))
    node.destroy_node()
    rclpy.shutdown(context=context)
    assert {"position", "goal_position"} & set(guard._loop.waiting_for) == {"position"}


@pytest.mark.ros
def test_a_node_that_cannot_start_ends_the_launch(namespace):
    from handrail.ros_nodes import launcher

    nodes = simulated_nodes("absent.onnx", "crazyflie", "drone-hover", (), namespace)
    result = launcher.fly(nodes, helpers.robot(), namespace, None, None, lambda watcher: None)
    assert result["problem"] == "the policy node exited with status 2"
    assert result["events"] == []


@pytest.mark.ros
def test_signals_survive_the_wire_and_a_broken_message_holds_nothing():
    from rclpy.serialization import deserialize_message, serialize_message

    from handrail.ros_nodes.messages import pack, unpack

    message = pack({"number": 2**40, "restart": True, "thrust": np.float32([[1.5]]), "rates": np.array([[1, 2, 3]])})
    found = unpack(deserialize_message(serialize_message(message), type(message)))
    expected = {"number": [[2**40]], "restart": [[1]], "thrust": [[1.5]], "rates": [[1, 2, 3]]}
    assert {name: value.tolist() for name, value in found.items()} == expected
    message.data.pop()
    assert unpack(message) == {}


def test_the_launch_file_starts_the_same_nodes(monkeypatch):
    """ROS's `launch` has no wheel, so its four classes are stood in for by records of their arguments."""
    actions = SimpleNamespace(
        DeclareLaunchArgument=lambda name, **more: (name, more.get("default_value")),
        ExecuteProcess=SimpleNamespace,
        OpaqueFunction=SimpleNamespace,
    )
    monkeypatch.setitem(sys.modules, "launch", SimpleNamespace(LaunchDescription=list))
    monkeypatch.setitem(sys.modules, "launch.actions", actions)
    *arguments, opaque = runpy.run_path(Path(__file__).parents[1] / "launch/sim.launch.py")[
        "generate_launch_description"
    ]()
    started = opaque.function(SimpleNamespace(launch_configurations=dict(arguments) | {"policy": "zoo:drone-track"}))
    expected = simulated_nodes("zoo:drone-track", "crazyflie", "drone-track", PolicyFile("zoo:drone-track").goals)
    assert [(process.name, process.cmd, process.additional_env) for process in started] == expected
