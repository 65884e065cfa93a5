"""The sections that the robot files of arms and quadrupeds share."""

from dataclasses import dataclass

from handrail.formats.errors import UserError
from handrail.formats.settings import Range, Settings, setting

FARTHEST = 20.0
"""rad, a little over three turns. A range in degrees would leave the joint without a limit."""


@dataclass(frozen=True, kw_only=True)
class Joint(Settings):
    """For a joint that slides, read m for rad and N for N m."""

    name: str = setting(doc="as in the model, and in ROS messages")
    range: Range = setting(doc="rad", least=-1e3, most=1e3)
    default: float = setting(doc="rad; the pose in which a policy begins")
    speed: float = setting(doc="rad/s, at most", above=0, most=1e3)
    torque: float = setting(doc="N m, at most", above=0, most=1e5)
    stiffness: float = setting(doc="N m/rad, of the joint's position loop", above=0, most=1e7)
    damping: float = setting(doc="N m s/rad", least=0, most=1e6)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.range.low < self.default < self.range.high:
            raise UserError(f"default must lie inside range {list(self.range)}, not at {self.default:g}")
        if max(map(abs, self.range)) > FARTHEST:
            raise UserError(f"range {list(self.range)} goes past ±{FARTHEST:g}. Is it in degrees or mm? Give rad or m")


@dataclass(frozen=True, kw_only=True)
class Randomisation(Settings):
    mass: Range = setting(Range(0.9, 1.1), "times each link's mass and inertia", least=0.25, most=4)
    centre_of_mass: float = setting(0.01, "m by which the heaviest link's is off, on each axis", least=0, most=0.2)
    friction: Range = setting(Range(0.4, 1.2), "of every contact", least=0.05, most=3)
    stiffness: Range = setting(Range(0.9, 1.1), "times the position loops'", least=0.1, most=4)
    damping: Range = setting(Range(0.9, 1.1), "times the position loops'", least=0.1, most=4)
    strength: Range = setting(Range(0.9, 1.0), "times each joint's torque", least=0.05, most=2)
    delay: Range = setting(Range(0.0, 0.02), "s; sensors and actuators together", least=0, most=0.2)
    push: float = setting(0.0, "N; a level force of up to this strikes for 0.2 s in every 4", least=0, most=1e4)


@dataclass(frozen=True, kw_only=True)
class Noise(Settings):
    joint_positions: float = setting(1e-4, "rad", least=0, most=0.2)
    joint_velocities: float = setting(5e-3, "rad/s", least=0, most=10)
    joint_bias: float = setting(3e-4, "rad; each encoder's zero is off by up to this", least=0, most=0.3)
