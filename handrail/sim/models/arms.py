"""An arm's robot file, from its model."""

from typing import Any

import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.formats.settings import parse
from handrail.robots.arm.description import Site
from handrail.robots.arm.kinematics import transform
from handrail.robots.arm.limits import Limits
from handrail.robots.arm.robot import Arm
from handrail.robots.articulated.description import Randomisation
from handrail.sim.models.arm_motors import motors
from handrail.sim.models.arm_pose import default_pose
from handrail.sim.models.chain import Chain
from handrail.sim.models.findings import GUESSED, NOTE, STOPS, Findings
from handrail.sim.models.links import link_surface
from handrail.sim.models.mechanism import Mechanism, roughly, rounded, xyzw
from handrail.sim.models.spheres import cover
from handrail.sim.models.surfaces import Patches
from handrail.sim.models.wishes import Wishes

OVERHANG, TIPS, STUBBY, LOW = 0.008, 0.025, 0.3, 0.15
"""As shares of the arm's length: a good fit, the fingertips, a first link's radius, and a shoulder's height."""
GRIP = 20.0
"""N at the fingers, where the model gives no force."""


def derive_arm(mechanism: Mechanism, wishes: Wishes, findings: Findings) -> dict[str, Any]:
    """Empty if a finding stops it before the long work begins."""
    chain, model = Chain(mechanism, wishes, findings), mechanism.model
    joints = chain.joints
    wishes.require_joints([mechanism.names[joint] for joint in joints])
    if findings.stopping:
        return {}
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
    whole, links = links, _without_turret(entries, links, site.table, length)
    for joint, before, after in zip(joints, whole, links, strict=True):
        if len(after.radii) < len(before.radii):
            part = "its hub" if len(after.radii) else "it"
            text = f"no sphere covers {part}, since it only spins on the base. Keep boxes away from there"
            findings.add(NOTE, f"link {mechanism.links[model.jnt_bodyid[joint]]}", text)
    spheres = _spheres(entries, links, None if chain.gripper is None else tool[1][:, 2], length)
    data: dict[str, Any] = {
        "joints": entries,
        "tool": {"origin": rounded(tool[0]), "rotation": xyzw(tool[1])},
        "spheres": spheres,
    }

    draft = _draft(data, wishes)
    pose = default_pose(draft, site.table, mechanism.keyframe(joints))
    for entry, default, motor in zip(entries, pose, motors(mechanism, joints, draft, wishes, findings), strict=True):
        entry |= {"default": float(default) + 0.0, **motor}
    kinematics = draft.kinematics(NUMPY)
    if kinematics.gaps(kinematics.pose(pose[None])).min() + draft.site.table < site.table:
        findings.add(STOPS, "", f"no pose keeps the arm above a table at {site.table:g} m. Set `site.table` lower")
    if chain.gripper is not None:
        closed, opened = chain.stroke(tool)
        force = mechanism.ratings(chain.gripper)[1]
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
    hand = links[-1]
    depths = np.zeros(len(hand.radii)) if out is None else hand.corners.mean(1) @ out + hand.radii
    tips = (depths > depths.max() - TIPS * length) & (out is not None)
    names = [entry["name"] for entry in entries]
    parts = [(name, link, 1.0) for name, link in zip(names[:-1], links[:-1], strict=True)]
    parts += [(names[-1], hand.where(~tips), 1.5), (names[-1], hand.where(tips), 4.0)]
    owners, patches, weights = zip(*(part for part in parts if len(part[1].radii)), strict=True)
    return [
        {"joint": joint, "centre": rounded(centre), "radius": radius}
        for joint, spheres in zip(owners, cover(patches, weights, OVERHANG * length), strict=True)
        for centre, radius in spheres
    ]


def _without_turret(entries: list[dict[str, Any]], links: list[Patches], table: float, length: float) -> list[Patches]:
    """A stubby first link only spins on the base, and so does the hub of a low shoulder, as on a UR5.

    They go nowhere, and spheres round them would touch the table.
    """
    first, *others = entries
    base = transform(first["origin"], first["rotation"])
    if not others or first["slides"] or abs(base[2, :3] @ first["axis"]) < 0.9999:
        return links
    if _swing(links[0], first["axis"]).max() > STUBBY * length:
        return links
    second, kept = others[0], [links[0].where(slice(0)), *links[1:]]
    shoulder = base @ transform(second["origin"], second["rotation"])
    is_level = not second["slides"] and abs(shoulder[2, :3] @ second["axis"]) < 0.01
    if len(others) > 1 and is_level and (height := shoulder[2, 3] - table) < LOW * length:
        kept[1] = links[1].where(_swing(links[1], second["axis"]) > height - Limits().allowance)
    return kept


def _swing(link: Patches, axis: list[float]) -> Array:
    """(patches,) m from its joint's axis, at most."""
    return np.linalg.norm(np.cross(link.corners, axis), axis=2).max(1) + link.radii
