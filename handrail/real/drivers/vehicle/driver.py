"""What the drivers of all vehicles share: the state from odometry, the speed set-point, and explicit stops."""

import math
from abc import abstractmethod
from typing import Any, TypeVar

import numpy as np

from handrail.formats.signals import Signals
from handrail.real.drivers.common import MOST_SAMPLES, Pace, seconds_since
from handrail.real.drivers.driver import Driver, Link
from handrail.real.drivers.geometry import heading, quaternion, to_world, unknown, vector
from handrail.real.drivers.state_source import if_certain, stamp_of
from handrail.real.drivers.vehicle.actuation import SpeedSetpoint, SteeringModel
from handrail.real.drivers.vehicle.feed import NEVER, Eyes, Feed, Pose
from handrail.real.drivers.vehicle.road_eyes import RoadEyes
from handrail.real.drivers.vehicle.scanner import Scanner
from handrail.real.drivers.vehicle.settings import StockSettings, VehicleSettings
from handrail.robots.vehicle.robot import Vehicle
from handrail.safety.screen import ABSURD

V = TypeVar("V", bound=VehicleSettings)
S = TypeVar("S", bound=StockSettings)

EYES: dict[str, Any] = {"car": RoadEyes, "racer": Scanner}
AT_REST, ROLLING = 0.1, 0.5
"""m/s under which a vehicle has stopped, and over which its turn shows where its wheels point."""


class VehicleDriver(Driver[V]):
    """Left alone, a vehicle keeps its last command or coasts. So every way of letting go sends stops until it rests."""

    carries = tuple(f"{kind}/acceleration" for kind in EYES)
    failsafe = False
    robot: Vehicle

    def __init__(self, link: Link, robot: Vehicle, settings: V) -> None:
        super().__init__(link, robot, settings)
        self.feed = Feed(link, settings, robot.frame)
        self._odometry = self.feed.listen(settings.topics.odometry, "nav_msgs/msg/Odometry", self._on_odometry)
        self._eyes: Eyes = next(EYES[kind] for kind in robot.kinds if kind in EYES)(self.feed, robot)
        self._setpoint, self._steering = SpeedSetpoint(robot, settings.speed_lead), SteeringModel(robot)
        self._sampling, self._stopping = Pace(link, robot.period / MOST_SAMPLES), Pace(link, robot.period / 2)
        self.speed_topic = self.steering_topic = ""
        """Where these come from, if not from the odometry and the model."""
        self._speed, self._speed_time, self._odometry_time = math.nan, NEVER, NEVER
        self._engaged, self._obeyed, self._braking = False, False, 0.0

    @abstractmethod
    def publish(self, speed: float, acceleration: float, steering: float) -> None:
        """Send the speed set-point (m/s), the acceleration that it stands for (m/s²) and the steering angle (rad)."""

    @property
    @abstractmethod
    def obeys(self) -> bool:
        """By the vehicle's last word, however old: no failsafe would take one that the guard let go of."""

    def park(self) -> None:
        """The vehicle has come to rest, and the guard is done with it. May be repeated."""

    @property
    def in_control(self) -> bool:
        return self._engaged and self.obeys

    @property
    def finished(self) -> bool:
        return not self._braking

    @property
    def speed(self) -> float:
        """m/s, or NaN if it is stale."""
        fresh = seconds_since(self.link, self._speed_time) < self.robot.timeouts.state_periods * self.robot.period
        return self._speed if fresh else math.nan

    def problems(self) -> list[tuple[str, str]]:
        return list(self.feed.problems.values())

    def engage(self) -> None:
        self._engaged, self._braking = True, 0.0
        self._send_stop(self.robot.limits.comfortable_braking)

    def send(self, command: Signals) -> None:
        if self.in_control:
            acceleration, self._steering.target = command["acceleration"].item(), command["steering"].item()
            self.publish(self._setpoint.step(acceleration, self.speed), acceleration, self._steering.target)

    def power_off(self) -> None:
        self._let_go(self.robot.limits.comfortable_braking)

    def kill(self) -> None:
        self._let_go(self.robot.limits.braking)

    hand_back = kill

    def heard_status(self) -> None:
        """Call after each message that `obeys` depends on."""
        # Or the last command would still stand when the vehicle next obeys.
        if self._engaged and self._obeyed and not self.obeys:
            self.power_off()
        self._obeyed = self.obeys

    def heard_speed(self, speed: float) -> None:
        self._speed, self._speed_time = speed, self.link.monotonic()
        # A driver has no timer, and the guard repeats its last order for less time than a stop can take.
        if self._braking and self._stopping.due():
            self._let_go(self._braking)

    def heard_steering(self, angle: float, stamp: int) -> None:
        self._follow_the_wheels(angle)
        self.feed.report(self.steering_topic, {"steering_angle": angle}, stamp)

    def _follow_the_wheels(self, angle: float) -> None:
        """While somebody else steers, so that a shadow run knows the angle, and engaging moves no wheel."""
        if not self._engaged and not self._braking and math.isfinite(angle):
            self._steering.target = min(max(angle, -self.robot.body.steering), self.robot.body.steering)

    def _let_go(self, braking: float) -> None:
        self._engaged, self._braking = False, max(braking, self._braking)
        self._send_stop(self._braking)
        if abs(self.speed) < AT_REST:
            self._braking = 0.0
            self.park()

    def _send_stop(self, braking: float) -> None:
        """With the steering held: to snap it straight in a bend would leave the road."""
        self._setpoint.value = 0.0
        self.publish(0.0, -braking, self._steering.target)

    def _on_odometry(self, odometry: Any) -> None:
        if not self._sampling.due():
            return
        self.feed.follow_clock(odometry)
        signals = self._state_in(odometry)
        if not self.steering_topic:
            if (speed := signals["speed"].item()) > ROLLING:
                self._follow_the_wheels(math.atan(self.robot.body.wheelbase * signals["yaw_rate"].item() / speed))
            signals["steering_angle"] = self._steering.advance(min(seconds_since(self.link, self._odometry_time), 1.0))
        self._odometry_time = self.link.monotonic()
        if self.speed_topic:
            del signals["speed"], signals["yaw_rate"]
        else:
            self.heard_speed(signals["speed"].item())
        x, y, _ = signals["position"].tolist()
        pose = Pose(x, y, heading(signals["orientation"]))
        self.feed.report(self._odometry, signals | self._eyes.see(pose, self.speed), stamp_of(odometry))

    def _state_in(self, odometry: Any) -> Signals:
        pose, twist, settings, topic = odometry.pose, odometry.twist, self.settings, self._odometry
        orientation = quaternion(pose.pose.orientation)
        to_centre = np.array([self.robot.body.rear_axle * (settings.origin == "rear_axle"), 0.0, 0.0])
        position = vector(pose.pose.position) + to_world(orientation, to_centre)
        signals = {
            # A planar estimator says that it does not know the height with a huge variance.
            "position": if_certain(position, pose.covariance[:8:7], settings.position_error),
            "orientation": orientation,
            "speed": if_certain(np.array([twist.twist.linear.x]), twist.covariance[:1], settings.velocity_error),
            "yaw_rate": np.array([twist.twist.angular.z]),
        }
        if not self.feed.in_frame(topic, odometry):
            return {name: unknown(len(values)) for name, values in signals.items()}
        if (abs(position) >= ABSURD).any():
            self.feed.judge(topic, "frames", f"{topic} lies over {ABSURD / 1000:g} km out. Use a frame nearer than UTM")
        return signals


