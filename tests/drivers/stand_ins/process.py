"""What every stand-in does: step a firmware, tell the test the truth, and take the test's orders."""

import argparse
import json
import time

import rclpy
from builtin_interfaces.msg import Time
from rclpy.node import Node
from std_msgs.msg import String

from stand_ins.craft import STEP
from stand_ins.running import keep_running

PATIENCE = 3
"""Steps that the craft flies on one set-point. Then it waits for the next, so a starved guard does not crash it."""


def fill(message, values):
    for name, value in zip("xyzw", values, strict=False):
        setattr(message, name, float(value))


class StandIn(Node):
    def __init__(self, firmware, options):
        super().__init__("stand_in")
        self.firmware, self.options, self.prefix = firmware, options, options.prefix
        self.truth = self.create_publisher(String, f"{self.prefix}/truth", 1)
        self.create_subscription(String, f"{self.prefix}/order", lambda order: getattr(firmware, order.data)(), 10)
        self.create_timer(STEP, self.tick)

    def clock(self):
        """ns; the wall clock as this autopilot has it."""
        return time.time_ns() + round(self.options.clock_offset * 1e9)

    def header(self, message, frame):
        seconds, rest = divmod(self.clock(), 10**9)
        message.header.stamp, message.header.frame_id = Time(sec=seconds, nanosec=rest), frame
        return message

    def every(self, seconds):
        return self.firmware.steps % round(seconds / STEP) == 0

    def tick(self):
        self.firmware.step()
        self.speak()
        if self.every(0.05):
            craft = self.firmware.craft
            truth = {"position": craft.position.tolist(), "height": craft.height, "yaw": craft.yaw}
            truth |= {"hardest_touchdown": craft.hardest_touchdown, "steps": self.firmware.steps}
            self.truth.publish(String(data=json.dumps(truth | self.firmware.facts())))


def run(stand_in):
    parser = argparse.ArgumentParser()
    parser.add_argument("prefix")
    parser.add_argument("--clock-offset", type=float, default=0.0, help="s")
    parser.add_argument("--motion-capture", action="store_true", help="publish PREFIX/mocap, and lose the own position")
    rclpy.init()
    keep_running(stand_in(parser.parse_args()))
