"""From an acceleration and a steering angle to CARLA's controls, which are shares of each one's travel."""

import math
from typing import Any

import carla
import numpy as np

from handrail.robots.vehicle.robot import Vehicle

FULL_THROTTLE, FULL_BRAKE = 4.0, 8.0
"""m/s² that each pedal is first taken to give. They are guesses, which the trims correct while the car drives."""
TRIM_RATE, LARGEST_TRIM = 2.0, 4.0
"""1/s at which a trim takes up an error in the acceleration, and the m/s² that it may reach."""
STANDING, HOLDING = 0.1, 0.5
"""Under this speed (m/s), a car that is not asked to go is held by at least this much brake."""


class Pedals:
    """`physics` is the CARLA vehicle's `VehiclePhysicsControl`, and `step` the s between calls."""

    def __init__(self, robot: Vehicle, physics: Any, step: float) -> None:
        self._robot, self._step = robot, step
        front_left, front_right, rear_left = (wheel.position for wheel in physics.wheels[:3])  # In cm.
        self._wheelbase = front_left.distance(rear_left) / 100 or robot.body.wheelbase
        self._track = front_left.distance(front_right) / 100
        self._lock = math.radians(physics.wheels[0].max_steer_angle)
        self._curve = np.array(sorted((point.x / 3.6, point.y) for point in physics.steering_curve)).T
        self._trims, self._last = {True: 0.0, False: 0.0}, (0.0, 0.0)
        self.steering_angle = 0.0
        """rad that the robot's own wheels would stand at by now, turning no faster than they can."""

    def control(self, acceleration: float, steering: float, speed: float) -> Any:
        """A `VehicleControl`, which takes any value without complaint. What is no number means the full brake."""
        body, limits = self._robot.body, self._robot.limits
        acceleration, steering, speed = float(acceleration), float(steering), float(speed)
        if not math.isfinite(acceleration + steering + speed):
            acceleration, steering, speed = -limits.braking, self.steering_angle, self._last[1]
        swing = body.steering_rate * self._step
        self.steering_angle += _within(_within(steering, body.steering) - self.steering_angle, swing)
        effort = self._effort(min(acceleration, limits.acceleration), speed)
        return carla.VehicleControl(
            throttle=_share(effort / FULL_THROTTLE), brake=_share(-effort / FULL_BRAKE), steer=self._steer(speed)
        )

    def _effort(self, acceleration: float, speed: float) -> float:
        """m/s² to ask of the pedals. Driving and braking err in different ways, so each has its own trim."""
        (asked, speed_before), self._last = self._last, (acceleration, speed)
        if asked > -self._robot.limits.braking and (asked > 0 or speed > STANDING):
            error = asked - (speed - speed_before) / self._step
            self._trims[asked >= 0] = _within(self._trims[asked >= 0] + TRIM_RATE * self._step * error, LARGEST_TRIM)
        if acceleration <= -self._robot.limits.braking:
            return -FULL_BRAKE
        if acceleration <= 0 and speed <= STANDING:
            return min(acceleration, -HOLDING * FULL_BRAKE)
        return acceleration + self._trims[acceleration >= 0]

    def _steer(self, speed: float) -> float:
        """The same curvature as the robot's. CARLA's share is of the inner wheel's lock, which shrinks with speed."""
        curvature = math.tan(self.steering_angle) / self._robot.body.wheelbase
        inner = math.atan2(self._wheelbase * abs(curvature), 1 - abs(curvature) * self._track / 2)
        return -math.copysign(_share(inner / (self._lock * np.interp(speed, *self._curve))), curvature)


def _within(value: float, most: float) -> float:
    return min(max(value, -most), most)


def _share(value: float) -> float:
    return min(max(float(value), 0.0), 1.0)
