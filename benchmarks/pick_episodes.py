"""Filmed episodes of arm-pick, among them failures that no command makes: lifting an empty gripper, and dithering."""

import numpy as np
import torch

from handrail.data_sets.episode import Layout
from handrail.data_sets.writer import Writer
from handrail.evaluation.recording import STREAM, record_batch
from handrail.evaluation.subject import Subject
from handrail.formats.arrays import NUMPY
from handrail.formats.reward_file import decode_reward
from handrail.rewards.labeller import Labeller, label_all
from handrail.robots.arm.goals import GRASP_HEIGHT, OBJECT
from handrail.robots.robot_file import robot_as_data
from handrail.sim.cameras.shot import Look
from handrail.tasks.camera_crew import CameraCrew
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


class Ditherer:
    """`base`, fidgeting a centimetre or two from the cube with fingers that never close."""

    def __init__(self, robot, count, seed):
        self.rng, self.base, self.count, self.steps = np.random.default_rng(seed), robot.base(NUMPY), count, 0
        self.memory_size, self.speed = self.base.memory_size, robot.gripper.speed

    def step(self, signals, memory):
        if self.steps % 12 == 0:
            self.error, self.opening = self.rng.normal(0, 0.015, (self.count, 3)), self.rng.uniform(0.6, 1, self.count)
            self.error[:, 2] = abs(self.error[:, 2])
        self.steps += 1
        cube = (signals[OBJECT[0].name] + self.error).astype(np.float32)
        command = self.base.step(signals | {OBJECT[0].name: cube}, memory)[0]
        command[:, -1] = (8 * (self.opening - signals["gripper_opening"][:, 0])).clip(-self.speed, self.speed)
        return command.astype(np.float32), memory


def record_failures(pilot, folder, count, seed, cameras):
    subject = Subject.find("base", "arm-pick")
    env = Env(subject.make_task(count, seed, 0, STREAM))
    with Writer(folder) as writer:
        writer.describe(Layout.of(subject.robot, env.task.goals, "arm-pick"), robot_as_data(subject.robot), {})
        writer.add(record_batch(env, pilot(subject.robot, count, seed), cameras=cameras))


def lift_scores(file, count, seed):
    """The model's progress for real lifts and for empty ones, when the closed gripper first comes 4 cm up."""
    subject, settings, scores = Subject.find("base", "arm-pick"), decode_reward(file.read_bytes(), file), []
    for pilot in (subject.robot.base(NUMPY), Mime(subject.robot, count, seed)):
        env, shots = Env(subject.make_task(count, seed)), {}
        crew, memory = CameraCrew(env, settings.cameras), np.zeros((count, pilot.memory_size), np.float32)
        env.reset()
        lifted = env.truth()["object_position"][:, 2].numpy() + GRASP_HEIGHT + 0.04
        for _ in range(env.task.episode_steps):
            command, memory = pilot.step({name: value.numpy() for name, value in env.sense().items()}, memory)
            height = env.step(torch.from_numpy(command)).truth["position"][:, 2].numpy()
            for world in set(np.flatnonzero((memory[:, 0] > 0) & (height > lifted)).tolist()) - shots.keys():
                shots[world] = crew.shoot(*crew.states([world]), Look(world, settings.labels.variety))
        with Labeller(settings, crew.set.model) as labeller:
            scores.append(label_all(labeller, list(shots.values()), settings.labels.batch)[:, 0].tolist())
    return scores
