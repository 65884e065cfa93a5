"""The policy node with the robot's classical controller in place of the network, however well that was trained."""

from handrail.formats.arrays import NUMPY
from handrail.real.policy_loop import PolicyLoop
from handrail.robots.robot_file import load_robot
from handrail.ros_nodes.policy_node import PolicyNode
from handrail.ros_nodes.shell import run


class BasePolicyNode(PolicyNode):
    def __init__(self, node):
        super().__init__(node)
        self._loop = PolicyLoop(load_robot(node.get_parameter("robot").value).base(NUMPY))


if __name__ == "__main__":
    run(BasePolicyNode)
