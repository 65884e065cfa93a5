"""A van whose figures all differ, so that no two can be mixed up unseen, and batches of its motion."""

import numpy as np

from handrail.formats.settings import parse
from handrail.robots.car.robot import Car
from handrail.safety.vehicle.estimator import Motion

from .street import car

VAN = {
    "period": 0.05,
    "timeouts": {"state_periods": 8, "latch": 0.35},
    "body": {"front_axle": 1.3, "rear_axle": 1.6, "cornering": [12, 18], "steering": 0.6},
    "limits": {
        **{"acceleration": 2.5, "braking": 7.5, "comfortable_braking": 3, "allowance": 0.3},
        **{"battery": [0.15, 0.45], "temperature": [55, 75]},
    },
    "randomisation": {"mass": [0.9, 1.25], "friction": [0.7, 1.2], "drive_lag": [0.03, 0.17], "delay": [0.02, 0.08]},
    "noise": {"position": 0.04, "heading": 0.003, "speed": 0.06},
}
GRIP, SURE_BRAKING = 6.867, 5.735081
"""m/s²: 0.7 g, and what is left of it in a bend."""
FLAGS = ("located", "timed", "paced", "jumped")


def van(**changes):
    return parse(Car, changes, car(**VAN))


def turning(speed, steering):
    """m/s² sideways. A bicycle needs its wheelbase over the radius, and the slip of the front less that of the rear."""
    return speed**2 * np.tan(steering) / (2.9 + speed**2 * (1 / 12 - 1 / 18) / 9.81)


def batch(values):
    """One robot for each number, or for each list."""
    return np.array(values, float).reshape(len(values), -1)


def each(values):
    """The inverse of `batch`."""
    assert values.ndim == 2
    return (values[:, 0] if values.shape[1] == 1 else values).tolist()


def motion(memory=(), **changes):
    """At rest at the origin, but for `changes`. A number is for all robots, and a list has an entry for each."""
    memory = {"shortfall": 0, "slide": 0, **dict(memory)}
    count = max([len(value) for value in (*changes.values(), *memory.values()) if np.ndim(value)], default=1)

    def spread(value):
        return batch(value if np.ndim(value) else [value] * count)

    usual = {**dict.fromkeys(Motion._fields, 0), "position": [[0, 0]] * count, "timed": True}
    fields = {name: spread(value) for name, value in (usual | changes).items()}
    fields |= {name: fields[name] > 0 for name in FLAGS}
    return Motion(**fields)._replace(memory={name: spread(value) for name, value in memory.items()})
