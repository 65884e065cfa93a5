"""A policy behind the guard on a real robot, which starts disarmed:

ros2 launch handrail robot.launch.py policy:=policy.onnx driver:=px4 robot:=robot.yaml
"""

from pathlib import Path
from runpy import run_path


def generate_launch_description():
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    return describe(
        ["policy", "driver", "robot"], ["spec", "margins", "namespace", "shadow", "log", "provider", "sim_time"]
    )
