"""An arm's robot file, from its model."""

from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.settings import parse
from handrail.robots.arm.description import Site
from handrail.robots.arm.kinematics import transform
from handrail.robots.arm.robot import Arm
from handrail.robots.articulated.description import Randomisation
from handrail.sim.models.arm_tuning import default_pose, has_placeholders, motors
from handrail.sim.models.chain import Chain
from handrail.sim.models.findings import GUESSED, Findings
from handrail.sim.models.links import link_surface
from handrail.sim.models.mechanism import Mechanism, roughly, rounded, xyzw
from handrail.sim.models.spheres import cover
from handrail.sim.models.surfaces import Patches
from handrail.sim.models.wishes import Wishes

OVERHANG, TIPS, STUBBY = 0.008, 0.025, 0.3
"""As shares of the arm's length: a fit that is good enough, the fingertips, and a link that only spins."""
GRIP = 20.0
"""N at the fingers, where the model gives no force."""


def derive_arm(mechanism: Mechanism, wishes: Wishes, findings: Findings) -> dict[str, Any]:
    chain, model = Chain(mechanism, wishes, findings), mechanism.model
    joints = chain.joints
    wishes.require_joints([mechanism.names[joint] for joint in joints])
    entries = _kinematics(mechanism, joints)
    table = float(mechanism.data.xpos[model.body_parentid[model.jnt_bodyid[joints[0]]], 2])
    site = parse(Site, wishes.section("site"), Site(table=rounded([table])[0]), "site")
    if "table" not in wishes.section("site"):
        findings.add(
            GUESSED, "", f"the table is level with the base, at {site.table:g} m, and there is no keep-out box"
        )
    length = max(0.1, sum(float(np.linalg.norm(entry["origin"])) for entry in entries[1:]))
    links = [link_surface(mechanism, chain, at, length, findings) for at in range(len(joints))]
    tool = chain.tool(links[-1].corners[:, 0])
    spheres = _spheres(entries, links, None if chain.gripper is None else tool[1][:, 2], length)
    data = {"joints": entries, "tool": {"origin": rounded(tool[0]), "rotation": xyzw(tool[1])}, "spheres": spheres}

    draft = _draft(data, wishes)
    pose = default_pose(draft, site.table, mechanism.keyframe(joints))
    for entry, default, motor in zip(entries, pose, motors(mechanism, joints, draft, wishes, findings), strict=True):
        entry |= {"default": float(default) + 0.0, **motor}
    if chain.gripper is not None:
        closed, opened = chain.stroke(tool)
        force = None if has_placeholders(mechanism, joints) else mechanism.torque(chain.gripper)
        lever = 1.0 if mechanism.slides(chain.gripper) else 0.15 * draft.reach
        data["gripper"] = {"joint": mechanism.names[chain.gripper], "closed": closed, "open": opened}
        data["gripper"] |= {"force": min(force or roughly(GRIP * lever), 1e4)}
        findings.add(GUESSED, "", f"the gripper's speed{'' if force else ' and force'}, and which end is open")
    hand = np.isin(model.geom_bodyid, [chain.hand, *model.jnt_bodyid[chain.fingers]]) & mechanism.solid
    frictions = np.clip([*Randomisation().friction, *model.geom_friction[hand, 0]], 0.05, 3)
    spread = {
        "friction": rounded([frictions.min(), frictions.max()]),
        "centre_of_mass": roughly(min(0.01, length / 100)),
    }
    return data | {"site": {"table": site.table}, "randomisation": spread}


def _kinematics(mechanism: Mechanism, joints: list[int]) -> list[dict[str, Any]]:
    data, entries = mechanism.pose(dict.fromkeys(joints, 0.0)), []
    anchor, axes = np.zeros(3), np.eye(3)
    for joint in joints:
        origin, rotation = mechanism.frame(joint)
        entries.append(
            {"name": mechanism.names[joint], "range": list(mechanism.ends(joint)), "slides": mechanism.slides(joint)}
            | {"origin": rounded((origin - anchor) @ axes), "rotation": xyzw(axes.T @ rotation)}
            | {"axis": rounded(data.xaxis[joint] @ rotation, 8)}
        )
        anchor, axes = origin, rotation
    return entries


def _draft(data: dict[str, Any], wishes: Wishes) -> Arm:
    """The arm's shape alone, for its kinematics. No pose is known yet, so nothing may stand in its way."""
    joints = []
    for entry in data["joints"]:
        ends = wishes.joint(entry["name"]).get("range", entry["range"])
        stand_ins = dict.fromkeys(("speed", "acceleration", "torque", "stiffness", "damping"), 1.0)
        joints.append(entry | stand_ins | {"range": ends, "default": _middle(ends, entry["range"])})
    shape = data | {"joints": joints, "tool": data["tool"] | wishes.section("tool")}
    return parse(Arm, shape | {"name": "draft", "model": "", "site": {"table": -100}})


def _middle(ends: Any, otherwise: list[float]) -> float:
    try:
        return (float(ends[0]) + float(ends[1])) / 2
    except (ValueError, TypeError, LookupError):
        return sum(otherwise) / 2


def _spheres(
    entries: list[dict[str, Any]], links: list[Patches], out: Array | None, length: float
) -> list[dict[str, Any]]:
    """`out` is where the fingers point. Their tips work closest to the table, and then the rest of the hand."""
    parts = [(entry["name"], link, 1.0) for entry, link in zip(entries, links, strict=True)]
    name, hand, _ = parts.pop()
    depths = np.zeros(len(hand.radii)) if out is None else hand.corners.mean(1) @ out + hand.radii
    tips = (depths > depths.max() - TIPS * length) & (out is not None)
    parts += [(name, hand.where(these), weight) for these, weight in ((~tips, 2.0), (tips, 5.0)) if these.any()]
    if len(entries) > 1 and _only_spins(entries[0], links[0], length):
        del parts[0]
    names, patches, weights = zip(*parts, strict=True)
    return [
        {"joint": joint, "centre": rounded(centre), "radius": radius}
        for joint, spheres in zip(names, cover(patches, weights, OVERHANG * length), strict=True)
        for centre, radius in spheres
    ]


def _only_spins(first: dict[str, Any], link: Patches, length: float) -> bool:
    """Such a link goes nowhere, and often sits so low that spheres round it would touch the table."""
    upright = abs(transform(first["origin"], first["rotation"])[2, :3] @ first["axis"]) > 0.9999
    swing = np.linalg.norm(np.cross(link.corners[:, 0], first["axis"]), axis=1) + link.radii
    return bool(upright and not first["slides"] and swing.max() < STUBBY * length)
