"""A quadruped with an IMU and encoders. A command carries its own gains, so a policy runs with those it knows."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from handrail.formats.arrays import NUMPY, Array, namespace, norm
from handrail.formats.errors import UserError
from handrail.formats.settings import Range, setting
from handrail.formats.signals import QUATERNION, Signal, Signals
from handrail.robots.articulated.description import Joint, Randomisation
from handrail.robots.articulated.robot import Articulated
from handrail.robots.quadruped.description import LEGS, Body, Gait, Ground, Noise
from handrail.robots.quadruped.excitation import Shaker
from handrail.robots.quadruped.limits import Fence, Limits
from handrail.robots.quadruped.reckless import RecklessWalker
from handrail.robots.quadruped.trot import Trot
from handrail.robots.quantities import COMMON, Quantity
from handrail.robots.robot import CommandRange, Controller
from handrail.robots.rotations import RotationMatrix

JOINTS, GRAVITY = 12, 9.81
IMU = (Signal("orientation", (4,), QUATERNION, "world"), Signal("angular_velocity", (3,), "rad/s", "body"))
VELOCITY = Signal("goal_velocity", (3,), "m/s, m/s, rad/s", "body")
"""Forward, to the left, and turning left."""
OPTIONAL = (
    Signal("battery", (1,), "share of a full charge"),
    Signal("temperature", (1,), "°C"),
    Signal("position", (3,), "m", "world"),
)
"""The temperature is the hottest motor's. With a position, in the orientation's frame, the guard keeps to the fence."""
SIMULATED = (
    Signal("position", (3,), "m", "world"),
    Signal("linear_velocity", (3,), "m/s", "world"),
    Signal("height", (1,), "m"),
    Signal("joint_torques", (JOINTS,), "N m", "joints"),
)
COMMANDS = (
    Signal("joint_targets", (JOINTS,), "rad", "joints"),
    Signal("joint_stiffness", (JOINTS,), "N m/rad", "joints"),
    Signal("joint_damping", (JOINTS,), "N m s/rad", "joints"),
)
"""Each motor gives stiffness × (target - position) - damping × velocity."""
LEG_NAMES = (("FL", "FR", "RL", "RR"), ("FL", "FR", "HL", "HR"), ("LF", "RF", "LH", "RH"))
"""How makers begin the joints' names. Drivers go by the order, so one that these names contradict is refused."""
OVERREACH = 1.0
"""rad past the end of its range that a target may lie. Walking policies aim there on purpose, to get torque."""
LOW, STILL = 0.45, 0.1
"""Under this share of its height the trunk is down, and under this many heights a second it is at rest."""


