"""Where the weakest car of a robot file would go on each of a few ways to stop.

Each stop splits the grip between turning and braking in its own way, so its arc tightens as the car slows. The model
follows the rear axle, whose tyres slip in proportion to their side force.
"""

from typing import NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.robots.vehicle.description import GRAVITY
from handrail.robots.vehicle.robot import Vehicle

TURNING = (0.0, -0.25, 0.25, -0.5, 0.5, -0.75, 0.75)
"""The share of the grip that each stop takes sideways, positive to the left."""
USABLE = 0.95
"""The share of an axle's grip that is counted on."""
STEPS = np.linspace(1.0, 2.5, 9) / np.linspace(1.0, 2.5, 9).sum()
"""The share of a stop's time in each step. Those at speed, while the actuators still move, are the shortest."""
SLOW = 0.1
"""m/s. Smaller speeds are not divided by."""


class Car(NamedTuple):
    """Each is (batch, 1), or (batch, stops)."""

    x: Array
    """m; the rear axle."""
    y: Array
    heading: Array
    slip: Array
    """rad by which the rear axle moves to the right of the heading."""
    speed: Array
    yaw_rate: Array
    steering: Array
    effort: Array
    """The commanded acceleration, as far as the drive or the brakes have followed it."""


class Path(NamedTuple):
    """Each is (batch, stops, steps): the rear axle after each step."""

    x: Array
    y: Array
    heading: Array


