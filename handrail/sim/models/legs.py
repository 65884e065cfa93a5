"""A quadruped's robot file, from its model."""

import itertools
import math
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, unknown
from handrail.robots.quadruped.builtin import GO2
from handrail.robots.quadruped.description import LEGS
from handrail.sim.models.feet import foot_of
from handrail.sim.models.findings import GUESSED, NOTE, REPAIRED, STOPS, Findings
from handrail.sim.models.mechanism import FREE, HINGE, Mechanism, roughly, rounded
from handrail.sim.models.wishes import Wishes

GO2_MASS, GO2_LEG = 15.2, GO2.body.thigh + GO2.body.calf
"""kg and m. Gains, pushes and the gait are the built-in robot's, scaled for dynamic similarity."""
STANDING, CROUCHING = (-0.0365, -0.7308), (0.009, -0.229)
"""Where a foot is, ahead of and above its thigh's joint, as shares of the leg's length. As the built-in robot's."""
INSET = 0.04
"""rad that a pose keeps from the ends of each range."""


def find_legs(mechanism: Mechanism) -> list[list[int]]:
    """Every chain of exactly three hinges that starts at a root body."""
    after, legs = mechanism.following(), []
    for hip in after[None]:
        leg = [hip]
        while len(after[leg[-1]]) == 1:
            leg += after[leg[-1]]
        if len(leg) == 3 and not after[leg[-1]] and (mechanism.model.jnt_type[leg] == HINGE).all():
            legs.append(leg)
    return legs


class Leg:
    """Positions are in the trunk's frame."""

    def __init__(self, mechanism: Mechanism, joints: list[int]) -> None:
        self._mechanism, self.joints, model = mechanism, joints, mechanism.model
        self.trunk = int(model.body_rootid[model.jnt_bodyid[joints[0]]])
        self.ends = np.array([mechanism.ends(joint) for joint in joints])
        self.links = np.flatnonzero(model.body_weldid == model.jnt_bodyid[joints[2]]).tolist()
        self.stand_on(max(self.links, key=self._extent))

    def stand_on(self, link: int) -> None:
        self.link, self.foot = link, foot_of(self._mechanism.model, self._mechanism.links[link])

    def _extent(self, link: int) -> float:
        self.stand_on(link)
        return float(np.linalg.norm(np.diff(self.points(np.zeros(3))[2:], axis=0))) + self.foot.radius

    def points(self, angles: Array) -> Array:
        """(4, 3) the three joints and the foot."""
        data = self._mechanism.pose(dict(zip(self.joints, angles, strict=True)))
        foot = data.xpos[self.link] + data.xmat[self.link].reshape(3, 3) @ self.foot.centre
        return (np.vstack([data.xanchor[self.joints], foot]) - data.xpos[self.trunk]) @ self._rotation()

    def _rotation(self) -> Array:
        return self._mechanism.data.xmat[self.trunk].reshape(3, 3)

    def lengths(self) -> Array:
        """The thigh's and the calf's, seen from the side."""
        return np.linalg.norm(np.diff(self.points(np.zeros(3))[1:, [0, 2]], axis=0), axis=1)

    def is_conventional(self) -> bool:
        """Whether it hangs straight down at zero, and turns about +x, +y and +y."""
        hangs = np.diff(self.points(np.zeros(3))[1:, 2]) < -0.98 * self.lengths()
        axes = self._mechanism.data.xaxis[self.joints] @ self._rotation()
        return bool(hangs.all() and (axes[[0, 1, 2], [0, 1, 1]] > 0.98).all())

    def reaching(self, place: tuple[float, float], near: Array | None) -> Array:
        """(3,) rad. Of the two ways to bend: the one `near` a pose, or else with the knee to the rear."""
        low, high = (self.ends + np.minimum(INSET, np.ptp(self.ends, axis=1) / 4)[:, None] * [1, -1]).T
        hip, length = np.clip(0.0, low[0], high[0]), self.lengths().sum()

        def miss(angles: Array) -> Array:
            points = self.points(np.array([hip, *angles]))
            return (points[3] - points[1])[[0, 2]] / length - place

        def cost(angles: Array) -> float:
            liking = self.points(angles)[2, 0] / length if near is None else np.linalg.norm(angles - near)
            return float(np.linalg.norm(miss(angles[1:])) + 0.03 * liking + 1e-3 * np.linalg.norm(angles))

        starts = (np.clip(start, low[1:], high[1:]) for start in itertools.product((-0.8, 0.8), (-1.5, 1.5)))
        found = (least_squares(miss, start, bounds=(low[1:], high[1:]), max_nfev=30).x for start in starts)
        return min((np.array([hip, *angles]) for angles in found), key=cost).round(2)


