"""The sections of a vehicle's robot file. The defaults suit a passenger car."""

from dataclasses import dataclass

from handrail.formats.errors import UserError
from handrail.formats.settings import Range, Settings, setting

GRAVITY = 9.81


@dataclass(frozen=True, kw_only=True)
class Body(Settings):
    """The centre of the box is taken for the centre of mass, and is the point whose position counts."""

    length: float = setting(doc="m, bumper to bumper", least=0.1, most=12)
    width: float = setting(doc="m", least=0.05, most=3)
    front_axle: float = setting(doc="m from the centre", least=0.02, most=6)
    rear_axle: float = setting(doc="m from the centre", least=0.02, most=6)
    height: float = setting(doc="m of the centre of mass over the road", least=0, most=2)
    mass: float = setting(doc="kg", least=0.1, most=40_000)
    inertia: float = setting(doc="kg m² about z", least=1e-4, most=1e6)
    cornering: tuple[float, float] = setting(
        doc="1/rad, front and rear: side force over slip angle, load and friction", least=1, most=50
    )
    steering: float = setting(doc="rad; the front wheels' largest angle", least=0.1, most=1.2)
    steering_rate: float = setting(doc="rad/s", least=0.1, most=20)

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.front_axle, self.rear_axle) > self.length / 2:
            raise UserError(f"each axle must lie within half the length of the centre, so {self.length / 2:g} m")

    @property
    def wheelbase(self) -> float:
        return self.front_axle + self.rear_axle

    @property
    def understeer(self) -> float:
        """rad of further steering for each m/s² sideways. One that oversteers counts as neutral."""
        return max(1 / self.cornering[0] - 1 / self.cornering[1], 0.0) / GRAVITY


@dataclass(frozen=True, kw_only=True)
class Limits(Settings):
    speed: float = setting(40.0, "m/s", least=0.5, most=70)
    acceleration: float = setting(3.0, "m/s²", least=0.5, most=15)
    braking: float = setting(8.0, "m/s²; the hardest stop, as far as the friction allows", least=1, most=15)
    comfortable_braking: float = setting(3.5, "m/s² at which the backup stops when there is room", least=0.5, most=15)
    allowance: float = setting(0.2, "m kept clear, for errors in the state and the model", least=0.02, most=5)
    battery: Range = setting(Range(0.2, 0.3), "shares of a full charge at which it parks, and warns", least=0, most=1)
    temperature: Range = setting(Range(60.0, 70.0), "°C at which it warns, and parks", least=0, most=200)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.comfortable_braking > self.braking:
            raise UserError(f"comfortable_braking must be at most braking, so {self.braking:g}")


@dataclass(frozen=True, kw_only=True)
class Randomisation(Settings):
    mass: Range = setting(Range(0.95, 1.15), "times body.mass and body.inertia", least=0.25, most=4)
    friction: Range = setting(Range(0.8, 1.1), "between the tyres and the road", least=0.05, most=2)
    steering_lag: Range = setting(Range(0.05, 0.15), "s; time constant of the steering", least=0.001, most=0.5)
    drive_lag: Range = setting(Range(0.05, 0.2), "s; time constant of the drive and brakes", least=0.001, most=0.5)
    delay: Range = setting(Range(0.0, 0.1), "s; sensors and actuators together", least=0, most=0.4)


@dataclass(frozen=True, kw_only=True)
class Noise(Settings):
    position: float = setting(0.03, "m", least=0, most=1)
    heading: float = setting(0.002, "rad", least=0, most=0.1)
    speed: float = setting(0.03, "m/s; none at a standstill", least=0, most=0.5)
    yaw_rate: float = setting(0.005, "rad/s", least=0, most=0.2)
    steering_angle: float = setting(0.001, "rad", least=0, most=0.05)
