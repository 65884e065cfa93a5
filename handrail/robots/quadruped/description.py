"""The sections of a quadruped's robot file that say how it is built, and what it walks on."""

from dataclasses import dataclass

from handrail.formats.settings import Range, Settings, setting
from handrail.robots.articulated import description as shared

LEGS = ("front left", "front right", "rear left", "rear right")


@dataclass(frozen=True, kw_only=True)
class Body(Settings):
    height: float = setting(doc="m from the ground to the trunk's origin, in the default pose", above=0, most=5)
    length: float = setting(doc="m between the front and the rear hips", above=0, most=5)
    width: float = setting(doc="m between the left and the right feet", above=0, most=5)
    thigh: float = setting(doc="m from hip to knee", above=0, most=5)
    calf: float = setting(doc="m from knee to foot", above=0, most=5)
    feet: tuple[str, str, str, str] = setting(doc=f"the links that touch the ground: {', '.join(LEGS)}")
    crouch: tuple[float, ...] = setting(doc="rad for each joint, with the trunk resting on the ground")


@dataclass(frozen=True, kw_only=True)
class Ground(Settings):
    roughness: float = setting(
        0.0, "m from trough to crest of the roughest simulated ground; 0 is flat", least=0, most=0.3
    )


@dataclass(frozen=True, kw_only=True)
class Gait(Settings):
    """What `quadruped-walk` trains for, and what the guard lets through."""

    forward: Range = setting(Range(-0.6, 1.0), "m/s", least=-10, most=10)
    sideways: float = setting(0.4, "m/s", least=0, most=10)
    turning: float = setting(1.0, "rad/s", least=0, most=10)
    frequency: float = setting(2.5, "strides a second", least=0.5, most=5)
    lift: float = setting(0.07, "m that a swinging foot rises", above=0, most=0.5)


@dataclass(frozen=True, kw_only=True)
class Noise(shared.Noise):
    joint_positions: float = setting(0.005, "rad", least=0, most=0.2)
    joint_velocities: float = setting(0.3, "rad/s", least=0, most=10)
    joint_bias: float = setting(0.02, "rad; each encoder's zero is off by up to this", least=0, most=0.3)
    orientation: float = setting(0.01, "rad", least=0, most=0.3)
    angular_velocity: float = setting(0.05, "rad/s", least=0, most=2)
    orientation_bias: float = setting(0.02, "rad; the IMU is mounted askew by up to this", least=0, most=0.3)
    gyro_bias: float = setting(0.02, "rad/s; each axis is off by up to this", least=0, most=0.5)
