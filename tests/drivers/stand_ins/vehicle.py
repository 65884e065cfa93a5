"""A vehicle on a ring road, behind each of the drivers' interfaces. It keeps its last command for ever."""

import argparse
import json
import math
import time

import numpy as np
import rclpy
import road_messages as messages
from ackermann_msgs.msg import AckermannDrive, AckermannDriveStamped
from autoware_adapi_v1_msgs.msg import OperationModeState
from autoware_adapi_v1_msgs.srv import ChangeOperationMode
from autoware_control_msgs.msg import Control
from autoware_vehicle_msgs.msg import ControlModeReport, GearCommand, GearReport, SteeringReport, VelocityReport
from geometry_msgs.msg import Twist
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from handrail.robots.robot_file import load_robot
from stand_ins.running import keep_running

STEP, SPEED_LAG, STEERING_LAG = 0.025, 0.08, 0.06
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
START, RADIUS, HALF_WIDTH = 0.7, {"car": 30.0, "racer": 6.0}, 1.0
"""rad round the ring, which is driven anticlockwise; m of the ring; m from a racer's line to each wall."""


class Vehicle(Node):
    def __init__(self, options):
        super().__init__("stand_in")
        self.options, self.robot = options, load_robot(options.robot)
        self.radius, self.rng, self.said = RADIUS[self.robot.kind], np.random.default_rng(0), {}
        self.heading = START + math.pi / 2
        self.axle = self.radius * np.exp(1j * START) - self.robot.body.rear_axle * np.exp(1j * self.heading)
        self.speed = self.steering = self.wanted_speed = self.wanted_steering = 0.0
        self.commands, self.slowest_wanted, self.widest, self.steps = 0, 0.0, 0.0, 0
        self.began = self.time = time.time_ns()
        self.connect()
        if self.robot.kind == "car":
            self.say("route", messages.path([self.on_ring(along)[:2] for along in range(-6, 120, 3)]), LATCHED)
        self.create_timer(STEP, self.tick)

    def hear(self, kind, topic, callback, qos=10):
        self.create_subscription(kind, f"{self.options.prefix}/{topic}", callback, qos)

    def say(self, topic, message, qos=10):
        if topic not in self.said:
            self.said[topic] = self.create_publisher(type(message), f"{self.options.prefix}/{topic}", qos)
        self.said[topic].publish(message)

    def obey(self, speed, steering):
        self.wanted_speed, self.wanted_steering, self.commands = speed, steering, self.commands + 1
        self.slowest_wanted = min(self.slowest_wanted, speed)

    def on_ring(self, along):
        turn = START + along / self.radius
        return self.radius * math.cos(turn), self.radius * math.sin(turn), turn + math.pi / 2

    def ahead(self, metres):
        """The place that far ahead of the centre, as a complex number."""
        return self.axle + (self.robot.body.rear_axle + metres) * np.exp(1j * self.heading)

    @property
    def yaw_rate(self):
        return self.speed * math.tan(self.steering) / self.robot.body.wheelbase

    @property
    def stamp(self):
        return self.time

    def tick(self):
        before, self.time, self.steps = self.time, time.time_ns(), self.steps + 1
        gap, body = (self.time - before) / 1e9, self.robot.body
        change = (self.wanted_speed - self.speed) * -math.expm1(-gap / SPEED_LAG)
        self.speed = 0.0 if max(self.speed, self.wanted_speed) < 0.02 else self.speed + max(change, -9.0 * gap)
        turn = (self.wanted_steering - self.steering) * -math.expm1(-gap / STEERING_LAG)
        self.steering += float(np.clip(turn, -body.steering_rate * gap, body.steering_rate * gap))
        self.axle += self.speed * gap * np.exp(1j * (self.heading + self.yaw_rate * gap / 2))
        self.heading += self.yaw_rate * gap
        self.speak()

        self.widest = max(self.widest, abs(abs(self.ahead(0)) - self.radius))
        truth = {
            name: getattr(self, name) for name in ("speed", "wanted_speed", "slowest_wanted", "widest", "commands")
        }
        truth["along"] = self.radius * np.angle(self.ahead(0) * np.exp(-1j * START))
        self.say("truth", String(data=json.dumps(truth | self.facts())), 1)

    def facts(self):
        return {}

    def odometry(self, place):
        east, north, heading = self.rng.normal(0, 0.001, 3) + np.array([place.real, place.imag, self.heading])
        return messages.odometry(self.stamp, east, north, heading, self.speed, self.yaw_rate)

    def look_round(self):
        if self.robot.kind == "racer":
            self.say("scan", messages.scan(self.stamp, self.ranges()))
        elif self.steps % 2:
            self.say("objects", MarkerArray(markers=self.objects()))

    def objects(self):
        return [messages.marker(self.stamp, *self.on_ring(self.options.parked_at), id=2)]

    def ranges(self):
        origin = self.ahead(self.robot.lidar.offset)
        along = (origin.conjugate() * np.exp(1j * (self.heading + np.linspace(-2.35, 2.35, 541)))).real
        with np.errstate(invalid="ignore"):
            inner, outer = (
                np.sqrt(along**2 - abs(origin) ** 2 + (self.radius + side * HALF_WIDTH) ** 2) for side in (-1, 1)
            )
        return np.where(-along - inner > 0, -along - inner, outer - along) + self.rng.normal(0, 0.003, 541)


