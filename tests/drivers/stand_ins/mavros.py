"""PX4 behind MAVROS, which turns ENU and FLU into NED and FRD."""

from mavros_msgs.msg import AttitudeTarget, State
from mavros_msgs.srv import CommandBool, CommandLong, SetMode
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import BatteryState, Imu

from stand_ins.process import StandIn, fill, run
from stand_ins.px4_firmware import ENU_FROM_NED, FRD_FROM_FLU, LAND, OFFBOARD, POSITION, Px4Firmware

MODES = {"OFFBOARD": OFFBOARD, "AUTO.LAND": LAND, "POSCTL": POSITION}


class Mavros(StandIn):
    def __init__(self, options):
        super().__init__(Px4Firmware(), options)
        sensor, latched = qos_profile_sensor_data, QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.odometry = self.create_publisher(Odometry, f"{self.prefix}/local_position/odom", sensor)
        self.imu = self.create_publisher(Imu, f"{self.prefix}/imu/data", sensor)
        self.battery = self.create_publisher(BatteryState, f"{self.prefix}/battery", sensor)
        self.state = self.create_publisher(State, f"{self.prefix}/state", latched)
        self.create_subscription(AttitudeTarget, f"{self.prefix}/setpoint_raw/attitude", self.on_target, sensor)
        self.create_service(SetMode, f"{self.prefix}/set_mode", self.on_set_mode)
        self.create_service(CommandBool, f"{self.prefix}/cmd/arming", self.on_arming)
        self.create_service(CommandLong, f"{self.prefix}/cmd/command", self.on_command)

    def on_target(self, target):
        mask, rate, turn = target.type_mask, target.body_rate, target.orientation
        by_attitude, by_rates = not mask & 128, not mask & 3
        if by_attitude == by_rates or mask & 64:
            return
        self.firmware.heartbeat(by_attitude)
        rates = FRD_FROM_FLU.apply([rate.x, rate.y, 0.0 if mask & 4 else rate.z])
        if by_attitude:
            attitude = ENU_FROM_NED.inv() * Rotation.from_quat([turn.x, turn.y, turn.z, turn.w]) * FRD_FROM_FLU.inv()
            self.firmware.set_attitude(attitude, rates[2], target.thrust)
        else:
            self.firmware.set_rates(rates, target.thrust)

    def on_set_mode(self, request, response):
        self.firmware.set_mode(MODES[request.custom_mode])
        response.mode_sent = True
        return response

    def on_arming(self, request, response):
        response.success = self.firmware.arm_or_disarm(request.value)
        return response

    def on_command(self, request, response):
        if request.command == 400:
            response.success = self.firmware.arm_or_disarm(request.param1 == 1, request.param2 == 21196)
        return response

    def speak(self):
        firmware, craft = self.firmware, self.firmware.craft
        rotation = ENU_FROM_NED * craft.sensed_rotation() * FRD_FROM_FLU
        imu = self.header(Imu(), "base_link")
        fill(imu.orientation, rotation.as_quat())
        fill(imu.angular_velocity, FRD_FROM_FLU.inv().apply(craft.noisy(craft.rates, 0.005)))
        fill(imu.linear_acceleration, FRD_FROM_FLU.inv().apply(craft.noisy(craft.specific_force, 0.05)))
        self.imu.publish(imu)

        odometry = self.header(Odometry(child_frame_id="base_link"), "map")
        odometry.pose.pose.orientation, odometry.twist.twist.angular = imu.orientation, imu.angular_velocity
        fill(odometry.pose.pose.position, ENU_FROM_NED.apply(craft.noisy(craft.position, 0.001)))
        fill(odometry.twist.twist.linear, (rotation.inv() * ENU_FROM_NED).apply(craft.noisy(craft.velocity, 0.005)))
        self.odometry.publish(odometry)

        # The state follows MAVLink's heartbeat, so news of a change is up to a second late.
        if self.every(1.0):
            mode = next(name for name, number in MODES.items() if number == firmware.mode)
            self.state.publish(self.header(State(connected=True, armed=firmware.armed, mode=mode), ""))
            self.battery.publish(self.header(BatteryState(percentage=0.8, present=True), ""))


if __name__ == "__main__":
    run(Mavros)
