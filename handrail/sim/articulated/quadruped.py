"""A quadruped on flat or rough ground."""

from typing import Any

import mujoco
import torch
from torch import Tensor

from handrail.formats.errors import UserError, unknown
from handrail.formats.signals import Signal, Signals
from handrail.robots.quadruped.robot import JOINTS, Quadruped
from handrail.sim.articulated.scene import add_position_sensor, bare_scene
from handrail.sim.articulated.terrain import Terrain
from handrail.sim.articulated.world import COMMON_DRAWS, ArticulatedWorld, assign
from handrail.sim.models.feet import foot_of

TIME_STEP = 0.005
"""s, unless the model asks for a longer one. MuJoCo's default of 0.002 s costs time and changes little."""
EXTRAS = (
    Signal("position", (3,), "m", "world"),
    Signal("linear_velocity", (3,), "m/s", "world"),
    Signal("height", (1,), "m"),
    Signal("foot_heights", (4,), "m"),
    Signal("foot_speeds", (4,), "m/s"),
)
"""Heights are above the ground beneath, and a foot's speed is along it."""


class QuadrupedWorld(ArticulatedWorld):
    """A start's height is above the ground. One that is too low for the trunk lies on its belly, with the power off."""

    fusable = True
    robot: Quadruped

    def __init__(self, robot: Quadruped, count: int, device: torch.device) -> None:
        super().__init__(robot, count, device)
        self.draws += 6  # The IMU's mounting, and the gyro's bias.
        spec = bare_scene(robot, self.motors)
        trunk, radii = _floating_trunk(spec, robot), _mark_feet(spec, robot)
        self.terrain = Terrain(robot.ground.roughness, device)
        self.terrain.add_to(spec)
        self.build(spec, max(spec.option.timestep, TIME_STEP), EXTRAS)
        free = self.model.joint(int(self.model.body(trunk.id).jntadr[0]))
        self.pushed, self._pose, self._twist = trunk.id, int(free.qposadr[0]), int(free.dofadr[0])
        self._radii, self._off = self.tensor(radii), self.tensor(robot.off_command)
        self.lying_height = self._lying_height()
        self._corners = (
            self.tensor([[1, 1], [1, -1], [-1, 1], [-1, -1]]) * self.tensor([robot.body.length, robot.body.width]) / 2
        )

    def _lying_height(self) -> float:
        """The trunk's, after it has been let down in the crouch for a second."""
        model, data = self.model, mujoco.MjData(self.model)
        data.qpos[self._pose : self._pose + 7] = (0, -30, 0.45 * self.robot.body.height, 1, 0, 0, 0)
        data.qpos[self._places.cpu().numpy()] = data.ctrl[:] = self.robot.body.crouch
        mujoco.mj_step(model, data, round(1 / self.substep))
        return float(data.qpos[self._pose + 2])

    def place(self, mask: Tensor, start: Signals, positions: Tensor, velocities: Tensor) -> None:
        place, height = start["position"][:, :2], start["position"][:, 2:]
        ground = self.terrain.height(place[:, None] + self._corners).amax(-1, keepdim=True)
        pose = [place, ground + height.clamp(min=self.lying_height), start["orientation"].roll(1, -1)]
        positions[:, self._pose : self._pose + 7] = torch.cat(pose, -1)
        linear = start.get("linear_velocity", torch.zeros_like(start["position"]))
        velocities[:, self._twist : self._twist + 6] = torch.cat([linear, start["angular_velocity"]], -1)
        assign(self.command, mask & (height[:, 0] <= self.lying_height), self._off)

    def drive(self, commands: Tensor) -> Tensor:
        """The gains of a period are those that have arrived by its middle."""
        gains = commands[:, self.substeps // 2, JOINTS:].clamp(min=0)
        self.set_gains(gains[:, :JOINTS], gains[:, JOINTS:])
        return commands[:, :, :JOINTS]

    def observe(self) -> Signals:
        fields = self.physics.fields
        pose = fields["qpos"][:, self._pose : self._pose + 7].float()
        twist = fields["qvel"][:, self._twist : self._twist + 6].float()
        points = torch.cat([pose[:, None, :3], self.physics.sensors()[:, :12].reshape(-1, 4, 3)], 1)
        heights = points[:, :, 2] - self.terrain.height(points)
        return {
            "orientation": pose[:, 3:].roll(-1, -1),
            "angular_velocity": twist[:, 3:],
            "position": pose[:, :3],
            "linear_velocity": twist[:, :3],
            "height": heights[:, :1],
            "foot_heights": heights[:, 1:] - self._radii,
            "foot_speeds": self.foot_velocities()[:, :, :2].norm(dim=-1),
        }

    def foot_velocities(self) -> Tensor:
        """(count, 4, 3) m/s in the world frame."""
        return self.physics.sensors()[:, 12:].reshape(-1, 4, 3)

    def disturb(self, exact: Signals) -> Signals:
        noise, errors, biases = (
            self.robot.noise,
            self.dice.normal(6, 2 * JOINTS),
            self.drawn[:, COMMON_DRAWS + JOINTS :],
        )
        turn = (noise.orientation * errors[:, :3] + noise.orientation_bias * biases[:, :3]) / 2
        vector, scalar = exact["orientation"][:, :3], exact["orientation"][:, 3:]
        turned = [vector + scalar * turn + vector.cross(turn, -1), scalar - (vector * turn).sum(-1, keepdim=True)]
        drift = noise.angular_velocity * errors[:, 3:] + noise.gyro_bias * biases[:, 3:]
        return {
            "orientation": torch.nn.functional.normalize(torch.cat(turned, -1)),
            "angular_velocity": exact["angular_velocity"] + drift,
        }


class QuadrupedWarpWorld(QuadrupedWorld):
    warp = True


def _floating_trunk(spec: Any, robot: Quadruped) -> Any:
    """The root of the legs' tree. A URDF's is fixed to the world unless it says otherwise."""
    trunk = spec.joint(robot.joints[0].name).parent
    while trunk.parent.name != "world":
        trunk = trunk.parent
    if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in trunk.joints):
        trunk.add_freejoint()
    return trunk


def _mark_feet(spec: Any, robot: Quadruped) -> list[float]:
    """Adds sensors for the feet's positions, and then for their velocities. Returns the feet's radii."""
    links = [body.name for body in spec.bodies]
    if strangers := [name for name in robot.body.feet if name not in links]:
        raise UserError(f"body.feet: {unknown('link', strangers[0], links)}")
    model, sites = spec.compile(), [f"handrail_foot_{number}" for number in range(4)]
    feet = [foot_of(model, name) for name in robot.body.feet]
    for link, site, foot in zip(robot.body.feet, sites, feet, strict=True):
        spec.body(link).add_site(name=site, pos=foot.centre, group=5)
        add_position_sensor(spec, site)
    for site in sites:
        spec.add_sensor(type=mujoco.mjtSensor.mjSENS_FRAMELINVEL, objtype=mujoco.mjtObj.mjOBJ_SITE, objname=site)
    return [foot.radius for foot in feet]
