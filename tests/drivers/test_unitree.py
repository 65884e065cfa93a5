"""The Go2's driver. Its hand-packed bytes are held against rclpy's own, in both directions."""

import math

import numpy as np
import pytest
from fake_link import checks, command, connect
from unitree_reference import MOTORS, bit_by_bit, c_struct

from handrail.formats.errors import UserError
from handrail.real.drivers.geometry import from_angles
from handrail.real.drivers.unitree import conversion
from handrail.robots.quadruped.builtin import GO2

pytestmark = pytest.mark.ros
serialization = pytest.importorskip("rclpy.serialization")

MILLISECOND = 1_000_000
L2, B = 1 << 5, 1 << 9
STAND = command(joint_targets=GO2.per_joint("default"), joint_stiffness=[40] * 12, joint_damping=[1] * 12)


class Dog:
    def __init__(self, sensors=(), **section):
        self.link, self.driver = connect("unitree", {"sensors": sensors}, "go2", **section)
        self.state = self.link.kinds["/lowstate"]()
        self.state.imu_state.quaternion[0] = 1
        self.pose([0.3, 1.28, -2.81] * 4)  # A real one lies with its knees past the range in the maker's model.
        self.wait(0.4)

    def pose(self, angles):
        for motor, angle in zip(self.state.motor_state, angles, strict=False):
            motor.q = float(angle)

    def hold(self, keys):
        self.state.wireless_remote[2:4] = keys & 255, keys >> 8

    def wait(self, seconds, order=None):
        for _ in range(round(seconds / 0.02)):
            self.link.now += 20 * MILLISECOND
            self.link.callbacks["/lowstate"](self.state)
            if order:
                order()
            self.link.timers[0][1]()

    def stand(self):
        self.driver.engage()
        self.pose(GO2.per_joint("default"))
        self.wait(0.1, lambda: self.driver.send(STAND))
        assert self.driver.in_control and not self.damped
        return self

    @property
    def last(self):
        kind = self.link.interface("unitree_go/msg/LowCmd")
        return serialization.deserialize_message(self.link.sent["/lowcmd"][-1], kind)

    @property
    def damped(self):
        return {(motor.kp, motor.kd, motor.tau, motor.dq) for motor in self.last.motor_cmd[:12]} == {(0, 3, 0, 0)}


def test_the_crc_is_that_of_a_bit_loop_and_of_the_makers_sdk():
    rng = np.random.default_rng(0)
    for data in (bytes(808), *(rng.bytes(4 * words) for words in (1, 2, 202))):
        assert conversion.crc(data) == bit_by_bit(data)

    # A command that a user of unitree_sdk2_python printed, with the CRC that the SDK gave it.
    message = Dog().link.interface("unitree_go/msg/LowCmd")(head=[0xFE, 0xEF], level_flag=0xFF, crc=543961840)
    for motor in message.motor_cmd:
        motor.mode = 1
    for motor, angle in zip(
        message.motor_cmd, [0.0473455, 1.22187, -2.44375, -0.0473455, 1.22187, -2.44375] * 2, strict=False
    ):
        motor.q, motor.kp, motor.kd = angle, 50.0, 3.5
    assert conversion.crc(c_struct(message)) == message.crc


def test_each_joint_of_a_command_reaches_its_own_motor_with_a_sound_crc():
    dog, values = Dog(), np.random.default_rng(1).uniform(0.1, 5, (3, 12)).astype(np.float32)
    dog.driver.engage()
    dog.driver.send(command(joint_targets=values[0], joint_stiffness=values[1], joint_damping=values[2]))
    message = dog.last
    for name, motor in zip(MOTORS, message.motor_cmd, strict=False):
        assert [motor.q, motor.kp, motor.kd] == values[:, GO2.joint_names.index(name)].tolist()
        assert (motor.mode, motor.dq, motor.tau) == (1, 0, 0)
    assert {(motor.kp, motor.kd, motor.dq) for motor in message.motor_cmd[12:]} == {(0, 0, 16000)}
    assert (*message.head, message.level_flag) == (0xFE, 0xEF, 0xFF)
    assert message.crc == bit_by_bit(c_struct(message))
    assert dog.link.timers[0][0] == 1 / 500 and "/lowcmd" not in dog.link.shared


def test_each_measurement_is_read_from_its_own_field():
    dog = Dog(sensors=("battery", "temperature"))
    for number, motor in enumerate(dog.state.motor_state):
        motor.q, motor.dq, motor.ddq, motor.temperature = number / 8, -number / 4, 99.0, 30 + number
        motor.tau_est = number - 5.5
    imu = dog.state.imu_state
    imu.quaternion[:], imu.gyroscope[:], imu.accelerometer[:] = (0.8, 0.2, 0.4, -0.4), (1, 2, 3), (4, 5, 6)
    dog.state.bms_state.soc = 73
    dog.wait(0.2)
    slots = np.array([MOTORS.index(name) for name in GO2.joint_names])
    expected = {"joint_positions": slots / 8, "joint_velocities": -slots / 4, "orientation": [0.2, 0.4, -0.4, 0.8]}
    expected |= {"angular_velocity": [1, 2, 3], "acceleration": [4, 5, 6], "battery": [0.73], "temperature": [41]}
    expected |= {"joint_torques": slots - 5.5}
    assert dog.link.signals.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(dog.link.signals[name], values, atol=1e-6, err_msg=name)


