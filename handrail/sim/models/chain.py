"""Which of a model's joints are an arm, which is its gripper, and where its tool is."""

import re

import numpy as np

from handrail.formats.arrays import Array
from handrail.formats.errors import UserError, unknown
from handrail.robots.articulated.robot import MOST_JOINTS
from handrail.sim.models.findings import GUESSED, NOTE, STOPS, Findings
from handrail.sim.models.mechanism import FREE, HINGE, SLIDE, Mechanism
from handrail.sim.models.wishes import Wishes

FINGER = re.compile("grip|finger|jaw|claw|knuckle|driver", re.IGNORECASE)
GRASP_NAMES = ("tcp", "grasp|pinch", "gripper_?frame|^gripper$", "tool(?!0)", r"(^|_)eef?(_|$)|end_?effector")
FLANGE_NAMES = ("tool0", "attachment", "flange")
"""Of a tool's frame, best first. A flange is the tool only where there is no gripper."""
LONGEST_FINGER = 3
"""Joints. Branches of the same greater length are several arms or legs."""


class Chain:
    def __init__(self, mechanism: Mechanism, wishes: Wishes, findings: Findings) -> None:
        self._mechanism, self._wishes, self._findings = mechanism, wishes, findings
        model, self._after = mechanism.model, mechanism.following()
        self._frames = {model.site(site).name: (int(model.site_bodyid[site]), site) for site in range(model.nsite)}
        self._frames = {name: (body, -1) for body, name in enumerate(mechanism.links) if body} | self._frames
        self._frames.pop("", None)
        named = wishes.section("gripper").get("joint")
        if named and named not in mechanism.names:
            raise UserError(f"gripper.joint: {unknown('joint', str(named), filter(None, mechanism.names))}")
        self.gripper = mechanism.names.index(named) if named else None
        if wishes.tool and wishes.tool not in self._frames:
            raise UserError(f"tool: {unknown('link or site', wishes.tool, self._frames)}")
        self.joints = mechanism.path(self._frames[wishes.tool][0]) if wishes.tool else self._longest()
        if not 0 < len(self.joints) <= MOST_JOINTS:
            raise UserError(f"an arm has 1 to {MOST_JOINTS} joints before its tool, and this has {len(self.joints)}")
        self.hand = int(model.jnt_bodyid[self.joints[-1]])
        self.fingers = [joint for joint in self._beyond(self.joints[-1]) if model.jnt_type[joint] in (HINGE, SLIDE)]
        if named is None:
            self.gripper = self._driving_finger()
        elif named and self.gripper not in self.fingers:
            raise UserError(
                f"gripper.joint: {named} must lie beyond the last joint, {mechanism.names[self.joints[-1]]}"
            )
        self._check()

    def _beyond(self, joint: int) -> list[int]:
        return [each for child in self._after[joint] for each in (child, *self._beyond(child))]

    def _depth(self, joint: int) -> int:
        return 1 + max(map(self._depth, self._after[joint]), default=0)

    def _longest(self) -> list[int]:
        """It follows the longest branch, and ends at a fork into equal ones, or at a joint named like a finger."""
        mechanism, chain = self._mechanism, list[int]()
        while branches := self._after[chain[-1] if chain else None]:
            depths = [self._depth(joint) for joint in branches]
            longest = [joint for joint, depth in zip(branches, depths, strict=True) if depth == max(depths)]
            driven = [joint for joint in longest if joint in mechanism.driven and not self._tied(joint)]
            longest = driven if len(driven) == 1 else longest
            if len(longest) > 1 and (max(depths) > LONGEST_FINGER or not chain):
                raise UserError(
                    f"it is neither one arm nor four legs of three hinges: it branches at {mechanism.listed(longest)}. "
                    "To use one branch as an arm, write a robot file with `model:` and `tool: LINK`"
                )
            is_finger = max(depths) <= LONGEST_FINGER and FINGER.search(mechanism.names[longest[0]])
            if len(longest) > 1 or longest[0] == self.gripper or (chain and is_finger):
                break
            chain.append(longest[0])
        while mechanism.driven and chain and chain[-1] not in mechanism.driven:
            chain.pop()
        return chain

    def _tied(self, joint: int) -> bool:
        return any(joint in tie[:2] for tie in self._mechanism.ties)

    def _driving_finger(self) -> int | None:
        mechanism = self._mechanism
        followers = [follower for follower, *_ in mechanism.ties]
        short = [first for first in self._after[self.joints[-1]] if self._depth(first) <= LONGEST_FINGER]
        near = {joint for first in short for joint in (first, *self._beyond(first))}
        fingers = [
            joint
            for joint in sorted(near.intersection(self.fingers))
            if (joint in mechanism.driven or not mechanism.driven) and mechanism.model.jnt_limited[joint]
        ]
        return min(fingers, key=lambda joint: (joint in followers, not self._tied(joint)), default=None)

    def _check(self) -> None:
        mechanism, model, findings = self._mechanism, self._mechanism.model, self._findings
        root = model.body_rootid[self.hand]
        if ((model.jnt_bodyid == root) & (model.jnt_type == FREE)).any():
            findings.add(STOPS, f"link {mechanism.links[root]}", "it floats, and an arm stands on a fixed base")
        for joint in self.joints:
            place = f"joint {mechanism.names[joint]}"
            if model.jnt_type[joint] not in (HINGE, SLIDE):
                raise UserError(f"{place}: a ball joint lies between the base and the tool")
            if any(one == joint or (other == joint and one in self.joints) for one, other, *_ in mechanism.ties):
                findings.add(STOPS, place, "it is coupled to another, and each joint of an arm needs its own motor")
            elif mechanism.driven and joint not in mechanism.driven:
                findings.add(STOPS, place, "it lies between the base and the tool, and has no actuator as others have")
            if mechanism.slides(joint) and not model.jnt_limited[joint]:
                findings.add(STOPS, place, "it slides, and has no range")
            elif not model.jnt_limited[joint]:
                findings.add(GUESSED, place, "it turns without end. Its range is taken as half a turn each way")
        moved = {*self.joints, self.gripper}
        moved |= {joint for tie in mechanism.ties if moved & set(tie[:2]) for joint in tie[:2]}
        if loose := [joint for joint in mechanism.joints if joint not in moved]:
            findings.add(NOTE, "", f"neither arm nor gripper, and so left without a motor: {mechanism.listed(loose)}")

    def tool(self, hand_points: Array) -> tuple[Array, Array]:
        """Its origin and rotation in the last joint's frame, in which `hand_points` (n, 3) outline the hand."""
        mechanism, model = self._mechanism, self._mechanism.model
        data = mechanism.pose({})
        anchor, axes = mechanism.frame(self.joints[-1])
        fixed = [name for name, (body, _) in self._frames.items() if model.body_weldid[body] == self.hand]
        patterns = GRASP_NAMES + FLANGE_NAMES * (self.gripper is None)
        likely = (name for pattern in patterns for name in reversed(fixed) if re.search(pattern, name.lower()))
        is_frame = lambda name: self._frames[name] != (self.hand, -1)  # noqa: E731
        out = hand_points.mean(0)
        if name := self._wishes.tool or next(filter(is_frame, likely), None):
            body, site = self._frames[name]
            place, turn = (
                (data.xpos[body], data.xmat[body]) if site < 0 else (data.site_xpos[site], data.site_xmat[site])
            )
            origin, rotation = (place - anchor) @ axes, axes.T @ turn.reshape(3, 3)
            if self._wishes.tool:
                return origin, rotation
            self._findings.add(NOTE, "", f"the tool is at {name}")
            return origin, self._squared(rotation, origin if np.linalg.norm(origin) > 1e-3 else rotation[:, 2])
        rotation = self._squared(np.eye(3), out if np.linalg.norm(out) > 1e-4 else np.eye(3)[2])
        depth = (hand_points @ rotation[:, 2]).max() * (1.0 if self.gripper is None else 0.95)
        where = "the far end of the last link" if self.gripper is None else "the fingertips"
        self._findings.add(GUESSED, "", f"no link or site is named like a tool, so the tool is at {where}")
        return depth * rotation[:, 2], rotation

    def _squared(self, rotation: Array, out: Array) -> Array:
        """The same axes, renamed so that z points `out` and the fingers open along y."""
        axes = np.concatenate([rotation.T[::-1], -rotation.T[::-1]])
        z = axes[(axes @ out).argmax()]
        across = [axis for axis in axes[[1, 2, 0]] if abs(axis @ z) < 0.5]
        y = across[0]
        if self.gripper is not None:
            own = self._mechanism.data.xaxis[self.gripper] @ self._mechanism.frame(self.joints[-1])[1]
            opening = own if self._mechanism.slides(self.gripper) else np.cross(own, z)
            y = max(across, key=lambda axis: round(abs(axis @ opening), 3))
        return np.stack([np.cross(y, z), y, z], 1)

    def stroke(self, tool: tuple[Array, Array]) -> tuple[float, float]:
        """The gripper's joint when closed and when open. Open is where the fingers are further from the tool's axis."""
        assert self.gripper is not None
        mechanism, model, gripper = self._mechanism, self._mechanism.model, self.gripper
        bodies = [body for body in range(model.nbody) if set(mechanism.path(body)) & set(self.fingers)]
        geoms = np.isin(model.geom_bodyid, bodies)

        def spread(position: float) -> float:
            data = mechanism.pose({gripper: position})
            anchor, axes = mechanism.frame(self.joints[-1])
            points = data.geom_xpos[geoms] if geoms.any() else data.xipos[bodies]
            return float(np.linalg.norm((((points - anchor) @ axes - tool[0]) @ tool[1])[:, :2], axis=1).mean())

        closed, opened = sorted(mechanism.ends(gripper), key=spread)
        return closed, opened