class StockDriver(VehicleDriver[S]):
    """For vehicles whose steering angle and consent, if they give them at all, come in stock messages."""

    def __init__(self, link: Link, robot: Vehicle, settings: S) -> None:
        super().__init__(link, robot, settings)
        self.steering_topic = self.feed.listen(settings.topics.steering, "sensor_msgs/msg/JointState", self._on_joints)
        self._enabled_topic = self.feed.listen(settings.topics.enabled, "std_msgs/msg/Bool", self._on_enabled)
        self._enabled = not self._enabled_topic

    @property
    def obeys(self) -> bool:
        return self._enabled

    def problems(self) -> list[tuple[str, str]]:
        refusal = [] if self._enabled else [("autopilot", f"{self._enabled_topic} has not said that the vehicle obeys")]
        return super().problems() + refusal

    def _on_enabled(self, message: Any) -> None:
        self._enabled = message.data
        self.heard_status()

    def _on_joints(self, joints: Any) -> None:
        positions, wanted = dict(zip(joints.name, joints.position, strict=False)), self.settings.steering_joints
        missing = ", ".join(name for name in wanted if name not in positions)
        if self.feed.judge(self.steering_topic, "steering", missing and f"{self.steering_topic} lacks {missing}"):
            self.heard_steering(middle_wheel([positions[name] for name in wanted]), stamp_of(joints))


def middle_wheel(angles: list[float]) -> float:
    """rad of one wheel midway between the front wheels. In Ackermann steering its cotangent is the mean of theirs."""
    with np.errstate(all="ignore"):
        tangents = np.tan(angles)
        one_way = (tangents > 0).all() or (tangents < 0).all()
        return float(np.arctan(1 / np.mean(1 / tangents) if one_way else tangents.mean()))
