"""An arm above a table. It is commanded in joint rates, so that a command of zero holds it where it is."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from handrail.formats.arrays import NUMPY, Array, namespace, norm
from handrail.formats.errors import UserError, unknown
from handrail.formats.settings import setting
from handrail.formats.signals import Signal, Signals
from handrail.robots.arm.description import ArmJoint, Gripper, Site, Sphere, Tool
from handrail.robots.arm.excitation import Shaker
from handrail.robots.arm.kinematics import Kinematics
from handrail.robots.arm.limits import Limits
from handrail.robots.arm.reckless import RecklessArm
from handrail.robots.arm.scripts import Scripts
from handrail.robots.articulated.robot import Articulated
from handrail.robots.quantities import COMMON, Quantity
from handrail.robots.robot import CommandRange, Controller

MOST_SPHERES, MOST_BOXES = 200, 32
OVERSPEED = 1.2
"""A joint that moves this many times its `speed` has broken the limit. A position loop overshoots by less."""
REST_SPEED = 0.05
"""rad/s under which a joint is at rest. A held arm still trembles, and gives way a little to a push."""


@dataclass(frozen=True, kw_only=True)
class Arm(Articulated):
    kind: ClassVar[str] = "arm"

    control: str = setting("joint_rates", "joint_rates", choices=("joint_rates",))
    period: float = setting(0.04, "s between commands", least=0.002, most=0.1)
    joints: tuple[ArmJoint, ...] = setting(doc="from the base to the tool")
    tool: Tool = setting(Tool(), "the point that tasks move: between the fingers, or at the flange")
    gripper: Gripper = setting(Gripper())
    spheres: tuple[Sphere, ...] = setting(doc="what the guard keeps off the table and out of boxes")
    site: Site = setting(Site(), "what stands round the arm")
    limits: Limits = setting(Limits(), "what the guard allows a policy")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.spheres) <= MOST_SPHERES:
            raise UserError(f"spheres: there must be 1 to {MOST_SPHERES}, not {len(self.spheres)}")
        if len(self.site.keep_out) > MOST_BOXES:
            raise UserError(f"site.keep_out: at most {MOST_BOXES} boxes, not {len(self.site.keep_out)}")
        for sphere in self.spheres:
            if sphere.joint not in self.joint_names:
                raise UserError(f"spheres: {unknown('joint', sphere.joint, self.joint_names)}")
        if self.gripper.joint in self.joint_names:
            raise UserError(f"gripper.joint {self.gripper.joint!r} must not be one of `joints` too")
        gaps = self.kinematics(NUMPY).gaps(self.kinematics(NUMPY).pose(self.per_joint("default")[None]))[0]
        if not gaps.min() > self.limits.allowance:
            what, sphere = np.unravel_index(gaps.argmin(), gaps.shape)
            raise UserError(
                f"in the default pose, a sphere of {self.spheres[sphere].joint} is within limits.allowance of "
                f"{f'keep-out box {what}' if what else 'the table'}"
            )

    @cached_property
    def _kinematics(self) -> dict[Any, Kinematics]:
        return {}

    def kinematics(self, like: Array) -> Kinematics:
        """Made once for each library and device."""
        key = (str(like.dtype), str(getattr(like, "device", "cpu")))
        if key not in self._kinematics:
            self._kinematics[key] = Kinematics(self, like)
        return self._kinematics[key]

    @cached_property
    def reach(self) -> float:
        """m from the first joint to the tool, with the arm stretched out, at most."""
        travel = np.ptp(self.per_joint("range"), axis=1) @ self.per_joint("slides")
        return float(np.linalg.norm([*self.per_joint("origin")[1:], self.tool.origin], axis=1).sum() + travel)

    @property
    def signals(self) -> tuple[Signal, ...]:
        return (*self.encoders, *[Signal("gripper_opening", (1,), "share of the stroke")] * bool(self.gripper.joint))

    @property
    def optional_signals(self) -> tuple[Signal, ...]:
        """That of the hottest drive."""
        return (Signal("temperature", (1,), "°C"),)

    @property
    def quantities(self) -> dict[str, Quantity]:
        """The position and the speed are the tool's."""

        def position(joints: Array) -> Array:
            return self.kinematics(joints).pose(joints).position

        def speed(joints: Array, rates: Array) -> Array:
            kinematics = self.kinematics(joints)
            return norm((rates[..., None] * kinematics.jacobian(kinematics.pose(joints))[..., :3]).sum(1))

        return {
            "position": Quantity(("joint_positions",), position, 3),
            **COMMON,
            "speed": Quantity(("joint_positions", "joint_velocities"), speed),
            "clearance": self._clearance_from("joint_positions"),
        }

    @property
    def commands(self) -> tuple[Signal, ...]:
        """A gripper that is told to close on something goes on squeezing it, also at a rate of zero."""
        rates = Signal("joint_rates", (len(self.joints),), "rad/s", "joints")
        return (rates, *[Signal("gripper_rate", (1,), "strokes/s")] * bool(self.gripper.joint))

    @property
    def command_range(self) -> CommandRange:
        high = (*self.per_joint("speed").tolist(), *[self.gripper.speed] * bool(self.gripper.joint))
        return CommandRange(tuple(-speed for speed in high), (0.0,) * len(high), high)

    def standing(self, state: Signals) -> Signals:
        return state | {"joint_velocities": np.zeros_like(state["joint_velocities"])}

    def stands(self, truth: Signals) -> bool:
        return bool(abs(truth["joint_velocities"]).max() < REST_SPEED)

    def base(self, like: Array) -> Controller:
        return Scripts(self, like)

    def reckless(self, count: int, rng: np.random.Generator) -> Controller:
        return RecklessArm(self, count, rng)

    def excitation(self, like: Array) -> Controller:
        return Shaker(self, like)

    def clearance(self, truth: Signals) -> Array:
        positions, xp = truth["joint_positions"], namespace(truth["joint_positions"])
        kinematics = self.kinematics(positions)
        gaps = kinematics.gaps(kinematics.pose(positions)).reshape(len(positions), -1)
        return xp.amin(xp.concatenate([gaps, kinematics.travel_left(positions)], -1), -1)

    def breached(self, truth: Signals, parking: Array) -> Array:
        velocities = truth["joint_velocities"]
        slow = (abs(velocities) < OVERSPEED * self.kinematics(velocities).speeds).all(-1)
        return ~(slow & (self.clearance(truth) > 0))

    def boundary(self) -> Array:
        middle, around = np.array(self.joints[0].origin[:2]), np.array([-self.reach, self.reach])
        table = (middle[0] + around, middle[1] + around, [self.site.table])
        lines = []
        for sides in (table, *((box.x, box.y, box.z) for box in self.site.keep_out)):
            corners = np.array(list(itertools.product(*sides)))
            lines += [pair for pair in itertools.combinations(corners, 2) if (pair[0] != pair[1]).sum() == 1]
        return np.array(lines)

    def figure(self, truth: Signals) -> Array:
        pose = self.kinematics(NUMPY).pose(truth["joint_positions"])
        origins = pose.frames[:, :, :3, 3]
        foot = origins[:, :1] * [1, 1, 0] + [0, 0, self.site.table]
        points = np.concatenate([foot, origins, pose.position[:, None]], 1)
        return np.stack([points[:, :-1], points[:, 1:]], 2)
