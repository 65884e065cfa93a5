"""The topics of a policy that sees and reads: the policy node's end, and the simulator's."""

import array
import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import String

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.real.chunk_loop import ChunkLoop
from handrail.real.pictures import pixels_of
from handrail.real.policy_file import PolicyFile
from handrail.ros_nodes.messages import INSTRUCTION, LATCHED, NEWEST, image_topic


def listening(node: Any, policy: PolicyFile, rest: Sequence[float]) -> ChunkLoop:
    """A loop that is given the node's pictures and instructions."""
    loop = ChunkLoop(policy, rest, ThreadPoolExecutor(1, initializer=_step_back), pixels_of)

    def instruct(message: String) -> None:
        try:
            loop.instruct(message.data)
        except UserError as error:
            node.get_logger().error(str(error), throttle_duration_sec=2.0)

    for camera in policy.metadata.cameras:
        for kind, topic in ((Image, image_topic(camera)), (CompressedImage, f"{image_topic(camera)}/compressed")):
            node.create_subscription(kind, topic, partial(loop.show, camera), NEWEST)
    # A subscription that asks for a latched message does not hear a publisher that keeps none.
    for qos in (LATCHED, QoSProfile(depth=1)):
        node.create_subscription(String, INSTRUCTION, instruct, qos)
    return loop


def _step_back() -> None:
    """Inference must not keep the node's real-time priority, or it would hold up the answers."""
    with suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


class Broadcast:
    """The simulator's cameras, and its instruction until somebody else gives one."""

    def __init__(self, node: Any, cameras: Sequence[str]) -> None:
        self._node, self._said, self._silenced = node, "", False
        self._cameras = {camera: node.create_publisher(Image, image_topic(camera), NEWEST) for camera in cameras}
        self._voice = node.create_publisher(String, INSTRUCTION, LATCHED)

    def give_way(self) -> None:
        self._silenced |= self._node.count_publishers(INSTRUCTION) > 1

    def send(self, pictures: Mapping[str, Array], sentence: str) -> None:
        if sentence != self._said and not self._silenced:
            self._said = sentence
            self._voice.publish(String(data=sentence))
        for camera, picture in pictures.items():
            height, width, _ = picture.shape
            message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
            message.header.stamp, message.header.frame_id = self._node.get_clock().now().to_msg(), camera
            message.data = array.array("B", picture.tobytes())
            self._cameras[camera].publish(message)
