"""A Crazyflie through Crazyswarm2's cmd_vel_legacy."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

from handrail.formats.errors import UserError
from handrail.formats.settings import Range, Settings, setting
from handrail.formats.signals import Signals
from handrail.real.drivers import common
from handrail.real.drivers.common import Pace
from handrail.real.drivers.crazyswarm2 import conversion
from handrail.real.drivers.driver import Link, Qos
from handrail.real.drivers.drone import DroneDriver, DroneSettings
from handrail.real.drivers.geometry import quaternion, vector
from handrail.real.drivers.state_source import stamp_of
from handrail.robots.robot import Robot

CAN_BE_ARMED, IS_ARMED, ARMS_ITSELF, CAN_FLY, IS_FLYING, IS_TUMBLED, IS_LOCKED, IS_CRASHED = (1 << n for n in range(8))
"""The bits of the firmware's supervisor."""
READY = IS_ARMED | CAN_FLY
HINDRANCES = {
    IS_TUMBLED: "has tumbled. Set it upright",
    IS_LOCKED: "is locked. Restart it",
    IS_CRASHED: "has crashed. Restart it",
}

STOP_PERIODS, RELEASE_PERIOD = 8, 16
"""Of a `power_off`: how many send zero thrust, and which ends the stream. A later set-point would undo that."""
SINKING = 9.0
"""m/s² of thrust, on which the craft comes down by about 1.5 m before the watchdog stops its motors."""


@dataclass(frozen=True, kw_only=True)
class Topics(Settings):
    pose: str = setting("pose", "PoseStamped")
    velocity: str = setting("velocity", "LogDataGeneric of stateEstimate.vx, vy, vz")
    imu: str = setting("imu", "LogDataGeneric of acc.x, y, z and gyro.x, y, z")
    status: str = setting("status", "Status")
    setpoint: str = setting("cmd_vel_legacy", "Twist")
    arm: str = setting("arm", "the service Arm")
    release: str = setting("notify_setpoints_stop", "the service NotifySetpointsStop")
    emergency: str = setting("emergency", "the service Empty")


@dataclass(frozen=True, kw_only=True)
class Crazyswarm2Settings(DroneSettings):
    # The firmware reads anything less as 0.
    thrust_scale: ClassVar[Range] = Range(1000.0, 60000.0)

    prefix: str = setting("/cf231", "the drone's name; goes before each name in `topics` that does not start with /")
    backend: str = setting(
        "unset", "the server's: cpp or cflib. They pitch opposite ways", choices=("unset", *conversion.PITCH_SIGNS)
    )
    battery_volts: Range = setting(Range(2.9, 4.2), "V that count as an empty and a full battery", above=0)
    topics: Topics = setting(Topics(), "and services")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.battery_volts.low == self.battery_volts.high:
            raise UserError("battery_volts must be [empty, full]")


