"""The robot half, installed alone on Python 3.10 with numpy 1.26: its tests, and each process's memory in flight.

`python benchmarks/robot_half.py [PYTHON3.10]`
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import ROOT, Benchmark, children, megabytes

TESTS = ["safety", "drivers", "test_loops.py", "test_logs.py", "test_replay.py", "test_robot_file.py"]
TESTS += ["vla/test_chunk_loop.py"]
NEED_THE_SIMULATOR = ["test_the_simulator_goes_from_scene_to_scene", "test_launch_races_and_parks"]
TEST_TOOLS = ["pytest", "hypothesis", "scipy", "rosbags", "mcap-ros2-support"]
FLIGHT_SECONDS = 30
INHERITED = ("LD_LIBRARY_PATH", "AMENT_PREFIX_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE")
"""What this environment's ROS wheels have set, and the other's must set for themselves."""


def install(python, venv):
    subprocess.run([python, "-m", "venv", venv], check=True)
    pip = [venv / "bin/python", "-m", "pip", "install", "--quiet"]
    requirements = ["-r", "requirements-robot.txt", "-r", "requirements-ros.txt"]
    for words in (["numpy==1.26.4", *requirements, *TEST_TOOLS], ["--no-deps", "."]):
        subprocess.run([*pip, *words], cwd=ROOT, check=True, stderr=subprocess.DEVNULL)
    subprocess.run([ROOT / "scripts/build-messages", venv], check=True, stderr=subprocess.DEVNULL)
    check = "import sys, numpy, importlib.util as u; print(sys.version[:4], numpy.__version__, u.find_spec('torch'))"
    found = subprocess.run([venv / "bin/python", "-c", check], capture_output=True, text=True, check=True).stdout
    assert found.split() == ["3.10", "1.26.4", "None"], found


def run_tests(venv):
    """From outside the repository, so that they import what was installed."""
    command = [ROOT / "scripts/on-loopback", venv / "bin/pytest", "-q", *(ROOT / "tests" / name for name in TESTS)]
    command += ["--ignore", ROOT / "tests" / "drivers" / "test_joints.py"]  # Its stand-ins are simulated in MuJoCo.
    command += ["-k", f"not ({' or '.join(NEED_THE_SIMULATOR)})"]
    report = subprocess.run(command, cwd=venv, capture_output=True, text=True, check=False).stdout
    counts = {word: int(count) for count, word in re.findall(r"(\d+) (\w+)", report.splitlines()[-1])}
    bad = counts.get("failed", 0) + counts.get("error", 0) + counts.get("errors", 0)
    print(report if bad else "", end="")
    return {"passed": counts.get("passed", 0), "not passed": bad + counts.get("skipped", 0)}


def peak_memory(venv):
    """The robot half's guard and policy fly the simulator node of this environment."""
    from handrail.robots.robot_file import load_robot
    from handrail.ros_nodes import launcher
    from handrail.ros_nodes.graph import Launch, nodes
    from handrail.ros_nodes.watcher import watching

    launch = Launch("zoo:drone-hover", robot="crazyflie", namespace="robot_half", log=str(venv / "flight.mcap"))
    sim, *others = nodes(launch)
    alone = ["env", "-C", str(venv), *(f"--unset={name}" for name in INHERITED), str(venv / "bin/python")]
    others = [node._replace(command=[*alone, *node.command[1:]]) for node in others]
    with launcher.running([sim, *others]) as processes, watching(load_robot("crazyflie"), "robot_half") as seen:
        (watcher, executor), deadline = seen, time.monotonic() + 180
        while watcher.seconds < FLIGHT_SECONDS:
            assert time.monotonic() < deadline, watcher.status
            executor.spin_once(timeout_sec=0.1)
        ids = [processes["guard"].pid, processes["policy"].pid, *children(processes["guard"].pid)]
        return {name: megabytes(id_, "VmHWM") for name, id_ in zip(("guard", "policy", "log writer"), ids, strict=True)}


def measure(python):
    with TemporaryDirectory() as folder:
        venv = Path(folder, "venv")
        outer = {name: os.environ.pop(name) for name in INHERITED if name in os.environ}
        install(python, venv)
        tests = run_tests(venv)
        os.environ.update(outer)
        return {"tests": tests, "memory": peak_memory(venv)}


bench = Benchmark("robot_half")
found = bench.part("all", measure, sys.argv[1] if sys.argv[1:] else "python3.10")
bench.row("tests passed", found["tests"]["passed"], least=1)
bench.row("tests failed or skipped", found["tests"]["not passed"], most=0)
for name, size in found["memory"].items():
    bench.row(f"{name}: peak memory, MB", size, most=200)
bench.finish()
