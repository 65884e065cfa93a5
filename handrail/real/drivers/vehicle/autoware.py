"""A vehicle behind Autoware's command gate, or straight on its vehicle interface."""

from dataclasses import dataclass
from typing import Any

from handrail.formats.settings import setting
from handrail.real.drivers.common import Pace
from handrail.real.drivers.driver import Link
from handrail.real.drivers.state_source import stamp_of
from handrail.real.drivers.vehicle.driver import VehicleDriver
from handrail.real.drivers.vehicle.settings import Topics, VehicleSettings
from handrail.real.events import SECOND
from handrail.robots.vehicle.robot import Vehicle

VEHICLE, API = "autoware_vehicle_msgs/msg/", "autoware_adapi_v1_msgs/"
ASKING_INTERVAL = 0.5


@dataclass(frozen=True, kw_only=True)
class AutowareTopics(Topics):
    odometry: str = setting("localization/kinematic_state", "Odometry")
    command: str = setting("control/trajectory_follower/control_cmd", "Control; the gate's input")
    gear_command: str = setting("control/shift_decider/gear_cmd", "GearCommand; the gate's input")
    velocity: str = setting("vehicle/status/velocity_status", "VelocityReport; without it, the odometry's twist")
    steering: str = setting("vehicle/status/steering_status", "SteeringReport; without it, an estimate")
    gear: str = setting("vehicle/status/gear_status", "GearReport")
    control_mode: str = setting("vehicle/status/control_mode", "ControlModeReport")
    operation_mode: str = setting("api/operation_mode", "holds state, change_to_autonomous and change_to_stop")


@dataclass(frozen=True, kw_only=True)
class AutowareSettings(VehicleSettings):
    topics: AutowareTopics = setting(AutowareTopics(), "an empty name turns an optional one off")


class AutowareDriver(VehicleDriver[AutowareSettings]):
    """It asks for the autonomous mode only from the stop mode, and never for control of the vehicle itself."""

    settings_type = AutowareSettings

    def __init__(self, link: Link, robot: Vehicle, settings: AutowareSettings) -> None:
        super().__init__(link, robot, settings)
        feed, topics = self.feed, settings.topics
        self._control = link.interface("autoware_control_msgs/msg/Control")
        self._gear = link.interface(f"{VEHICLE}GearCommand")
        # The gate's own outputs are transient local, and some vehicle interfaces match nothing else.
        self._publish = feed.speak(topics.command, self._control, latched=True)
        self._shift = feed.speak(topics.gear_command, self._gear, latched=True) if topics.gear_command else None
        self.speed_topic = feed.listen(topics.velocity, f"{VEHICLE}VelocityReport", self._on_velocity)
        self.steering_topic = feed.listen(topics.steering, f"{VEHICLE}SteeringReport", self._on_steering)

        modes = topics.operation_mode
        self._state_topic = feed.listen(
            modes and f"{modes}/state", f"{API}msg/OperationModeState", self._on_state, True
        )
        self._mode_topic = feed.listen(topics.control_mode, f"{VEHICLE}ControlModeReport", self._on_control_mode)
        self._gear_topic = feed.listen(topics.gear, f"{VEHICLE}GearReport", self._on_gear)
        self._consents = dict.fromkeys(filter(None, (self._state_topic, self._mode_topic, self._gear_topic)), False)
        for topic in self._consents:
            feed.judge(topic, "autopilot", f"nothing has come on {topic}")

        self._stopped = self._autonomous = False
        self._asking = {mode: Pace(link, ASKING_INTERVAL) for mode in ("autonomous", "stop")}
        if modes:
            self._change = link.interface(f"{API}srv/ChangeOperationMode")
            names = {mode: settings.full_name(f"{modes}/change_to_{mode}") for mode in self._asking}
            self._clients = {mode: link.client(self._change, name) for mode, name in names.items()}

    @property
    def obeys(self) -> bool:
        return all(self._consents.values())

    def publish(self, speed: float, acceleration: float, steering: float) -> None:
        control = self._control()
        for part in (control, control.lateral, control.longitudinal):
            self.feed.stamp(part.stamp)
        control.lateral.steering_tire_angle = steering
        control.longitudinal.velocity, control.longitudinal.acceleration = speed, acceleration
        control.longitudinal.is_defined_acceleration = True
        self._publish(control)
        if self.in_control:
            self._select(self._gear.DRIVE)

    def engage(self) -> None:
        super().engage()
        self._select(self._gear.DRIVE)
        if self._stopped:
            self._ask("autonomous")

    def park(self) -> None:
        self._select(self._gear.PARK)
        if self._autonomous:
            self._ask("stop")

    def _select(self, gear: int) -> None:
        if self._shift:
            command = self._gear(command=gear)
            self.feed.stamp(command.stamp)
            self._shift(command)

    def _ask(self, mode: str) -> None:
        if self._asking[mode].due():
            self._clients[mode](self._change.Request())

    def _on_velocity(self, report: Any) -> None:
        self.heard_speed(report.longitudinal_velocity)
        signals = {"speed": report.longitudinal_velocity, "yaw_rate": report.heading_rate}
        self.feed.report(self.speed_topic, signals, stamp_of(report))

    def _on_steering(self, report: Any) -> None:
        self.heard_steering(report.steering_tire_angle, report.stamp.sec * SECOND + report.stamp.nanosec)

    def _on_state(self, state: Any) -> None:
        enabled, self._autonomous = state.is_autoware_control_enabled, state.mode == state.AUTONOMOUS
        self._stopped = enabled and state.mode == state.STOP
        problem = None
        if not enabled:
            problem = "Autoware's control of the vehicle is not enabled"
        elif not (self._stopped or self._autonomous):
            problem = "Autoware is under local or remote operation. Change to its stop mode"
        self._hear(self._state_topic, enabled and self._autonomous and not state.is_in_transition, problem)

    def _on_control_mode(self, report: Any) -> None:
        obeys = report.mode == report.AUTONOMOUS
        self._hear(self._mode_topic, obeys, None if obeys else f"{self._mode_topic} is {report.mode}, not AUTONOMOUS")

    def _on_gear(self, report: Any) -> None:
        forward = report.DRIVE <= report.report <= report.DRIVE_18 or report.report in (report.LOW, report.LOW_2)
        self._hear(self._gear_topic, forward, None)

    def _hear(self, topic: str, consents: bool, problem: str | None) -> None:
        self._consents[topic] = consents
        self.feed.judge(topic, "autopilot", problem)
        self.heard_status()
