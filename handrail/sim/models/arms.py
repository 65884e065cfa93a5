"""An arm's robot file, from its model."""

from typing import Any

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.settings import parse
from handrail.robots.arm.description import Site
from handrail.robots.arm.robot import Arm
from handrail.robots.articulated.description import Randomisation
from handrail.sim.models.arm_tuning import default_pose, has_placeholders, motors
from handrail.sim.models.chain import Chain
from handrail.sim.models.findings import GUESSED, NOTE, Findings
from handrail.sim.models.mechanism import HINGE, SLIDE, Mechanism, roughly, rounded, xyzw
from handrail.sim.models.spheres import Patches, cover, surface
from handrail.sim.models.wishes import Wishes

FINENESS, OVERHANG, ROD = 0.015, 0.008, 0.04
"""As shares of the arm's length: the size of a patch, a fit that is good enough, and a shapeless link's radius."""
SWEEP = 17
"""Positions of the gripper, and of any loose joint, in which its shapes are covered."""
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
    # The first link of most arms only spins on the base, often so low that spheres round it would touch the table.
    spins = len(joints) > 1 and not mechanism.slides(joints[0]) and abs(mechanism.data.xaxis[joints[0], 2]) > 0.9999
    length = max(0.1, sum(float(np.linalg.norm(entry["origin"])) for entry in entries[1:]))
    links = {at: _link(mechanism, chain, at, entries, length, findings) for at in range(int(spins), len(joints))}
    tool = chain.tool(links[len(joints) - 1].corners[:, 0])
    spheres = [
        {"joint": entries[at]["name"], "centre": rounded(centre), "radius": radius}
        for at, each in cover(links, OVERHANG * length).items()
        for centre, radius in each
    ]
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


def _link(
    mechanism: Mechanism, chain: Chain, at: int, entries: list[dict[str, Any]], length: float, findings: Findings
) -> Patches:
    """All that moves with one joint of the chain, in its frame: the link, and fingers wherever they may go."""
    model, joint = mechanism.model, chain.joints[at]
    paths = {body: mechanism.path(body) for body in range(model.nbody)}
    bodies = [body for body, path in paths.items() if [each for each in path if each in chain.joints][-1:] == [joint]]
    own = np.isin(model.geom_bodyid, bodies)
    geoms, place = np.flatnonzero(own & mechanism.solid), f"link {mechanism.links[model.jnt_bodyid[joint]]}"
    if not len(geoms) and len(geoms := np.flatnonzero(own)):
        findings.add(NOTE, place, "it has no collision shape. The guard's spheres cover its visual ones")
    if not len(geoms):
        end = np.array(entries[at + 1]["origin"] if at + 1 < len(entries) else [0.0, 0.0, 0.0])
        if bodies:
            findings.add(
                GUESSED, place, f"it has no shape. The guard takes it for a rod {2 * ROD * length:.2g} m thick"
            )
        along = np.linspace(0, 1, 21)[:, None] * end
        return Patches(np.stack([along[:-1], along[1:], along[1:]], 1), np.full(20, ROD * length))

    side = sorted({each for body in bodies for each in paths[body]} - set(chain.joints))
    placements = [_placed(mechanism, joint, geoms, positions) for positions in _sweep(mechanism, chain, side)]
    parts = []
    for number, geom in enumerate(geoms):
        corners, radii = surface(model, geom, FINENESS * length)
        moves = paths[model.geom_bodyid[geom]][-1] != joint
        swept = np.array(
            [corners @ turns[number].T + places[number] for places, turns in placements[: SWEEP * moves or 1]]
        )
        # Between two positions, a point is within half a step of one of them.
        step = np.linalg.norm(np.diff(swept, axis=0), axis=3).max((0, 2), initial=0.0)
        parts.append((swept.reshape(-1, 3, 3), np.tile(radii + step / 2, len(swept))))
    return Patches(*map(np.concatenate, zip(*parts, strict=True)))


def _sweep(mechanism: Mechanism, chain: Chain, side: list[int]) -> list[dict[int, float]]:
    """Joints that nothing is tied to go through their ranges together with the gripper."""
    tied = {joint for tie in mechanism.ties for joint in tie[:2]}
    leaders = {leader for _, leader, *_ in mechanism.ties if chain.gripper not in tied}
    free = [
        joint
        for joint in side
        if (joint == chain.gripper or joint in leaders or joint not in tied)
        and mechanism.model.jnt_type[joint] in (HINGE, SLIDE)
    ]
    shares = np.linspace(0, 1, SWEEP if side else 1)
    return [{joint: float(np.interp(share, (0, 1), mechanism.ends(joint))) for joint in free} for share in shares]


def _placed(mechanism: Mechanism, joint: int, geoms: Array, positions: dict[int, float]) -> tuple[Array, Array]:
    """The geoms' origins (geoms, 3) and rotations (geoms, 3, 3) in a joint's frame."""
    data = mechanism.pose(positions)
    anchor, axes = mechanism.frame(joint)
    return (data.geom_xpos[geoms] - anchor) @ axes, axes.T @ data.geom_xmat[geoms].reshape(-1, 3, 3)
