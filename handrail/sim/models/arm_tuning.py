"""What a model does not say about an arm: a pose to start from, and what to ask of its motors."""

from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares

from handrail.formats.arrays import NUMPY, Array
from handrail.robots.arm.robot import Arm
from handrail.sim.models.findings import GUESSED, NOTE, Findings
from handrail.sim.models.mechanism import Mechanism, roughly
from handrail.sim.models.wishes import Wishes

AHEAD, ABOVE, ROOM, LEAST_DEXTERITY = 0.5, 0.3, 0.12, 0.05
"""As shares of the reach: where the tool starts, the room round the arm, and the Jacobian's least singular value."""
SLOW, FASTEST = {False: 1.5, True: 0.25}, {False: 8.0, True: 3.0}
"""rad/s, and m/s for a slide: the speed where there is none, and the most that is believed."""
RUN_UP, SPARE = 0.25, 0.5
"""s to reach full speed, at best; the share of its spare torque that a joint accelerates with."""
BANDWIDTH, LAG, SAG = 70.0, 0.03, 0.0005
"""rad/s of each position loop; s of damping over stiffness; m by which each joint's friction may hold the tool back."""
STEP = 0.01
"""s; the world's. Being implicit, it adds damping × this to a joint's inertia, and is stable under a longer `LAG`."""


def default_pose(arm: Arm, table: float, keyframe: Array | None) -> Array:
    """(joints,) the keyframe if it has room and is not singular; else the tool ahead of the base, facing the table.

    `arm` has its table out of the way. Keep-out boxes play no part, so that adding one leaves the pose as it was.
    """
    kinematics, reach, (low, high) = arm.kinematics(NUMPY), max(arm.reach, 1e-3), arm.per_joint("range").T
    inset = np.minimum(0.15 * (high - low), 0.4)
    middle = np.where((low + 2 * inset < 0) & (high - 2 * inset > 0), 0.0, (low + high) / 2)
    target = np.array([*arm.joints[0].origin[:2], table]) + reach * np.array([AHEAD, 0, ABOVE])

    bounds = (low + inset, high - inset)
    tried = np.random.default_rng(0).uniform(*bounds, (1000, len(low)))
    tried = (middle + (tried - middle) * np.linspace(0.3, 1, len(tried))[:, None]).clip(*bounds)
    # No pose lifts a shoulder that sits low.
    room = np.minimum(ROOM * reach, (kinematics.gaps(kinematics.pose(tried))[:, 0].max(0) + arm.site.table - table) / 2)

    def misses(poses: Array) -> Array:
        pose = kinematics.pose(poses)
        gaps = kinematics.gaps(pose)[:, 0] + arm.site.table - table
        dexterity = np.linalg.svd(kinematics.jacobian(pose)[:, :, :3], compute_uv=False)[:, -1:] / reach
        parts = (
            10 * (room - gaps).max(1, keepdims=True).clip(0) / reach,
            10 * (LEAST_DEXTERITY - dexterity).clip(0),
            2 * (pose.position - target) / reach,
            (pose.rotation[:, :, 2] + [0, 0, 1]) * (2.0 if len(low) > 5 else 0.2),
            0.2 * (poses - middle) / (high - low),
            0.2 * (1 - (pose.frames[:, :, 2, 3].max(1, keepdims=True) - table) / reach),  # Elbow up.
        )
        return np.concatenate(parts, 1)

    inside = keyframe is not None and ((low + inset / 2 < keyframe) & (keyframe < high - inset / 2)).all()
    if keyframe is not None and inside and (misses(keyframe[None])[0, :2] < [10 * ROOM / 2, 1e-9]).all():
        return keyframe

    def slopes(pose: Array) -> Array:
        near = misses(pose + 1e-6 * np.eye(len(pose) + 1, len(pose)))
        return (near[:-1] - near[-1]).T / 1e-6

    starts = tried[np.argsort((misses(tried) ** 2).sum(1))[:4]]
    fits = [least_squares(lambda pose: misses(pose[None])[0], at, slopes, bounds, max_nfev=40) for at in starts]
    return np.where(arm.per_joint("slides"), (best := min(fits, key=lambda fit: fit.cost).x).round(3), best.round(2))


