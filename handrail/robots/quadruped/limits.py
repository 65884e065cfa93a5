"""The sections of a quadruped's robot file that only the guard reads."""

from dataclasses import dataclass

from handrail.formats.errors import UserError
from handrail.formats.settings import Range, Settings, setting


@dataclass(frozen=True, kw_only=True)
class Limits(Settings):
    tilt: float = setting(1.0, "rad from upright at which it has fallen", least=0.3, most=1.5)
    stiffness: float = setting(100.0, "N m/rad; the most that a policy may ask of a joint", above=0, most=1e5)
    damping: float = setting(6.0, "N m s/rad; the most that a policy may ask of a joint", above=0, most=1e4)
    limp_damping: float = setting(3.0, "N m s/rad with the power off, so that it sinks softly", above=0, most=1e4)
    torque: float = setting(1.0, "times each joint's torque; the most that a command may imply", least=0.1, most=10)
    effort: float = setting(
        1.5, "times their torque, averaged over the joints, past which a command is refused", least=0.1, most=10
    )
    sag: float = setting(0.8, "it parks if a joint stays this share of a crouch from its default", least=0.1, most=10)
    stand_speed: float = setting(
        0.35, "times √(g × body.height); a faster robot that loses its policy is only damped", least=0, most=10
    )
    stand_stiffness: float = setting(2.4, "times each joint's own, when the backup stands", least=0.5, most=20)
    stand_damping: float = setting(5.0, "times each joint's own, when the backup stands", least=0.5, most=50)
    rise_time: float = setting(1.5, "s from the crouch to the default pose, and back", least=0.5, most=10)
    ramp_time: float = setting(0.25, "s in which the velocity may go from zero to the gait's most", least=0.02, most=5)
    stop_time: float = setting(1.0, "s that a policy is given to halt, before the backup stands", least=0.1, most=5)
    battery: Range = setting(
        Range(0.1, 0.2), "it lies down below the first share, and warns below the second", least=0, most=1
    )
    temperature: Range = setting(
        Range(70.0, 80.0), "°C; it warns above the first, and lies down above the second", most=200
    )


@dataclass(frozen=True, kw_only=True)
class Fence(Settings):
    x: Range = setting(Range(-3.0, 3.0), "m", least=-1e4, most=1e4)
    y: Range = setting(Range(-3.0, 3.0), "m", least=-1e4, most=1e4)
    allowance: float = setting(0.4, "m inside the fence at which it is told to stop", least=0, most=100)
    lookahead: float = setting(0.8, "s; it is taken to need this times its speed to stop", least=0.1, most=10)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not min(self.x.high - self.x.low, self.y.high - self.y.low) > 2 * self.allowance:
            raise UserError(f"each side must be longer than twice the allowance of {self.allowance:g} m")