class Crazyswarm2Driver(DroneDriver[Crazyswarm2Settings]):
    settings_type = Crazyswarm2Settings
    carries = ("quadrotor/attitude",)
    sensors = ("battery",)
    # Left alone, the firmware keeps the last thrust for 2 s and then stops the motors, at whatever height.
    failsafe = False

    def __init__(self, link: Link, robot: Robot, settings: Crazyswarm2Settings) -> None:
        listen, connect = partial(common.listen, link, settings), partial(common.connect, link, settings)
        topics, log = settings.topics, "crazyflie_interfaces/msg/LogDataGeneric"
        status = listen(topics.status, "crazyflie_interfaces/msg/Status", self._on_status)
        super().__init__(link, robot, settings, status)
        self._imu = listen(topics.imu, log, self._on_imu)
        self._pose = listen(topics.pose, "geometry_msgs/msg/PoseStamped", self._on_pose)
        if "linear_velocity" not in settings.state.gives:
            self._velocity = listen(topics.velocity, log, self._on_velocity)
        self._twist = link.interface("geometry_msgs/msg/Twist")
        # The server subscribes with the middleware's defaults, and a reliable publisher matches any.
        self._publish = link.publisher(self._twist, settings.full_name(topics.setpoint), Qos(reliable=True))
        self._arm = connect(topics.arm, "crazyflie_interfaces/srv/Arm")
        self._release = connect(topics.release, "crazyflie_interfaces/srv/NotifySetpointsStop")
        self._emergency = connect(topics.emergency, "std_srvs/srv/Empty")

        self._supervisor, self._periods_off = 0, 0
        self._engaged = self._disarm_wanted = False
        self._arming, self._killing = Pace(link, 0.5), Pace(link, 0.05)

    @property
    def in_control(self) -> bool:
        return self._engaged and self._ready

    @property
    def finished(self) -> bool:
        return not self._disarm_wanted

    @property
    def _ready(self) -> bool:
        """By the last status, however old: no failsafe would take a craft that the guard let go of."""
        return self._supervisor & (READY | sum(HINDRANCES)) == READY

    def problems(self) -> list[tuple[str, str]]:
        found = super().problems()
        if self.settings.backend == "unset":
            found.append(
                ("backend", "set the driver's `backend` to the server's, cpp or cflib: they pitch opposite ways")
            )
        if self.status_fresh:
            found += [
                ("autopilot", f"the Crazyflie {what}") for bit, what in HINDRANCES.items() if self._supervisor & bit
            ]
            if self._supervisor & IS_FLYING and not self._engaged:
                found.append(("autopilot", "the Crazyflie is flying already, and is never taken over. Land it"))
        return found

    def engage(self) -> None:
        self._periods_off, self._disarm_wanted = 0, False
        # Zero thrust would drop a craft that somebody else is flying.
        if not self.status_fresh or (self._supervisor & IS_FLYING and not self._engaged):
            return
        self._engaged = True
        # The firmware ignores thrust until it has seen a set-point without any.
        self._send(conversion.STOPPED)
        if not self._supervisor & IS_ARMED and self._arming.due():
            self._arm(arm=True)

    def send(self, command: Signals) -> None:
        if self.in_control:
            attitude, yaw_rate = command["attitude"][0], command["yaw_rate"].item()
            thrust = self.thrust_map(command["thrust"].item())
            self._send(conversion.legacy_setpoint(attitude, yaw_rate, thrust, self.settings.backend))

    def power_off(self) -> None:
        if not self._engaged:
            return
        self._periods_off += 1
        if self._periods_off <= STOP_PERIODS:
            self._send(conversion.STOPPED)
        elif self._periods_off == RELEASE_PERIOD:
            # The firmware's own commander then feeds the watchdog, which would lock the craft until a restart.
            self._release()
            self._engaged, self._disarm_wanted = False, True

    def kill(self) -> None:
        self._send(conversion.STOPPED)
        if self._killing.due():
            self._emergency()

    def hand_back(self) -> None:
        # The firmware will hold the last thrust, and the guard's last may have been a climb.
        if self.in_control:
            self._send(conversion.STOPPED._replace(linear_z=self.thrust_map(SINKING)))

    def _send(self, setpoint: conversion.Legacy) -> None:
        twist = self._twist()
        twist.linear.x, twist.linear.y, twist.linear.z, twist.angular.z = setpoint
        self._publish(twist)

    def _on_status(self, status: Any) -> None:
        was_ready = self._ready
        self._supervisor, self.status_time = status.supervisor_info, self.link.monotonic()
        if was_ready and not self._ready:
            self._engaged = False
        # The firmware counts as flying for 2 s after its motors stop, and may take a disarm until then for a crash.
        if self._disarm_wanted and not self._supervisor & IS_FLYING:
            self._disarm_wanted = False
            if self._supervisor & (IS_ARMED | ARMS_ITSELF) == IS_ARMED:
                self._arm(arm=False)
                self._supervisor &= ~READY  # Or a new flight could begin before the next status says so.
        charge = conversion.charge(status.battery_voltage, self.settings.battery_volts)
        self.report_battery(self.status_topic, battery=charge)

    def _on_pose(self, message: Any) -> None:
        pose = {"position": vector(message.pose.position), "orientation": quaternion(message.pose.orientation)}
        replaced = "orientation" in self.settings.state.gives  # Then it is only a fallback, and any frame will do.
        self.report(self._pose, pose if replaced else self.framed(self._pose, message, pose), stamp_of(message))

    def _on_velocity(self, log: Any) -> None:
        self.report(self._velocity, conversion.from_velocity(log.values), stamp_of(log))

    def _on_imu(self, log: Any) -> None:
        self.report(self._imu, conversion.from_imu(log.values), stamp_of(log))
