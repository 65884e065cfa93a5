"""The built-in quadruped, with the sources of its figures. Its model is sim/models/go2.xml."""

from handrail.formats.settings import Range
from handrail.robots.articulated.description import Joint
from handrail.robots.quadruped.description import Body
from handrail.robots.quadruped.robot import Quadruped

_LEGS = ("FL", "FR", "RL", "RR")


def _leg(leg: str) -> list[Joint]:
    thigh = Range(-1.5708, 3.4907) if leg[0] == "F" else Range(-0.5236, 4.5379)
    parts = (
        ("hip", Range(-1.0472, 1.0472), 0.0, 30.1, 23.7),
        ("thigh", thigh, 0.8, 30.1, 23.7),
        ("calf", Range(-2.7227, -0.83776), -1.5, 20.07, 35.55),
    )
    return [
        Joint(name=f"{leg}_{part}_joint", range=ends, default=at, speed=speed, torque=most, stiffness=25.0, damping=0.6)
        for part, ends, at, speed, most in parts
    ]


# Unitree Go2. Names, lengths, ranges, speeds and torques are those of the maker's go2_description. The poses and
# gains are ours.
GO2 = Quadruped(
    name="go2",
    model="builtin:go2",
    joints=tuple(joint for leg in _LEGS for joint in _leg(leg)),
    body=Body(
        height=0.333,
        length=0.3868,
        width=0.284,
        thigh=0.213,
        calf=0.213,
        feet=("FL_calf", "FR_calf", "RL_calf", "RR_calf"),
        crouch=(0.0, 1.3, -2.68) * 4,
    ),
)
