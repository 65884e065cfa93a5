"""Filmed episodes of arm-pick, among them a failure that no command makes: lifting an empty gripper."""

import numpy as np

from handrail.data_sets.episode import Layout
from handrail.data_sets.writer import Writer
from handrail.evaluation.recording import STREAM, record_batch
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.robots.arm.goals import GRASP_HEIGHT, OBJECT
from handrail.robots.robot_file import robot_as_data
from handrail.tasks.env import Env


class Mime:
    """`base`, going through all its motions with a cube that it imagines 6 to 8 cm beside the real one."""

    def __init__(self, robot, count, seed):
        rng, self.base, self.kinematics = np.random.default_rng(seed), robot.base(NUMPY), robot.kinematics(NUMPY)
        way = rng.uniform(0.06, 0.08, count) * np.exp(2j * np.pi * rng.uniform(size=count))
        self.error, self.cube = np.column_stack([way.real, way.imag, np.zeros(count)]), None
        self.memory_size = self.base.memory_size

    def step(self, signals, memory):
        if self.cube is None:
            self.cube = signals[OBJECT[0].name] + self.error
        carried = (memory[:, :1] > 0.2) & (memory[:, 1:2] == 0)
        tool = self.kinematics.pose(signals["joint_positions"]).position
        self.cube = np.where(carried, tool - (0, 0, GRASP_HEIGHT), self.cube)
        command, memory = self.base.step(signals | {OBJECT[0].name: self.cube.astype(np.float32)}, memory)
        return command.astype(np.float32), memory.astype(np.float32)


def record_empty_lifts(folder, count, seed, cameras):
    subject = Subject.find("base", "arm-pick")
    env = Env(subject.make_task(count, seed, 0, STREAM))
    with Writer(folder) as writer:
        writer.describe(Layout.of(subject.robot, env.task.goals, "arm-pick"), robot_as_data(subject.robot), {})
        writer.add(record_batch(env, Mime(subject.robot, count, seed), cameras=cameras))
