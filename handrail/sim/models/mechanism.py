"""Questions about a compiled model's joints, whatever robot it is."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import mujoco
import numpy as np

from handrail.formats.arrays import Array
from handrail.sim.models.loading import Source

HINGE, SLIDE, FREE = (int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("HINGE", "SLIDE", "FREE"))


def rounded(values: Iterable[float], places: int = 6) -> list[float]:
    return [round(float(value), places) + 0.0 for value in values]


def roughly(value: float) -> float:
    """To two digits, as befits an estimate."""
    return float(f"{value:.2g}")


class Mechanism:
    """Joints and bodies go by MuJoCo's numbers."""

    def __init__(self, source: Source) -> None:
        self.model = model = source.model
        self.data, self._speeds = mujoco.MjData(model), source.speeds
        self.joints = [joint for joint in range(model.njnt) if model.jnt_type[joint] != FREE]
        self.names = [model.joint(joint).name for joint in range(model.njnt)]
        self.links = [model.body(body).name for body in range(model.nbody)]
        self.solid = (model.geom_contype | model.geom_conaffinity) > 0
        ties = (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & (model.eq_obj2id >= 0) & (model.eq_active0 > 0)
        self.ties = [
            (int(model.eq_obj1id[at]), int(model.eq_obj2id[at]), *model.eq_data[at, :2]) for at in np.flatnonzero(ties)
        ]
        """A follower, its leader, an offset and a factor."""
        self._direct = np.isin(model.actuator_trntype, [0, 1])  # mjTRN_JOINT and mjTRN_JOINTINPARENT.
        self.driven = set(model.actuator_trnid[self._direct, 0].tolist())
        """The joints that the model's own actuators move."""
        for tendon in model.actuator_trnid[model.actuator_trntype == mujoco.mjtTrn.mjTRN_TENDON, 0]:
            wraps = model.tendon_adr[tendon] + np.arange(model.tendon_num[tendon])
            self.driven |= set(model.wrap_objid[wraps[model.wrap_type[wraps] == mujoco.mjtWrap.mjWRAP_JOINT]].tolist())

    def path(self, body: int) -> list[int]:
        """The joints from the world to a body, without a free one."""
        model, line = self.model, [body]
        while line[-1]:
            line.append(int(model.body_parentid[line[-1]]))
        return [joint for joint in self.joints if model.jnt_bodyid[joint] in line]

    def before(self, joint: int) -> int | None:
        line = self.path(int(self.model.jnt_bodyid[joint]))
        return line[line.index(joint) - 1] if line[0] != joint else None

    def following(self) -> dict[int | None, list[int]]:
        """The joints that come next after each joint, and under None the first ones."""
        after: dict[int | None, list[int]] = {joint: [] for joint in (None, *self.joints)}
        for joint in self.joints:
            after[self.before(joint)].append(joint)
        return after

    def slides(self, joint: int) -> bool:
        return bool(self.model.jnt_type[joint] == SLIDE)

    def ends(self, joint: int) -> tuple[float, float]:
        """A hinge without limits is given a turn."""
        low, high = self.model.jnt_range[joint] if self.model.jnt_limited[joint] else (-math.pi, math.pi)
        return float(low), float(high)

    def stated_speed(self, joint: int) -> float:
        """0 if there is none. It may be a placeholder, but no guess may be faster."""
        return max(0.0, self._speeds.get(self.names[joint], 0.0))

    def ratings(self, joint: int) -> tuple[float, float]:
        """The most speed and torque, each 0 if unknown. CAD exporters write one round number for all of them."""
        speed, torque = self.stated_speed(joint), self._torque(joint)
        is_placeholder = speed == torque and set(self._speeds.values()) == {speed}
        return (0.0, 0.0) if is_placeholder else (speed * (0 < speed < 1e3), torque)

    def _torque(self, joint: int) -> float:
        """The tightest of the limits on the joint and on its actuators."""
        model, total = self.model, 0.0
        for at in np.flatnonzero(self._direct & (model.actuator_trnid[:, 0] == joint)):
            most = abs(model.actuator_forcerange[at]).min() if model.actuator_forcelimited[at] else math.inf
            if model.actuator_ctrllimited[at] and model.actuator_biastype[at] == mujoco.mjtBias.mjBIAS_NONE:
                most = min(most, abs(model.actuator_ctrlrange[at] * model.actuator_gainprm[at, 0]).min())
            total += most * abs(model.actuator_gear[at, 0])
        own = abs(model.jnt_actfrcrange[joint]).min() if model.jnt_actfrclimited[joint] else math.inf
        most = min(own, total or math.inf)
        return float(f"{most:.12g}") if 0 < most <= 1e5 else 0.0

    def pose(self, positions: Mapping[int, float]) -> Any:
        """`MjData` with these joints placed, those tied to them following, and the others as modelled."""
        model, data, placed = self.model, self.data, dict(positions)
        for follower, leader, offset, factor in self.ties:
            if leader in placed:
                placed.setdefault(follower, offset + factor * placed[leader])
            elif follower in placed and factor:
                placed[leader] = (placed[follower] - offset) / factor
        data.qpos[:] = model.qpos0
        data.qpos[model.jnt_qposadr[list(placed)]] = list(placed.values())
        mujoco.mj_kinematics(model, data)
        return data

    def frame(self, joint: int) -> tuple[Array, Array]:
        """The origin (3,) and rotation (3, 3) of a joint's frame in the world, in the last pose."""
        body = self.model.jnt_bodyid[joint]
        rotation = self.data.xmat[body].reshape(3, 3).copy()
        return self.data.xpos[body] + rotation @ self.model.jnt_pos[joint], rotation

    def keyframe(self, joints: list[int]) -> Array | None:
        """(joints,) from the keyframe `home`, or else the first."""
        model = self.model
        if not model.nkey:
            return None
        return model.key_qpos[
            max(0, mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_KEY, "home")), model.jnt_qposadr[joints]
        ]

    def listed(self, joints: Iterable[int]) -> str:
        return ", ".join(self.names[joint] for joint in joints)


def xyzw(rotation: Array) -> list[float]:
    turn = np.zeros(4)
    mujoco.mju_mat2Quat(turn, np.ascontiguousarray(rotation).ravel())
    return rounded(np.roll(turn, -1) * (-1 if turn[0] < -1e-9 else 1), 8)
