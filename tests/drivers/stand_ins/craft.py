"""A quadrotor with a rate loop, in a world whose z points up or down."""

import numpy as np
from scipy.spatial.transform import Rotation

STEP = 0.01
GRAVITY = 9.81
LAG = 0.04
"""s; of the thrust and of the body rates."""
DRAG = 0.2
"""1/s."""
ATTITUDE_GAIN = 6.0


def lift(share):
    """m/s² for a share of the full throttle: curved, so that a driver which ignores its thrust map cannot hover."""
    return 22.0 * (0.3 * share + 0.7 * share**2)


class Craft:
    def __init__(self, up, yaw):
        """`up` is the sign of z that points to the sky, in the world and in the body."""
        self.up = np.array([0.0, 0.0, up])
        self.position, self.velocity, self.rates = np.zeros(3), np.zeros(3), np.zeros(3)
        self.rotation = Rotation.from_euler("z", yaw)
        self.thrust, self.specific_force = 0.0, GRAVITY * self.up
        self.hardest_touchdown = 0.0
        self._rng = np.random.default_rng(0)

    @property
    def height(self):
        return float(self.position @ self.up)

    @property
    def yaw(self):
        return float(self.rotation.as_euler("ZYX")[0])

    def noisy(self, values, deviation):
        return (values + self._rng.normal(0, deviation, 3)).tolist()

    def sensed_rotation(self):
        return self.rotation * Rotation.from_rotvec(self._rng.normal(0, 0.001, 3))

    def rates_towards(self, rotation, turn):
        """An attitude loop, with `turn` rad/s about the world's z fed forward."""
        inverse = self.rotation.inv()
        return ATTITUDE_GAIN * (inverse * rotation).as_rotvec() + inverse.apply([0.0, 0.0, turn])

    def follow(self, velocity):
        """The thrust and rates with which an autopilot's own controller would keep `velocity`."""
        force = np.clip(3.0 * (velocity - self.velocity), -4.0, 4.0) + GRAVITY * self.up
        wanted_b = self.rotation.inv().apply(force / np.linalg.norm(force))
        return float(np.linalg.norm(force)), ATTITUDE_GAIN * np.cross(self.up, wanted_b)

    def step(self, thrust, rates):
        share = 1 - np.exp(-STEP / LAG)
        self.thrust += share * (thrust - self.thrust)
        self.rates = self.rates + share * (rates - self.rates)
        self.rotation = self.rotation * Rotation.from_rotvec(self.rates * STEP)
        force = self.rotation.apply(self.thrust * self.up) - DRAG * self.velocity
        self.velocity = self.velocity + (force - GRAVITY * self.up) * STEP
        self.position = self.position + self.velocity * STEP
        if self.height <= 0:
            self.hardest_touchdown = max(self.hardest_touchdown, float(np.linalg.norm(self.velocity)))
            self.position[2], self.velocity, self.rates = 0.0, np.zeros(3), np.zeros(3)
            self.rotation, force = Rotation.from_euler("z", self.yaw), GRAVITY * self.up
        self.specific_force = self.rotation.inv().apply(force)
