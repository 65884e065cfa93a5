"""A robot of named joints."""

from abc import ABC
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError
from handrail.formats.settings import setting
from handrail.formats.signals import Signal
from handrail.robots.articulated.description import Joint, Noise, Randomisation
from handrail.robots.robot import Robot

MOST_JOINTS = 32


@dataclass(frozen=True, kw_only=True)
class Articulated(Robot, ABC):
    """Every signal and command with one number a joint has them in the order of `joints`."""

    near: ClassVar[float] = 0.05

    model: str = setting(doc="the MJCF or URDF file that is simulated. The guard does not read it")
    joints: tuple[Joint, ...] = setting(doc="in the order of the policy's inputs and outputs")
    randomisation: Randomisation = setting(Randomisation(), "[low, high], drawn for each episode")
    noise: Noise = setting(Noise(), "standard deviation of each simulated measurement")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.joints) <= MOST_JOINTS:
            raise UserError(f"joints: there must be 1 to {MOST_JOINTS}, not {len(self.joints)}")
        if twice := [name for name, count in Counter(self.joint_names).items() if count > 1]:
            raise UserError(f"joints: {', '.join(twice)} named twice")

    @property
    def joint_names(self) -> tuple[str, ...]:
        return tuple(joint.name for joint in self.joints)

    def per_joint(self, key: str) -> Array:
        """(joints, ...) one key of every joint, such as `default` or `range`."""
        return np.array([getattr(joint, key) for joint in self.joints])

    @property
    def encoders(self) -> tuple[Signal, ...]:
        shape = (len(self.joints),)
        return Signal("joint_positions", shape, "rad", "joints"), Signal("joint_velocities", shape, "rad/s", "joints")

    @property
    def longest_delay(self) -> float:
        return self.randomisation.delay.high

    def differences(self, trained: Robot) -> list[str]:
        if not isinstance(trained, Articulated) or trained.joint_names == self.joint_names:
            return []
        return [f"its joints are {', '.join(trained.joint_names)}, and the robot's {', '.join(self.joint_names)}"]
