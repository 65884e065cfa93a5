"""The sections of a quadrotor's robot file."""

from dataclasses import dataclass

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.settings import Range, Settings, setting

GRAVITY = 9.81

ROTOR_SIGNS = ((1, 1, 1), (1, -1, -1), (-1, -1, 1), (-1, 1, -1))
"""The signs of x, y and yaw torque for the front left, front right, rear right and rear left rotor."""


@dataclass(frozen=True, kw_only=True)
class Body(Settings):
    mass: float = setting(doc="kg, ready to fly", above=0, most=1000)
    inertia: tuple[float, float, float] = setting(doc="kg m² about x, y, z", least=1e-9, most=1e4)
    arm: tuple[float, float] = setting(doc="m from the centre to a rotor, along x and y", least=1e-3, most=10)
    rotor_thrust: float = setting(doc="N from one rotor at full speed", above=0, most=1e5)
    rotor_speed: float = setting(doc="rad/s at full speed", least=1, most=1e5)
    torque_ratio: float = setting(doc="m; a rotor's yaw torque over its thrust", least=1e-4, most=1)
    drag: tuple[float, float, float] = setting((0.0, 0.0, 0.0), "N per m/s of airspeed along x, y, z", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.drag) > 2 * self.mass:
            raise UserError(f"drag must be at most 2 N per m/s for each kg of mass, so {2 * self.mass:g}")

    @property
    def full_thrust(self) -> float:
        """m/s² with every rotor at full speed."""
        return 4 * self.rotor_thrust / self.mass

    @property
    def agility(self) -> float:
        """rad/s² about x or y, whichever is less, that the rotors can give from a hover."""
        hover_share = GRAVITY / self.full_thrust
        return float(min(hover_share, 1 - hover_share) * abs(self.effect[1:3]).sum(1).min())

    @property
    def effect(self) -> Array:
        """(4, 4) from each rotor's share of its full thrust to [thrust m/s², angular acceleration xyz rad/s²]."""
        x, y, spin = np.array(ROTOR_SIGNS, float).T
        wrench = np.stack([np.ones(4), y * self.arm[1], -x * self.arm[0], spin * self.torque_ratio])
        return self.rotor_thrust * wrench / np.array([self.mass, *self.inertia])[:, None]


@dataclass(frozen=True, kw_only=True)
class Fence(Settings):
    x: Range = setting(Range(-3.0, 3.0), "m", least=-1e4, most=1e4)
    y: Range = setting(Range(-3.0, 3.0), "m", least=-1e4, most=1e4)
    z: Range = setting(Range(0.0, 4.0), "m; floor and ceiling. The ground is at 0", least=0, most=1e4)

    @property
    def low(self) -> Array:
        return np.array([self.x.low, self.y.low, self.z.low])

    @property
    def high(self) -> Array:
        return np.array([self.x.high, self.y.high, self.z.high])


@dataclass(frozen=True, kw_only=True)
class Limits(Settings):
    tilt: float = setting(0.873, "rad (50°)", least=0.35, most=1.05)
    speed: float = setting(3.0, "m/s", least=0.5, most=10)
    thrust: Range = setting(Range(5.0, 16.8), "m/s²; 9.81 hovers. Also held to 90% of full thrust", least=1, most=40)
    tilt_rate: float = setting(2.0, "rad/s about x and y; less for a body too sluggish to stop it", least=1, most=4)
    yaw_rate: float = setting(1.0, "rad/s", above=0, most=3)
    allowance: float = setting(0.15, "m kept from the fence, for errors in the state and the model", least=0.15)
    landing_speed: float = setting(0.5, "m/s", least=0.3, most=1)
    takeoff_height: float = setting(1.0, "m at which the policy takes over; kept inside the fence", least=0.3, most=50)
    battery: Range = setting(
        Range(0.2, 0.3), "it lands below the first share, and warns below the second", least=0, most=1
    )
    temperature: Range = setting(
        Range(60.0, 70.0), "°C; it warns above the first, and lands above the second", most=200
    )


@dataclass(frozen=True, kw_only=True)
class Randomisation(Settings):
    mass: Range = setting(Range(0.85, 1.15), "times body.mass and body.inertia", least=0.25, most=4)
    thrust: Range = setting(Range(0.9, 1.1), "times body.rotor_thrust", least=0.25, most=4)
    rotor_lag: Range = setting(Range(0.02, 0.08), "s; time constant of the rotors' speed", least=0.001, most=0.15)
    delay: Range = setting(Range(0.0, 0.03), "s; sensors and actuators together", least=0, most=0.08)
    rate_gain: Range = setting(Range(10.0, 200.0), "1/s, of the autopilot's rate loop; log-uniform", least=5, most=250)
    wind: Range = setting(Range(0.0, 2.0), "m/s, level, from any side", least=0, most=20)
    gusts: float = setting(0.25, "standard deviation on each axis, as a share of the wind", least=0, most=1)

    @property
    def lift(self) -> Range:
        """True acceleration over commanded thrust, from the heaviest and weakest craft to its opposite."""
        return Range(self.thrust.low / self.mass.high, self.thrust.high / self.mass.low)


@dataclass(frozen=True, kw_only=True)
class Noise(Settings):
    position: float = setting(0.003, "m", least=0, most=0.5)
    orientation: float = setting(0.005, "rad", least=0, most=0.05)
    linear_velocity: float = setting(0.02, "m/s", least=0, most=0.2)
    angular_velocity: float = setting(0.02, "rad/s", least=0, most=0.2)
