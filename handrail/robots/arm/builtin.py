"""The built-in arm, with the sources of its figures. Its model is sim/models/panda.xml."""

import math

from handrail.formats.settings import Range
from handrail.robots.arm.description import ArmJoint, Box, Gripper, Site, Sphere, Tool
from handrail.robots.arm.robot import Arm
from handrail.robots.articulated.description import Randomisation

# Franka Emika Panda. Craig's Denavit-Hartenberg parameters and the limits are from the FCI manual's "Robot and
# interface specifications", the stiffness from libfranka's examples (setJointImpedance). The damping is ours.
# a (m), d (m), alpha (quarter turns), range, default, speed, acceleration, torque, stiffness, damping
_AXES = (
    (0.0, 0.333, 0, (-2.8973, 2.8973), 0.0, 2.175, 15.0, 87.0, 3000.0, 150.0),
    (0.0, 0.0, -1, (-1.7628, 1.7628), -0.1, 2.175, 7.5, 87.0, 3000.0, 150.0),
    (0.0, 0.316, 1, (-2.8973, 2.8973), 0.0, 2.175, 10.0, 87.0, 3000.0, 150.0),
    (0.0825, 0.0, 1, (-3.0718, -0.0698), -2.3, 2.175, 12.5, 87.0, 2500.0, 100.0),
    (-0.0825, 0.384, -1, (-2.8973, 2.8973), 0.0, 2.61, 15.0, 12.0, 2500.0, 40.0),
    (0.0, 0.0, 1, (-0.0175, 3.7525), 2.2, 2.61, 20.0, 12.0, 2000.0, 40.0),
    (0.088, 0.0, 1, (-2.8973, 2.8973), 0.785, 2.61, 20.0, 12.0, 2000.0, 30.0),
)
_HALF = round(math.sqrt(0.5), 8)


def _joint(number: int) -> ArmJoint:
    a, d, alpha, ends, default, speed, acceleration, torque, stiffness, damping = _AXES[number - 1]
    return ArmJoint(
        name=f"panda_joint{number}",
        range=Range(*ends),
        default=default,
        speed=speed,
        acceleration=acceleration,
        torque=torque,
        stiffness=stiffness,
        damping=damping,
        origin=(a, 0.0 - alpha * d, 0.0 if alpha else d),
        rotation=(alpha * _HALF, 0.0, 0.0, _HALF if alpha else 1.0),
    )


def _row(joint: int, radius: float, start: tuple[float, ...], end: tuple[float, ...], count: int) -> list[Sphere]:
    """Spheres evenly spaced along a line."""
    shares = [place / max(1, count - 1) for place in range(count)]
    points = [[round(a + share * (b - a), 4) for a, b in zip(start, end, strict=True)] for share in shares]
    return [Sphere(joint=f"panda_joint{joint}", centre=(x, y, z), radius=radius) for x, y, z in points]


# The Franka Hand sits on the flange, 0.107 m from the last joint, turned by -45°. Its manual gives 80 mm of travel
# at 50 mm/s a finger, 70 N of continuous force, and the point between the fingertips at 0.1034 m.
PANDA = Arm(
    name="panda",
    model="builtin:panda",
    joints=tuple(map(_joint, range(1, 8))),
    tool=Tool(origin=(0.0, 0.0, 0.2104), rotation=(0.0, 0.0, -0.38268343, 0.92387953)),
    gripper=Gripper(joint="panda_finger_joint1", closed=0.0, open=0.04, speed=1.25, force=70.0),
    spheres=(
        *_row(2, 0.078, (0, 0, 0), (0, -0.19, 0), 3),
        *_row(3, 0.078, (0, 0, -0.1), (0.0825, 0, 0), 3),
        *_row(4, 0.072, (0, 0, 0), (-0.0825, 0.1, 0), 3),
        *_row(5, 0.068, (0, 0, -0.21), (0, 0, 0), 4),
        *_row(6, 0.056, (0.044, 0, 0), (0.088, 0, 0), 2),
        *_row(7, 0.056, (0, 0, 0.04), (0, 0, 0.09), 2),
        *_row(7, 0.043, (-0.0495, -0.0495, 0.137), (0.0495, 0.0495, 0.137), 5),
        *_row(7, 0.025, (-0.0318, -0.0318, 0.185), (0.0318, 0.0318, 0.185), 4),
        *_row(7, 0.016, (-0.0332, -0.0332, 0.2094), (0.0332, 0.0332, 0.2094), 7),
    ),
    site=Site(keep_out=(Box(x=Range(0.1, 0.5), y=Range(0.45, 0.75), z=Range(0.0, 0.4)),)),
    randomisation=Randomisation(push=5.0),
)
