"""PX4 through MAVROS. Here the set-points are the heartbeat, and PX4 itself drops them outside offboard mode."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

from handrail.formats.settings import Settings, setting
from handrail.formats.signals import Signals
from handrail.real.drivers import common
from handrail.real.drivers.driver import Link, Qos
from handrail.real.drivers.drone import DroneSettings
from handrail.real.drivers.mavros import conversion
from handrail.real.drivers.offboard import ARM_OR_DISARM, FORCE, Mode, OffboardDriver
from handrail.real.drivers.state_source import TRANSLATION, stamp_of
from handrail.real.events import SECOND
from handrail.robots.robot import Robot

MODE_NAMES = {Mode.OFFBOARD: "OFFBOARD", Mode.LAND: "AUTO.LAND"}
MODES = {name: mode for mode, name in MODE_NAMES.items()}


@dataclass(frozen=True, kw_only=True)
class Topics(Settings):
    odometry: str = setting("local_position/odom", "Odometry")
    imu: str = setting("imu/data", "Imu")
    status: str = setting("state", "State")
    battery: str = setting("battery", "BatteryState")
    setpoint: str = setting("setpoint_raw/attitude", "AttitudeTarget")
    set_mode: str = setting("set_mode", "the service SetMode")
    arming: str = setting("cmd/arming", "the service CommandBool")
    command: str = setting("cmd/command", "the service CommandLong")


@dataclass(frozen=True, kw_only=True)
class MavrosSettings(DroneSettings):
    prefix: str = setting("/mavros", "goes before each name in `topics` that does not start with /")
    topics: Topics = setting(Topics(), "and services")


class MavrosDriver(OffboardDriver[MavrosSettings]):
    settings_type = MavrosSettings
    sensors = ("battery",)

    def __init__(self, link: Link, robot: Robot, settings: MavrosSettings) -> None:
        listen, connect = partial(common.listen, link, settings), partial(common.connect, link, settings)
        topics = settings.topics
        # MAVROS latches its state, but one of unknown age must not count as fresh.
        status = listen(topics.status, "mavros_msgs/msg/State", self._on_status, Qos(reliable=True))
        super().__init__(link, robot, settings, status)
        self._imu = listen(topics.imu, "sensor_msgs/msg/Imu", self._on_imu)
        if not settings.state.topic:
            self._odometry = listen(topics.odometry, "nav_msgs/msg/Odometry", self._on_odometry)
        if "battery" in robot.sensors:
            self._battery = listen(topics.battery, "sensor_msgs/msg/BatteryState", self._on_battery)
        self._target = link.interface("mavros_msgs/msg/AttitudeTarget")
        # Releases differ in what they subscribe with, and a reliable publisher matches both kinds.
        self._publish = link.publisher(self._target, settings.full_name(topics.setpoint), Qos(reliable=True))
        self._set_mode = connect(topics.set_mode, "mavros_msgs/srv/SetMode")
        self._set_arming = connect(topics.arming, "mavros_msgs/srv/CommandBool")
        self._command = connect(topics.command, "mavros_msgs/srv/CommandLong")

    def stream(self, command: Signals, alive: bool = True) -> None:
        if self.robot.control != "attitude":
            target = conversion.rates_target(command["body_rates"][0])
        elif self.heading is not None:
            target = conversion.attitude_target(command["attitude"][0], command["yaw_rate"].item(), self.heading)
        else:
            return
        message = self._target(type_mask=target.type_mask, thrust=self.thrust_map(command["thrust"].item()))
        stamp, orientation, rate = message.header.stamp, message.orientation, message.body_rate
        stamp.sec, stamp.nanosec = divmod(self.link.wall(), SECOND)
        orientation.x, orientation.y, orientation.z, orientation.w = target.orientation.tolist()
        rate.x, rate.y, rate.z = target.body_rate.tolist()
        self._publish(message)

    def ask_for_mode(self, mode: Mode) -> None:
        self._set_mode(custom_mode=MODE_NAMES[mode])

    def ask_to_arm(self, arm: bool) -> None:
        self._set_arming(value=arm)

    def force_disarm(self) -> None:
        self._command(command=ARM_OR_DISARM, param1=0.0, param2=FORCE)

    def _on_status(self, state: Any) -> None:
        if state.connected:
            self.note_status(state.armed, MODES.get(state.mode, Mode.OTHER))
        else:
            self.status_time = -math.inf

    def _on_imu(self, imu: Any) -> None:
        signals = conversion.from_imu(imu)
        self.note_orientation(signals["orientation"])
        self.report(self._imu, signals, stamp_of(imu))

    def _on_odometry(self, odometry: Any) -> None:
        # The attitude is taken from the IMU's topic, which goes on when the position is lost.
        state = self.read_odometry(self._odometry, odometry)
        self.report(self._odometry, {name: state[name] for name in TRANSLATION}, stamp_of(odometry))

    def _on_battery(self, battery: Any) -> None:
        self.report_battery(self._battery, battery=battery.percentage if battery.percentage >= 0 else math.nan)