def has_placeholders(mechanism: Mechanism, joints: list[int]) -> bool:
    """CAD exporters write one round number for every effort and velocity."""
    figures = {figure for at in joints for figure in (mechanism.torque(at), mechanism.speeds.get(mechanism.names[at]))}
    return len(figures) == 1 and None not in figures


def motors(
    mechanism: Mechanism, joints: list[int], arm: Arm, wishes: Wishes, findings: Findings
) -> list[dict[str, Any]]:
    """Each joint's speed, acceleration, torque and gains."""
    model, dofs, slides = mechanism.model, mechanism.model.jnt_dofadr[joints], arm.per_joint("slides")
    poses = np.random.default_rng(0).uniform(*arm.per_joint("range").T, (64, len(joints)))
    inertias, weights = np.max([_load(mechanism, joints, pose) for pose in poses], 0)
    kinematics, placeholders = arm.kinematics(NUMPY), has_placeholders(mechanism, joints)
    levers = np.linalg.norm(kinematics.jacobian(kinematics.pose(poses))[:, :, :3], axis=2).max(0)
    entries, guessed = [], {"speed": list[int](), "torque": list[int]()}
    for at, (joint, name) in enumerate(zip(joints, arm.joint_names, strict=True)):
        speed, torque = mechanism.speeds.get(name, 0.0), None if placeholders else mechanism.torque(joint)
        if placeholders or not 0 < speed <= FASTEST[bool(slides[at])]:
            speed = SLOW[bool(slides[at])]
            guessed["speed"] += [joint] * ("speed" not in wishes.joint(name))
        speed, torque = abs(wishes.number(name, "speed", speed)), wishes.number(name, "torque", torque or 0.0)
        drag = model.dof_damping[dofs[at]] * speed + model.dof_frictionloss[dofs[at]]
        # A tenth of the weight is not compensated, since the masses are randomised.
        stiffness = roughly(max(inertias[at] * BANDWIDTH**2, levers[at] * (drag + 0.1 * weights[at]) / SAG))
        stiffness = wishes.number(name, "stiffness", min(stiffness, 1e7))
        inertia = inertias[at] + STEP * LAG * abs(stiffness)
        if not torque:
            # Joints near the tool carry little, but a motor that weak would give way to any touch.
            least = 0.2 * weights[slides == slides[at]].max()
            torque = roughly(max(least, 1.5 * weights[at] + drag + 1.1 * inertia * speed / RUN_UP / SPARE))
            guessed["torque"].append(joint)
        elif torque < 1.1 * weights[at]:
            findings.add(NOTE, f"joint {name}", f"its torque of {torque:g} cannot hold the arm's {weights[at]:.3g}")
        spare = max(0.9 * torque - 1.1 * weights[at] - drag, 0.1 * torque)
        acceleration = roughly(min(speed / RUN_UP, SPARE * spare / inertia))
        gains = {"stiffness": stiffness, "damping": roughly(LAG * stiffness)}
        entries.append({"speed": speed, "acceleration": acceleration, "torque": torque, **gains})
    for key, these in guessed.items():
        if these:
            cause = "the model's is a placeholder" if placeholders else "the model gives none that is plausible"
            findings.add(
                GUESSED, "", f"the {key} of {'every joint' if these == joints else mechanism.listed(these)}: {cause}"
            )
    findings.add(GUESSED, "", "each joint's acceleration, stiffness and damping, from the masses and torques")
    return entries


def _load(mechanism: Mechanism, joints: list[int], pose: Array) -> Array:
    """(2, joints) the inertia that each joint moves, and the torque that gravity puts on it."""
    model, data = mechanism.model, mechanism.pose(dict(zip(joints, pose, strict=True)))
    mujoco.mj_comPos(model, data)
    mujoco.mj_comVel(model, data)
    mujoco.mj_makeM(model, data)
    weight, row, inertias = np.zeros(model.nv), np.zeros(model.nv), []
    mujoco.mj_rne(model, data, 0, weight)
    for dof in model.jnt_dofadr[joints]:
        mujoco.mj_mulM(model, data, row, np.eye(model.nv)[dof])
        inertias.append(row[dof])
    return np.array([inertias, abs(weight[model.jnt_dofadr[joints]])])
