"""The policy node: answers each of the guard's observations by running the policy file."""

from typing import Any

import numpy as np
from std_msgs.msg import Float64MultiArray

from handrail.formats.signals import split
from handrail.real.loops import Observation, PolicyLoop
from handrail.real.policy_file import PolicyFile
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes import messages
from handrail.ros_nodes.messages import NEWEST, pack, unpack
from handrail.ros_nodes.shell import Shell, run


class PolicyNode(Shell):
    name = "policy"

    def __init__(self, node: Any) -> None:
        super().__init__(node)
        policy = PolicyFile(self.parameter("policy", ""))
        policy.require_fit(load_robot(self.parameter("robot", "")))
        self._inputs, self._commands, self._loop = policy.metadata.signals, policy.metadata.commands, PolicyLoop(policy)
        self._actions = node.create_publisher(Float64MultiArray, messages.ACTION, NEWEST)
        node.create_subscription(Float64MultiArray, messages.OBSERVATION, self._on_observation, NEWEST)

    def _on_observation(self, message: Float64MultiArray) -> None:
        signals = unpack(message)
        number = messages.whole_number(signals, "number")
        missing = [signal.name for signal in self._inputs if np.size(signals.get(signal.name, ())) != signal.size]
        if missing or number is None:
            lacks = ", ".join(missing) or "its number"
            self.node.get_logger().error(f"no answer: the observation lacks {lacks}", throttle_duration_sec=5.0)
            return
        command = self._loop.answer(Observation(number, bool(messages.whole_number(signals, "restart")), signals))
        self._actions.publish(pack({"number": number, **split(command, self._commands)}))


if __name__ == "__main__":
    run(PolicyNode)
