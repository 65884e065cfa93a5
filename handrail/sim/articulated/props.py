"""What an arm's tasks put on its table."""

import math
from typing import Any

import mujoco
import torch
from torch import Tensor

from handrail.formats.signals import Signal, Signals
from handrail.robots.arm.goals import CUBE, HOLE_DEPTH, HOLE_WIDTH, PEG_LENGTH, PEG_WIDTH
from handrail.sim.articulated.world import ArticulatedWorld, assign
from handrail.sim.ground import ANYTHING, add_shape

ARM, PROP, PEG = 1, 2, 4
"""Bits of `contype`."""
BOX = mujoco.mjtGeom.mjGEOM_BOX


class Props:
    """An empty table."""

    longest_step = 0.01
    """s of a time step at which its contacts still hold."""
    grip = 1.0
    """The share of the robot file's friction that its surfaces have."""
    signals: tuple[Signal, ...] = ()
    """What it adds to the world's truth."""

    def add_to(self, spec: Any, tool: Any) -> None:
        """`tool` is a body at the tool's point. Any sensors follow the three numbers of its position."""

    def place(self, world: ArticulatedWorld, mask: Tensor, start: Signals, positions: Tensor) -> None:
        """Begin an episode. `positions` is MuJoCo's `qpos`, of which only the rows in `mask` are used."""

    def observe(self, world: ArticulatedWorld) -> Signals:
        return {}


class Cube(Props):
    """It starts at `object_position`, turned by `object_yaw`."""

    mass = 0.1
    signals = (
        Signal("object_position", (3,), "m", "world"),
        Signal("object_yaw", (1,), "rad", "world"),
        Signal("object_velocity", (3,), "m/s", "world"),
    )

    def add_to(self, spec: Any, tool: Any) -> None:
        """As the last body, its coordinates are the last of MuJoCo's."""
        cube = spec.worldbody.add_body(name="handrail_cube", pos=(0, 0, 10))
        cube.add_freejoint()
        shape = {"type": BOX, "size": (CUBE / 2,) * 3, "mass": self.mass, "rgba": (0.85, 0.15, 0.1, 1)}
        # A grip presses far harder than the cube's weight, for which MuJoCo's contacts are tuned.
        add_shape(cube, contype=PROP, priority=1, solimp=(0.98, 0.99, 0.001, 0.5, 2), **shape)

    def place(self, world: ArticulatedWorld, mask: Tensor, start: Signals, positions: Tensor) -> None:
        half = start["object_yaw"] / 2
        positions[:, -7:] = torch.cat([start["object_position"], half.cos(), 0 * half, 0 * half, half.sin()], -1)

    def observe(self, world: ArticulatedWorld) -> Signals:
        """Whichever face is up, the yaw is that of a level edge."""
        pose = world.physics.fields["qpos"][:, -7:].float()
        w, x, y, z = pose[:, 3:].split(1, -1)
        along_x = torch.atan2(2 * (x * y + w * z), 1 - 2 * (y * y + z * z))
        along_y = torch.atan2(1 - 2 * (x * x + z * z), 2 * (x * y - w * z))
        return {
            "object_position": pose[:, :3],
            "object_yaw": torch.where((2 * (x * z - w * y)).abs() < 0.7, along_x, along_y),
            "object_velocity": world.physics.fields["qvel"][:, -6:-3].float(),
        }


class Socket(Props):
    """A peg in the tool, and a block with a hole of twelve sides and no chamfer. Its mouth is at `hole_position`."""

    longest_step, sides, wall = 0.008, 12, 0.03
    grip = 0.4  # Metal on metal, where the robot file has rubber pads in mind.
    signals = (Signal("hole_position", (3,), "m", "world"), Signal("contact_force", (1,), "N"))

    def add_to(self, spec: Any, tool: Any) -> None:
        radius, capsule = PEG_WIDTH / 2, mujoco.mjtGeom.mjGEOM_CAPSULE
        place = {"type": capsule, "pos": (0, 0, PEG_LENGTH / 2 - radius)}
        peg = {"contype": PEG, "conaffinity": 0, "mass": 0.03, "rgba": (0.9, 0.7, 0.1, 1)}
        add_shape(tool, size=(radius, PEG_LENGTH / 2, 0), **place, **peg)
        tool.add_site(name="handrail_peg", size=(1.5 * radius, PEG_LENGTH / 2, 0), group=5, **place)
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_TOUCH, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="handrail_peg")

        block = spec.worldbody.add_body(name="handrail_socket", mocap=True)
        out, half = (HOLE_WIDTH + self.wall) / 2, (HOLE_WIDTH / 2 + self.wall) * math.tan(math.pi / self.sides)
        hard = {"priority": 1, "solref": (0.016, 1), "solimp": (0.99, 0.999, 0.0005, 0.5, 2), "conaffinity": ANYTHING}
        for angle in (2 * math.pi * side / self.sides for side in range(self.sides)):
            middle = (out * math.cos(angle), out * math.sin(angle), -HOLE_DEPTH / 2)
            turn, size = (math.cos(angle / 2), 0, 0, math.sin(angle / 2)), (self.wall / 2, half, HOLE_DEPTH / 2)
            add_shape(block, type=BOX, pos=middle, quat=turn, size=size, rgba=(0.3, 0.45, 0.7, 1), **hard)

    def place(self, world: ArticulatedWorld, mask: Tensor, start: Signals, positions: Tensor) -> None:
        assign(world.physics.fields["mocap_pos"][:, -1], mask, start["hole_position"])

    def observe(self, world: ArticulatedWorld) -> Signals:
        mouth = world.physics.fields["mocap_pos"][:, -1].float()
        return {"hole_position": mouth, "contact_force": world.physics.sensors()[:, 3:4]}
