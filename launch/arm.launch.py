"""A policy behind the guard on an arm under ros2_control, which starts disarmed:

ros2 launch handrail arm.launch.py policy:=policy.onnx robot:=arm.yaml
"""

from pathlib import Path
from runpy import run_path


def generate_launch_description():
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    return describe(
        ["policy", "robot"], ["spec", "margins", "namespace", "shadow", "log", "provider"], driver="ros2_control"
    )
