"""The space that each of an arm's links takes up."""

import numpy as np

from handrail.formats.arrays import Array
from handrail.sim.models.chain import Chain
from handrail.sim.models.findings import GUESSED, NOTE, Findings
from handrail.sim.models.mechanism import HINGE, SLIDE, Mechanism
from handrail.sim.models.surfaces import Patches, surface

FINENESS, ROD = 0.015, 0.04
"""As shares of the arm's `length`: the size of a patch, and the radius of a link that has no shape."""
SWEEP = 17
"""Positions of the gripper, and of any loose joint, in which its shapes are covered."""


def link_surface(mechanism: Mechanism, chain: Chain, at: int, length: float, findings: Findings) -> Patches:
    """All that moves with one joint of the chain, in its frame: the link, and fingers wherever they may go."""
    model, joint = mechanism.model, chain.joints[at]
    paths = {body: mechanism.path(body) for body in range(model.nbody)}
    bodies = [body for body, path in paths.items() if [each for each in path if each in chain.joints][-1:] == [joint]]
    own = np.isin(model.geom_bodyid, bodies)
    geoms, place = np.flatnonzero(own & mechanism.solid), f"link {mechanism.links[model.jnt_bodyid[joint]]}"
    if not len(geoms) and len(geoms := np.flatnonzero(own)):
        findings.add(NOTE, place, "it has no collision shape. The guard's spheres cover its visual ones")
    if not len(geoms):
        mechanism.pose({})
        anchor, axes = mechanism.frame(joint)
        end = (mechanism.frame(chain.joints[min(at + 1, len(chain.joints) - 1)])[0] - anchor) @ axes
        if bodies:
            findings.add(
                GUESSED, place, f"it has no shape. The guard takes it for a rod {2 * ROD * length:.2g} m thick"
            )
        along = np.linspace(0, 1, 21)[:, None] * end
        return Patches(np.stack([along[:-1], along[1:], along[1:]], 1), np.full(20, ROD * length))

    side = sorted({each for body in bodies for each in paths[body]} - set(chain.joints))
    placements = [_placed(mechanism, joint, geoms, positions) for positions in _sweep(mechanism, chain, side)]
    parts = []
    for number, geom in enumerate(geoms.tolist()):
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
