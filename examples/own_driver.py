"""A driver of your own, for a flight controller that speaks stock ROS messages. Your pyproject.toml registers it:

    [project.entry-points."handrail.drivers"]
    own = "own_driver:OwnDriver"

Then `handrail launch zoo:drone-hover --driver own --robot FILE` uses it, with the section `drivers: own:` of FILE.

The flight controller publishes `odom` (Odometry) and `armed` (Bool), and switches its motors by the service `motors`
(SetBool). It reads `command` (Twist): newtons in linear.z, and body rates in angular. It lands when commands stop.
"""

import math
from dataclasses import dataclass

import numpy as np

from handrail.formats.settings import Settings, setting
from handrail.real.drivers.driver import Driver, Qos
from handrail.real.drivers.drone import Pace
from handrail.real.drivers.state_source import from_odometry, stamp_of


@dataclass(frozen=True, kw_only=True)
class OwnSettings(Settings):
    prefix: str = setting("/craft", "goes before each topic")
    silence: float = setting(1.0, "s without `armed` before control is lost", above=0)


class OwnDriver(Driver[OwnSettings]):
    settings_type = OwnSettings
    carries = ("quadrotor/body_rates",)

    def __init__(self, link, robot, settings):
        super().__init__(link, robot, settings)
        self.twist, self.switch = link.interface("geometry_msgs/msg/Twist"), link.interface("std_srvs/srv/SetBool")
        link.subscribe(link.interface("nav_msgs/msg/Odometry"), f"{settings.prefix}/odom", self.on_odometry, Qos())
        link.subscribe(link.interface("std_msgs/msg/Bool"), f"{settings.prefix}/armed", self.on_armed, Qos())
        self.publish = link.publisher(self.twist, f"{settings.prefix}/command", Qos(reliable=True))
        self.motors = link.client(self.switch, f"{settings.prefix}/motors")
        self.armed_until, self.pace = -math.inf, Pace(link, 0.2)

    def on_odometry(self, message):
        state = from_odometry(message, position_error=0.5, velocity_error=0.5)
        self.link.report("odom", {name: values[None] for name, values in state.items()}, stamp_of(message))

    def on_armed(self, message):
        self.armed_until = self.link.monotonic() + self.settings.silence * 1e9 if message.data else -math.inf

    @property
    def in_control(self):
        return self.link.monotonic() < self.armed_until

    def engage(self):
        self.send({"thrust": np.zeros((1, 1)), "body_rates": np.zeros((1, 3))})
        if not self.in_control and self.pace.due():
            self.motors(self.switch.Request(data=True))

    def send(self, command):
        # `item` and `tolist` give Python floats. rclpy would silently corrupt numpy's.
        twist = self.twist()
        twist.linear.z = self.robot.body.mass * command["thrust"].item()
        twist.angular.x, twist.angular.y, twist.angular.z = command["body_rates"][0].tolist()
        self.publish(twist)

    def power_off(self):
        self.motors(self.switch.Request(data=False))

    def kill(self):
        self.power_off()
