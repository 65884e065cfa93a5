"""A quadruped's guard to feed by hand. Unless a test says otherwise: a Go2 that stands level, at 50 Hz."""

import math

import numpy as np

from handrail.formats.settings import parse
from handrail.robots.quadruped.builtin import GO2
from handrail.robots.quadruped.robot import VELOCITY, Quadruped
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.quadruped.backup import QuadrupedBackup
from handrail.safety.quadruped.legs import Legs

from .bench import row, rows

DEFAULT, CROUCH = np.array([0, 0.8, -1.5] * 4), np.array([0, 1.3, -2.68] * 4)
STANDING = {
    "joint_positions": DEFAULT,
    "joint_velocities": [0] * 12,
    "orientation": [0, 0, 0, 1],
    "angular_velocity": [0] * 3,
}
SENSORS = {"battery": 0.9, "temperature": 40, "position": [0, 0, 0.3]}


def robot(**changes):
    return parse(Quadruped, changes, GO2)


def folded(share):
    return DEFAULT + share * (CROUCH - DEFAULT)


def command(targets=DEFAULT, stiffness=25, damping=0.6):
    return np.concatenate([np.broadcast_to(part, 12) for part in (targets, stiffness, damping)]).astype(float)


def turned(axis, angle):
    return [*(math.sin(angle / 2) * np.eye(3)["xyz".index(axis)]), math.cos(angle / 2)]


def memory(**values):
    sizes = {**QuadrupedBackup.memory, "blend": 1, "halting": 1}
    return {name: np.zeros((1, size)) for name, size in sizes.items()} | rows(values)


def legs(remembered=(), fold=0.0, age=0.0, **signals):
    state = rows(STANDING | SENSORS | signals)
    return Legs(state, {name: row(age) for name in state}, row(fold), memory(**dict(remembered)))


REST, OFF = command(), command(CROUCH, 0, 3)


class Kennel:
    """One whole guard. The measurements may repeat without being called frozen, and unless `strict` the command too."""

    def __init__(self, strict=False, **changes):
        self.guard = Guard(robot(**{"noise": dict.fromkeys(STANDING, 0), **changes}), [VELOCITY])
        self.memory, self._strict = self.guard.new_memory(1), strict

    def step(self, command=REST, times=1, alarms=(), **signals):
        signals = rows(STANDING | SENSORS | {VELOCITY.name: [0, 0, 0]} | signals, np.float32)
        flags = row([name in alarms for name in ALARMS], bool)
        for _ in range(times):
            self.memory["repeated"] *= self._strict
            self.memory, admitted = self.guard.admit(self.memory, signals)
            self.memory, sent, self.report = self.guard.check(self.memory, row(command, np.float32), None, flags)
        self.sent, self.told = sent[0], admitted[VELOCITY.name][0].tolist()
        return Rung(self.report.rung[0]), self.guard.causes[self.report.cause[0]]