class F1tenth(Vehicle):
    def connect(self):
        self.hear(AckermannDriveStamped, "drive", lambda ask: self.obey(ask.drive.speed, ask.drive.steering_angle))

    def speak(self):
        self.say("odom", self.odometry(self.axle))
        self.look_round()


class TwistBase(F1tenth):
    def connect(self):
        self.hear(Twist, "cmd_vel", self.on_twist)

    def on_twist(self, twist):
        speed = twist.linear.x
        self.obey(speed, math.atan(self.robot.body.wheelbase * twist.angular.z / speed) if speed else 0.0)


class CarlaBridge(Vehicle):
    """Its clock starts at zero, its odometry locates the centre, and its list of objects includes the car."""

    def connect(self):
        self.hear(AckermannDrive, "ackermann_cmd", lambda drive: self.obey(drive.speed, drive.steering_angle))

    @property
    def stamp(self):
        return self.time - self.began

    def objects(self):
        return [*super().objects(), messages.marker(self.stamp, self.ahead(0).real, self.ahead(0).imag, self.heading)]

    def speak(self):
        self.say("odom", self.odometry(self.ahead(0)))
        self.look_round()


class Autoware(Vehicle):
    """The gate passes commands on only in the autonomous mode, and the vehicle moves only in its forward gear."""

    def connect(self):
        self.mode, self.gear = OperationModeState.STOP, GearReport.PARK
        self.hear(Control, "control/trajectory_follower/control_cmd", self.on_control, LATCHED)
        self.hear(GearCommand, "control/shift_decider/gear_cmd", self.on_gear, LATCHED)
        for name in ("autonomous", "stop"):
            service = f"{self.options.prefix}/api/operation_mode/change_to_{name}"
            self.create_service(ChangeOperationMode, service, lambda _, reply, name=name: self.change(name, reply))
        self.change("stop", ChangeOperationMode.Response())

    def change(self, name, reply):
        self.mode, reply.status.success = getattr(OperationModeState, name.upper()), True
        state = OperationModeState(mode=self.mode, is_autoware_control_enabled=True)
        self.say("api/operation_mode/state", state, LATCHED)
        return reply

    def on_control(self, control):
        moves = (self.mode, self.gear) == (OperationModeState.AUTONOMOUS, GearReport.DRIVE)
        self.obey(control.longitudinal.velocity * moves, control.lateral.steering_tire_angle)

    def on_gear(self, gear):
        self.gear = self.gear if self.speed > 0.1 else gear.command

    def facts(self):
        return {"mode": self.mode, "gear": self.gear}

    def speak(self):
        velocity = VelocityReport(longitudinal_velocity=float(self.speed), heading_rate=float(self.yaw_rate))
        self.say("vehicle/status/velocity_status", messages.stamped(velocity, self.stamp, "base_link"))
        steering = SteeringReport(stamp=velocity.header.stamp, steering_tire_angle=float(self.steering))
        self.say("vehicle/status/steering_status", steering)
        self.say("vehicle/status/gear_status", GearReport(report=self.gear))
        self.say("vehicle/status/control_mode", ControlModeReport(mode=ControlModeReport.AUTONOMOUS))
        self.say("localization/kinematic_state", self.odometry(self.axle))
        self.look_round()


INTERFACES = {"f1tenth": F1tenth, "twist": TwistBase, "carla": CarlaBridge, "autoware": Autoware}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("prefix")
    parser.add_argument("interface", choices=INTERFACES)
    parser.add_argument("robot")
    parser.add_argument("--parked-at", type=float, default=80.0, help="m along the road at which a car stands in it")
    arguments = parser.parse_args()
    rclpy.init()
    keep_running(INTERFACES[arguments.interface](arguments))
