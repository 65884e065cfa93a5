"""PX4 over uXRCE-DDS. What is sent carries the timestamp 0, which PX4 replaces by the time of arrival."""

import math
from dataclasses import dataclass
from typing import Any

from handrail.formats.settings import Settings, setting
from handrail.formats.signals import Signals
from handrail.real.drivers.common import Pace
from handrail.real.drivers.driver import Link, Qos
from handrail.real.drivers.drone import DroneSettings
from handrail.real.drivers.offboard import ARM_OR_DISARM, FORCE, Mode, OffboardDriver
from handrail.real.drivers.px4 import conversion
from handrail.real.drivers.px4.resets import Resets
from handrail.robots.robot import Robot

ARMED = 2
MODES = {14: Mode.OFFBOARD, 18: Mode.LAND}
"""By `nav_state`."""
SET_MODE = 176
MODE_PARAMETERS = {Mode.OFFBOARD: (1.0, 6.0, 0.0), Mode.LAND: (1.0, 4.0, 6.0)}
"""That the mode is one of PX4's own, its main mode, and its sub-mode."""
ONBOARD_COMPUTER = 191
"""MAVLink's component id."""


@dataclass(frozen=True, kw_only=True)
class Topics(Settings):
    odometry: str = setting("out/vehicle_odometry", "VehicleOdometry")
    status: str = setting("out/vehicle_status", "VehicleStatus")
    imu: str = setting("out/sensor_combined", "SensorCombined")
    battery: str = setting("out/battery_status", "BatteryStatus")
    heartbeat: str = setting("in/offboard_control_mode", "OffboardControlMode")
    body_rates: str = setting("in/vehicle_rates_setpoint", "VehicleRatesSetpoint")
    attitude: str = setting("in/vehicle_attitude_setpoint", "VehicleAttitudeSetpoint")
    command: str = setting("in/vehicle_command", "VehicleCommand")


@dataclass(frozen=True, kw_only=True)
class Px4Settings(DroneSettings):
    prefix: str = setting("/fmu", "goes before each name in `topics` that does not start with /")
    status_timeout: float = setting(1.5, "s without PX4's status before control is lost", above=0, most=10)
    reset_tolerance: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0), "m, m/s, rad; an estimator reset that jumps less than all three does not end a flight", least=0
    )
    topics: Topics = setting(Topics(), "each gains its message's version, unless it starts with /")

    def topic(self, name: str, kind: Any) -> str:
        return self.full_name(name if name.startswith("/") else conversion.versioned(name, kind))


class Px4Driver(OffboardDriver[Px4Settings]):
    settings_type = Px4Settings
    sensors = ("battery", "temperature")

    def __init__(self, link: Link, robot: Robot, settings: Px4Settings) -> None:
        def find(name: str, message: str) -> tuple[Any, str]:
            kind = link.interface(f"px4_msgs/msg/{message}")
            return kind, settings.topic(name, kind)

        def listen(name: str, message: str, callback: Any) -> str:
            kind, topic = find(name, message)
            # Best effort, or nothing arrives. Volatile, or a status of any age would.
            link.subscribe(kind, topic, callback, Qos())
            return topic

        def speak(name: str, message: str, depth: int = 1, shared: bool = False) -> Any:
            kind, topic = find(name, message)
            publish = link.publisher(kind, topic, Qos(depth=depth), shared)
            return lambda **fields: publish(kind(**fields))

        topics = settings.topics
        super().__init__(link, robot, settings, listen(topics.status, "VehicleStatus", self._on_status))
        self._odometry = listen(topics.odometry, "VehicleOdometry", self._on_odometry)
        self._imu = listen(topics.imu, "SensorCombined", self._on_imu)
        if set(self.sensors) & set(robot.sensors):
            self._battery = listen(topics.battery, "BatteryStatus", self._on_battery)
        self._heartbeat = speak(topics.heartbeat, "OffboardControlMode")
        self._command = speak(topics.command, "VehicleCommand", depth=10, shared=True)
        if robot.control == "attitude":
            self._setpoint = speak(topics.attitude, "VehicleAttitudeSetpoint")
        else:
            self._setpoint = speak(topics.body_rates, "VehicleRatesSetpoint")
        self._system, self._component = 0, 0
        self._resets, self._imu_pace = Resets(robot, settings.reset_tolerance), Pace(link, robot.period / 2)

    @property
    def withheld(self) -> tuple[str, ...]:
        return self._resets.withheld(self.link.monotonic())

    def stream(self, command: Signals, alive: bool = True) -> None:
        by_attitude = self.robot.control == "attitude"
        if alive:
            self._heartbeat(attitude=by_attitude, body_rate=not by_attitude)
        # PX4 cannot tell these from the set-points of its own controllers, so in another mode the two would fight.
        if self.mode is not Mode.OFFBOARD:
            return
        throttle = self.thrust_map(command["thrust"].item())
        if not by_attitude:
            self._setpoint(**conversion.rates_setpoint(command["body_rates"][0], throttle))
        elif self.heading is not None:
            yaw_rate = command["yaw_rate"].item()
            self._setpoint(**conversion.attitude_setpoint(command["attitude"][0], yaw_rate, self.heading, throttle))

    def ask_for_mode(self, mode: Mode) -> None:
        self._ask(SET_MODE, *MODE_PARAMETERS[mode])

    def ask_to_arm(self, arm: bool) -> None:
        self._ask(ARM_OR_DISARM, float(arm))

    def force_disarm(self) -> None:
        self._ask(ARM_OR_DISARM, 0.0, FORCE)

    def _ask(self, command: int, *parameters: float) -> None:
        self._command(
            command=command,
            **{f"param{number}": value for number, value in enumerate(parameters, 1)},
            target_system=self._system,
            target_component=self._component,
            source_system=self._system,
            source_component=ONBOARD_COMPUTER,
            from_external=True,
        )

    def _on_status(self, status: Any) -> None:
        self._system, self._component = status.system_id, status.component_id
        self.note_status(status.arming_state == ARMED, MODES.get(status.nav_state, Mode.OTHER))

    def _on_odometry(self, odometry: Any) -> None:
        settings = self.settings
        state = conversion.from_odometry(odometry, settings.position_error, settings.velocity_error)
        self.note_orientation(state["orientation"])
        if conversion.frames_known(odometry) or settings.state.topic:
            self.wrong_frames.pop(self._odometry, None)
        else:
            self.wrong_frames[self._odometry] = (
                f"{self._odometry} has pose_frame {odometry.pose_frame} and velocity_frame {odometry.velocity_frame}. "
                "The pose must be in NED (1), and the velocity in NED or the body frame (3)"
            )
        flown_by = self.in_control and "orientation" not in settings.state.gives
        self._resets.note(self.link.monotonic(), odometry.reset_counter, state, flown_by)
        self.report(self._odometry, state, odometry.timestamp_sample * 1000)

    def _on_imu(self, imu: Any) -> None:
        # PX4 sends every sample, several a period.
        if self._imu_pace.due():
            self.report(self._imu, {"acceleration": conversion.swap_body(imu.accelerometer_m_s2)}, imu.timestamp * 1000)

    def _on_battery(self, battery: Any) -> None:
        known = battery.connected and battery.remaining >= 0
        self.report_battery(
            self._battery, battery=battery.remaining if known else math.nan, temperature=battery.temperature
        )
