"""A policy that sees and reads, in real nodes. Nothing here asserts a latency."""

import io
import os
from pathlib import Path

import helpers
import numpy as np
import pytest
from PIL import Image

from handrail.robots.robot_file import robot_file_text
from handrail.ros_nodes.graph import Launch, nodes

pytestmark = pytest.mark.ros
POLICY = str(Path(__file__).parents[1] / "stored" / "vla-1" / "clone" / "policy.onnx")


@pytest.fixture
def launch(request, tmp_path):
    path, timeouts = (
        tmp_path / "robot.yaml",
        {"command_periods": 10, "state_periods": 10, "latch": 1.5, "cut": 3, "park": 60},
    )
    path.write_text(robot_file_text(helpers.robot("panda", timeouts=timeouts)), encoding="utf-8")
    namespace = f"test_{os.getpid()}_{abs(hash(request.node.name))}"
    return Launch(POLICY, robot=str(path), namespace=namespace, log=str(tmp_path / "log.mcap"))


def test_it_runs_from_the_simulators_camera_until_its_instruction_is_withdrawn(launch, opengl, handrail):
    import ros_helpers
    from std_msgs.msg import String

    with ros_helpers.console(launch) as console:
        commands = console.listen("sim/command")
        console.reach(phase="ACTIVE", rung="POLICY")
        console.wait(lambda: len(commands) > 30 and commands[-1]["joint_rates"].any())
        voice = console.node.create_publisher(String, "instruction", 1)
        console.reach(lambda: voice.publish(String(data="")), rung="HOLD", cause="command_stale")
    replayed = handrail.json("replay", launch.log)
    assert replayed["verdict"] == "agrees" and "plans from pictures" in replayed["notes"][0]


def test_the_policy_node_alone_answers_from_compressed_pictures_and_a_new_sentence(launch):
    import ros_helpers
    from sensor_msgs.msg import CompressedImage
    from std_msgs.msg import Float64MultiArray, String

    from handrail.robots.robot_file import load_robot
    from handrail.ros_nodes import launcher, messages
    from handrail.ros_nodes.watcher import watching

    content, specs = io.BytesIO(), [spec for spec in nodes(launch) if spec.name == "policy"]
    Image.new("RGB", (640, 480), "red").save(content, "JPEG")
    state = {"joint_positions": [0, -0.1, 0, -2.3, 0, 2.2, 0.785], "gripper_opening": 1, "restart": 0}
    with launcher.running(specs) as processes, watching(load_robot("panda"), launch.namespace) as (watcher, executor):
        console, node, numbers = (
            ros_helpers.Console(specs, processes, watcher, executor),
            watcher.node,
            iter(range(1, 10**9)),
        )
        camera = node.create_publisher(CompressedImage, "camera/wrist/image_raw/compressed", messages.NEWEST)
        guard = node.create_publisher(Float64MultiArray, messages.OBSERVATION, messages.NEWEST)
        node.create_publisher(String, "instruction", messages.LATCHED).publish(String(data="Hoist the thing, señor!"))
        answers = console.listen(messages.ACTION)

        def period():
            camera.publish(CompressedImage(format="jpeg", data=content.getvalue()))
            guard.publish(messages.pack(state | {"number": next(numbers)}))

        console.wait(lambda: answers and answers[-1]["joint_rates"].any(), period)
        assert np.isfinite(answers[-1]["gripper_rate"]).all()
        assert "libtorch" not in Path(f"/proc/{processes['policy'].pid}/maps").read_text()
