"""Robots, estimates and guards to feed by hand. Unless a test says otherwise: a Crazyflie, at 100 Hz."""

import math

import numpy as np

from handrail.formats.settings import parse
from handrail.robots.quadrotor.builtin import CRAZYFLIE
from handrail.robots.quadrotor.robot import GOAL, Quadrotor
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung
from handrail.safety.quadrotor.backup import QuadrotorBackup
from handrail.safety.quadrotor.estimator import Craft

G, NAN = 9.81, math.nan
DOUBLE = np.zeros(0)
"""Pass this as `like`, so that a number on a threshold is exactly on it."""
HOVER, BROKEN = [G, 0, 0, 0], [NAN] * 4
STILL = {"position": [0, 0, 2], "orientation": [0, 0, 0, 1], "linear_velocity": [0] * 3, "angular_velocity": [0] * 3}
GOALS = {"goal_position": [0, 0, 2], "goal_velocity": [0, 0, 0], "goal_acceleration": [0, 0, 0]}
SENSORS = {"battery": 0.9, "temperature": 40, "second_position": [0, 0, 2], "obstacle": [0, 9, 2]}
NOISELESS = dict.fromkeys(STILL, 0)
"""The noise of a robot whose measurements may repeat without being called frozen."""


def robot(**changes):
    return parse(Quadrotor, changes, CRAZYFLIE)


def row(value, dtype=float):
    """A number, a flag, a vector or a matrix, as a batch of one."""
    return np.array([np.atleast_1d(value)], bool if isinstance(value, bool) else dtype)


def rows(values, dtype=float):
    return {name: row(value, dtype) for name, value in values.items()}


def plain(values):
    """The inverse of `row`, or of `rows`."""
    if isinstance(values, dict):
        return {name: plain(value) for name, value in values.items()}
    return values.item() if values.size == 1 else values[0].tolist()


def pitched(angle):
    """The rotation that leans the thrust towards +x."""
    return [[math.cos(angle), 0, math.sin(angle)], [0, 1, 0], [-math.sin(angle), 0, math.cos(angle)]]


def memory(**values):
    return {name: np.zeros((1, size)) for name, size in QuadrotorBackup.memory.items()} | rows(values)


def craft(remembered=(), **changes):
    """The estimate of a nominal craft that hovers at 2 m with every measurement fresh, but for `changes`."""
    fields = {
        **dict.fromkeys(("velocity", "rates_b", "sent_rates", "drag", "discord"), (0, 0, 0)),
        **dict.fromkeys(("located", "paced", "tracked", "oriented"), True),
        **{"position": [0, 0, 2], "rotation": np.eye(3), "age": 0, "jumped": False, "struck": False},
        **{"lift": 1, "learned_lift": 1, "push": [0, 0], "thrust": G, "sample_ages": [0, 0]},
    }
    return Craft(**rows(fields | changes), memory=memory(**dict(remembered)))


class Bench:
    """One guard. Unless `continuous`, the craft is put into each state by hand, which is not held against it."""

    def __init__(self, continuous=False, goals=GOAL, **changes):
        self.guard, self._continuous = Guard(robot(**{"noise": NOISELESS, **changes}), goals), continuous
        self.memory = self.guard.new_memory(1)

    def step(self, command=HOVER, times=1, age=None, alarms=None, **signals):
        signals = rows(STILL | GOALS | SENSORS | signals, np.float32)
        age, alarms = age and row(age), alarms and row([name in alarms for name in ALARMS], bool)
        for _ in range(times):
            if not self._continuous:
                self.memory |= rows({"known": 0, "tracking": 0}, np.float32)
            self.memory, self.admitted = self.guard.admit(self.memory, signals)
            self.memory, sent, self.report = self.guard.check(self.memory, row(command, np.float32), age, alarms)
        self.sent = sent[0]
        return Rung(self.report.rung[0]), self.guard.causes[self.report.cause[0]]
