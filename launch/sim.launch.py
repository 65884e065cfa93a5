"""A policy behind the guard on a simulated robot: ros2 launch handrail sim.launch.py policy:=zoo:drone-hover"""

from pathlib import Path
from runpy import run_path


def generate_launch_description():
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    optional = ["robot", "namespace", "seed", "disarmed", "shadow", "log", "provider", "sim_time", "velocity"]
    return describe(["policy"], ["spec", "margins", *optional], driver="sim")
