"""The room that is left along a straight line in joint space: to the joints' ends, the table and the boxes.

A sphere is followed through a few poses. Between two of them it stays inside their bounding box, widened by the most
that its path can bow, so that no obstacle is thin enough to slip through.
"""

import numpy as np

from handrail.formats.arrays import Array, constant, namespace
from handrail.robots.arm.robot import Arm

PIECES = 2
"""Of each path. Twice as many would let it bow a quarter as far, for nearly twice the work."""
DIP = 0.25
"""The share of the allowance by which a sphere that is already too near may seem to come nearer on its way out."""
LEAVING = 1e-6
"""The margin of a move that begins too near a limit, and ends no nearer."""


def levers(robot: Arm) -> Array:
    """(joints, spheres) the most m that each sphere moves for one rad of each joint, in any pose."""
    slides, names = robot.per_joint("slides"), robot.joint_names
    links = np.linalg.norm(robot.per_joint("origin"), axis=1) + slides * abs(robot.per_joint("range")).max(1)
    found = np.zeros((len(names), len(robot.spheres)))
    for place, sphere in enumerate(robot.spheres):
        own = names.index(sphere.joint)
        found[:own, place] = [links[at + 1 : own + 1].sum() + np.linalg.norm(sphere.centre) for at in range(own)]
        found[own, place] = np.linalg.norm(np.cross(robot.joints[own].axis, sphere.centre))
        found[: own + 1, place][slides[: own + 1]] = 1.0
    return found


def curvatures(robot: Arm) -> Array:
    """(joints, joints, spheres) bounds on each sphere's second derivatives: one joint turns what a later one moves."""
    order = np.arange(len(robot.joints))
    turns = ~robot.per_joint("slides")[np.minimum.outer(order, order)]
    return turns[:, :, None] * levers(robot)[np.maximum.outer(order, order)]


class Sweep:
    def __init__(self, robot: Arm, like: Array) -> None:
        self._kinematics, self._limits, self._table = robot.kinematics(like), robot.limits, robot.site.table
        self._radii = constant([sphere.radius for sphere in robot.spheres], like)
        self._boxes = [constant(np.transpose([box.x, box.y, box.z])[:, :, None], like) for box in robot.site.keep_out]
        self._low, self._high = constant(robot.per_joint("range").T, like)
        self._shares = constant(np.arange(1, PIECES + 1)[:, None] / PIECES, like)
        self._bows = constant(curvatures(robot).reshape(-1, len(robot.spheres)) / (8 * PIECES**2), like)
        self._levers = constant(levers(robot), like)

    def margins(self, start: Array, blurs: Array, stray: Array, travels: Array) -> Array:
        """(batch, moves, limits) rad to the joints' ends, m to the table and, if there are any, m to the boxes.

        Each of `travels` (batch, moves, joints) leads from `start` (batch, joints). The start may be off by any of
        `blurs` (batch, k, joints), either way. Each joint may leave the line by `stray`, which is shaped as `travels`.
        """
        xp, (count, moves, joints) = namespace(start), travels.shape
        along = (travels[:, :, None] * self._shares).reshape(count, -1, joints)
        centres = self._centres(start[:, None] + xp.concatenate([0 * start[:, None], along, blurs], 1))
        first, later = centres[:, :1, None], centres[:, 1 : 1 + moves * PIECES].reshape(count, moves, PIECES, 3, -1)
        earlier = xp.concatenate([first + 0 * later[:, :, :1], later[:, :, :-1]], 2)
        smear = xp.amax(abs(centres[:, 1 + moves * PIECES :, None] - first), 1)[:, None]
        swept = xp.amin(self._gaps(xp.minimum(earlier, later) - smear, xp.maximum(earlier, later) + smear), 2)
        bow = abs(travels[..., None] * travels[..., None, :]).reshape(count, moves, -1) @ self._bows
        swept = swept - (bow + stray @ self._levers)[:, :, None]

        before, after = (self._gaps(each, each) for each in (first[:, :, 0], later[:, :, -1]))
        leaving = (after >= before) & (swept > before - DIP * self._limits.allowance)
        room = xp.amin(_unless_leaving(swept - self._limits.allowance, leaving), -1)
        boxes = [xp.amin(room[..., 1:], -1)] if self._boxes else []
        ends = self._to_the_ends(start, xp.amax(abs(blurs), 1)[:, None] + stray, travels)
        return xp.stack([ends, room[..., 0], *boxes], -1)

    def _to_the_ends(self, start: Array, doubt: Array, travels: Array) -> Array:
        xp, end, kept = namespace(start), start[:, None] + travels, doubt + self._limits.joint_allowance
        below = _unless_leaving(end - self._low - kept, travels >= 0)
        above = _unless_leaving(self._high - end - kept, travels <= 0)
        return xp.amin(xp.minimum(below, above), -1)

    def _centres(self, positions: Array) -> Array:
        """(batch, poses, joints) -> (batch, poses, 3, spheres)."""
        count, poses, joints = positions.shape
        return self._kinematics.centres(self._kinematics.pose(positions.reshape(-1, joints))).reshape(
            count, poses, 3, -1
        )

    def _gaps(self, low: Array, high: Array) -> Array:
        """(..., 1 + boxes, spheres) the least gaps of spheres whose centres lie between corners (..., 3, spheres)."""
        xp = namespace(low)
        distances = [low[..., 2, :] - self._table]
        for box_low, box_high in self._boxes:
            apart = xp.maximum(box_low - high, low - box_high)
            distances.append((apart.clip(0.0, None) ** 2).sum(-2) ** 0.5 + xp.amax(apart, -2).clip(None, 0.0))
        return xp.stack(distances, -2) - self._radii


def _unless_leaving(room: Array, leaving: Array) -> Array:
    return namespace(room).where(leaving, room.clip(LEAVING, None), room)
