"""An arm under ros2_control, and a Go2, on the built-in MuJoCo models. They use the real messages, field by field."""

import json
import sys
import time

import mujoco
import numpy as np
import rclpy
from rclpy.node import Node
from std_msgs.msg import Float64MultiArray, String
from unitree_reference import MOTORS, bit_by_bit, c_struct

from handrail.robots.robot_file import load_robot
from handrail.sim.articulated.scene import Motor, bare_scene, compiled
from handrail.sim.ground import add_floor
from stand_ins.running import keep_running

TICK, STEP, LONGEST_TICK = 0.01, 0.0025, 0.04
"""s between states, of the physics, and that one tick makes up at most: a starved robot runs slow."""


class Machine(Node):
    def __init__(self, name, prefix):
        super().__init__(name, namespace=prefix)
        self.rng, self.commands, self.clock, self.ticks = np.random.default_rng(0), 0, time.monotonic(), 0
        self.truth = self.create_publisher(String, "truth", 1)
        self.create_subscription(String, "order", lambda order: getattr(self, order.data)(), 10)
        self.create_timer(TICK, self.tick)

    def build(self, robot, spec, names):
        spec.option.timestep = STEP
        self.model = compiled(spec, robot)
        self.data = mujoco.MjData(self.model)
        self.places = [self.model.joint(name).qposadr[0] for name in names]
        self.dofs = [self.model.joint(name).dofadr[0] for name in names]

    def tick(self):
        self.clock = max(self.clock, time.monotonic() - LONGEST_TICK)
        steps = int((time.monotonic() - self.clock) / STEP)
        self.clock, self.ticks = self.clock + steps * STEP, self.ticks + 1
        mujoco.mj_step(self.model, self.data, steps)
        noise = 1e-5 * self.rng.normal(size=(2, len(self.places)))
        torques = self.data.qfrc_actuator[self.dofs].tolist()
        self.speak(*(noise + np.array([self.data.qpos[self.places], self.data.qvel[self.dofs]])).tolist(), torques)
        if self.ticks % 5 == 0:
            common = {
                "commands": self.commands,
                "time": self.data.time,
                "fastest": abs(self.data.qvel[self.dofs]).max(),
            }
            self.truth.publish(String(data=json.dumps(common | self.facts())))


class Arm(Machine):
    """The node is the controller. It has the joints in an order of its own, and keeps its last command for ever."""

    def __init__(self, prefix):
        from sensor_msgs.msg import JointState

        super().__init__("forward_position_controller", prefix)
        robot = load_robot("panda")
        motors = [Motor(joint.name, joint.torque, joint.stiffness, joint.damping) for joint in robot.joints]
        motors = [Motor(robot.gripper.joint, 70, 7000, 200), *reversed(motors)]
        spec, self.names, self.largest_step = bare_scene(robot, motors), [motor.joint for motor in motors], 0.0
        spec.option.gravity = (0, 0, 0)
        spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        spec.joint(robot.joints[-1].name).parent.add_site(name="tip", pos=robot.tool.origin)
        self.build(robot, spec, self.names)
        self.data.qpos[self.places] = self.data.ctrl[:] = (0.0, *robot.per_joint("default")[::-1] + 0.05)
        self.declare_parameters("", [("joints", self.names), ("interface_name", "position")])
        self.create_subscription(Float64MultiArray, "~/commands", self.on_command, 1)
        self.states = self.create_publisher(JointState, "joint_states", 1)

    def on_command(self, message):
        self.largest_step = max(self.largest_step, abs(self.data.ctrl - message.data).max())
        self.data.ctrl[:], self.commands = message.data, self.commands + 1

    def speak(self, *columns):
        order = self.rng.permutation(len(self.names))
        names, positions, velocities, torques = ([column[at] for at in order] for column in (self.names, *columns))
        message = self.states.msg_type(name=names, position=positions, velocity=velocities, effort=torques)
        message.header.stamp = self.get_clock().now().to_msg()
        self.states.publish(message)

    def facts(self):
        return {"tool": self.data.site("tip").xpos.tolist(), "largest_step": self.largest_step}


class Go2(Machine):
    """It lies limp until its first command, and keeps its last for ever."""

    def __init__(self, prefix):
        from unitree_go.msg import LowCmd, LowState

        super().__init__("go2", prefix)
        robot = load_robot("go2")
        torques = dict(zip(robot.joint_names, robot.per_joint("torque"), strict=True))
        spec = bare_scene(robot, [Motor(name, torques[name], 20, 1) for name in MOTORS])
        add_floor(spec)
        self.build(robot, spec, MOTORS)
        self.data.qpos[:7] = 0, 0, 0.15, 1, 0, 0, 0
        self.data.qpos[self.places] = self.data.ctrl[:] = robot.body.crouch
        mujoco.mj_step(self.model, self.data, 300)
        self.set_gains(np.zeros(12), np.ones(12))
        self.state, self.bad_crcs, self.sport = LowState(), 0, None
        self.state.bms_state.soc = 80
        self.commanded = self.create_subscription(LowCmd, "lowcmd", self.on_command, 1)
        self.states = self.create_publisher(LowState, "lowstate", 1)

    def start_sport_mode(self):
        self.sport = self.create_publisher(self.commanded.msg_type, "lowcmd", 1)

    def release_sport_mode(self):
        self.destroy_publisher(self.sport)

    def press_l2_and_b(self):
        self.state.wireless_remote[2:4] = 0x20, 0x02

    def set_gains(self, stiffness, damping):
        self.model.actuator_gainprm[:, 0], self.model.actuator_biasprm[:, 1:3] = stiffness, -np.c_[stiffness, damping]

    def on_command(self, message):
        self.commands += 1
        if self.commands % 50 == 0:  # The slow way takes milliseconds.
            self.bad_crcs += message.crc != bit_by_bit(c_struct(message))
        self.data.ctrl[:], *gains = np.transpose([(motor.q, motor.kp, motor.kd) for motor in message.motor_cmd[:12]])
        self.set_gains(*gains)

    def speak(self, *columns):
        for motor, position, velocity, torque in zip(self.state.motor_state, *columns, strict=False):
            motor.q, motor.dq, motor.tau_est, motor.temperature = position, velocity, torque, 35
        imu, noise = self.state.imu_state, 1e-4 * self.rng.normal(size=7)
        imu.quaternion[:], imu.gyroscope[:] = self.data.qpos[3:7] + noise[:4], self.data.qvel[3:6] + noise[4:]
        imu.accelerometer[:] = 9.81 * self.data.xmat[1, 6:]
        self.states.publish(self.state)

    def facts(self):
        stiffness = self.model.actuator_gainprm[:, 0].max()
        return {"position": self.data.qpos[:3].tolist(), "stiffness": stiffness, "bad_crcs": self.bad_crcs}


if __name__ == "__main__":
    rclpy.init()
    keep_running({"panda": Arm, "go2": Go2}[sys.argv[1]](sys.argv[2]))
