"""The policy node: answers each of the guard's observations by running the policy file."""

import json
import secrets
from dataclasses import replace
from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray, String

from handrail.formats.arrays import Array
from handrail.formats.metadata import Probes
from handrail.formats.signals import split
from handrail.real.events import Observation
from handrail.real.policy_file import PolicyFile
from handrail.real.policy_loop import PolicyLoop
from handrail.real.wire import whole_number
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.messages import LATCHED, NEWEST
from handrail.ros_nodes.raw import RawPacker, RawUnpacker
from handrail.ros_nodes.shell import Shell, run
from handrail.ros_nodes.sight import listening


class PolicyNode(Shell):
    name, priority = "policy", 10

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        policy = PolicyFile(self.parameter("policy", ""), provider=self.parameter("provider", "cpu"))
        self._robot = load_robot(self.parameter("robot", ""))
        policy.require_fit(self._robot)
        self._inputs, self._commands, self._loop = policy.metadata.signals, policy.metadata.commands, PolicyLoop(policy)
        self._chunks = listening(node, policy, self._robot.command_range.rest) if policy.metadata.horizon else None
        self._session, self._pack, self._unpack = secrets.randbits(48), RawPacker(), RawUnpacker()
        self._actions = node.create_publisher(Float64MultiArray, messages.ACTION, NEWEST)
        node.create_subscription(Float64MultiArray, messages.OBSERVATION, self._on_observation, NEWEST, raw=True)

        brief = json.loads(replace(policy.metadata, probes=Probes(inputs={}, outputs={}), training={}).to_json())
        info = {"session": self._session, "source": policy.source, "sha256": policy.sha256, "metadata": brief}
        if margins := policy.margins(self.parameter("margins", "")):
            info["margins"] = json.loads(margins.to_json())
        node.create_publisher(String, messages.POLICY_INFO, LATCHED).publish(String(data=json.dumps(info)))

    def _on_observation(self, message: bytes) -> None:
        signals = self._unpack(message)
        number = whole_number(signals, "number")
        missing = [signal.name for signal in self._inputs if np.size(signals.get(signal.name, ())) != signal.size]
        if missing or number is None:
            self._stay_silent(f"the observation lacks {', '.join(missing) or 'its number'}")
            return
        observation = Observation(number, bool(whole_number(signals, "restart")), signals)
        if not self._chunks:
            self._publish(number, *self._answer(observation))
        elif (command := self._chunks.answer(observation)) is not None:
            self._publish(number, command, np.empty((1, 0)))
        elif self._chunks.problem:
            self._stay_silent(self._chunks.problem)

    def _publish(self, number: int, command: Array, memory: Array) -> None:
        header = {"number": number, "session": self._session}
        self._actions.publish(self._pack({**header, **split(command, self._commands), "memory": memory}))

    def _stay_silent(self, cause: str) -> None:
        self.node.get_logger().error(f"no answer: {cause}", throttle_duration_sec=5.0)

    def _answer(self, observation: Observation) -> tuple[Array, Array]:
        return self._loop.answer(observation)


if __name__ == "__main__":
    run(PolicyNode)
