"""The section of an arm's robot file that only the guard reads."""

from dataclasses import dataclass

from handrail.formats.settings import Settings, setting


@dataclass(frozen=True, kw_only=True)
class Limits(Settings):
    allowance: float = setting(0.005, "m kept from the table and from boxes", least=0.002, most=0.5)
    joint_allowance: float = setting(0.02, "rad kept from the ends of each joint's range", least=0.005, most=0.5)
