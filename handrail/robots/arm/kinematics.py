"""Where an arm's links are, and how they move with its joints. For numpy, torch and ONNX alike."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from handrail.formats.arrays import Array, constant, namespace, norm
from handrail.robots.rotations import RotationMatrix

if TYPE_CHECKING:
    from handrail.robots.arm.robot import Arm


class Pose(NamedTuple):
    """In the world frame."""

    frames: Array
    """(batch, joints, 4, 4) each joint's homogeneous transform."""
    position: Array
    """(batch, 3) of the tool."""
    rotation: Array
    """(batch, 3, 3) of the tool."""


def transform(origin: tuple[float, ...], rotation: tuple[float, ...]) -> Array:
    matrix, quaternion = np.eye(4), np.array([rotation], float)
    matrix[:3, :3], matrix[:3, 3] = RotationMatrix(quaternion)(quaternion / norm(quaternion))[0], origin
    return matrix


def _motion_terms(axis: Array, slides: bool) -> Array:
    """(4, 4, 4): a joint's own transform is these, weighted by 1, cos q, sin q and q (Rodrigues' formula)."""
    terms = np.zeros((4, 4, 4))
    terms[0] = np.eye(4)
    if slides:
        terms[3, :3, 3] = axis
    else:
        terms[0, :3, :3] = np.outer(axis, axis)
        terms[1, :3, :3] = np.eye(3) - np.outer(axis, axis)
        terms[2, :3, :3] = np.cross(axis, np.eye(3)).T
    return terms


def cross(a: Array, b: Array) -> Array:
    """Over the last axis."""
    (ax, ay, az), (bx, by, bz) = ((each[..., 0], each[..., 1], each[..., 2]) for each in (a, b))
    return namespace(a).stack([ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx], -1)


class Kinematics:
    def __init__(self, robot: "Arm", like: Array) -> None:
        axes = robot.per_joint("axis") / norm(robot.per_joint("axis"))
        terms = [
            transform(joint.origin, joint.rotation) @ _motion_terms(axis, joint.slides)
            for joint, axis in zip(robot.joints, axes, strict=True)
        ]
        self._terms = [constant(term, like) for term in np.stack(terms, 1)]
        self._tool = constant(transform(robot.tool.origin, robot.tool.rotation), like)
        self._axes, self._slides = constant(axes[:, None], like), constant(robot.per_joint("slides")[:, None], like)

        centres = np.zeros((len(robot.joints), 4, len(robot.spheres)))
        for place, sphere in enumerate(robot.spheres):
            centres[robot.joint_names.index(sphere.joint), :, place] = (*sphere.centre, 1.0)
        self._centres = constant(centres.reshape(4 * len(robot.joints), -1), like)
        self._radii = constant([sphere.radius for sphere in robot.spheres], like)
        boxes = np.array([(box.x, box.y, box.z) for box in robot.site.keep_out]).reshape(-1, 3, 1, 2)
        self._boxes = [(constant(box.mean(-1), like), constant(np.ptp(box, axis=-1) / 2, like)) for box in boxes]
        self._table, self.speeds = robot.site.table, constant(robot.per_joint("speed"), like)
        self._low, self._high = (constant(end, like) for end in robot.per_joint("range").T)
        self._levers = constant(np.where(robot.per_joint("slides"), 1.0, robot.reach), like)

    def pose(self, positions: Array) -> Pose:
        """From joint positions (batch, joints)."""
        xp, q = namespace(positions), positions[:, :, None, None]
        fixed, by_cosine, by_sine, by_travel = self._terms
        steps = fixed + xp.cos(q) * by_cosine + xp.sin(q) * by_sine + q * by_travel
        frames = [steps[:, 0]]
        for joint in range(1, len(fixed)):
            frames.append(frames[-1] @ steps[:, joint])
        tool = frames[-1] @ self._tool
        return Pose(xp.stack(frames, 1), tool[:, :3, 3], tool[:, :3, :3])

    def jacobian(self, pose: Pose) -> Array:
        """(batch, joints, 6) the tool's linear and angular velocity for a unit rate of each joint."""
        axes = (pose.frames[:, :, :3, :3] * self._axes).sum(-1)
        turning = axes * (1 - self._slides)
        linear = cross(turning, pose.position[:, None] - pose.frames[:, :, :3, 3]) + axes * self._slides
        return namespace(axes).concatenate([linear, turning], -1)

    def centres(self, pose: Pose) -> Array:
        """(batch, 3, spheres) where the robot's spheres are."""
        rows = pose.frames[:, :, :3].swapaxes(1, 2).reshape(-1, len(self._centres))
        return (rows @ self._centres).reshape(-1, 3, self._centres.shape[1])

    def gaps(self, pose: Pose) -> Array:
        """(batch, 1 + boxes, spheres) m from each sphere to the table, and to each box. Negative inside."""
        centres, xp = self.centres(pose), namespace(pose.frames)
        distances = [centres[:, 2] - self._table]
        for middle, half in self._boxes:
            beyond = abs(centres - middle) - half
            distances.append((beyond.clip(0.0, None) ** 2).sum(1) ** 0.5 + xp.amax(beyond, 1).clip(None, 0.0))
        return xp.stack(distances, 1) - self._radii

    def travel_left(self, positions: Array) -> Array:
        """(batch, joints) m to the nearer end of each range. A turn counts as its arc on a lever as long as the arm."""
        return self._levers * namespace(positions).minimum(positions - self._low, self._high - positions)
