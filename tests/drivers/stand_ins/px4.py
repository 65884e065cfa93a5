"""PX4 1.17 behind its uXRCE-DDS agent."""

import math

from geometry_msgs.msg import PoseStamped
from px4_msgs import msg
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation

from stand_ins.process import StandIn, fill, run
from stand_ins.px4_firmware import ENU_FROM_NED, FRD_FROM_FLU, LAND, OFFBOARD, OFFBOARD_LOSS, Px4Firmware

WRITES = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, durability=DurabilityPolicy.TRANSIENT_LOCAL)
READS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
SYSTEM = 7


class Px4(StandIn):
    def __init__(self, options):
        super().__init__(Px4Firmware(), options)
        self.odometry = self.create_publisher(msg.VehicleOdometry, f"{self.prefix}/out/vehicle_odometry", WRITES)
        self.imu = self.create_publisher(msg.SensorCombined, f"{self.prefix}/out/sensor_combined", WRITES)
        self.status = self.create_publisher(msg.VehicleStatus, f"{self.prefix}/out/vehicle_status_v1", WRITES)
        self.battery = self.create_publisher(msg.BatteryStatus, f"{self.prefix}/out/battery_status_v1", WRITES)
        self.mocap = self.create_publisher(PoseStamped, f"{self.prefix}/mocap", 1)
        for kind, topic, callback in [
            (msg.OffboardControlMode, "offboard_control_mode", self.on_heartbeat),
            (msg.VehicleRatesSetpoint, "vehicle_rates_setpoint", self.on_rates),
            (msg.VehicleAttitudeSetpoint, "vehicle_attitude_setpoint_v1", self.on_attitude),
            (msg.VehicleCommand, "vehicle_command", self.on_command),
        ]:
            self.create_subscription(kind, f"{self.prefix}/in/{topic}", callback, READS)
        self.told = None

    def on_heartbeat(self, beat):
        recent = beat.timestamp == 0 or self.clock() / 1e9 - beat.timestamp / 1e6 < OFFBOARD_LOSS
        if recent and not (beat.position or beat.velocity or beat.acceleration) and (beat.attitude or beat.body_rate):
            self.firmware.heartbeat(beat.attitude)

    def on_rates(self, setpoint):
        self.firmware.set_rates([setpoint.roll, setpoint.pitch, setpoint.yaw], -float(setpoint.thrust_body[2]))

    def on_attitude(self, setpoint):
        attitude = Rotation.from_quat(setpoint.q_d.tolist(), scalar_first=True)
        self.firmware.set_attitude(attitude, setpoint.yaw_sp_move_rate, -float(setpoint.thrust_body[2]))

    def on_command(self, order):
        if order.target_system != SYSTEM:
            return
        if order.command == 176 and order.param1 == 1:
            self.firmware.set_mode({(6, 0): OFFBOARD, (4, 6): LAND}[order.param2, order.param3])
        elif order.command == 400:
            self.firmware.arm_or_disarm(order.param1 == 1, order.param2 == 21196)

    def speak(self):
        firmware, craft, now = self.firmware, self.firmware.craft, self.clock() // 1000
        captured = self.options.motion_capture
        odometry = msg.VehicleOdometry(timestamp=now, timestamp_sample=now, pose_frame=1, velocity_frame=1)
        odometry.position = [math.nan] * 3 if captured else craft.noisy(craft.position, 0.001)
        odometry.velocity = [math.nan] * 3 if captured else craft.noisy(craft.velocity, 0.005)
        odometry.q = craft.sensed_rotation().as_quat(scalar_first=True).tolist()
        odometry.angular_velocity = craft.noisy(craft.rates, 0.005)
        odometry.position_variance = odometry.velocity_variance = [1e-4] * 3
        odometry.reset_counter = firmware.resets
        self.odometry.publish(odometry)
        self.imu.publish(msg.SensorCombined(timestamp=now, accelerometer_m_s2=craft.noisy(craft.specific_force, 0.05)))
        if captured:
            pose = self.header(PoseStamped(), "map")
            fill(pose.pose.position, ENU_FROM_NED.apply(craft.noisy(craft.position, 0.0002)))
            fill(pose.pose.orientation, (ENU_FROM_NED * craft.sensed_rotation() * FRD_FROM_FLU).as_quat())
            self.mocap.publish(pose)

        # Twice a second, and at a change, but at most five times a second.
        if self.every(0.5) or (self.every(0.2) and self.told != (firmware.armed, firmware.mode)):
            self.told = firmware.armed, firmware.mode
            status = msg.VehicleStatus(timestamp=now, system_id=SYSTEM, component_id=1)
            status.arming_state, status.nav_state = 2 if firmware.armed else 1, firmware.mode
            self.status.publish(status)
        if self.every(1.0):
            self.battery.publish(msg.BatteryStatus(timestamp=now, connected=True, remaining=0.8, temperature=31.0))


if __name__ == "__main__":
    run(Px4)
