"""Where on its link a foot is."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from handrail.formats.arrays import Array


class Foot(NamedTuple):
    centre: Array
    """(3,) m in the link's frame."""
    radius: float


def foot_of(model: Any, link: str) -> Foot:
    """The colliding sphere furthest from the link's origin; else the far end of any shape; else that origin."""
    solid = (model.geom_bodyid == model.body(link).id) & ((model.geom_contype | model.geom_conaffinity) > 0)
    spheres = solid & (model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE)
    if spheres.any():
        geom = int(np.where(spheres, np.linalg.norm(model.geom_pos, axis=1), -1).argmax())
        return Foot(model.geom_pos[geom].copy(), float(model.geom_size[geom, 0]))
    ends = [Foot(np.zeros(3), 0.0)]
    for geom in np.flatnonzero(solid).tolist():
        middle, half = model.geom_aabb[geom].reshape(2, 3)
        radius = float(half.min())
        for sign in (-1, 1):
            end = np.zeros(3)
            mujoco.mju_rotVecQuat(end, middle + sign * (half == half.max()) * (half - radius), model.geom_quat[geom])
            ends.append(Foot(model.geom_pos[geom] + end, radius))
    return max(ends, key=lambda foot: float(np.linalg.norm(foot.centre)) + foot.radius)
