"""What an arm's tasks put on its table."""

import math
from typing import Any, ClassVar

import mujoco
import torch
from torch import Tensor

from handrail.formats.signals import Signal, Signals
from handrail.robots.arm.goals import CUBE, HOLE_DEPTH, HOLE_WIDTH, PEG_LENGTH, PEG_WIDTH
from handrail.sim.articulated.world import ArticulatedWorld, assign
from handrail.sim.ground import ANYTHING, add_shape

ARM, PROP, PEG = 1, 2, 4
"""Bits of `contype`."""
BOX, CYLINDER = mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_CYLINDER
RED_CUBE = {"type": BOX, "size": (CUBE / 2,) * 3, "rgba": (0.85, 0.15, 0.1, 1)}
OBJECT_MASS = 0.1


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

    signals = (
        Signal("object_position", (3,), "m", "world"),
        Signal("object_yaw", (1,), "rad", "world"),
        Signal("object_velocity", (3,), "m/s", "world"),
    )

    def add_to(self, spec: Any, tool: Any) -> None:
        """As the last body, its coordinates are the last of MuJoCo's."""
        _add_object(spec, "cube", **RED_CUBE)

    def place(self, world: ArticulatedWorld, mask: Tensor, start: Signals, positions: Tensor) -> None:
        positions[:, -7:] = _upright(start["object_position"], start["object_yaw"])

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


class Clutter(Props):
    """Three objects as high as the cube, and two mats that are only paint."""

    objects: ClassVar[dict[str, dict[str, Any]]] = {
        "cube": RED_CUBE,
        "can": {"type": CYLINDER, "size": (0.022, CUBE / 2, 0), "rgba": (0.1, 0.3, 0.9, 1)},
        "brick": {"type": BOX, "size": (0.026, 0.016, CUBE / 2), "rgba": (0.95, 0.8, 0.1, 1)},
    }
    mats: ClassVar[dict[str, tuple[float, ...]]] = {"green": (0.1, 0.75, 0.3, 1), "black": (0.08, 0.08, 0.08, 1)}
    mat_radius = 0.045
    signals = (Signal("object_positions", (9,), "m", "world"), Signal("mat_positions", (6,), "m", "world"))

    def add_to(self, spec: Any, tool: Any) -> None:
        for name, colour in self.mats.items():
            mat = spec.worldbody.add_body(name=f"handrail_{name}", mocap=True)
            add_shape(mat, type=CYLINDER, size=(self.mat_radius, 0.0005, 0), rgba=colour, conaffinity=0)
        for name, shape in self.objects.items():
            _add_object(spec, name, **shape)

    def place(self, world: ArticulatedWorld, mask: Tensor, start: Signals, positions: Tensor) -> None:
        poses = _upright(start["object_positions"].unflatten(-1, (-1, 3)), start["object_yaws"][..., None])
        positions[:, -21:] = poses.flatten(1)
        assign(world.physics.fields["mocap_pos"][:, -2:], mask, start["mat_positions"].unflatten(-1, (-1, 3)))

    def observe(self, world: ArticulatedWorld) -> Signals:
        fields = world.physics.fields
        return {
            "object_positions": fields["qpos"][:, -21:].unflatten(-1, (-1, 7))[..., :3].flatten(1).float(),
            "mat_positions": fields["mocap_pos"][:, -2:].flatten(1).float(),
        }


def _add_object(spec: Any, name: str, **shape: Any) -> None:
    body = spec.worldbody.add_body(name=f"handrail_{name}", pos=(0, 0, 10))
    body.add_freejoint()
    # A grip presses far harder than the object's weight, for which MuJoCo's contacts are tuned.
    add_shape(body, contype=PROP, priority=1, solimp=(0.98, 0.99, 0.001, 0.5, 2), mass=OBJECT_MASS, **shape)


def _upright(position: Tensor, yaw: Tensor) -> Tensor:
    """A free joint's coordinates."""
    return torch.cat([position, (yaw / 2).cos(), 0 * yaw, 0 * yaw, (yaw / 2).sin()], -1)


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
