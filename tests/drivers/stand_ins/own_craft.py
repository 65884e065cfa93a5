"""The flight controller that examples/own_driver.py describes."""

import numpy as np
from geometry_msgs.msg import Twist
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool
from std_srvs.srv import SetBool

from stand_ins.craft import STEP, Craft
from stand_ins.process import PATIENCE, StandIn, fill, run

MASS = 0.03


class OwnFirmware:
    def __init__(self):
        self.craft = Craft(up=1.0, yaw=1.0)
        self.armed, self.steps, self.silent, self.command = False, 0, 0, (0.0, np.zeros(3))

    def facts(self):
        return {"armed": self.armed}

    def step(self):
        self.steps, self.silent = self.steps + 1, self.silent + 1
        if not self.armed:
            self.craft.step(0.0, np.zeros(3))
        elif self.silent <= PATIENCE:
            self.craft.step(*self.command)
        elif self.silent * STEP > 1:
            self.craft.step(*self.craft.follow(np.array([0.0, 0.0, -0.5])))


class OwnCraft(StandIn):
    def __init__(self, options):
        super().__init__(OwnFirmware(), options)
        self.odometry = self.create_publisher(Odometry, f"{self.prefix}/odom", 1)
        self.armed = self.create_publisher(Bool, f"{self.prefix}/armed", 1)
        self.create_subscription(Twist, f"{self.prefix}/command", self.on_command, 1)
        self.create_service(SetBool, f"{self.prefix}/motors", self.on_motors)

    def on_command(self, twist):
        rates = np.array([twist.angular.x, twist.angular.y, twist.angular.z])
        self.firmware.command, self.firmware.silent = (twist.linear.z / MASS, rates), 0

    def on_motors(self, request, response):
        self.firmware.armed, response.success = request.data, True
        return response

    def speak(self):
        craft, odometry = self.firmware.craft, self.header(Odometry(child_frame_id="base_link"), "map")
        fill(odometry.pose.pose.position, craft.noisy(craft.position, 0.001))
        fill(odometry.pose.pose.orientation, craft.sensed_rotation().as_quat())
        fill(odometry.twist.twist.linear, craft.noisy(craft.rotation.inv().apply(craft.velocity), 0.005))
        fill(odometry.twist.twist.angular, craft.noisy(craft.rates, 0.005))
        self.odometry.publish(odometry)
        if self.every(0.1):
            self.armed.publish(Bool(data=self.firmware.armed))


if __name__ == "__main__":
    run(OwnCraft)
