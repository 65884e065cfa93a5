"""Between the guard's command and a vehicle that takes a speed, and may not say where its wheels point."""

import math

from handrail.robots.vehicle.robot import Vehicle

SLACK = 0.2
"""m/s by which the set-point may differ from the speed anyway, so that noise in the speed does not drag it along."""


class SpeedSetpoint:
    """The integral of the commanded acceleration. Behind the vehicle's own speed loop, that gives the acceleration.

    It is tied to the measured speed, so it does not wind up while the vehicle is stuck or somebody else drives.
    """

    def __init__(self, robot: Vehicle, lead: float) -> None:
        self._period, self._fastest, self._lead = robot.period, robot.limits.speed, lead
        self.value = 0.0

    def step(self, acceleration: float, speed: float) -> float:
        """m/s, never negative. `speed` is NaN while it is unknown, and then the set-point can only fall."""
        value = self.value + acceleration * self._period
        if not math.isfinite(speed):
            value = min(value, self.value)
        elif acceleration < 0:  # No measurement may hold it up, or one that has frozen would keep the vehicle going.
            value = min(value, speed + SLACK)
        else:
            value = min(max(value, speed - SLACK), speed + SLACK + acceleration * self._lead)
        self.value = min(max(value, 0.0), self._fastest)
        return self.value


class SteeringModel:
    """Where the front wheels probably point: they follow `target` with the robot's middling lag, at its rate."""

    def __init__(self, robot: Vehicle) -> None:
        self._lag, self._rate = sum(robot.randomisation.steering_lag) / 2, robot.body.steering_rate
        self.angle = self.target = 0.0

    def advance(self, seconds: float) -> float:
        change, most = (self.target - self.angle) * -math.expm1(-seconds / self._lag), self._rate * seconds
        self.angle += min(max(change, -most), most)
        return self.angle
