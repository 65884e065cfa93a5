"""What to ask of an arm's motors. Models seldom say, so most of it follows from the masses."""

import math
from typing import NamedTuple

import mujoco
import numpy as np

from handrail.formats.arrays import NUMPY, Array
from handrail.robots.arm.robot import Arm
from handrail.sim.models.findings import GUESSED, NOTE, Findings
from handrail.sim.models.mechanism import Mechanism, roughly
from handrail.sim.models.wishes import Wishes

SLOW, FASTEST = {False: 1.5, True: 0.25}, {False: 8.0, True: 3.0}
"""rad/s, and m/s for a slide: the speed where there is none, and the most that is believed."""
RUN_UP, SPARE = 0.25, 0.7
"""s to reach full speed, at best; the share of its spare torque that a joint accelerates with."""
BANDWIDTH, LAG, SAG, GIVE = 75.0, 0.02, 0.0006, 0.05
"""rad/s of a position loop, at least; s of damping over stiffness; m by which a joint may hold the tool back; rad
within which it gives its full torque."""
STEP = 0.01
"""s; the world's. Being implicit, it adds damping × this to a joint's inertia, and is stable under a longer `LAG`."""


class Load(NamedTuple):
    """On one joint, each in the pose where it is greatest."""

    inertia: float
    weight: float
    lever: float
    """m that the tool moves for a rad."""
    friction: float
    viscosity: float

    def stiffness(self, speed: float, acceleration: Array) -> Array:
        """A tenth of the weight is not compensated, since the masses are randomised."""
        torque = self.inertia * acceleration + self.viscosity * speed + self.friction + 0.1 * self.weight
        return np.maximum(self.inertia * BANDWIDTH**2, self.lever * torque / SAG)

    def effort(self, speed: float, acceleration: Array) -> Array:
        """The spare torque that an acceleration calls for."""
        return (self.inertia + STEP * LAG * self.stiffness(speed, acceleration)) * acceleration / SPARE


def motors(
    mechanism: Mechanism, joints: list[int], arm: Arm, wishes: Wishes, findings: Findings
) -> list[dict[str, float]]:
    """Each joint's speed, acceleration, torque and gains."""
    loads, entries, guessed = _loads(mechanism, joints, arm), [], {"speed": list[int](), "torque": list[int]()}
    for joint, name, load in zip(joints, arm.joint_names, loads, strict=True):
        slides, (speed, torque) = mechanism.slides(joint), mechanism.ratings(joint)
        if not 0 < speed <= FASTEST[slides]:
            speed = min(SLOW[slides], mechanism.stated_speed(joint) or math.inf)
            guessed["speed"] += [joint] * ("speed" not in wishes.joint(name))
        speed, torque = abs(wishes.number(name, "speed", speed)), abs(wishes.number(name, "torque", torque))
        if not torque:
            # Joints near the tool carry little, but a motor that weak would give way to any touch.
            least = 0.2 * max(
                each.weight for at, each in zip(joints, loads, strict=True) if mechanism.slides(at) == slides
            )
            moving = load.friction + 2 * load.viscosity * speed + load.effort(speed, speed / RUN_UP)
            torque = roughly(max(least, 1.5 * load.weight + 1.2 * moving))
            guessed["torque"].append(joint)
        elif torque < 1.1 * load.weight:
            findings.add(NOTE, f"joint {name}", f"its torque of {torque:g} cannot hold the arm's {load.weight:.3g}")

        spare = max(0.9 * torque - 1.1 * load.weight - load.friction, 0.1 * torque)
        if load.viscosity * speed > spare / 2 and "speed" not in wishes.joint(name):
            speed = roughly(spare / 2 / load.viscosity)
            findings.add(NOTE, f"joint {name}", f"its damping in the model holds it to a speed of {speed:g}")
        choices = speed / RUN_UP * np.linspace(0.01, 1, 100)
        fitting = choices[load.effort(speed, choices) <= spare - load.viscosity * speed].max(initial=choices[0])
        acceleration = wishes.number(name, "acceleration", roughly(fitting))
        stiffness = max(load.stiffness(speed, acceleration), torque / GIVE)
        stiffness = wishes.number(name, "stiffness", roughly(min(stiffness, 1e7)))
        gains = {"stiffness": stiffness, "damping": roughly(LAG * stiffness)}
        entries.append({"speed": speed, "acceleration": acceleration, "torque": torque, **gains})
    for key, these in guessed.items():
        findings.add_lacking(key, mechanism.listed(these), these == joints)
    findings.add(GUESSED, "", "each joint's acceleration, stiffness and damping, from the masses and torques")
    return entries


def _loads(mechanism: Mechanism, joints: list[int], arm: Arm) -> list[Load]:
    model, dofs, kinematics = mechanism.model, mechanism.model.jnt_dofadr[joints], arm.kinematics(NUMPY)
    low, high = arm.per_joint("range").T
    poses = np.random.default_rng(0).uniform(low, high, (64, len(joints)))
    inertias, weights = np.max([_load(mechanism, joints, pose) for pose in poses], 0)
    levers = np.linalg.norm(kinematics.jacobian(kinematics.pose(poses))[:, :, :3], axis=2).max(0)
    columns = (inertias, weights, levers, model.dof_frictionloss[dofs], model.dof_damping[dofs])
    return [Load(*row) for row in np.transpose(columns).tolist()]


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
