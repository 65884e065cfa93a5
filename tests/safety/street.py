"""A guarded sedan on a straight road along x, to feed by hand. It has a lane to its left, and none to its right."""

import math

import numpy as np

from handrail.formats.settings import parse
from handrail.robots.car.builtin import SEDAN
from handrail.robots.car.robot import Car
from handrail.robots.car.sight import LOOK_AHEAD, MOST_ACTORS, NextStop
from handrail.safety.faults import ALARMS
from handrail.safety.guard import Guard
from handrail.safety.ladder import Rung

NOSE, TAIL = SEDAN.body.length / 2, 2.25
"""m from the car's centre to its bumper, and from another car's."""
NOISELESS = {"noise": {"position": 0, "heading": 0}, "perception": {"position_noise": 0}}


def car(**changes):
    return parse(Car, changes, SEDAN)


def other(x, y=0.0, speed=0.0, heading=0.0, acceleration=0.0, size=(4.5, 1.8), vulnerable=0):
    return [1, x, y, heading, speed, acceleration, *size, vulnerable]


def walker(x, y, speed=1.4):
    return other(x, y, speed, math.copysign(math.pi / 2, -y), size=(0.6, 0.6), vulnerable=1)


def route(offset=0.0, askew=0.0, left=5.25, right=1.75, limit=40.0, bend=0.0):
    """As a car sees it that is `offset` m to its left, and turned `askew` rad to the left. It stays straight."""
    places = (np.array(LOOK_AHEAD) - 1j * offset) * np.exp(-1j * askew)
    return np.stack(np.broadcast_arrays(places.real, places.imag, -askew, left, right, limit, bend), -1)


def signals(speed=0.0, others=(), road=None, line=None, x=0.0, **values):
    """`line` is the flag of the next stop line, and its distance."""
    actors, (flag, distance) = np.zeros((MOST_ACTORS, 9)), line or ("", 125)
    actors[: len(others)] = np.reshape(others, (-1, 9))
    usual = {
        **{"position": [x, 0, 0], "orientation": [0, 0, 0, 1], "speed": speed, "yaw_rate": 0, "steering_angle": 0},
        **{"route": route() if road is None else road, "actors": actors},
        "next_stop": [distance, *(name == flag for name in NextStop._fields[1:])],
        **{"battery": 0.9, "temperature": 30, "second_position": [x, 0, 0]},
    }
    return {name: np.array(value, np.float32).reshape(1, -1) for name, value in (usual | values).items()}


class Street:
    """Each step moves the position on by the speed, and nothing else."""

    def __init__(self, **changes):
        self.guard = Guard(car(**{**NOISELESS, **changes}))
        self.memory, self.x = self.guard.new_memory(1), 0.0

    def step(self, command=(0.0, 0.0), times=1, alarms=(), ages=None, **seen):
        for _ in range(times):
            heard = signals(**{"x": self.x, **seen})
            self.x += 0.1 * np.nan_to_num(seen.get("speed", 0.0), posinf=0)
            aged = ages and {name: np.full((1, 1), ages.get(name, 0), np.float32) for name in heard}
            self.memory, _ = self.guard.admit(self.memory, heard, aged)
            flags = np.array([[name in alarms for name in ALARMS]])
            self.memory, sent, self.report = self.guard.check(self.memory, np.float32([command]), None, flags)
        self.acceleration, self.steering = sent[0].tolist()
        return Rung(self.report.rung[0]), self.guard.causes[self.report.cause[0]]

    def view(self, **seen):
        """The backup's estimate of these signals, which are then forgotten."""
        memory, screen = self.guard.admit(self.memory, signals(**{"x": self.x, **seen}))[0], self.guard.screen
        return self.guard.backup.estimate(memory, screen.state(memory), screen.ages(memory))


def once(command=(3.0, 0.0), changes=(), **seen):
    """The cause, the acceleration and the steering in a new guard's first period."""
    street = Street(**dict(changes))
    return street.step(command, **seen)[1], street.acceleration, street.steering
