"""A vehicle that takes ackermann_msgs: an F1TENTH car or its simulator, or a car in CARLA's ROS bridge."""

from dataclasses import dataclass

from handrail.formats.settings import setting
from handrail.real.drivers.driver import Link
from handrail.real.drivers.vehicle.driver import StockDriver
from handrail.real.drivers.vehicle.settings import StockSettings, StockTopics
from handrail.robots.vehicle.robot import Vehicle


@dataclass(frozen=True, kw_only=True)
class AckermannTopics(StockTopics):
    command: str = setting("drive", "as `message` says")


@dataclass(frozen=True, kw_only=True)
class AckermannSettings(StockSettings):
    topics: AckermannTopics = setting(AckermannTopics(), "an empty name turns an optional one off")
    message: str = setting(
        "stamped",
        "stamped, unstamped, or carla: unstamped, with a sign on the acceleration",
        choices=("stamped", "unstamped", "carla"),
    )


class AckermannDriver(StockDriver[AckermannSettings]):
    settings_type = AckermannSettings

    def __init__(self, link: Link, robot: Vehicle, settings: AckermannSettings) -> None:
        super().__init__(link, robot, settings)
        self._stamped = settings.message == "stamped"
        self._kind = link.interface(f"ackermann_msgs/msg/AckermannDrive{'Stamped' * self._stamped}")
        self._publish = self.feed.speak(settings.topics.command, self._kind)

    def publish(self, speed: float, acceleration: float, steering: float) -> None:
        message = drive = self._kind()
        if self._stamped:
            message.header.frame_id, drive = "base_link", message.drive
            self.feed.stamp(message.header.stamp)
        drive.speed, drive.steering_angle = speed, steering
        # The message defines it as a size. CARLA's bridge follows it as it stands, and would speed up on a size.
        drive.acceleration = acceleration if self.settings.message == "carla" else abs(acceleration)
        self._publish(message)
