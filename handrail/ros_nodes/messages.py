"""The topics between Handrail's own nodes. They carry stock messages only."""

from functools import partial

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from handrail.real import wire

OBSERVATION, ACTION, POLICY_INFO = "observation", "action", "policy/info"
GOAL, GOAL_POSE, MANUAL, DEADMAN, SENSORS = "goal", "goal_pose", "manual", "deadman", "sensors"
OBJECT_POSE, HOLE_POSE, CMD_VEL, CMD_VEL_STAMPED = "object_pose", "hole_pose", "cmd_vel", "cmd_vel_stamped"
SIM_TRUTH, SHADOW_COMMAND, MARKERS, DIAGNOSTICS = "sim/truth", "shadow/command", "markers", "/diagnostics"
INSTRUCTION = "instruction"

NEWEST = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
"""For control: a late message is worse than none, and a dead peer must never block a publisher."""
RECENT = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
EVERY = QoSProfile(depth=200, reliability=ReliabilityPolicy.RELIABLE)
LATCHED = QoSProfile(depth=1, reliability=ReliabilityPolicy.RELIABLE, durability=DurabilityPolicy.TRANSIENT_LOCAL)

pack, unpack = partial(wire.pack, Float64MultiArray, MultiArrayDimension), wire.unpack


def image_topic(camera: str) -> str:
    return f"camera/{camera}/image_raw"
