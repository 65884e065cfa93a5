"""A real robot keeps time however busy its computer is, and so should what stands in for one."""

import rclpy

from handrail.ros_nodes.shell import prioritise

PRIORITY = 5
"""Below the nodes that are being tested, and above everything else."""


def keep_running(node):
    prioritise(PRIORITY)
    rclpy.spin(node)