@dataclass(frozen=True, kw_only=True)
class Quadruped(Articulated):
    kind: ClassVar[str] = "quadruped"

    control: str = setting("joint_targets", "joint_targets, with their gains", choices=("joint_targets",))
    period: float = setting(0.02, "s between commands", least=0.002, most=0.05)
    joints: tuple[Joint, ...] = setting(doc=f"hip, thigh and calf of each leg: {', '.join(LEGS)}")
    body: Body = setting(doc="the nominal robot")
    gait: Gait = setting(Gait(), "the velocities that it may be told, and the stride that training asks for")
    ground: Ground = setting(Ground())
    limits: Limits = setting(Limits(), "what the guard allows a policy")
    fence: Fence = setting(Fence(), "where the trunk must stay. It is off unless `sensors` names position")
    randomisation: Randomisation = setting(
        Randomisation(mass=Range(0.9, 1.2), centre_of_mass=0.03, push=40.0), "[low, high], drawn for each episode"
    )
    noise: Noise = setting(Noise(), "standard deviation of each simulated measurement")

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, values in (("joints", self.joints), ("body.crouch", self.body.crouch)):
            if len(values) != JOINTS:
                raise UserError(f"{name}: a quadruped has {JOINTS}, not {len(values)}")
        legs = tuple(name[:2].upper() for name in self.joint_names[::3])
        if any(legs != order and sorted(legs) == sorted(order) for order in LEG_NAMES):
            raise UserError(f"joints: the legs must come as {', '.join(LEGS)}, and their names say {', '.join(legs)}")
        if np.allclose(self.body.crouch, self.per_joint("default"), atol=0.05):
            raise UserError("body.crouch must differ from the joints' default pose, in which the robot stands")
        for key in ("stiffness", "damping"):
            if (most := self.per_joint(key).max()) > getattr(self.limits, key):
                raise UserError(f"limits.{key} must be at least the joints' own, {most:g}")

    @property
    def signals(self) -> tuple[Signal, ...]:
        return (*self.encoders, *IMU)

    @property
    def optional_signals(self) -> tuple[Signal, ...]:
        return OPTIONAL

    @property
    def simulated_signals(self) -> tuple[Signal, ...]:
        return SIMULATED

    @property
    def quantities(self) -> dict[str, Quantity]:
        return {**COMMON, "clearance": self._clearance_from("orientation")}

    @property
    def commands(self) -> tuple[Signal, ...]:
        return COMMANDS

    @property
    def command_range(self) -> CommandRange:
        (low, high), each, limits = self.per_joint("range").T, np.ones(JOINTS), self.limits
        parts = (
            (low - OVERREACH, 0 * each, 0 * each),
            tuple(map(self.per_joint, ("default", "stiffness", "damping"))),
            (high + OVERREACH, limits.stiffness * each, limits.damping * each),
        )
        return CommandRange(*(tuple(np.concatenate(part).tolist()) for part in parts))

    def firmer_gains(self, stiffer: float, more_damped: float) -> Array:
        """(24,) so many times each joint's stiffness, and then its damping, as far as the limits allow."""
        stiffness = (stiffer * self.per_joint("stiffness")).clip(None, self.limits.stiffness)
        return np.append(stiffness, (more_damped * self.per_joint("damping")).clip(None, self.limits.damping))

    @property
    def stand_speed(self) -> float:
        """m/s up to which the backup dares to stand in a lost policy's place."""
        return float(self.limits.stand_speed * (GRAVITY * self.body.height) ** 0.5)

    @property
    def off_command(self) -> tuple[float, ...]:
        """Damping alone. With no torque at all, a standing robot would drop."""
        return (*self.body.crouch, *(0.0,) * JOINTS, *(self.limits.limp_damping,) * JOINTS)

    def standing(self, state: Signals) -> Signals:
        """It lies on its belly."""
        heading = state["orientation"] * np.array([0, 0, 1, 1], state["orientation"].dtype)
        return {
            "position": state["position"] * np.array([1, 1, 0], heading.dtype),
            "orientation": heading / norm(heading),
            "angular_velocity": np.zeros_like(heading[:, :3]),
            "joint_positions": np.tile(np.array(self.body.crouch, heading.dtype), (len(heading), 1)),
            "joint_velocities": np.zeros((len(heading), JOINTS), heading.dtype),
        }

    def stands(self, truth: Signals) -> bool:
        """It lies still, with its trunk down. Damping leaves the legs wherever they come to rest."""
        down = truth["height"][0, 0] < LOW * self.body.height and self.clearance(truth)[0] > 0
        return bool(down and norm(truth["linear_velocity"]) < STILL * self.body.height)

    def base(self, like: Array) -> Controller:
        return Trot(self, like)

    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        return RecklessWalker(self, count, rng)

    def excitation(self, like: Array) -> Controller:
        return Shaker(self, like)

    def clearance(self, truth: Signals) -> Array:
        """How far the trunk's top could swing before the robot has fallen."""
        x, y = truth["orientation"][:, 0], truth["orientation"][:, 1]
        tilt = namespace(x).arccos((1 - 2 * (x * x + y * y)).clip(-1.0, 1.0))
        return self.body.height * (self.limits.tilt - tilt)

    def breached(self, truth: Signals, parking: Array) -> Array:
        """It has fallen if it is tilted past the limit, or is down on its belly when it should stand."""
        return ~((self.clearance(truth) > 0) & (parking | (truth["height"][:, 0] > LOW * self.body.height)))

    def boundary(self) -> Array:
        if "position" not in self.sensors:
            return np.zeros((0, 2, 3))
        (west, east), (south, north) = self.fence.x, self.fence.y
        corners = np.array([[west, south, 0], [east, south, 0], [east, north, 0], [west, north, 0]])
        return np.stack([corners, np.roll(corners, 1, 0)], 1)

    def figure(self, truth: Signals) -> Array:
        body, angles = self.body, truth["joint_positions"].reshape(-1, 4, 3)
        hips = np.array([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]) * [body.length / 2, body.width / 2, 0]

        def limb(length: float, pitch: Array) -> Array:
            roll = angles[..., 0]
            return length * np.stack([-np.sin(pitch), np.sin(roll) * np.cos(pitch), -np.cos(roll) * np.cos(pitch)], -1)

        knees = hips + limb(body.thigh, angles[..., 1])
        feet, hips = knees + limb(body.calf, angles[..., 1] + angles[..., 2]), hips + 0 * knees
        pairs = ((hips, knees), (knees, feet), (hips, hips[:, [1, 3, 0, 2]]))
        lines_b = np.concatenate([np.stack(pair, 2) for pair in pairs], 1)
        lines = np.einsum("nij,nlej->nlei", RotationMatrix(NUMPY)(truth["orientation"]), lines_b)
        return lines + truth["position"][:, None, None]
