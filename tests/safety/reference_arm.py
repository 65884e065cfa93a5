"""A crane whose geometry can be worked by hand, and slow models of an arm that share no code with its guard."""

import math

import numpy as np

from handrail.formats.settings import parse
from handrail.robots.arm.builtin import PANDA
from handrail.robots.arm.robot import Arm

PERIOD = 0.04
SPEEDS, ACCELERATIONS = np.array([2.0, 1.0, 0.5]), np.array([10.0, 5.0, 2.5])
WALL = {"x": [0.2, 2.0], "y": [0.3, 0.301], "z": [0.0, 2.0]}
"""A millimetre thick."""


def crane(**changes):
    """It swings about z, dips about y, and slides its boom out along x. The tip is 0.6 m out and 0.5 m up."""
    joints = [
        {"name": "swing", "range": [-2, 2], "origin": [0, 0, 0.5], "axis": [0, 0, 1]},
        {"name": "dip", "range": [-1.5, 1.5], "origin": [0.1, 0, 0], "axis": [0, 1, 0]},
        {"name": "boom", "range": [-0.1, 0.3], "origin": [0.3, 0, 0], "axis": [1, 0, 0], "slides": True},
    ]
    drive = {"default": 0, "torque": 50, "stiffness": 1000, "damping": 50}
    spheres = [("boom", [0.2, 0, 0], 0.01), ("dip", [0.15, 0, 0], 0.05)]
    built = {
        "joints": [
            joint | drive | {"speed": speed, "acceleration": acceleration}
            for joint, speed, acceleration in zip(joints, SPEEDS.tolist(), ACCELERATIONS.tolist(), strict=True)
        ],
        "spheres": [dict(zip(("joint", "centre", "radius"), sphere, strict=True)) for sphere in spheres],
        "tool": {"origin": [0.2, 0, 0]},
        "site": {"keep_out": [WALL]},
    }
    return parse(Arm, changes, parse(Arm, built, PANDA))


def centres(swing, dip, boom):
    """Of the crane's spheres."""
    return [
        np.array(
            [(flat := 0.1 + out * math.cos(dip)) * math.cos(swing), flat * math.sin(swing), 0.5 - out * math.sin(dip)]
        )
        for out in (0.5 + boom, 0.15)
    ]


def true_gaps(robot, start, travel, samples=200):
    """The least m to the table and to the boxes along a straight line in joint space."""
    poses = start + np.linspace(0, 1, samples)[:, None] * travel
    kinematics = robot.kinematics(poses)
    gaps = kinematics.gaps(kinematics.pose(poses)).min((0, 2))
    return gaps[0], gaps[1:].min()


class Plant:
    """Joints that follow their rates exactly: each is reached evenly over a period, after a delay. In steps of 1 ms."""

    softness = 0.0
    """s: the time constant with which the joints then follow."""

    def __init__(self, positions, delay=0.01):
        self.positions, self.velocities = np.array(positions, float), np.zeros(len(positions))
        self._told, self._queue = self.velocities, np.zeros((round(1000 * delay), len(positions)))
        self.path = [self.positions]

    def step(self, rates):
        queue = np.concatenate([self._queue, self._told + (np.arange(40)[:, None] + 0.5) / 40 * (rates - self._told)])
        for wanted in queue[:40]:
            self.velocities = wanted + (self.velocities - wanted) * self.softness / (self.softness + 0.001)
            self.path.append(self.path[-1] + self.velocities / 1000)
        self.positions, self._queue, self._told = self.path[-1], queue[40:], rates
