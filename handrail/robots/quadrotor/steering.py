"""Between the robot's command and the [thrust, body rates] in which controllers and the guard think."""

import math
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


class AttitudeSteering(Steering):
    """For a craft whose autopilot takes roll and pitch: the angles for which its attitude loop asks for these rates.

    As in the Crazyflie's firmware, the errors in roll and pitch times one gain are the rates about body x and y.
    """

    def __init__(self, robot: "Quadrotor", like: Array) -> None:
        self.gains = constant([1, robot.attitude_gain, robot.attitude_gain, 1], like)
        self.pad = constant(np.eye(4)[1:3], like)

    def to_command(self, thrust_and_rates: Array, rates_b: Array, rotation: Array) -> Array:
        return thrust_and_rates / self.gains + roll_and_pitch(rotation) @ self.pad

    def from_command(self, command: Array, rates_b: Array, rotation: Array) -> Array:
        return (command - roll_and_pitch(rotation) @ self.pad) * self.gains


def roll_and_pitch(rotation: Array) -> Array:
    """(batch, 2) rad, for R = Rz(yaw) Ry(pitch) Rx(roll). With the nose straight up or down, roll is arbitrary."""
    xp, up_b = namespace(rotation), rotation[:, 2]
    sines = xp.concatenate([up_b[:, 1:2] / norm(up_b[:, 1:]).clip(1e-6, None), -up_b[:, :1]], -1)
    # From the sines, since in float32 a cosine cannot tell angles under 0.0003 rad apart.
    angles = math.pi / 2 - xp.arccos(sines.clip(-1.0, 1.0))
    roll = angles[:, :1]
    inverted_roll = xp.where(roll < 0, -math.pi - roll, math.pi - roll)
    return xp.concatenate([xp.where(up_b[:, 2:] < 0, inverted_roll, roll), angles[:, 1:]], -1)


def turn_towards(rotation: Array, direction_w: Array) -> Array:
    """(batch, 3) the body-frame turn that swings the thrust axis onto `direction_w` by the shortest way.

    Its length is 2 sin(angle / 2): the angle itself when that is small, and still growing when upside down.
    """
    target_b = to_body(rotation, direction_w / norm(direction_w).clip(1e-6, None))
    x, y, z = target_b[:, 0], target_b[:, 1], target_b[:, 2:]
    return namespace(x).stack([-y, x, 0 * x], -1) / (0.5 + 0.5 * z).clip(1e-4, None) ** 0.5
