"""Between the robot's command and the [thrust, body rates] in which controllers and the guard think."""

from typing import TYPE_CHECKING

import numpy as np

from handrail.formats.arrays import Array, constant, namespace, norm
from handrail.robots.rotations import to_body

if TYPE_CHECKING:
    from handrail.robots.quadrotor.robot import Quadrotor


class Steering:
    """For a craft whose autopilot closes the rate loop, the two are the same."""

    def __init__(self, robot: "Quadrotor", like: Array) -> None:
        pass

    def to_command(self, thrust_and_rates: Array, rates_b: Array, rotation: Array) -> Array:
        return thrust_and_rates

    def from_command(self, command: Array, rates_b: Array, rotation: Array) -> Array:
        return command


class MotorSteering(Steering):
    """For motor-level control: a proportional rate loop and a mixer, and their exact inverse."""

    def __init__(self, robot: "Quadrotor", like: Array) -> None:
        gains = np.array([1.0, *[robot.envelope.rate_gain] * 3])
        self.mix = constant((np.linalg.inv(robot.body.effect) * gains).T, like)
        self.unmix = constant((robot.body.effect / gains[:, None]).T, like)
        self.pad = constant(np.eye(4)[1:], like)
        self.full_speed = robot.body.rotor_speed

    def to_command(self, thrust_and_rates: Array, rates_b: Array, rotation: Array) -> Array:
        shares = (thrust_and_rates - rates_b @ self.pad) @ self.mix
        return self.full_speed * shares.clip(0.0, 1.0) ** 0.5

    def from_command(self, command: Array, rates_b: Array, rotation: Array) -> Array:
        return (command / self.full_speed) ** 2 @ self.unmix + rates_b @ self.pad


def turn_towards(rotation: Array, direction_w: Array) -> Array:
    """(batch, 3) the body-frame turn that swings the thrust axis onto `direction_w` by the shortest way.

    Its length is 2 sin(angle / 2): the angle itself when that is small, and still growing when upside down.
    """
    target_b = to_body(rotation, direction_w / norm(direction_w).clip(1e-6, None))
    x, y, z = target_b[:, 0], target_b[:, 1], target_b[:, 2:]
    return namespace(x).stack([-y, x, 0 * x], -1) / (0.5 + 0.5 * z).clip(1e-4, None) ** 0.5
