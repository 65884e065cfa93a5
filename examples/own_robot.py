"""A robot from outside the package: a drone, from its parts list. Your pyproject.toml registers it:

    [project.entry-points."handrail.robots"]
    surveyor = "own_robot:SURVEYOR"

Then `--robot surveyor` works in every command, and `handrail init surveyor` writes its robot file. For one robot, that
file alone is enough. Code pays when figures follow from each other, as here, or when you ship a family of robots.
The figures are made up.
"""

import numpy as np

from handrail.formats.settings import Range
from handrail.robots.quadrotor.description import Body, Fence
from handrail.robots.quadrotor.robot import Quadrotor

ARM = 0.16
"""m from the centre to a rotor, along x and along y."""
MOTOR, FRAME, BATTERY = 0.06, 0.45, 0.35
"""kg. The motors count as points, and the rest as a box."""
BOX = (0.18, 0.10, 0.07)


def surveyor(name: str, payload: float) -> Quadrotor:
    """With a `payload` in kg, inside the box."""
    central, (x, y, z) = FRAME + BATTERY + payload, np.square(BOX)
    inertia = central / 12 * np.array([y + z, x + z, x + y]) + 4 * MOTOR * ARM**2 * np.array([1, 1, 2])
    body = Body(
        mass=central + 4 * MOTOR,
        inertia=tuple(inertia.tolist()),
        arm=(ARM, ARM),
        rotor_thrust=8.0,
        rotor_speed=1200.0,
        torque_ratio=0.016,
    )
    return Quadrotor(name=name, body=body, fence=Fence(x=Range(-5.0, 5.0), y=Range(-4.0, 4.0), z=Range(0.0, 6.0)))


SURVEYOR = surveyor("surveyor", payload=0.2)