def derive_quadruped(mechanism: Mechanism, wishes: Wishes, findings: Findings) -> dict[str, Any]:
    model, legs = mechanism.model, _ordered_legs(mechanism, wishes)
    joints, trunk = [joint for leg in legs for joint in leg.joints], legs[0].trunk
    wishes.require_joints([mechanism.names[joint] for joint in joints])
    _check(mechanism, legs, findings)
    (thigh, calf), mass = np.mean([leg.lengths() for leg in legs], axis=0), float(model.body_subtreemass[trunk])
    if not min(thigh, calf) > 0.01:
        raise UserError("a leg has no length below a joint. Give each foot a collision shape, or a link of its own")
    size, weight = (thigh + calf) / GO2_LEG, mass / GO2_MASS
    pace, stiffness = math.sqrt(size), roughly(GO2.joints[0].stiffness * weight * size)
    firmer = stiffness / GO2.joints[0].stiffness

    entries, crouch, feet = [], [], []
    for leg in legs:
        standing = leg.reaching(STANDING, mechanism.keyframe(leg.joints))
        for at, joint in enumerate(leg.joints):
            name = mechanism.names[joint]
            standing[at] = wishes.number(name, "default", standing[at])
            speed, torque = mechanism.ratings(joint)
            entries.append(
                {"name": name, "range": list(mechanism.ends(joint)), "default": float(standing[at]) + 0.0}
                | {"speed": speed or roughly(GO2.joints[0].speed / pace)}
                | {"torque": torque or roughly(GO2.joints[at].torque * weight * size)}
                | {"stiffness": stiffness, "damping": roughly(GO2.joints[0].damping * firmer * pace)}
            )
        crouch += rounded(leg.reaching(CROUCHING, standing))
        feet.append(leg.points(standing)[3] - [0, 0, leg.foot.radius])
    hips, soles = np.array([leg.points(np.zeros(3))[1] for leg in legs]), np.array(feet)
    sizes = (-soles[:, 2].min(), hips[:2, 0].mean() - hips[2:, 0].mean(), np.ptp(soles[:, 1]), thigh, calf)

    own_friction = model.geom_friction[np.isin(model.geom_bodyid, [leg.link for leg in legs]) & mechanism.solid, 0]
    frictions, gait, limits = np.clip([*GO2.randomisation.friction, *own_friction], 0.05, 3), GO2.gait, GO2.limits
    findings.add(GUESSED, "", f"the poses, gains and gait are the Go2's, scaled to {mass:.1f} kg and this leg")
    return {
        "joints": entries,
        "body": dict(zip(("height", "length", "width", "thigh", "calf"), rounded(sizes, 4), strict=True))
        | {"feet": [mechanism.links[leg.link] for leg in legs], "crouch": crouch},
        "gait": {
            "forward": [roughly(end * pace) for end in gait.forward],
            "sideways": roughly(gait.sideways * pace),
            "frequency": min(5.0, roughly(gait.frequency / pace)),
            "lift": roughly(gait.lift * size),
        },
        "limits": {"stiffness": roughly(limits.stiffness * firmer)}
        | {key: roughly(getattr(limits, key) * firmer * pace) for key in ("damping", "limp_damping")},
        "randomisation": {
            "friction": rounded([frictions.min(), frictions.max()]),
            "centre_of_mass": min(0.2, roughly(GO2.randomisation.centre_of_mass * size)),
            "push": roughly(GO2.randomisation.push * weight),
        },
    }


def _ordered_legs(mechanism: Mechanism, wishes: Wishes) -> list[Leg]:
    legs, named = [Leg(mechanism, joints) for joints in find_legs(mechanism)], wishes.section("body").get("feet")
    if isinstance(named, list):
        owners = {mechanism.links[link]: leg for leg in legs for link in leg.links}
        if strangers := [str(name) for name in named if str(name) not in owners]:
            raise UserError(f"body.feet: {unknown('link below a knee', strangers[0], owners)}")
        for name in named:
            owners[name].stand_on(mechanism.links.index(name))
        legs = [leg for leg in legs if leg in map(owners.get, named)]
    if len(legs) != 4 or len({leg.trunk for leg in legs}) != 1:
        raise UserError(f"a quadruped has four legs of three hinges each on one trunk, and this has {len(legs)}")
    hips = np.array([leg.points(np.zeros(3))[1, :2] for leg in legs])
    corners = ((hips < hips.mean(0)) @ [2, 1]).tolist()
    if sorted(corners) != [0, 1, 2, 3]:
        raise UserError("its hips are not at the four corners of a trunk that has x forward, y left and z up")
    legs = [legs[corners.index(corner)] for corner in range(4)]
    if isinstance(named, list) and named != (order := [mechanism.links[leg.link] for leg in legs]):
        raise UserError(f"body.feet must be in the order {', '.join(LEGS)}: {', '.join(order)}")
    return legs


def _check(mechanism: Mechanism, legs: list[Leg], findings: Findings) -> None:
    model, joints, trunk = mechanism.model, [joint for leg in legs for joint in leg.joints], legs[0].trunk
    if not ((model.jnt_bodyid == trunk) & (model.jnt_type == FREE)).any():
        findings.add(REPAIRED, f"link {mechanism.links[trunk]}", "there is no floating base. This link is set free")
    for leg in legs:
        if not (mechanism.solid & np.isin(model.geom_bodyid, leg.links)).any():
            findings.add(STOPS, f"link {mechanism.links[leg.link]}", "the foot has no collision shape to stand on")
    if odd := [name for name, leg in zip(LEGS, legs, strict=True) if not leg.is_conventional()]:
        findings.add(
            NOTE,
            "",
            f"the `base` trot and the figures in reports need legs that hang straight down at zero, with hips about +x "
            f"and thighs and calves about +y. These differ: {', '.join(odd)}",
        )
    if loose := [joint for joint in mechanism.joints if joint not in joints]:
        findings.add(NOTE, "", f"not part of a leg, and so left without a motor: {mechanism.listed(loose)}")
    for key, known in (
        ("range", lambda joint: model.jnt_limited[joint]),
        ("speed", lambda joint: mechanism.ratings(joint)[0]),
        ("torque", lambda joint: mechanism.ratings(joint)[1]),
    ):
        lacking = [joint for joint in joints if not known(joint)]
        findings.add_lacking(key, mechanism.listed(lacking), lacking == joints)
