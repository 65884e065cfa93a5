"""A pose for an arm to start from."""

import numpy as np
from scipy.optimize import least_squares

from handrail.formats.arrays import NUMPY, Array
from handrail.robots.arm.robot import Arm

AHEAD, ABOVE, ROOM, LEAST_DEXTERITY = 0.55, 0.33, 0.13, 0.05
"""As shares of the reach: where the tool starts, the room round the arm, and the Jacobian's least singular value."""


def default_pose(arm: Arm, table: float, keyframe: Array | None) -> Array:
    """(joints,) the keyframe if it has room and is not singular; else the tool ahead of the base, facing the table.

    `arm` has its table out of the way. Keep-out boxes play no part, so that adding one leaves the pose as it was.
    """
    kinematics, (low, high) = arm.kinematics(NUMPY), arm.per_joint("range").T
    inset = np.minimum(0.15 * (high - low), 0.4)
    middle = np.where((low + 2 * inset < 0) & (high - 2 * inset > 0), 0.0, (low + high) / 2)
    bounds = (low + inset, high - inset)
    tried = np.random.default_rng(0).uniform(*bounds, (1000, len(low)))
    tried = (middle + (tried - middle) * np.linspace(0.3, 1, len(tried))[:, None]).clip(*bounds)
    foot, sampled = np.array([*arm.joints[0].origin[:2], table]), kinematics.pose(tried)
    reach = max(np.linalg.norm((sampled.position - foot)[:, :2], axis=1).max(), arm.reach / 2, 1e-3)
    target = foot + reach * np.array([AHEAD, 0, ABOVE])
    # No pose lifts a shoulder that sits low.
    room = np.minimum(ROOM * reach, (kinematics.gaps(sampled)[:, 0].max(0) + arm.site.table - table) / 2)

    def misses(poses: Array) -> Array:
        pose = kinematics.pose(poses)
        gaps = kinematics.gaps(pose)[:, 0] + arm.site.table - table
        dexterity = np.linalg.svd(kinematics.jacobian(pose)[:, :, :3], compute_uv=False)[:, -1:] / reach
        parts = (
            10 * (room - gaps).max(1, keepdims=True).clip(0) / reach,
            10 * (LEAST_DEXTERITY - dexterity).clip(0),
            2 * (pose.position - target) / reach,
            (pose.rotation[:, :, 2] + [0, 0, 1]) * (2.0 if len(low) > 5 else 0.2),
            0.2 * (poses - middle) / (high - low).clip(None, np.pi),
            0.5 * (1 - (pose.frames[:, :, 2, 3].mean(1, keepdims=True) - table) / reach),  # Elbow up.
        )
        return np.concatenate(parts, 1)

    inside = keyframe is not None and ((low + inset / 2 < keyframe) & (keyframe < high - inset / 2)).all()
    if keyframe is not None and inside and (misses(keyframe[None])[0, :2] < [10 * ROOM / 2, 1e-9]).all():
        return keyframe

    def slopes(pose: Array) -> Array:
        near = misses(pose + 1e-6 * np.eye(len(pose) + 1, len(pose)))
        return (near[:-1] - near[-1]).T / 1e-6

    starts = tried[np.argsort((misses(tried) ** 2).sum(1))[:12]]
    fits = [least_squares(lambda pose: misses(pose[None])[0], at, slopes, bounds, max_nfev=25) for at in starts]
    best = min(fits, key=lambda fit: fit.cost).x
    return np.where(arm.per_joint("slides") | (high - low < 0.1), best.round(4), best.round(2))
