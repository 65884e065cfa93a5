"""The section of an arm's robot file that only the guard reads."""

from dataclasses import dataclass

from handrail.formats.settings import Range, Settings, setting


@dataclass(frozen=True, kw_only=True)
class Limits(Settings):
    allowance: float = setting(0.005, "m kept from the table and from boxes", least=0.002, most=0.5)
    joint_allowance: float = setting(0.02, "rad kept from the ends of each joint's range", least=0.005, most=0.5)
    braking: float = setting(0.5, "the share of each joint's acceleration that a stop counts on", least=0.05, most=1)
    lag: float = setting(0.01, "s by which the joints may trail or lead their set-points", least=0, most=0.5)
    following_error: float = setting(
        0.05, "rad by which a slow joint may miss its set-point before the arm is held", least=0.005, most=1
    )
    start_within: float = setting(
        0.1, "rad; with a joint further from `default`, arming first moves the arm there", least=0.05, most=1e4
    )
    temperature: Range = setting(Range(60.0, 70.0), "°C at which it warns, and parks", least=0, most=200)
