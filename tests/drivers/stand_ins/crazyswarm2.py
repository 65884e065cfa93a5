"""A Crazyflie that needs arming, behind Crazyswarm2's C++ server. World and body have z up."""

import math

import numpy as np
from crazyflie_interfaces.msg import LogDataGeneric, Status
from crazyflie_interfaces.srv import Arm, NotifySetpointsStop
from geometry_msgs.msg import PoseStamped, Twist
from rclpy.qos import qos_profile_system_default
from scipy.spatial.transform import Rotation
from std_srvs.srv import Empty

from stand_ins.craft import GRAVITY, STEP, Craft, lift
from stand_ins.process import PATIENCE, StandIn, fill, run

YAW = 2.2
"""rad from east, at the start."""
LEVEL_OUT, SHUT_DOWN, STILL_FLYING = 0.5, 2.0, 2.0
"""s without a set-point for the first two, and without thrust for the last."""


class CrazyflieFirmware:
    def __init__(self):
        self.craft = Craft(up=1.0, yaw=YAW)
        self.armed, self.locked, self.thrust_locked, self.streamed = False, False, True, False
        self.steps, self.silent, self.idle = 0, 0, 10**6
        self.roll = self.nose_up = self.turn = self.thrust = 0.0
        self.yaw = YAW
        self.history = []

    @property
    def flying(self):
        return self.idle * STEP < STILL_FLYING

    def facts(self):
        return {"armed": self.armed, "history": self.history}

    def legacy_packet(self, roll, pitch, yaw_rate, thrust):
        """Degrees and degrees a second, as on the radio."""
        self.thrust_locked &= thrust != 0
        self.thrust = 0 if self.thrust_locked or thrust < 1000 else thrust
        self.roll, self.nose_up, self.turn = math.radians(roll), math.radians(pitch), -math.radians(yaw_rate)
        self.silent, self.streamed = 0, True

    def relax_priority(self):
        self.streamed, self.thrust = False, 0

    def request_arming(self, arm):
        if self.flying and not arm:
            self.lock("disarmed while flying")
        elif not self.locked and arm != self.armed:
            self.armed = arm
            self.history.append("armed" if arm else "disarmed on request")

    def lock(self, why):
        if not self.locked:
            self.history.append(why)
        self.locked, self.armed = True, False

    def step(self):
        craft, self.steps = self.craft, self.steps + 1
        # Unless set-points are streamed, the high-level commander supplies empty ones.
        self.silent = self.silent + 1 if self.streamed else 0
        if self.flying and self.silent * STEP > LEVEL_OUT:
            self.roll = self.nose_up = self.turn = 0.0
            # Once levelling out, the supervisor no longer sees a landing.
            self.idle = 0
        if self.flying and self.silent * STEP > SHUT_DOWN:
            self.lock("watchdog")

        if not (self.armed and self.thrust):
            self.idle, self.yaw = self.idle + 1, craft.yaw
            craft.step(0.0, np.zeros(3))
        elif self.silent <= PATIENCE or self.silent * STEP > LEVEL_OUT:
            self.idle, self.yaw = 0, self.yaw + self.turn * STEP
            wanted = Rotation.from_euler("ZYX", [self.yaw, -self.nose_up, self.roll])
            craft.step(lift(self.thrust / 60000), craft.rates_towards(wanted, 0.0))


class Crazyswarm2(StandIn):
    def __init__(self, options):
        super().__init__(CrazyflieFirmware(), options)
        firmware = self.firmware
        self.pose = self.create_publisher(PoseStamped, f"{self.prefix}/pose", 10)
        self.status = self.create_publisher(Status, f"{self.prefix}/status", 10)
        self.logs = {
            name: self.create_publisher(LogDataGeneric, f"{self.prefix}/{name}", 10) for name in ("imu", "velocity")
        }
        self.create_subscription(Twist, f"{self.prefix}/cmd_vel_legacy", self.on_legacy, qos_profile_system_default)
        self.serve(Arm, "arm", lambda request: firmware.request_arming(request.arm))
        self.serve(NotifySetpointsStop, "notify_setpoints_stop", lambda _: firmware.relax_priority())
        self.serve(Empty, "emergency", lambda _: firmware.lock("emergency"))

    def serve(self, kind, name, action):
        self.create_service(kind, f"{self.prefix}/{name}", lambda request, response: action(request) or response)

    def on_legacy(self, twist):
        thrust = int(np.clip(twist.linear.z, 0, 60000))
        self.firmware.legacy_packet(twist.linear.y, -twist.linear.x, twist.angular.z, thrust)

    def speak(self):
        firmware, craft = self.firmware, self.firmware.craft
        pose = self.header(PoseStamped(), "world")
        fill(pose.pose.position, craft.noisy(craft.position, 0.001))
        fill(pose.pose.orientation, craft.sensed_rotation().as_quat())
        self.pose.publish(pose)
        imu = craft.noisy(craft.specific_force / GRAVITY, 0.005) + craft.noisy(np.degrees(craft.rates), 0.3)
        for name, values in ("imu", imu), ("velocity", craft.noisy(craft.velocity, 0.005)):
            self.logs[name].publish(self.header(LogDataGeneric(values=values), "world"))
        if self.every(1.0):
            if firmware.locked:
                info = 64
            elif firmware.armed:
                info = 2 + 8 + 16 * firmware.flying
            else:
                info = 1
            self.status.publish(self.header(Status(supervisor_info=info, battery_voltage=3.9), self.prefix))


if __name__ == "__main__":
    run(Crazyswarm2)