class Stops:
    def __init__(self, robot: Vehicle, like: Array) -> None:
        body, ranges = robot.body, robot.randomisation
        self._body, self._ranges, self._grip = body, ranges, GRAVITY * ranges.friction.low
        front, rear = (cornering * GRAVITY * sum(ranges.friction) / 2 for cornering in body.cornering)
        self._rear_stiffness, self._understeer = rear, body.understeer
        self._yaw_lag = 2 * body.inertia / (body.mass * body.front_axle * body.rear_axle * (front + rear))
        # Braking takes load off the rear axle, and with it this share of its grip for each m/s².
        self._unloading = body.height / (GRAVITY * body.front_axle)

        shares = np.array(TURNING)
        circle = USABLE * self._grip * np.sqrt(1 - shares**2)
        braking = np.minimum(circle, (1 - abs(shares) / USABLE) / (self._unloading + 1e-9)) * sum(ranges.mass) / 2
        braking = np.where(shares == 0, np.inf, braking).clip(robot.limits.comfortable_braking, robot.limits.braking)
        self._sideways, self._braking = constant([shares * self._grip], like), constant([braking], like)
        self._slowing = constant([np.minimum(braking / ranges.mass.high, self._grip)], like)

    def commands(self, speed: Array) -> tuple[Array, Array]:
        """The acceleration (1, stops) and the steering (batch, stops) of each stop, at this speed."""
        tangent = self._sideways * (self._body.wheelbase / speed.clip(SLOW, None) ** 2 + self._understeer)
        return -self._braking, namespace(speed).arctan(tangent).clip(-self._body.steering, self._body.steering)

    def slip_after(self, slip: Array, speed: Array, yaw_rate: Array, seconds: Array | float) -> Array:
        """Nothing measures the slip, but it follows from the yaw rate."""
        lag = speed.clip(SLOW, None) / self._rear_stiffness
        return lag * yaw_rate + (slip - lag * yaw_rate) * namespace(slip).exp(-seconds / lag)

    def steady_turn(self, speed: Array, steering: Array, acceleration: Array) -> Array:
        """rad/s at which the car settles, as far as its grip allows."""
        sideways = USABLE * self._grip * (1 - self._unloading * abs(acceleration)).clip(0.0, None)
        return _near(self._steered(speed, steering), 0.0, sideways / speed.clip(SLOW, None))

    def _steered(self, speed: Array, steering: Array) -> Array:
        return speed * namespace(speed).tan(steering) / (self._body.wheelbase + self._understeer * speed**2)

    def advance(self, car: Car, acceleration: Array, steering: Array, seconds: Array) -> Car:
        """The car after a command has stood for so many s."""
        xp, body, ranges, grip = namespace(seconds), self._body, self._ranges, self._grip
        effort, _ = _lagged(car.effort, acceleration, seconds / ranges.drive_lag.high)
        wheel, mean_wheel = _lagged(car.steering, steering, seconds / ranges.steering_lag.high)
        swing = body.steering_rate * seconds
        wheel, mean_wheel = _near(wheel, car.steering, swing), _near(mean_wheel, car.steering, swing / 2)

        spare = (grip**2 - (self._rear_stiffness * car.slip) ** 2).clip(grip**2 / 4, None) ** 0.5
        mean_effort = _mean_above(-spare * ranges.mass.high, car.effort, acceleration, seconds / ranges.drive_lag.high)
        push = xp.maximum(xp.maximum(mean_effort / ranges.mass.low, mean_effort / ranges.mass.high), -spare)
        speed = (car.speed + seconds * push).clip(0.0, None)
        moving = xp.minimum(seconds, car.speed / (-push).clip(1e-6, None) + seconds * (push > 0))
        pace = ((car.speed + speed) / 2).clip(SLOW, None)

        # The body yaws as it is steered even past the grip. It is the path that then fails to follow.
        steady = self._steered(pace, mean_wheel)
        yaw_rate, mean_rate = _lagged(car.yaw_rate, steady, seconds / (self._yaw_lag * pace))
        slipping = self.slip_after(car.slip, pace, mean_rate, moving) - car.slip
        bend = _near(moving * mean_rate - slipping, 0.0, moving * grip / pace)

        course, travel = car.heading - car.slip + bend / 2, moving * (car.speed + speed) / 2
        x, y, turn = car.x + travel * xp.cos(course), car.y + travel * xp.sin(course), moving * mean_rate
        return Car(x, y, car.heading + turn, car.slip + turn - bend, speed, yaw_rate, wheel, effort)

    def paths(self, car: Car) -> Path:
        """From where the car is to where each stop leaves it at rest."""
        xp, lag = namespace(car.x), self._ranges.drive_lag.high
        coming = car.speed + lag * car.effort.clip(0.0, None) / self._ranges.mass.low
        # Ample, since a car that is still turning hard cannot brake fully.
        duration = 2 * lag + 1.1 * coming / self._slowing
        cars = [Car(*(part + xp.zeros_like(duration) for part in car))]
        for share in STEPS[:-1].tolist():
            cars.append(self.advance(cars[-1], *self.commands(cars[-1].speed), share * duration))
        rest = lag + 2 * cars[-1].speed / self._slowing
        cars.append(self.advance(cars[-1], *self.commands(cars[-1].speed), rest))
        return Path(*(xp.stack([getattr(car, name) for car in cars], -1) for name in Path._fields))


def _lagged(value: Array, target: Array, time_constants: Array) -> tuple[Array, Array]:
    """A first-order lag's value after so many time constants, and its mean on the way."""
    time_constants = time_constants.clip(1e-3, None)
    left = namespace(time_constants).exp(-time_constants)
    return target + (value - target) * left, target + (value - target) * (1 - left) / time_constants


def _mean_above(floor: Array, value: Array, target: Array, time_constants: Array) -> Array:
    """A lag's mean, if it stops where it falls to `floor`. Braking that the tyres refuse makes up for no late start."""
    xp, time_constants = namespace(floor), time_constants.clip(1e-3, None)
    reached = xp.log(((value - target) / (floor - target).clip(1e-6, None)).clip(1.0, None))
    falling = xp.where(target < floor, xp.minimum(reached, time_constants), time_constants)
    return floor + (_lagged(value, target, falling)[1] - floor) * falling / time_constants


def _near(value: Array, centre: Array | float, reach: Array) -> Array:
    xp = namespace(value)
    return xp.minimum(xp.maximum(value, centre - reach), centre + reach)
