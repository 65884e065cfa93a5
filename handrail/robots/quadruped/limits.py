"""The section of a quadruped's robot file that only the guard reads."""

from dataclasses import dataclass

from handrail.formats.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class Limits(Settings):
    tilt: float = setting(1.0, "rad from upright at which it has fallen", least=0.3, most=1.5)
    stiffness: float = setting(100.0, "N m/rad; the most that a policy may ask of a joint", above=0, most=1e5)
    damping: float = setting(6.0, "N m s/rad; the most that a policy may ask of a joint", above=0, most=1e4)
    limp_damping: float = setting(3.0, "N m s/rad with the power off, so that it sinks softly", above=0, most=1e4)
