"""One car of commonroad-vehicle-models. Its equations are called, and only their integration is ours."""

import math
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from handrail.formats.errors import UserError
from handrail.robots.vehicle.description import GRAVITY

X, Y, STEERING, SPEED, HEADING, YAW_RATE, LATERAL_SPEED = 0, 1, 2, 3, 4, 5, 10
FRONT_ROLL, FRONT_SAG, REAR_ROLL, REAR_SAG, WHEELS = 13, 16, 18, 21, slice(23, 27)
"""Places among the model's 29 states."""
MASSES = ("m", "m_s", "m_uf", "m_ur", "I_Phi_s", "I_y_s", "I_z", "I_xz_s", "I_uf", "I_ur")
GRIPS = ("p_dx1", "p_dy1", "p_kx1", "p_ky1")
"""The tyre's peak force and its stiffness, along and across."""

WALKING = 1.0
"""m/s under which the package's kinematic model takes over. Slip is divided by the speed, so towards a standstill
the tyres grow stiff without bound, and the model's own brakes would drive the car backwards."""
LONGEST_STEP, STABLE = 0.004, 1.6
"""s, for the axles on their springs; and the step times the rate at which a wheel's slip settles. Euler's method
diverges from 2."""
SLIDING, SLOWEST_WHEEL = 1.0, 0.2
"""m/s sideways at the rear axle of a car that has all but stopped going forwards, and m/s forwards at a wheel."""


class Package(NamedTuple):
    parameters: Any
    start: Any
    multi_body: Any
    kinematic: Any


@cache
def package() -> Package:
    try:
        from vehiclemodels.init_mb import init_mb
        from vehiclemodels.parameters_vehicle2 import parameters_vehicle2
        from vehiclemodels.utils.vehicle_dynamics_ks_cog import vehicle_dynamics_ks_cog
        from vehiclemodels.vehicle_dynamics_mb import vehicle_dynamics_mb
    except ImportError:
        needs = "--sim commonroad needs CommonRoad's vehicle models"
        raise UserError(f"{needs}: in Handrail's folder, pip install '.[commonroad]'") from None
    return Package(parameters_vehicle2(), init_mb, vehicle_dynamics_mb, vehicle_dynamics_ks_cog)


class Spun(Exception):
    """A wheel no longer travels forwards, and for that the model has no equations."""


class MultiBody:
    """Vehicle 2, a BMW 320i with rear drive and neither anti-lock brakes nor stability control.

    `mass` scales every mass and inertia but the wheels'. `friction` is the tyres' peak sideways, as in our world.
    """

    def __init__(self, mass: float, friction: float, x: float, y: float, heading: float, speed: float) -> None:
        self._package, self._mass, self._grip = package(), mass, friction * GRAVITY
        stock = self._package.parameters
        tyre = replace(stock.tire, **{name: getattr(stock.tire, name) * friction / stock.tire.p_dy1 for name in GRIPS})
        self.parameters = replace(stock, tire=tyre, **{name: getattr(stock, name) * mass for name in MASSES})
        self.state = self._rolling(x, y, 0.0, speed, heading)

    @property
    def motion(self) -> tuple[float, ...]:
        """The columns of `fleet.MOTION`."""
        now = self.state
        heading = math.remainder(now[HEADING], math.tau)
        return now[X], now[Y], heading, now[SPEED], now[LATERAL_SPEED], now[YAW_RATE], now[STEERING]

    def advance(self, steering_rate: float, effort: float, seconds: float) -> None:
        """`effort` is the m/s² that the drive's or the brakes' torque would give the stock car."""
        inputs = [steering_rate, effort / self._mass]
        while seconds > 1e-9:
            seconds -= (self._slip if self.state[SPEED] >= WALKING else self._roll)(inputs, seconds)

    def _slip(self, inputs: list[float], seconds: float) -> float:
        """One step of the whole model, as long as its stiffest wheel allows. Returns its length."""
        now, car = self.state, self.parameters
        inner = now[SPEED] - 0.5 * car.T_f * abs(now[YAW_RATE])
        across = now[LATERAL_SPEED] + car.a * now[YAW_RATE]
        slowest = min(inner, inner * math.cos(now[STEERING]) + across * math.sin(now[STEERING]))
        if not slowest > SLOWEST_WHEEL:
            raise Spun
        front = now[FRONT_SAG] + 0.5 * car.T_f * abs(now[FRONT_ROLL])
        load = car.K_zt * max(front, now[REAR_SAG] + 0.5 * car.T_r * abs(now[REAR_ROLL]))
        settling = car.tire.p_kx1 * load * (car.R_w**2 / car.I_y_w + 4 / car.m) / slowest
        step = seconds / math.ceil(seconds * max(settling / STABLE, 1 / LONGEST_STEP))

        rates = self._package.multi_body(now, inputs, car)
        now = self.state = [value + step * rate for value, rate in zip(now, rates, strict=True)]
        if min(now[WHEELS]) < 0.0:  # A brake can lock a wheel, but not turn it backwards.
            now[WHEELS] = [max(spin, 0.0) for spin in now[WHEELS]]
        if now[SPEED] < WALKING and abs(now[LATERAL_SPEED] - car.b * now[YAW_RATE]) > SLIDING:
            raise Spun
        return step

    def _roll(self, inputs: list[float], seconds: float) -> float:
        """Without slip, and up to a standstill, where the brakes hold. Returns `seconds`."""
        now = self.state
        x, y, steering, heading = now[X], now[Y], now[STEERING], now[HEADING]
        speed = now[SPEED] / math.cos(self._drift(steering))
        push = min(max(inputs[1], -self._grip, -speed / seconds), self._grip)
        halfway = [x, y, steering + 0.5 * seconds * inputs[0], speed + 0.5 * seconds * push, heading]
        rates = self._package.kinematic(halfway, [inputs[0], push], self.parameters)
        x, y, steering, speed, heading = (
            value + seconds * rate for value, rate in zip((x, y, steering, speed, heading), rates, strict=True)
        )
        self.state = self._rolling(x, y, steering, speed if speed > 1e-9 else 0.0, heading)
        return seconds

    def _rolling(self, x: float, y: float, steering: float, speed: float, heading: float) -> list[float]:
        """All the states of a car that sits level on its springs, and whose wheels do not slip."""
        car, drift = self.parameters, self._drift(steering)
        yaw_rate = speed * math.sin(drift) / car.b
        state = [float(value) for value in self._package.start([x, y, steering, speed, heading, yaw_rate, drift], car)]
        # The package starts all four wheels at one speed, which on a tight turn is a slip of a third.
        ahead, across = state[SPEED], state[LATERAL_SPEED] + car.a * yaw_rate
        front = [
            (ahead + side * car.T_f * yaw_rate) * math.cos(steering) + across * math.sin(steering)
            for side in (0.5, -0.5)
        ]
        rear = [ahead + side * car.T_r * yaw_rate for side in (0.5, -0.5)]
        state[WHEELS] = [over_ground / car.R_w for over_ground in (*front, *rear)]
        return state

    def _drift(self, steering: float) -> float:
        """rad between the heading and the way that the centre of mass goes, without slip."""
        car = self.parameters
        return math.atan(math.tan(steering) * car.b / (car.a + car.b))
