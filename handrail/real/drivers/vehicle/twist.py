"""A vehicle that takes a geometry_msgs/Twist, as ros2_control's steering controllers and Gazebo's do."""

import math
from dataclasses import dataclass

from handrail.formats.settings import setting
from handrail.real.drivers.driver import Link
from handrail.real.drivers.vehicle.driver import StockDriver
from handrail.real.drivers.vehicle.settings import StockSettings, StockTopics
from handrail.robots.vehicle.robot import Vehicle


@dataclass(frozen=True, kw_only=True)
class TwistTopics(StockTopics):
    command: str = setting("cmd_vel", "as `message` says")


@dataclass(frozen=True, kw_only=True)
class TwistSettings(StockSettings):
    topics: TwistTopics = setting(TwistTopics(), "an empty name turns an optional one off")
    message: str = setting("unstamped", "unstamped (Twist) or stamped (TwistStamped)", choices=("unstamped", "stamped"))


class TwistDriver(StockDriver[TwistSettings]):
    settings_type = TwistSettings

    def __init__(self, link: Link, robot: Vehicle, settings: TwistSettings) -> None:
        super().__init__(link, robot, settings)
        self._stamped = settings.message == "stamped"
        self._kind = link.interface(f"geometry_msgs/msg/Twist{'Stamped' * self._stamped}")
        self._publish = self.feed.speak(settings.topics.command, self._kind)

    def publish(self, speed: float, acceleration: float, steering: float) -> None:
        message = twist = self._kind()
        if self._stamped:
            message.header.frame_id, twist = "base_link", message.twist
            self.feed.stamp(message.header.stamp)
        # With the set-point, not the measured speed: the vehicle finds its steering angle from the ratio of the two.
        twist.linear.x, twist.angular.z = speed, speed * math.tan(steering) / self.robot.body.wheelbase
        self._publish(message)