def test_a_state_of_another_layout_is_named_and_not_read():
    dog = Dog()
    dog.link.signals.clear()
    dog.state = dog.link.interface("unitree_go/msg/LowCmd")()
    dog.wait(0.1)
    assert checks(dog.driver) == ["topics"] and not dog.link.signals


def test_only_a_robot_that_lies_still_is_engaged_and_in_damping():
    dog = Dog()
    for angles, seconds, why in (
        (GO2.per_joint("default"), 0.4, "Not folded: FL_calf"),
        (GO2.body.crouch, 0.1, "moving"),
    ):
        dog.pose(angles)
        dog.wait(seconds, dog.driver.engage)
        dog.driver.send(STAND)
        dog.driver.power_off()
        assert why in dog.driver.problems()[0][1] and not dog.driver.in_control and dog.link.silent
    dog.wait(0.4, dog.driver.engage)
    assert dog.driver.in_control and dog.damped


def test_silence_damps_it_and_a_long_one_is_for_good():
    dog = Dog().stand()
    dog.wait(0.06)
    assert not dog.damped
    dog.wait(0.02)
    assert dog.damped and dog.driver.in_control
    dog.driver.send(STAND)
    assert not dog.damped
    dog.link.now += 300 * MILLISECOND  # The whole process has stalled, and the guard is first to wake.
    dog.driver.send(STAND)
    dog.wait(0.02)
    assert dog.damped and not dog.driver.in_control


@pytest.mark.parametrize("order", ["power_off", "kill", "hand_back"])
def test_letting_go_damps_it_until_it_has_sunk(order):
    dog = Dog().stand()
    getattr(dog.driver, order)()
    assert dog.damped and not dog.driver.in_control
    for share in np.linspace(0, 1, 8):
        dog.pose((1 - share) * GO2.per_joint("default") + share * np.array(GO2.body.crouch))
        dog.wait(0.1, lambda: dog.driver.send(STAND))
        assert dog.damped and not dog.driver.finished
    dog.wait(0.4)
    dog.link.forget()
    dog.wait(0.1)
    assert dog.driver.finished and dog.link.silent and not dog.driver.failsafe


def test_kill_damps_a_robot_that_another_guard_left_standing():
    dog = Dog()
    dog.driver.kill()
    assert dog.damped


def test_the_stop_keys_damp_it_only_together():
    dog = Dog().stand()
    for keys, stopped in ((L2, False), (0xFFFF ^ L2, False), (L2 | B, True), (0, True)):
        dog.hold(keys)
        dog.wait(0.02, lambda: dog.driver.send(STAND))
        assert (dog.damped, dog.driver.in_control) == (stopped, not stopped)
        assert ("remote" in checks(dog.driver)) == (keys == L2 | B)


def test_a_motor_is_lost_while_its_count_of_lost_packets_rises():
    dog = Dog()
    dog.state.motor_state[MOTORS.index("RL_thigh_joint")].lost = 5
    dog.wait(0.02)
    assert np.isnan(dog.link.signals["joint_positions"]).tolist() == [n == "RL_thigh_joint" for n in GO2.joint_names]
    assert dog.link.lost == {"joint_positions", "joint_velocities", "joint_torques"}
    assert dog.driver.problems() == [("motors", "the link to RL_thigh_joint is losing packets")]
    dog.wait(1.4)
    assert not dog.link.lost and not dog.driver.problems()


def test_by_its_messages_a_rival_is_told_from_the_drivers_own_echo():
    dog = Dog(rivals="messages").stand()
    dog.link.callbacks["/lowcmd"](dog.last)
    assert dog.driver.in_control
    dog.link.hear("/lowcmd", crc=1)
    assert not dog.driver.in_control and dog.damped and "publishers" in checks(dog.driver)


def test_odometry_gives_the_position_and_the_heading_and_the_imu_keeps_the_tilt():
    dog = Dog(sensors=("position",), topics={"odometry": "odom"})
    dog.state.imu_state.quaternion[:] = np.roll(from_angles(0.1, -0.2, 3.0), 1)
    pose = {"pose__pose__position": [1, 2, 0.3], "pose__pose__orientation": from_angles(0, 0, -math.pi / 2)}
    for frame, lost in (("odom", {"position"}), ("map", set())):
        dog.wait(0.02)
        dog.link.hear("/odom", header__frame_id=frame, **pose)
        assert dog.link.lost == lost and checks(dog.driver) == ["frames"] * len(lost)
    dog.wait(0.02)
    assert dog.link.signals["position"].tolist() == [1, 2, 0.3]
    assert abs(dog.link.signals["orientation"] @ from_angles(0.1, -0.2, -math.pi / 2)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("section", "words"), [({"stop_keys": ["L3"]}, "stop_keys.*L3"), ({"topics": {"state": ""}}, "topics.state")]
)
def test_a_wrong_setting_is_named(section, words):
    with pytest.raises(UserError, match=words):
        Dog(**section)
