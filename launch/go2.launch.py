"""A policy behind the guard on a Unitree Go2, which starts disarmed:

ros2 launch handrail go2.launch.py policy:=policy.onnx robot:=go2.yaml
"""

from pathlib import Path
from runpy import run_path


def generate_launch_description():
    describe = run_path(str(Path(__file__).with_name("common.py")))["describe"]
    return describe(
        ["policy", "robot"], ["spec", "margins", "namespace", "shadow", "log", "provider"], driver="unitree"
    )
